// Finds the volumes, drawn or not, that contain a point, and whether they overlap there.
#pragma once
#include "geometry/solids/locate.h"
#include "render/surface_search.h"

// In mm. An overlap is painted at a point only if it extends this far around it, plus the rounding
// error.
constexpr real MIN_OVERLAP_THICKNESS = 5e-5;

struct PointLocation {
  int64 id;  // of the deepest containing copy; of two siblings the last, as in Geant4
  int appearance_index;
  bool is_overlap;       // the point is in two siblings, or in a daughter but not its mother
  float max_coordinate;  // of the largest solid in the overlap
};

// Locates `point.origin`. On a face, it belongs to the side that `point.direction` points to.
NOINLINE PointLocation locate_point_in_scene(const GeometryTables& geometry,
                                             const AppearanceTable& appearances,
                                             const Ray<wide>& point) {
  struct Ancestor {
    SceneLevel<real> level;
    bool contains_point;
    float max_coordinate;
    float daughter_max_coordinate;  // of the daughters that contain the point; 0 if none does
  } ancestors[MAX_DEPTH];
  PointLocation location = {-1, 0, false, 0};
  TraversalEntry stack[SCENE_STACK];
  BvhTraversal traversal(stack);
  int depth = 0;
  ancestors[0] = {make_outside_level<real>(geometry, point), true, 0, 0};
  traversal.push(geometry.volumes[ancestors[0].level.placement->volume].root, -INFINITY);

  while (traversal.size > 0) {
    while (traversal.size == ancestors[depth].level.stack_base) depth--;
    Ancestor& mother = ancestors[depth];
    const SceneLevel<real>& mother_level = mother.level;
    const Volume& mother_volume = geometry.volumes[mother_level.placement->volume];
    BoxRay box_ray = make_daughter_box_ray(geometry, mother_volume, mother_level.ray);
    int item =
        traversal.find_next_item(geometry.nodes, box_ray, 0,
                                 ABSOLUTE_TOLERANCE / MIN_GRAZING_COSINE, mother_level.stack_base);
    if (item == NO_ITEM) continue;

    int appearance_index =
        appearances
            .daughter_entries[appearances.entries[mother_level.appearance_index].daughter_offset +
                              item];
    int flags = appearances.entries[appearance_index].flags;
    if (!(flags & (EXAMINED | CONTAINS_EXAMINED))) continue;
    const Placement& placement = geometry.placements[item];
    const Volume& volume = geometry.volumes[placement.volume];
    SceneLevel<real> level = {transform_to_daughter(placement, mother_level.ray),
                              mother_level.id + placement.id_offset, &placement, appearance_index,
                              traversal.size};
    int ball_location = locate_ball(geometry, volume.solid, level.ray.origin.as<real>(),
                                    get_tie_margin(volume.solid, 0));
    bool contains_point =
        ball_location == NEAR_SURFACE
            ? find_next_crossing(geometry, volume.solid, level.ray, 0, 0, 0).inside
            : ball_location == BALL_INSIDE;
    float max_coordinate = volume.solid.max_coordinate;
    if (contains_point && flags & EXAMINED) {
      if (level.id > location.id) {
        location.id = level.id;
        location.appearance_index = appearance_index;
      }
      if (!mother.contains_point || mother.daughter_max_coordinate > 0) {
        location.is_overlap = true;
        location.max_coordinate =
            max(max(location.max_coordinate, max_coordinate),
                mother.contains_point ? mother.daughter_max_coordinate : mother.max_coordinate);
      }
      mother.daughter_max_coordinate = max(mother.daughter_max_coordinate, max_coordinate);
    }
    if (flags & CONTAINS_EXAMINED) {
      KERNEL_ASSERT(depth + 1 < MAX_DEPTH);
      ancestors[++depth] = {level, contains_point, max_coordinate, 0};
      traversal.push(volume.root, -INFINITY);
    }
  }
  return location;
}

// Rounding can report an overlap at a point on touching faces, but not at all four vertices of a
// tetrahedron around it.
DEVICE bool is_confirmed_overlap(const Scene& scene, const Ray<wide>& point,
                                 const PointLocation& location) {
  real size = MIN_OVERLAP_THICKNESS + 4 * RELATIVE_TOLERANCE * location.max_coordinate;
  bool is_overlap = location.is_overlap;
  for (int corner = 0; corner < 4 && is_overlap; corner++) {
    real x = corner & 1 ? size : -size, y = corner & 2 ? size : -size;
    vec3 offset = {x, y, (x > 0) == (y > 0) ? size : -size};
    // The tetrahedron is just behind the point, since a section may coincide with a face of the
    // overlap.
    wvec3 vertex = point.at(2 * size) + offset.as<wide>();
    is_overlap = locate_point_in_scene(scene.geometry, scene.appearances, {vertex, point.direction})
                     .is_overlap;
  }
  return is_overlap;
}

DEVICE bool is_cap_in_overlap(const Scene& scene, const Ray<wide>& ray, const SurfaceHit& cap) {
  Ray<wide> point = {ray.at(cap.t), cap.normal.as<wide>()};
  return is_confirmed_overlap(scene, point,
                              locate_point_in_scene(scene.geometry, scene.appearances, point));
}
