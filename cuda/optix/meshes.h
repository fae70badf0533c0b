// Ray queries on a solid that has a large mesh. OptiX inlines every function that traces, and would
// take a minute to compile that many copies of the solid code, so the query calls mesh_program.cu.
#pragma once
#include "geometry/solids/solid.h"
#include "optix/launch.h"

struct MeshQuery {
  int volume;
  Ray<double> ray;
  double t_min;
  float t_max;
  real normal_error;
  Crossing crossing;
};

DEVICE bool has_large_mesh(int volume) {
  return LARGE_MESHES && launch.hit_groups[volume] == LARGE_MESH_HIT;
}

// Calls find_next_crossing for the solid of `volume`.
DEVICE Crossing find_large_mesh_crossing(int volume, const Ray<double>& ray, double t_min,
                                         float t_max, real normal_error) {
  MeshQuery query = {volume, ray, t_min, t_max, normal_error};
  optixContinuationCall<void, MeshQuery*>(0, &query);
  return query.crossing;
}
