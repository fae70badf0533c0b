// Ray queries on a solid, which is a postfix CSG program over one or more leaves.
//
// The program is evaluated at one point of the ray. It returns whether the point is inside, and a
// lower bound on the t at which that changes. Evaluating it again at that t crosses all coincident
// faces together, so flush holes and butt joints have no face: a face is reported only when the
// result changes.
#pragma once
#include "geometry/packet.h"
#include "geometry/solids/leaf.h"
#include "geometry/solids/mesh.h"
#include "geometry/solids/planar.h"
#include "geometry/solids/revolved.h"
#include "geometry/solids/ruled.h"
#include "geometry/solids/torus.h"

template <class T> struct CsgState {
  T t_end;
  Vector<Narrow<T>> gradient;  // of the face at t_end, in its leaf's frame
  Index<T> leaf;
  StoredMask<T> inside;
  StoredMask<T> is_exact;  // whether `inside` is certain to change at t_end
  StoredMask<T> has_tie;   // whether it may change back at the same t
};

// Returns the state of the CSG intersection of two operands.
template <class T>
DEVICE CsgState<T> intersect_states(const CsgState<T>& a, const CsgState<T>& b, T margin) {
  Mask<T> is_b_dominant = select(a.inside != b.inside, a.inside, !(b.t_end < a.t_end != a.inside));
  T t_end = select(is_b_dominant, b.t_end, a.t_end);
  Mask<T> inside = a.inside && b.inside;
  Mask<T> is_other_inside =
      (a.inside || b.inside) && select(is_b_dominant, a.t_end, b.t_end) > t_end + margin;
  return {t_end,
          select(is_b_dominant, b.gradient, a.gradient),
          select(is_b_dominant, b.leaf, a.leaf),
          inside,
          select(is_b_dominant, b.is_exact, a.is_exact) && (inside || is_other_inside),
          select(is_b_dominant, b.has_tie, a.has_tie)};
}

template <class T>
DEVICE void transform_to_leaf(const GeometryTables& geometry, const Operation& leaf,
                              LeafQuery<T>& query) {
  if (leaf.transform >= 0) {
    const Transform& transform = geometry.transforms[leaf.transform];
    query.ray = {apply_linear(transform, query.ray.origin) + transform.shift.as<T>(),
                 apply_linear(transform, query.ray.direction)};
  }
  query.max_coordinate = &leaf.max_coordinate;
}

// Returns false, and adds nothing, if `leaf` is not convex.
template <class Hits>
DEVICE bool intersect_convex_leaf(const GeometryTables& geometry, const Operation& leaf,
                                  Hits& hits) {
  if (has_kind(leaf, BOX)) intersect_box(leaf.size, hits);
  else if (has_kind(leaf, REVOLVED) && leaf.convex_edge)
    intersect_convex_revolved(geometry.corners + leaf.first + leaf.convex_edge, hits);
  else if (has_kind(leaf, CONVEX)) intersect_convex(geometry.planes + leaf.first, leaf.count, hits);
  else return false;
  return true;
}

// Intersects a leaf that needs a search, which takes one ray at a time.
template <class Hits>
DEVICE void search_leaf(const GeometryTables& geometry, const Operation& leaf, bool, Hits& hits) {
  if (has_kind(leaf, MESH)) intersect_mesh(geometry, leaf.first, hits);
  else if (has_kind(leaf, TORUS)) intersect_torus(leaf.size.x, leaf.size.y, leaf.size.z, hits);
  else if (has_kind(leaf, RULED)) intersect_ruled(geometry.rulings[leaf.first], leaf.size, hits);
}

#ifdef HAS_PACKETS
// Packets and single rays share one copy of this code, which shortens compilation.
NOINLINE void search_leaf(const GeometryTables& geometry, const Operation& leaf, bool,
                          IntersectionAccumulator& hits) {
  search_leaf<IntersectionAccumulator>(geometry, leaf, true, hits);
}

