// The search for the boundary that ends a step, among the current volume's solid and its daughters.
#pragma once
#include "geometry/solids/solid.h"
#include "geometry/transforms.h"
#include "navigation/records.h"
#ifdef OPTIX
#include "optix/daughters.h"
#include "optix/meshes.h"
#endif

struct Boundary {
  Crossing crossing;  // its normal is in the current volume's frame
  int daughter;       // the placement entered, or NO_ITEM on leaving the current volume
};

// Calls visit(daughter) for each daughter whose box the ray hits within `t_max`. `visit` may reduce
// `t_max`.
template <class Visit>
DEVICE void for_each_daughter(const GeometryTables& geometry, const Volume& volume,
                              const Ray<double>& ray, const float& t_max, Visit visit) {
  if (!volume.daughter_count) return;
  TraversalEntry stack[VOLUME_STACK];
  BvhTraversal traversal(stack);
  traversal.push(volume.root, 0);
  BoxRay box_ray = make_daughter_box_ray(geometry, volume, ray);
  NO_UNROLL for (int item;
                 (item = traversal.find_next_item(geometry.nodes, box_ray, 0, t_max)) != NO_ITEM;)
    visit(item);
}

// Not inlined, so that all queries of a step share one copy of the solid code.
NOINLINE Crossing find_csg_crossing_noinline(const GeometryTables& geometry, const Solid& solid,
                                             Ray<double> ray, float t_max, float normal_error) {
  return find_csg_crossing(geometry, solid, ray, 0, t_max, normal_error);
}

DEVICE Crossing find_volume_crossing(const GeometryTables& geometry, int volume,
                                     const Ray<double>& ray, float t_max, float normal_error) {
#ifdef OPTIX
  if (has_large_mesh(volume)) return find_large_mesh_crossing(volume, ray, 0, t_max, normal_error);
#endif
  KERNEL_ASSERT(volume >= 0 && volume < geometry.placements[geometry.outside_placement].volume);
  const Solid& solid = geometry.volumes[volume].solid;
  return uses_convex_path(solid)
             ? find_convex_crossing(geometry, solid, ray, 0, t_max, normal_error)
             : find_csg_crossing_noinline(geometry, solid, ray, t_max, normal_error);
}

// Accumulates the nearest boundary, from the current volume first and then its daughters in any
// order. With OptiX a separate program visits the daughters, so this struct holds its inputs by
// value.
struct BoundarySearch : StepQuery {
  Boundary nearest;

  // `daughter` is a placement index, or NO_ITEM for the current volume.
  DEVICE void visit(const GeometryTables& geometry, int daughter) {
    bool is_current_volume = daughter == NO_ITEM;
    if (!is_current_volume && daughter == skipped_daughter) return;
    KERNEL_ASSERT(is_current_volume || (daughter >= 0 && daughter < geometry.outside_placement));
    const Placement& placement = geometry.placements[is_current_volume ? 0 : daughter];
    Crossing crossing = find_volume_crossing(
        geometry, is_current_volume ? volume : placement.volume,
        is_current_volume ? ray : transform_to_daughter(placement, ray), t_max, normal_error);
    if (is_current_volume && !crossing.inside)  // thinner than the tolerance: exit at t = 0
      crossing = {0, ray.direction.as<float>(), normal_error, normal_error, true};
    if (crossing.inside != is_current_volume || !(crossing.t < nearest.crossing.t)) return;
    nearest = {crossing, daughter};
    t_max = min(t_max, float(crossing.t));
  }
};

// `is_in_world` is false for the space outside the world, which has no solid.
DEVICE Boundary find_next_boundary(const GeometryTables& geometry, const StepQuery& query,
                                   bool is_in_world = true) {
  BoundarySearch search = {query, {{INFINITY}, NO_ITEM}};
  if (is_in_world) search.visit(geometry, NO_ITEM);
#ifdef OPTIX
  trace_daughters(geometry, query.volume, search);
#else
  for_each_daughter(geometry, geometry.volumes[query.volume], search.ray, search.t_max,
                    [&](int daughter) { search.visit(geometry, daughter); });
#endif
  auto& [crossing, daughter] = search.nearest;
  if (daughter != NO_ITEM)
    crossing.normal = transform_to_mother(geometry.placements[daughter], crossing.normal);
  return search.nearest;
}
