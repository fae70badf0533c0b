// SIMD types. A Float4 is one vector register on a CPU, and one 16-byte load on a GPU.
#pragma once
#include "core/platform.h"

#ifdef __CUDACC__

struct alignas(16) Float4 {
  float v[4];

  DEVICE float operator[](int lane) const { return v[lane]; }
  DEVICE Float4 operator*(float s) const { return {v[0] * s, v[1] * s, v[2] * s, v[3] * s}; }
  DEVICE Float4 operator+(float s) const { return {v[0] + s, v[1] + s, v[2] + s, v[3] + s}; }
  friend DEVICE Float4 operator/(float s, Float4 b) {
    return {s / b[0], s / b[1], s / b[2], s / b[3]};
  }
  DEVICE Float4 operator+(Float4 b) const {
    return {v[0] + b[0], v[1] + b[1], v[2] + b[2], v[3] + b[3]};
  }
};

DEVICE Float4 min(Float4 a, Float4 b) {
  return {min(a[0], b[0]), min(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])};
}

DEVICE Float4 max(Float4 a, Float4 b) {
  return {max(a[0], b[0]), max(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])};
}

DEVICE Float4 abs_components(Float4 a) { return {fabs(a[0]), fabs(a[1]), fabs(a[2]), fabs(a[3])}; }

DEVICE Float4 multiply_add(Float4 a, float b, float c) {
  return {fma(a[0], b, c), fma(a[1], b, c), fma(a[2], b, c), fma(a[3], b, c)};
}

// Calls visit(lane) for each lane in which a <= b.
template <class Visit> DEVICE void for_each_lane_less_equal(Float4 a, Float4 b, Visit visit) {
#pragma unroll
  for (int lane = 0; lane < 4; lane++)
    if (a[lane] <= b[lane]) visit(lane);
}

#else

typedef float Float4 __attribute__((vector_size(16), may_alias));

template <class Visit> DEVICE void for_each_lane_less_equal(Float4 a, Float4 b, Visit visit) {
  auto is_less_equal = a <= b;
#ifdef __SSE__
  int mask = __builtin_ia32_movmskps((Float4)is_less_equal);
#else
  int mask = (is_less_equal[0] & 1) | (is_less_equal[1] & 2) | (is_less_equal[2] & 4) |
             (is_less_equal[3] & 8);
#endif
  for (; mask; mask &= mask - 1) visit(__builtin_ctz(mask));
}

DEVICE Float4 min(Float4 a, Float4 b) { return a < b ? a : b; }
DEVICE Float4 max(Float4 a, Float4 b) { return a > b ? a : b; }
DEVICE Float4 abs_components(Float4 a) { return max(a, -a); }
DEVICE Float4 multiply_add(Float4 a, float b, float c) { return a * b + c; }

#endif

DEVICE Float4 splat(float x) { return Float4{x, x, x, x}; }
DEVICE Float4 load_float4(const float* aligned) {
  return *reinterpret_cast<const Float4*>(aligned);
}

// Unsigned 32-bit values in 64-bit lanes, which hold their full products. With AVX2, one register
// serves four random draws.
#ifdef __AVX2__
constexpr int UINT_LANES = 4;
typedef uint64 UintVector __attribute__((vector_size(32)));
DEVICE UintVector make_sequence(unsigned first) { return UintVector{0, 1, 2, 3} + first; }
DEVICE unsigned extract_lane(UintVector values, int lane) { return values[lane]; }
DEVICE UintVector multiply_wide(UintVector values, unsigned factor) {
  typedef int Halves __attribute__((vector_size(32)));
  return (UintVector)__builtin_ia32_pmuludq256((Halves)values, (Halves)(UintVector{} + factor));
}
#else
constexpr int UINT_LANES = 1;
typedef uint64 UintVector;
DEVICE UintVector make_sequence(unsigned first) { return first; }
DEVICE unsigned extract_lane(UintVector values, int) { return values; }
DEVICE UintVector multiply_wide(UintVector values, unsigned factor) {
  return uint64(unsigned(values)) * factor;
}
#endif
