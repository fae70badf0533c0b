// The float32 search for the nearest face, among a volume's solid and its daughters.
//
// It also reports what makes a result uncertain: a second face close behind the first, or a ray
// that starts on the wrong side of a solid. The caller then leaves the track to float64.
#pragma once
#include "geometry/pieces.h"
#include "geometry/transforms.h"

// Of a coordinate. engine/geometry/solids/pieces.py derives each solid's window with this factor.
constexpr float RELATIVE_WINDOW = 1e-6f;

enum SearchMode {
  STEP_SEARCH,      // from a point in the volume or on a face, to the end of a step
  TOUCHING_SEARCH,  // along the normal of a face just crossed, for faces that touch it
  LOCATION_SEARCH   // around a point whose volume is unknown
};

struct FloatQuery {
  Ray<float> ray;  // in the volume's frame
  float length;
  float window;  // upper bound on the position error of the origin
  int volume;
  int departed;  // the daughter on whose face the ray starts, or NO_ITEM
  SearchMode mode;
  bool tests_own_solid;
};

struct FloatBoundary {
  float t = INFINITY;
  float second_t = INFINITY;  // of the nearest face of any other solid
  float local_t;              // from the shifted origin in the solid's frame
  int daughter = NO_ITEM;     // the placement entered, or NO_ITEM on leaving the volume
  int piece;
  int container = NO_ITEM;  // a daughter that contains the origin
  int container_count = 0;
  bool is_outside = false;  // whether the origin is outside the volume's solid
};

// Returns the t of the point nearest to the solid's origin. From there, the rounding error is
// proportional to the solid's size, not to its distance.
DEVICE float get_origin_shift(const Ray<float>& ray) {
  return max(-dot(ray.origin, ray.direction), 0.f);
}

struct FloatSearch {
  const FloatGeometry& geometry;
  const FloatQuery& query;
  float window;  // for the daughters
  float t_max;
  FloatBoundary nearest;

  // At grazing incidence, a face within the window is this far along the ray.
  DEVICE float get_margin(float solid_window) const {
    return solid_window * (query.mode == STEP_SEARCH ? 1.01f / MIN_GRAZING_COSINE : 1);
  }

  DEVICE float get_t_settle(bool starts_on_solid, float solid_window) const {
    if (query.mode == STEP_SEARCH && starts_on_solid) return INFINITY;
    return query.mode == LOCATION_SEARCH ? -solid_window : solid_window;
  }

  DEVICE void add_transition(Transition transition, float shift, int daughter, float margin) {
    float t = shift + transition.t;
    nearest.second_t = min(nearest.second_t, max(t, nearest.t));
    if (!(t < nearest.t)) return;
    nearest.t = t;
    nearest.local_t = transition.t;
    nearest.daughter = daughter;
    nearest.piece = transition.piece;
    if (query.mode == STEP_SEARCH) t_max = min(t_max, t + margin);
  }

  // `cross` maps a PieceQuery to a Transition.
  template <class Cross> DEVICE void visit_own_solid(const FloatSolid& solid, Cross cross) {
    float own_window = max(solid.window, window);
    float limit = query.length + get_margin(own_window);
    Transition transition = cross({query.ray, reciprocal_components(query.ray.direction),
                                   -own_window, get_t_settle(true, own_window), limit, true});
    nearest.is_outside = transition.t == -INFINITY || solid.flags & IS_PROXY;
    if (transition.t < limit) add_transition(transition, 0, NO_ITEM, get_margin(own_window));
  }

  template <class Cross>
  DEVICE void visit_daughter(int daughter, const FloatPlacement& placement, const FloatSolid& solid,
                             Cross cross) {
    bool is_departed = daughter == query.departed;
    if (is_departed && (solid.flags & IS_CONVEX || query.mode != STEP_SEARCH)) return;
    Ray<float> ray = transform_to_daughter(placement, query.ray);
    float shift = get_origin_shift(ray);
    Transition transition = cross({{ray.at(shift), ray.direction},
                                   reciprocal_components(ray.direction),
                                   -window - shift,
                                   get_t_settle(is_departed, window) - shift,
                                   t_max - shift,
                                   false});
    if (transition.t == -INFINITY) {
      nearest.container = daughter;
      nearest.container_count++;
    } else if (transition.t < t_max - shift) {
      add_transition(transition, shift, daughter, get_margin(window));
    }
  }
};

// engine/navigation/specialization.py generates these two. Each returns false if `function` is not
// one of its cases, and otherwise gives the same bits as the code that reads the tables.
#ifdef GENERATED_CODE
DEVICE bool search_generated_volume(int function, FloatSearch& search);
DEVICE bool cross_generated_solid(int function, const FloatGeometry& geometry,
                                  const PieceQuery& query, Transition& transition);
#else
DEVICE bool search_generated_volume(int, FloatSearch&) { return false; }
DEVICE bool cross_generated_solid(int, const FloatGeometry&, const PieceQuery&, Transition&) {
  return false;
}
#endif

template <bool USES_GENERATED_CODE>
DEVICE FloatBoundary find_float_boundary(const FloatGeometry& geometry, const FloatQuery& query) {
  const FloatVolume& volume = geometry.volumes[query.volume];
  FloatSearch search = {geometry, query, query.window};
  search.t_max = query.length + search.get_margin(query.window);

  // A generated search visits the volume's solid, and its daughters unless they need the BVH.
  bool uses_bvh = volume.daughter_count > MAX_LISTED_DAUGHTERS;
  if (USES_GENERATED_CODE && search_generated_volume(volume.function, search)) {
    if (!uses_bvh) return search.nearest;
  } else if (query.tests_own_solid) {
    search.visit_own_solid(volume.solid, [&](const PieceQuery& piece_query) {
      return cross_solid(geometry, volume.solid, piece_query);
    });
  }

  TraversalEntry stack[VOLUME_STACK];
  BvhTraversal traversal(stack);
  BoxRay box_ray;
  if (uses_bvh) {
    traversal.push(volume.root, -INFINITY);
    box_ray = BoxRay(volume.bvh_frame < 0
                         ? query.ray
                         : transform_to_daughter(geometry.placements[volume.bvh_frame], query.ray));
  }
  NO_UNROLL for (int i = 0; uses_bvh || i < volume.daughter_count; i++) {
    int daughter =
        uses_bvh ? traversal.find_next_item(geometry.nodes, box_ray, -search.window, search.t_max)
                 : volume.first_daughter + i;
    if (daughter == NO_ITEM) break;
    const FloatPlacement& placement = geometry.placements[daughter];
    const FloatSolid& solid = geometry.volumes[placement.volume].solid;
    search.visit_daughter(daughter, placement, solid, [&](const PieceQuery& piece_query) {
      Transition transition;
      if (USES_GENERATED_CODE &&
          cross_generated_solid(solid.function, geometry, piece_query, transition))
        return transition;
      return cross_solid(geometry, solid, piece_query);
    });
  }
  return search.nearest;
}

// Not inlined, so that location and relocation share one copy.
NOINLINE FloatBoundary search_around_point(const FloatGeometry& geometry, FloatQuery query) {
  query.length = 0;
  if (query.mode == STEP_SEARCH) __builtin_unreachable();
  return find_float_boundary<false>(geometry, query);
}