DEVICE void search_leaf(const GeometryTables& geometry, const Operation& leaf, PacketMask is_active,
                        NearestIntersection<Packet>& hits) {
  for_each_set_lane(is_active, [&](int lane) {
    IntersectionAccumulator lane_hits = {
        {get_lane(hits.ray, lane), get_lane(hits.t_min, lane), get_lane(hits.normal_error, lane),
         get_lane(hits.margin, lane), get_lane(hits.known_outside, lane), hits.max_coordinate}};
    search_leaf(geometry, leaf, true, lane_hits);
    set_lane(hits.inside, lane, lane_hits.inside);
    set_lane(hits.has_tie, lane, lane_hits.has_tie);
    set_lane(hits.nearest, lane, lane_hits.nearest);
    set_lane(hits.gradient, lane, lane_hits.gradient);
  });
}
#endif

// The result is unspecified in the lanes that are not in `is_active`.
template <class Hits>
DEVICE void intersect_leaf(const GeometryTables& geometry, const Operation& leaf,
                           Mask<typename Hits::Lanes> is_active, Hits& hits) {
  transform_to_leaf(geometry, leaf, hits);
  if (intersect_convex_leaf(geometry, leaf, hits)) return;
  if (has_kind(leaf, REVOLVED)) intersect_revolved(geometry.corners + leaf.first, leaf.count, hits);
  else search_leaf(geometry, leaf, is_active, hits);
}

// A ray whose origin is shifted to the bounds of a solid. That makes the rounding error proportional
// to the solid's size, not to its distance.
template <class T> struct SolidQuery {
  LeafQuery<T> leaf_query;  // its t is relative to t_shift, as is t_max
  BasicBoxRay<Narrow<T>> box_ray;
  Narrow<T> t_shift, t_max;

  // Returns the lanes that hit the bounds of `operation`.
  DEVICE Mask<T> is_in_bounds(const Operation& operation) const {
    if (!operation.has_bounds) return true;
    return box_ray.is_hit(operation.bounds, Narrow<T>(leaf_query.t_min),
                          t_max + Narrow<T>(leaf_query.margin));
  }
};

// Returns the maximum distance along a ray at which a face can coincide with a point.
template <class T = real> DEVICE T get_tie_margin(const Solid& solid, Value<T> normal_error) {
  return (2 * RELATIVE_TOLERANCE * solid.max_coordinate + normal_error + ABSOLUTE_TOLERANCE) *
         (1 / MIN_GRAZING_COSINE);
}

// Sets `query`, and returns the lanes that hit the bounds of `solid`.
template <class T>
DEVICE Mask<T> make_solid_query(const Solid& solid, const Ray<Wide<T>>& ray, Wide<T> t_min,
                                Narrow<T> t_max, T normal_error, SolidQuery<T>& query) {
  typedef Narrow<T> F;
  T margin = get_tie_margin<T>(solid, normal_error);
  F float_t_min = F(t_min);
  BasicBoxRay<F> box_ray(ray);
  F t_entry = box_ray.find_entry(solid.bounds, float_t_min, t_max + F(margin));
  Mask<T> is_hit = t_entry < INFINITY;
  if (!is_any(is_hit)) return false;
  t_entry = select(is_hit, t_entry, 0);
  Ray<T> shifted_ray = Ray<Wide<T>>{ray.at(t_entry), ray.direction}.template as<T>();
  Mask<T> known_outside =
      solid.end - solid.first == 1 && t_entry > float_t_min * BOX_T_SCALE + margin;
  box_ray.offset = -(shifted_ray.origin.template as<F>() * box_ray.inverse);
  query = {{shifted_ray, get_difference(t_min, t_entry), normal_error, margin, known_outside},
           box_ray,
           t_entry,
           min((t_max - t_entry) + t_max * (BOX_T_SCALE - 1), F(1e15f))};
  return is_hit;
}

