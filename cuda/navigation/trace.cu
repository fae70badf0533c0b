// For each ray, finds the volume at its origin, its first boundary, and the volume beyond that.
#include "navigation/navigator.h"

DEVICE int get_volume_code(const Navigator& navigator) {
  return 2 * navigator.get_placement(navigator.depth).volume +
         navigator.is_mirrored(navigator.depth);
}

DEVICE void trace_ray(const TraceParams& params, int64 index) {
  Ray<double> ray = {params.origin[index * params.origin_stride],
                     normalise(params.direction[index * params.direction_stride])};
  if (!(dot(ray.origin, ray.origin) < 1e32 && dot(ray.direction, ray.direction) > 0.5 &&
        dot(ray.direction, ray.direction) < 2)) {
    *params.bad_ray = index;
    return;
  }
  int path[MAX_DEPTH];
  Navigator navigator(params.geometry, path, ray);
  navigator.descend_to_deepest();
  params.before[index] = get_volume_code(navigator);
  params.before_id[index] = navigator.get_id();

  Boundary boundary = navigator.find_boundary();
  bool is_hit = boundary.crossing.t < INFINITY;
  float nan = nanf("");
  params.distance[index] = boundary.crossing.t;
  params.normal[index] =
      is_hit ? navigator.rotate_to_world(boundary.crossing.normal) : fvec3{nan, nan, nan};
  if (is_hit) {
    navigator.advance_ray(boundary.crossing.t, boundary.crossing.normal_error);
    navigator.cross_boundary(boundary.daughter);
  }
  params.after[index] = get_volume_code(navigator);
  params.after_id[index] = navigator.get_id();
}

KERNEL(trace, TraceParams, trace_ray)
