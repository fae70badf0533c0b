// For each pair of placement paths, finds the optical surface that transport applies between them.
#include "optics/regions.h"

DEVICE Navigator create_path_navigator(const SurfaceQueryParams& params, int64 path_index) {
  Navigator navigator(params.geometry);
  navigator.path = params.paths + path_index * params.path_stride;
  navigator.depth = params.depths[path_index];
  return navigator;
}

DEVICE void query_surface(const SurfaceQueryParams& params, int64 index) {
  Navigator near_side = create_path_navigator(params, 2 * index);
  Navigator far_side = create_path_navigator(params, 2 * index + 1);
  int surface = find_surface(params.optics, near_side, far_side).surface;
  params.surfaces[index] = surface == NO_SURFACE ? -1 : surface;
}

KERNEL(surface_query, SurfaceQueryParams, query_surface)
