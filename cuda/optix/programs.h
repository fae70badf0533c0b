// The programs that OptiX calls during a trace. They cannot trace, so they are compiled separately
// from the kernels and without OPTIX: small meshes use the software BVH here.
#pragma once
#include "optix/daughters.h"
#include "optix/triangles.h"

// Returns the t at which the ray enters the instance's inner box, or infinity. The inner box
// contains the daughter and the cube contains the inner box, each with a margin for rounding, so a
// trace that is shortened to one inner box has already reported all nearer ones.
DEVICE float find_box_entry() {
  float3 o = optixGetObjectRayOrigin(), d = optixGetObjectRayDirection();
  fvec3 half_size = launch.inner_boxes[optixGetInstanceId()];
  return BoxRay(Ray<float>{{o.x, o.y, o.z}, {d.x, d.y, d.z}})
      .find_entry({-half_size, half_size}, 0, optixGetRayTmax());
}

DEVICE void shorten_trace(float t) {
  t = max(t, optixGetRayTmin() + get_payload_results<DaughterQueue>().margin);
  if (t < optixGetRayTmax()) optixReportIntersection(t, 0);
}

// The custom primitive, which intersects the daughter's solid.
template <class Search> DEVICE void intersect_daughter() {
  if (find_box_entry() == INFINITY) return;
  Search& search = get_payload_search<Search>();
  search.visit(*launch.geometry, optixGetInstanceId());
  shorten_trace(get_payload_results<DaughterQueue>().to_trace_distance(search.t_max));
}

DEVICE void queue_daughter(float entry) {
  DaughterQueue& queue = get_payload_results<DaughterQueue>();
  queue.insert_candidate({entry, int(optixGetInstanceId())});
  if (queue.is_full())
    shorten_trace(queue.candidates[DaughterQueue::CAPACITY - 1].entry + queue.margin);
}

extern "C" __global__ void __intersection__queue() {
  float entry = find_box_entry();
  if (entry < INFINITY) queue_daughter(entry);
}

extern "C" __global__ void __anyhit__triangle() {
  TriangleCandidates& triangles = get_payload_results<TriangleCandidates>();
  if (triangles.count < TriangleCandidates::CAPACITY)
    triangles.items[triangles.count] = optixGetPrimitiveIndex();
  if (triangles.count++ < TriangleCandidates::CAPACITY) optixIgnoreIntersection();
}

extern "C" __global__ void __miss__nothing() {}
