// The lane type for a packet of float32 rays on a CPU. See lanes.h.
#pragma once
#include "geometry/bits.h"
#include "geometry/lanes.h"

#if FLOAT_PAIRS && !defined(__CUDACC__)
#define HAS_PACKETS

#if defined(__AVX512DQ__)
constexpr int PACKET_SIZE = 16;
#elif defined(__AVX2__)
constexpr int PACKET_SIZE = 8;
#else
constexpr int PACKET_SIZE = 4;
#endif

// Selects GCC's builtin for the packet's register. Other targets loop over the lanes.
#if defined(__AVX512DQ__) && !defined(__clang__)
#define PACKET_SQRT(x) __builtin_ia32_sqrtps512_mask(x, x, -1, 4)
#define PACKET_FMA(a, b, c) __builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4)
#define PACKET_SIGNS(x) __builtin_ia32_cvtd2mask512(x)
#elif defined(__AVX2__) && defined(__FMA__) && !defined(__clang__)
#define PACKET_SQRT(x) __builtin_ia32_sqrtps256(x)
#define PACKET_FMA(a, b, c) __builtin_ia32_vfmaddps256(a, b, c)
#define PACKET_SIGNS(x) __builtin_ia32_movmskps256((FloatLanes)x)
#endif

typedef int IntLanes __attribute__((vector_size(4 * PACKET_SIZE)));
typedef float FloatLanes __attribute__((vector_size(4 * PACKET_SIZE)));

struct PacketMask {
  IntLanes lanes;  // -1 or 0

  PacketMask() = default;
  DEVICE PacketMask(IntLanes lanes) : lanes(lanes) {}
  DEVICE PacketMask(bool value) : lanes(IntLanes{} - int(value)) {}

  friend DEVICE PacketMask operator!(PacketMask a) { return ~a.lanes; }
  friend DEVICE PacketMask operator&&(PacketMask a, PacketMask b) { return a.lanes & b.lanes; }
  friend DEVICE PacketMask operator||(PacketMask a, PacketMask b) { return a.lanes | b.lanes; }
  friend DEVICE PacketMask operator!=(PacketMask a, PacketMask b) { return a.lanes ^ b.lanes; }

  DEVICE unsigned get_bits() const {
#ifdef PACKET_SIGNS
    return PACKET_SIGNS(lanes);
#else
    unsigned bits = 0;
    UNROLL for (int lane = 0; lane < PACKET_SIZE; lane++)
      bits |= lanes[lane] & 1 << lane;
    return bits;
#endif
  }
};

struct Packet {
  FloatLanes lanes;

  Packet() = default;
  DEVICE Packet(FloatLanes lanes) : lanes(lanes) {}
  DEVICE Packet(float value) : lanes(value - FloatLanes{}) {}
  DEVICE explicit Packet(wide value) : Packet(float(value)) {}

  friend DEVICE Packet operator-(Packet a) { return -a.lanes; }
  friend DEVICE Packet operator+(Packet a, Packet b) { return a.lanes + b.lanes; }
  friend DEVICE Packet operator-(Packet a, Packet b) { return a.lanes - b.lanes; }
  friend DEVICE Packet operator*(Packet a, Packet b) { return a.lanes * b.lanes; }
  friend DEVICE Packet operator/(Packet a, Packet b) { return a.lanes / b.lanes; }
  friend DEVICE PacketMask operator<(Packet a, Packet b) { return a.lanes < b.lanes; }
  friend DEVICE PacketMask operator>(Packet a, Packet b) { return a.lanes > b.lanes; }
  friend DEVICE PacketMask operator<=(Packet a, Packet b) { return a.lanes <= b.lanes; }
  friend DEVICE PacketMask operator==(Packet a, Packet b) { return a.lanes == b.lanes; }

  friend DEVICE Packet min(Packet a, Packet b) { return a.lanes < b.lanes ? a.lanes : b.lanes; }
  friend DEVICE Packet max(Packet a, Packet b) { return a.lanes > b.lanes ? a.lanes : b.lanes; }
  friend DEVICE Packet fabs(Packet a) { return FloatLanes(IntLanes(a.lanes) & 0x7fffffff); }
  friend DEVICE Packet copysign(Packet a, Packet sign) {
    return FloatLanes(IntLanes(fabs(a).lanes) | (IntLanes(sign.lanes) & ~0x7fffffff));
  }
  friend DEVICE Packet sqrt(Packet a) {
#ifdef PACKET_SQRT
    return PACKET_SQRT(a.lanes);
#else
    for (int lane = 0; lane < PACKET_SIZE; lane++) a.lanes[lane] = sqrtf(a.lanes[lane]);
    return a;
#endif
  }
  friend DEVICE Packet fma(Packet a, Packet b, Packet c) {
#ifdef PACKET_FMA
    return PACKET_FMA(a.lanes, b.lanes, c.lanes);
#else
    for (int lane = 0; lane < PACKET_SIZE; lane++)
      c.lanes[lane] = fmaf(a.lanes[lane], b.lanes[lane], c.lanes[lane]);
    return c;
#endif
  }
};

typedef FloatPair<Packet> WidePacket;

struct IndexPacket {
  IntLanes lanes;

