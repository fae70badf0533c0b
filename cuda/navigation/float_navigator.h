// Float32 navigation, in the frame of the current volume.
//
// The path tells on which side of each solid the track is, so nothing is located again unless faces
// may touch. Each method that returns false has found its answer uncertain within the rounding
// error, and the track must continue in float64.
#pragma once
#include "navigation/exact_faces.h"
#include "navigation/float_search.h"
#include "navigation/path.h"

// Of the tolerance within which float64 navigation treats two faces as one.
constexpr double COINCIDENCE_DISTANCE = ABSOLUTE_TOLERANCE / 2;

struct Navigator : NavigationPath<FloatGeometry, float> {
  FaceReference face;  // on which the ray's origin lies

  DEVICE Navigator(const FloatGeometry& geometry) : NavigationPath(geometry) {}

  DEVICE FloatQuery create_query(SearchMode mode, float length, float min_window = 0) const {
    float window = max(RELATIVE_WINDOW * max_component(abs_components(ray.origin)),
                       max(get_volume().daughter_window, min_window));
    return {ray, length, window, get_placement(depth).volume, face.daughter, mode, true};
  }

  // Moves to the deepest volume that contains `point`, which is in the world frame. `initial_path`
  // is a row written by initial_paths.cu, or null. The point stays in float64 until it is in its
  // volume's frame.
  DEVICE bool locate(const GeometryTables& exact, dvec3 point, const int* initial_path) {
    auto enter = [&](int daughter) {
      const Placement& placement = exact.placements[daughter];
      push_placement(daughter);
      point = transform_to_daughter(placement, point - placement.frame.origin);
    };
    depth = 0;
    path[0] = geometry.outside_placement;
    face = {NO_FACE, NO_ITEM};
    int initial_depth = initial_path ? initial_path[0] : 0;
    NO_UNROLL for (int level = 1; level <= max(initial_depth, 1); level++)
      enter(initial_depth ? initial_path[level] : geometry.outside_placement - 1);

    NO_UNROLL for (bool has_descended = false;;) {
      // The direction is oblique to all three axes, and so to most planar faces.
      ray = {point.as<float>(), {0.48f, 0.6f, 0.64f}};
      FloatBoundary nearby = search_around_point(geometry, create_query(LOCATION_SEARCH, 0));
      if (nearby.is_outside) {
        if (has_descended || depth == 1) return false;
        const Placement& placement = exact.placements[path[depth--]];
        point = transform_to_mother(placement, point) + placement.frame.origin;
        continue;
      }
      if (nearby.t < INFINITY || nearby.container_count > 1) return false;
      if (!nearby.container_count) return true;
      enter(nearby.container);
      has_descended = true;
    }
  }

  DEVICE const FloatSolid& get_solid(int daughter) const {
    return daughter == NO_ITEM ? get_volume().solid
                               : geometry.volumes[geometry.placements[daughter].volume].solid;
  }

  DEVICE float get_face_window() const {
    return face.face == NO_FACE ? 0 : get_solid(face.daughter).window;
  }

  DEVICE bool is_real_face(const FloatBoundary& boundary) const {
    return boundary.piece != NO_ITEM && !(get_solid(boundary.daughter).flags & IS_PROXY);
  }

  // Returns the point of `boundary` and its forward normal, in the frame of the solid that was hit.
  DEVICE Ray<float> get_normal_ray(const FloatBoundary& boundary, int& face_index) const {
    Ray<float> local = ray;
    if (boundary.daughter != NO_ITEM) {
      local = transform_to_daughter(geometry.placements[boundary.daughter], ray);
      local.origin = local.at(get_origin_shift(local));
    }
    fvec3 point = local.at(boundary.local_t);
    FacePoint nearest =
        find_nearest_face(geometry, get_solid(boundary.daughter), boundary.piece, point,
                          boundary.daughter == NO_ITEM ? local.direction : -local.direction);
    face_index = nearest.face;
    return {point, copysign(1.f, dot(nearest.normal, local.direction)) * nearest.normal};
  }

  // Passes through one face, to the point and along the normal of `normal_ray`. `daughter` and
  // `normal_ray` are as in get_normal_ray.
  DEVICE void pass_through_face(int daughter, const Ray<float>& normal_ray, int face_index) {
    ray = normal_ray;
    if (daughter != NO_ITEM) push_placement(daughter);
    face = {face_index, daughter == NO_ITEM ? exit_to_mother() : NO_ITEM};
  }

  // Returns whether it is proven that no other face touches the one just passed.
  DEVICE bool is_face_clear() const {
    const FloatVolume& volume = get_volume();
    bool contains_daughters = volume.flags & CONTAINS_DAUGHTERS;
    if (face.face == NO_FACE) return !volume.daughter_count;
    if (face.daughter == NO_ITEM) return contains_daughters;
    return !depth || geometry.placements[face.daughter].flags & IS_ISOLATED ||
           (contains_daughters && volume.daughter_count == 1);
  }

  DEVICE bool is_coincident(const GeometryTables& exact, FaceReference other) const {
    auto get_distance = [&](FaceReference reference) {
      FaceOffset offset = find_face_offset(exact, geometry, get_placement(depth).volume, reference,
                                           ray.origin.as<double>());
      return dot(offset.normal, ray.direction) > 0 ? offset.distance : -offset.distance;
    };
    return fabs(get_distance(face) - get_distance(other)) < COINCIDENCE_DISTANCE;
  }

  // Passes through every face that coincides with the one just passed, as Geant4 does. Reduces
  // `common_depth` to the deepest level that the old and new paths have in common, and preserves
  // the old path by moving to `spare_path`.
  DEVICE bool pass_touching_faces(const GeometryTables& exact, int& common_depth, int* spare_path) {
    NO_UNROLL for (float window = 0; !is_face_clear();) {
      bool has_exited = face.daughter != NO_ITEM;
      FloatQuery query = create_query(TOUCHING_SEARCH, 0, max(window, get_face_window()));
      query.tests_own_solid = has_exited && !(get_volume().flags & CONTAINS_DAUGHTERS);
      FloatBoundary touching = search_around_point(geometry, query);
      int candidate_count =
          touching.container_count + (touching.t < INFINITY) + (touching.second_t < INFINITY);
      if (touching.is_outside || candidate_count > 1) return false;
      if (!candidate_count) break;
      int daughter = touching.container_count ? touching.container : touching.daughter;
      if (has_exited && daughter != NO_ITEM) path = copy_path(spare_path, path, 0, depth);
      if (touching.container_count) {  // the face is inside an overlapping volume
        if (get_solid(daughter).flags & IS_PROXY) return false;
        enter_daughter(daughter);
        face = {NO_FACE, NO_ITEM};
        window = query.window;
        continue;
      }
      if (face.face == NO_FACE || !is_real_face(touching)) return false;
      int face_index;
      Ray<float> normal_ray = get_normal_ray(touching, face_index);
      if (face_index == NO_FACE || !is_coincident(exact, {face_index, daughter})) return false;
      pass_through_face(daughter, normal_ray, face_index);
      common_depth = min(common_depth, depth);
    }
    return true;
  }
};