// Operands whose bounds start beyond query.t_max are skipped.
template <class T>
DEVICE CsgState<T> evaluate_csg(const GeometryTables& geometry, const Solid& solid,
                                const SolidQuery<T>& query, Mask<T> is_active) {
  CsgState<T> stack[BOOLEAN_STACK], top;
  int size = -1;  // excluding `top`
  NO_UNROLL for (int i = solid.first; i < solid.end; i++) {
    const Operation& operation = geometry.operations[i];
    if (operation.kind == INTERSECTION) {
      KERNEL_ASSERT(size > 0);
      top = intersect_states(stack[--size], top, query.leaf_query.margin);
    } else {
      Mask<T> is_hit = is_active && query.is_in_bounds(operation);
      if (operation.kind == GROUP) {
        if (is_any(is_hit)) continue;
        i += operation.count;
      }
      KERNEL_ASSERT(size < BOOLEAN_STACK);
      if (size++ >= 0) stack[size - 1] = top;
      NearestIntersection<T> hits = {query.leaf_query};
      if (is_any(is_hit)) intersect_leaf(geometry, operation, is_hit, hits);
      top = {hits.nearest, hits.gradient, Index<T>(i), hits.inside, true, hits.has_tie};
    }
    top.inside = top.inside != bool(operation.inverted);
  }
  return top;
}

template <class T> struct BasicCrossing {
  Wide<T> t;                 // infinity if there is no crossing
  Vector<Narrow<T>> normal;  // unit length, with dot(normal, ray.direction) >= 0
  Narrow<T> normal_error;    // position error of the face, along its normal
  Narrow<T> t_error;         // the same error, along the ray
  Mask<T> inside;            // whether the ray is inside before the crossing
};
typedef BasicCrossing<real> Crossing;

// Sets the normal and the errors of `crossing` in the lanes of `mask`.
template <class T, class F>
DEVICE void set_crossing_normal(const GeometryTables& geometry, const Operation& leaf,
                                Vector<F> gradient, Vector<F> direction, BasicCrossing<T>& crossing,
                                Mask<T> mask = true) {
  F normal_error =
      float(RELATIVE_TOLERANCE) * dot(abs_components(gradient), leaf.max_coordinate.as<F>());
  if (leaf.transform >= 0) {
    const vec3* rows = geometry.transforms[leaf.transform].rows;
    gradient =
        gradient.x * rows[0].as<F>() + gradient.y * rows[1].as<F>() + gradient.z * rows[2].as<F>();
  }
  gradient = select(dot(gradient, gradient) > 1e-36f, gradient, direction);  // a cone's apex
  F scale = 1 / sqrt(dot(gradient, gradient));
  F cosine = scale * dot(gradient, direction);
  normal_error = normal_error * scale + float(ABSOLUTE_TOLERANCE);
  F t_error = normal_error / max(fabs(cosine), F(MIN_GRAZING_COSINE));
  crossing.normal = select(mask, copysign(scale, cosine) * gradient, crossing.normal);
  crossing.normal_error = select(mask, normal_error, crossing.normal_error);
  crossing.t_error = select(mask, t_error, crossing.t_error);
}

// On a GPU, fetching a second copy of the leaf code costs more than the convex path saves.
DEVICE bool uses_convex_path(const Solid& solid) {
#ifdef HAS_PACKETS
  return false;  // single rays are too rare to justify compiling it
#else
  return !ON_GPU && solid.convex;
#endif
}

