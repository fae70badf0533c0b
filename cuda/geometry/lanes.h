// Ray queries are templates on a lane type T. It is `real` for one ray, or a Packet (packet.h) for
// the rays in a CPU's vector register. They use a mask, and skip work only if no lane needs it.
#pragma once
#include "geometry/wide.h"

template <class T> struct LaneTraits {
  typedef T Value;
  typedef bool Mask;
  typedef int StoredMask;
  typedef float Narrow;
  typedef wide Wide;
  typedef int Index;
  typedef int64 Id;
  static constexpr int COUNT = 1;
};
template <class T> using Value = typename LaneTraits<T>::Value;  // T, but never deduced
template <class T> using Mask = typename LaneTraits<T>::Mask;
// A stored Mask. A GPU spends instructions on packing bools into bytes.
template <class T> using StoredMask = typename LaneTraits<T>::StoredMask;
template <class T> using Narrow = typename LaneTraits<T>::Narrow;  // float32 lanes
template <class T> using Wide = typename LaneTraits<T>::Wide;
template <class T> using Index = typename LaneTraits<T>::Index;
template <class T> using Id = typename LaneTraits<T>::Id;  // of a placed volume

DEVICE bool is_any(bool mask) { return mask; }
DEVICE float get_max_lane(float x) { return x; }
template <class T> DEVICE T select(bool mask, T a, Value<T> b) { return mask ? a : b; }

// Calls visit(index, lanes) for each distinct value of `indices` in the lanes of `mask`.
template <class I, class Visit> DEVICE void for_each_index(bool mask, I indices, Visit visit) {
  if (mask) visit(indices, true);
}

template <class Visit> DEVICE void for_each_set_lane(bool mask, Visit visit) {
  if (mask) visit(0);
}
template <class T> DEVICE T get_lane(T value, int) { return value; }
template <class T> DEVICE void set_lane(T& target, int, T value) { target = value; }
