// Float64 navigation from one volume into the next, with the semantics of Geant4's navigator.
//
// At a boundary, the path ascends out of every volume that the ray has also exited and descends
// into every volume that it has also entered, so coincident faces form a single boundary.
#pragma once
#include "geometry/solids/locate.h"
#include "navigation/boundary.h"
#include "navigation/path.h"

NOINLINE int locate_point(const GeometryTables& geometry, const Solid& solid, dvec3 point,
                          float normal_error) {
  return locate_ball(geometry, solid, point.as<real>(), get_tie_margin(solid, normal_error));
}

// Returns whether `solid` contains the origin of `ray`, which is in the solid's frame. On a face,
// the direction decides.
DEVICE bool contains_point(const GeometryTables& geometry, const Solid& solid,
                           const Ray<double>& ray, float normal_error) {
  int location = locate_point(geometry, solid, ray.origin, normal_error);
  if (location != NEAR_SURFACE) return location == BALL_INSIDE;
  return (uses_convex_path(solid)
              ? find_convex_crossing(geometry, solid, ray, 0, 0, normal_error)
              : find_csg_crossing_noinline(geometry, solid, ray, 0, normal_error))
      .inside;
}

struct Navigator : NavigationPath<GeometryTables, double> {
  float normal_error;  // position error of the face at the ray's origin

  DEVICE Navigator(const GeometryTables& geometry) : NavigationPath(geometry) {}
  DEVICE Navigator(const GeometryTables& geometry, int* path, const Ray<double>& world_ray)
      : NavigationPath(geometry) {
    this->path = path;
    reset_to_outside(world_ray);
  }

  DEVICE void reset_to_outside(const Ray<double>& world_ray) {
    depth = 0;
    path[0] = geometry.outside_placement;
    ray = world_ray;
    normal_error = 0;
  }

  // Ascends until the current volume contains the ray's origin. Returns the last placement exited.
  DEVICE int ascend_to_container(int exited = NO_ITEM) {
    NO_UNROLL while (depth > 0 && !contains_point(geometry, get_volume().solid, ray, normal_error))
      exited = exit_to_mother();
    return exited;
  }

  // Descends to the deepest volume that contains the ray's origin, skipping the placement `exited`.
  // If `spare_path` is given, the new path is written there and the old one is preserved.
  DEVICE void descend_to_deepest(int exited = NO_ITEM, int* spare_path = nullptr) {
    NO_UNROLL while (true) {
      int container = NO_ITEM;  // of overlapping siblings, Geant4 takes the last
      float search_distance = (normal_error + ABSOLUTE_TOLERANCE) * (1 / MIN_GRAZING_COSINE);
      for_each_daughter(geometry, get_volume(), ray, search_distance, [&](int daughter) {
        const Placement& placement = geometry.placements[daughter];
        if (daughter > container && daughter != exited &&
            contains_point(geometry, geometry.volumes[placement.volume].solid,
                           transform_to_daughter(placement, ray), normal_error))
          container = daughter;
      });
      if (container == NO_ITEM) return;
      if (spare_path) path = copy_path(spare_path, path, 0, depth);
      enter_daughter(container);
      exited = NO_ITEM;
      spare_path = nullptr;
    }
  }

  // Moves to the deepest volume that contains the origin of `world_ray`. `initial_path` is a row
  // written by initial_paths.cu, or null.
  DEVICE void locate(const Ray<double>& world_ray, const int* initial_path) {
    reset_to_outside(world_ray);
    NO_UNROLL for (int level = 1; initial_path && level <= initial_path[0]; level++)
      enter_daughter(initial_path[level]);
    descend_to_deepest(ascend_to_container());
  }

  DEVICE Boundary find_boundary() const {
    return find_next_boundary(
        geometry, {ray, normal_error, INFINITY, get_placement(depth).volume, NO_ITEM}, depth > 0);
  }

  DEVICE void advance_ray(double distance, float face_error) {
    ray.origin = ray.at(distance);
    normal_error = face_error;
  }

  // Relocates to the deepest volume beyond the boundary at the ray's origin. Returns the deepest
  // level that the old and new paths have in common. If `spare_path` is given, the old path is
  // preserved.
  DEVICE int cross_boundary(int daughter, int* spare_path = nullptr) {
    int common_depth = depth, exited = NO_ITEM;
    if (daughter == NO_ITEM) {
      exited = exit_to_mother();
      if (!(get_volume().flags & CONTAINS_DAUGHTERS)) exited = ascend_to_container(exited);
      common_depth = depth;
      if (get_volume().daughter_count == 1) return common_depth;
    } else {
      enter_daughter(daughter);
      if (get_volume().flags & CONTAINS_DAUGHTERS) return common_depth;
    }
    descend_to_deepest(exited, daughter == NO_ITEM ? spare_path : nullptr);
    return common_depth;
  }
};
