// Cooperation of a GPU warp whose threads all run the same code on the same values. On a CPU, one
// thread loops over the lanes.
#pragma once
#include "geometry/bits.h"

constexpr int WARP_SIZE = 32;

#ifdef __CUDACC__

#define WARP_SHARED __shared__  // requires a block of one warp

// Calls function(lane) for each bit of `lanes`, and returns the bits for which it is true. Its
// stores are ordered after the warp's earlier loads, and before its later ones.
template <class Function> DEVICE unsigned vote_lanes(unsigned lanes, Function function) {
  __syncwarp();
  bool result = lanes >> threadIdx.x & 1 && function(int(threadIdx.x));
  __syncwarp();
  return __ballot_sync(~0u, result);
}

// Returns the minimum of get_key(lane) over the bits of `lanes`.
template <class GetKey> DEVICE unsigned find_min_key(unsigned lanes, GetKey get_key) {
  unsigned key = lanes >> threadIdx.x & 1 ? get_key(int(threadIdx.x)) : ~0u;
  UNROLL for (int distance = WARP_SIZE / 2; distance > 0; distance /= 2)
    key = min(key, __shfl_xor_sync(~0u, key, distance));
  return key;
}

#else

#define WARP_SHARED

template <class Function> DEVICE unsigned vote_lanes(unsigned lanes, Function function) {
  unsigned result = 0;
  for (; lanes; lanes &= lanes - 1)
    if (function(find_lowest_bit(lanes))) result |= lanes & -lanes;
  return result;
}

template <class GetKey> DEVICE unsigned find_min_key(unsigned lanes, GetKey get_key) {
  unsigned key = ~0u;
  for (; lanes; lanes &= lanes - 1) key = min(key, get_key(find_lowest_bit(lanes)));
  return key;
}

#endif

template <class Function> DEVICE void for_each_lane(unsigned lanes, Function function) {
  vote_lanes(lanes, [&](int lane) { return function(lane), false; });
}
