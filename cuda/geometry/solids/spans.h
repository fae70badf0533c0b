// All spans of a ray inside a solid, with one intersection of each leaf.
//
// The roots of the leaves are stored in one list. A value of the CSG program is the set of roots at
// which its state changes. Coincident faces cancel afterwards, as they do in solid.h.
#pragma once
#include "geometry/bits.h"
#include "geometry/solids/solid.h"

constexpr int MAX_ROOTS = 32;  // one for each bit of a mask

struct alignas(16) RootFace {
  fvec3 gradient;
  int leaf;
};

// The accumulator that stores every intersection up to t_max.
struct RootCollector : LeafQuery<real> {
  real* roots;
  RootFace* faces;
  int count;  // it exceeds MAX_ROOTS if roots were dropped
  int leaf;
  real t_max;
  bool inside = false;
  real nearest = INFINITY;  // it never shortens the search of a mesh

  template <class Gradient> DEVICE void add_root(real t, Gradient get_gradient) {
    inside = !inside;
    if (t > t_max || count++ >= MAX_ROOTS) return;
    roots[count - 1] = t;
    faces[count - 1] = {get_gradient(t).template as<float>(), leaf};
  }

  DEVICE void add_intersection(real t, vec3 gradient, bool = true) {
    auto get_gradient = [&](real) { return gradient; };
    if (!is_already_crossed(t, get_gradient)) add_root(t, get_gradient);
  }

  template <class Gradient> DEVICE void add_span(Span span, Gradient get_gradient) {
    if (!(span.entry < span.exit) || is_already_crossed(span.exit, get_gradient)) return;
    if (!is_already_crossed(span.entry, get_gradient)) add_root(span.entry, get_gradient);
    add_root(span.exit, get_gradient);
  }
};

// The roots of the intersection of two operands are those of each at which the other is inside.
// Of equal roots, that of `a` comes first.
DEVICE unsigned intersect_root_sets(const real* roots, unsigned a, bool starts_in_a, unsigned b,
                                    bool starts_in_b) {
  unsigned result = (starts_in_b ? a : 0) | (starts_in_a ? b : 0);
  if (b)
    for_each_bit(a, [&](int i) {
      real t = roots[i];
      for_each_bit(b, [&](int j) { result ^= 1u << (roots[j] < t ? i : j); });
    });
  return result;
}

struct SolidRoots {
  unsigned roots;  // a bit for each root that is on the solid's surface
  bool starts_inside;
  bool is_complete;  // false if there were more than MAX_ROOTS
};

DEVICE SolidRoots collect_roots(const GeometryTables& geometry, const Solid& solid,
                                const SolidQuery<real>& query, real* roots, RootFace* faces) {
  unsigned stack[BOOLEAN_STACK], top = 0, live_roots = 0;
  unsigned inside_bits = 0;  // the state at t_min of each value; the top is the lowest bit
  int size = -1;  // excluding `top`
  NO_UNROLL for (int i = solid.first; i < solid.end; i++) {
    const Operation& operation = geometry.operations[i];
    if (operation.kind == INTERSECTION) {
      KERNEL_ASSERT(size > 0);
      unsigned first = stack[--size];
      live_roots ^= first | top;
      top = intersect_root_sets(roots, first, inside_bits & 2, top, inside_bits & 1);
      inside_bits = inside_bits >> 1 & (inside_bits | ~1u);
    } else {
      bool is_hit = query.is_in_bounds(operation);
      if (operation.kind == GROUP) {
        if (is_hit) continue;
        i += operation.count;
      }
      KERNEL_ASSERT(size < BOOLEAN_STACK && size < 31);
      if (size++ >= 0) stack[size - 1] = top;
      int first = get_bit_length(live_roots);
      RootCollector hits = {
          query.leaf_query, roots, faces, first, i, query.t_max + query.leaf_query.margin};
      hits.known_outside = false;
      if (is_hit) intersect_leaf(geometry, operation, true, hits);
      if (hits.count > MAX_ROOTS) return {0, false, false};
      top = make_low_mask(hits.count) ^ make_low_mask(first);
      inside_bits = inside_bits << 1 | hits.inside;
    }
    live_roots |= top;
    inside_bits ^= operation.inverted;
  }
  return {top, bool(inside_bits & 1), true};
}

// Removes the index of the nearest root from `set`, and returns it.
DEVICE int pop_nearest_root(const real* roots, unsigned& set) {
  int nearest = find_lowest_bit(set);
  real t_nearest = roots[nearest];
  for_each_bit(set & (set - 1), [&](int i) {
    if (roots[i] < t_nearest) {
      nearest = i;
      t_nearest = roots[i];
    }
  });
  set ^= 1u << nearest;
  return nearest;
}

// One end of a span. Its t is infinite if it is outside the queried interval.
struct SpanFace {
  wide t;
  fvec3 normal;
  float t_error;
};

// Calls visit(entry, exit) for each span, in order. The other arguments are those of
// find_next_crossing. Returns false, without any call, if the leaves have too many roots.
template <class Visit>
DEVICE bool for_each_solid_span(const GeometryTables& geometry, const Solid& solid,
                                const Ray<wide>& ray, wide t_min, float t_max, real normal_error,
                                Visit visit) {
  SolidQuery<real> query;
  if (!make_solid_query(solid, ray, t_min, t_max, normal_error, query)) return true;
  real roots[MAX_ROOTS];
  RootFace faces[MAX_ROOTS];
  auto [set, inside, is_complete] = collect_roots(geometry, solid, query, roots, faces);
  fvec3 direction = query.leaf_query.ray.direction.as<float>();

  struct Face {
    SpanFace face;
    int leaf;
  };
  auto pop_face = [&, &set = set]() -> Face {
    if (!set) return {{INFINITY}, -1};
    int root = pop_nearest_root(roots, set);
    RootFace face = faces[root];
    Crossing crossing = {};
    set_crossing_normal(geometry, geometry.operations[face.leaf], face.gradient, direction,
                        crossing);
    return {{wide(query.t_shift) + roots[root], crossing.normal, crossing.t_error}, face.leaf};
  };
  auto coincide = [](const Face& a, const Face& b) {
    return get_difference(b.face.t, a.face.t) < a.face.t_error + b.face.t_error;
  };
  Face entry = inside ? Face{{-INFINITY}, -1} : pop_face();
  NO_UNROLL while (entry.face.t < INFINITY) {
    Face exit = pop_face(), next = pop_face();
    bool is_flush = exit.leaf != entry.leaf && coincide(entry, exit);  // unlike a thin wall
    if (!is_flush && coincide(exit, next)) continue;
    if (!is_flush) visit(entry.face, exit.face);
    entry = next;
  }
  return is_complete;
}
