// The OptiX launch parameters, and the payload pointers that a trace passes to its programs.
#pragma once
#define OPTIX_INCLUDE_COOPERATIVE_VECTOR 0  // it needs the CUDA toolkit's headers
#include <optix.h>

#include "optix/records.h"

extern "C" {
__constant__ LaunchParams launch;
}

template <class Params> DEVICE const Params& get_launch_params() {
  return *reinterpret_cast<const Params*>(launch.params);
}
DEVICE int64 get_launch_index() { return launch.first + optixGetLaunchIndex().x; }

template <class T> DEVICE T& unpack_pointer(unsigned low, unsigned high) {
  return *reinterpret_cast<T*>(uint64(high) << 32 | low);
}

template <class T> DEVICE T& get_payload_results() {
  return unpack_pointer<T>(optixGetPayload_0(), optixGetPayload_1());
}
template <class T> DEVICE T& get_payload_search() {
  return unpack_pointer<T>(optixGetPayload_2(), optixGetPayload_3());
}

// `ray.origin` must be within about one radius of the traversable's centre, which bounds the
// float32 error.
DEVICE void trace_traversable(const Traversable& traversable, const Ray<double>& ray, float t_min,
                              float t_max, int hit_group, void* results, void* search = nullptr) {
  auto rotate = [&](fvec3 v) {
    return float3{dot(traversable.axes[0], v), dot(traversable.axes[1], v),
                  dot(traversable.axes[2], v)};
  };
  unsigned payload[] = {unsigned(uint64(results)), unsigned(uint64(results) >> 32),
                        unsigned(uint64(search)), unsigned(uint64(search) >> 32)};
  optixTrace(traversable.handle, rotate((ray.origin - traversable.centre).as<float>()),
             rotate(ray.direction.as<float>()), t_min, t_max, 0, 255,
             OPTIX_RAY_FLAG_DISABLE_CLOSESTHIT, hit_group, 0, 0, payload[0], payload[1], payload[2],
             payload[3]);
}