// Implements find_next_crossing for a convex solid. Only float32 needs the origin shifted to the
// bounds.
DEVICE Crossing find_convex_crossing(const GeometryTables& geometry, const Solid& solid,
                                     const Ray<wide>& ray, wide t_min, float t_max,
                                     real normal_error) {
  const Operation& leaf = geometry.operations[solid.first];
  float t_shift = 0;
  if (sizeof(real) == 4) {
    t_shift = BoxRay(ray).find_entry(solid.bounds, float(t_min),
                                     t_max + get_tie_margin(solid, normal_error));
    if (t_shift == INFINITY) return {INFINITY};
  }
  Ray<real> shifted_ray =
      Ray<wide>{sizeof(real) == 4 ? ray.at(t_shift) : ray.origin, ray.direction}.as<real>();
  IntersectionAccumulator hits = {{shifted_ray, get_difference(t_min, t_shift), normal_error,
                                   get_tie_margin(solid, normal_error)}};
  transform_to_leaf(geometry, leaf, hits);
  intersect_convex_leaf(geometry, leaf, hits);
  Crossing crossing = {INFINITY, {0, 0, 0}, 0, 0, bool(hits.inside)};
  if (!(t_shift + hits.nearest <= min(t_max * BOX_T_SCALE, 1e15f))) return crossing;
  set_crossing_normal(geometry, leaf, hits.gradient, shifted_ray.direction.as<float>(), crossing);
  crossing.t = wide(t_shift) + hits.nearest;
  return crossing;
}

// Implements find_next_crossing for any solid.
template <class T = real>
DEVICE BasicCrossing<T> find_csg_crossing(const GeometryTables& geometry, const Solid& solid,
                                          const Ray<Wide<T>>& ray, Wide<T> t_min, Narrow<T> t_max,
                                          Value<T> normal_error) {
  BasicCrossing<T> crossing = {INFINITY, {0, 0, 0}, 0, 0, false};
  SolidQuery<T> query;
  Mask<T> is_searching = make_solid_query(solid, ray, t_min, t_max, normal_error, query);
  if (!is_any(is_searching)) return crossing;
  LeafQuery<T>& position = query.leaf_query;
  Mask<T> is_crossed = is_searching;
  NO_UNROLL for (bool is_first = true; is_any(is_searching); is_first = false) {
    CsgState<T> state = evaluate_csg(geometry, solid, query, is_searching);
    if (is_first) crossing.inside = is_searching && state.inside;
    is_searching = is_searching && !(state.inside != crossing.inside);
    is_crossed = is_crossed && !(is_searching && state.t_end > query.t_max);
    is_searching = is_searching && is_crossed;
    for_each_index(is_searching, state.leaf, [&](int leaf, Mask<T> lanes) {
      set_crossing_normal(geometry, geometry.operations[leaf], state.gradient,
                          position.ray.direction.template as<Narrow<T>>(), crossing, lanes);
    });
    position.t_min = select(is_searching, state.t_end, position.t_min);
    position.normal_error = crossing.normal_error;
    // A wall thinner than the tolerance is reported, but a gap that thin is skipped.
    is_searching = is_searching && !(state.is_exact && !(state.inside && state.has_tie));
  }
  crossing.t = select(is_crossed, Wide<T>(query.t_shift) + position.t_min, crossing.t);
  return crossing;
}

// Returns whether the ray is inside just beyond `t_min`, and its first crossing up to `t_max`.
// Faces within `normal_error` of the point at `t_min` count as already crossed.
DEVICE Crossing find_next_crossing(const GeometryTables& geometry, const Solid& solid,
                                   const Ray<wide>& ray, wide t_min, float t_max,
                                   real normal_error) {
  return uses_convex_path(solid)
             ? find_convex_crossing(geometry, solid, ray, t_min, t_max, normal_error)
             : find_csg_crossing(geometry, solid, ray, t_min, t_max, normal_error);
}

#ifdef HAS_PACKETS
NOINLINE BasicCrossing<Packet> find_next_crossing(const GeometryTables& geometry,
                                                  const Solid& solid, const Ray<WidePacket>& ray,
                                                  WidePacket t_min, Packet t_max,
                                                  Packet normal_error) {
  return find_csg_crossing<Packet>(geometry, solid, ray, t_min, t_max, normal_error);
}
#endif