  IndexPacket() = default;
  DEVICE IndexPacket(IntLanes lanes) : lanes(lanes) {}
  DEVICE IndexPacket(int value) : lanes(IntLanes{} + value) {}

  friend DEVICE PacketMask operator==(IndexPacket a, IndexPacket b) { return a.lanes == b.lanes; }
  friend DEVICE PacketMask operator>(IndexPacket a, IndexPacket b) { return a.lanes > b.lanes; }
};

// Integers below 2^62 in magnitude.
struct IdPacket {
  IndexPacket high, low;

  IdPacket() = default;
  DEVICE IdPacket(IndexPacket high, IndexPacket low) : high(high), low(low) {}
  DEVICE IdPacket(int64 value) : high(int(value >> 31)), low(int(value & 0x7fffffff)) {}

  friend DEVICE PacketMask operator==(IdPacket a, IdPacket b) {
    return a.high == b.high && a.low == b.low;
  }
  friend DEVICE PacketMask operator>(IdPacket a, IdPacket b) {
    return a.high > b.high || (a.high == b.high && a.low > b.low);
  }
};

template <> struct LaneTraits<Packet> {
  typedef Packet Value;
  typedef PacketMask Mask;
  typedef PacketMask StoredMask;
  typedef Packet Narrow;
  typedef WidePacket Wide;
  typedef IndexPacket Index;
  typedef IdPacket Id;
  static constexpr int COUNT = PACKET_SIZE;
};

DEVICE bool is_any(PacketMask mask) { return mask.get_bits(); }

DEVICE float get_max_lane(Packet x) {
  IntLanes indices;
  UNROLL for (int lane = 0; lane < PACKET_SIZE; lane++)
    indices[lane] = lane;
  UNROLL for (int distance = PACKET_SIZE / 2; distance > 0; distance /= 2) {
#ifdef __clang__
    Packet swapped;
    UNROLL for (int lane = 0; lane < PACKET_SIZE; lane++)
      swapped.lanes[lane] = x.lanes[indices[lane] ^ distance];
#else
    Packet swapped = __builtin_shuffle(x.lanes, indices ^ distance);
#endif
    x = max(x, swapped);
  }
  return x.lanes[0];
}

DEVICE Packet select(PacketMask mask, Packet a, Packet b) {
  return mask.lanes < 0 ? a.lanes : b.lanes;
}
DEVICE PacketMask select(PacketMask mask, PacketMask a, PacketMask b) {
  return (mask && a) || (!mask && b);
}
DEVICE IndexPacket select(PacketMask mask, IndexPacket a, IndexPacket b) {
  return mask.lanes < 0 ? a.lanes : b.lanes;
}
DEVICE IdPacket select(PacketMask mask, IdPacket a, IdPacket b) {
  return {select(mask, a.high, b.high), select(mask, a.low, b.low)};
}
DEVICE WidePacket select(PacketMask mask, WidePacket a, WidePacket b) {
  return {select(mask, a.high, b.high), select(mask, a.low, b.low)};
}
DEVICE Vector<Packet> select(PacketMask mask, Vector<Packet> a, Vector<Packet> b) {
  return {select(mask, a.x, b.x), select(mask, a.y, b.y), select(mask, a.z, b.z)};
}

DEVICE bool get_lane(const PacketMask& mask, int lane) { return mask.lanes[lane]; }
DEVICE float get_lane(const Packet& x, int lane) { return x.lanes[lane]; }
DEVICE int get_lane(const IndexPacket& x, int lane) { return x.lanes[lane]; }
DEVICE int64 get_lane(const IdPacket& x, int lane) {
  return x.high.lanes[lane] * (int64(1) << 31) + x.low.lanes[lane];
}
DEVICE wide get_lane(const WidePacket& x, int lane) {
  return {x.high.lanes[lane], x.low.lanes[lane]};
}
template <class P> DEVICE auto get_lane(const Vector<P>& v, int lane) {
  return Vector<decltype(get_lane(v.x, 0))>{get_lane(v.x, lane), get_lane(v.y, lane),
                                            get_lane(v.z, lane)};
}
template <class P> DEVICE auto get_lane(const Ray<P>& ray, int lane) {
  return Ray<decltype(get_lane(ray.origin.x, 0))>{get_lane(ray.origin, lane),
                                                  get_lane(ray.direction, lane)};
}

DEVICE void set_lane(PacketMask& mask, int lane, bool value) { mask.lanes[lane] = -value; }
DEVICE void set_lane(Packet& x, int lane, float value) { x.lanes[lane] = value; }
DEVICE void set_lane(Vector<Packet>& vector, int lane, fvec3 value) {
  set_lane(vector.x, lane, value.x);
  set_lane(vector.y, lane, value.y);
  set_lane(vector.z, lane, value.z);
}

template <class Visit> DEVICE void for_each_set_lane(PacketMask mask, Visit visit) {
  for_each_bit(mask.get_bits(), visit);
}

template <class I, class Visit>
DEVICE void for_each_index(PacketMask mask, I indices, Visit visit) {
  while (unsigned bits = mask.get_bits()) {
    auto index = get_lane(indices, find_lowest_bit(bits));
    visit(index, mask && indices == index);
    mask = mask && !(indices == index);
  }
}

#endif
