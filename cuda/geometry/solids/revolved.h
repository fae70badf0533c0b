// A profile of straight and conic edges, revolved about z. This leaf represents tubes, cones,
// polycones, spheres with theta cuts, ellipsoids, paraboloids and hyperboloids.
//
// Each corner sweeps a circle, and the ray crosses the corner's plane either inside or outside that
// circle. An edge is crossed once if its two corners differ in this, and otherwise twice or not at
// all.
#pragma once
#include "geometry/solids/quadric.h"

template <class T> struct CornerCrossing {
  T t;
  StoredMask<T> is_inside_circle;
};

template <class T>
DEVICE CornerCrossing<T> intersect_corner_plane(const ProfileCorner& corner, const Ray<T>& ray,
                                                T inverse_z) {
  // Explicit fma: a closed profile lists its first corner twice, and both must round identically.
  T t = (corner.z - ray.origin.z) * inverse_z;
  T x = fma(t, ray.direction.x, ray.origin.x);
  T y = fma(t, ray.direction.y, ray.origin.y);
  return {t, fma(x, x, y * y) < corner.radius2};
}

template <class T, class Hits>
DEVICE void intersect_edge(const ProfileCorner& edge, CornerCrossing<T> first,
                           CornerCrossing<T> last, Mask<T> is_active, Hits& hits) {
  BasicQuadric quadric(edge, hits.ray);
  Mask<T> crosses_once = first.is_inside_circle != last.is_inside_circle;
  Mask<T> has_extremum_between = (quadric.a * first.t + quadric.b < 0) != first.is_inside_circle &&
                                 (quadric.a * last.t + quadric.b > 0) != last.is_inside_circle;
  is_active = is_active && (crosses_once || has_extremum_between);
  if (!is_any(is_active)) return;
  T discriminant = quadric.get_discriminant();
  is_active = is_active && (crosses_once || discriminant > 0);
  if (!is_any(is_active)) return;

  auto [t_inward, t_outward] = quadric.find_roots(discriminant);
  auto add_root = [&](T root, Mask<T> is_hit) {
    if (!is_any(is_hit)) return;
    T t = clamp(root, first.t, last.t);
    hits.add_intersection(t, quadric.get_gradient(t), is_hit);
  };
  // A single crossing is added by the first call in either direction, so that threads converge.
  add_root(select(crosses_once && first.is_inside_circle, t_outward, t_inward), is_active);
  add_root(t_outward, is_active && !crosses_once);
}

// Intersects a sphere, cylinder or cone: one convex edge between flat ends, which gives a single
// span.
template <class Hits> DEVICE void intersect_convex_revolved(const ProfileCorner* edge, Hits& hits) {
  typedef typename Hits::Lanes T;
  BasicQuadric quadric(*edge, hits.ray);
  BasicSpan<T> quadric_span = quadric.find_convex_span();
  if (!is_any(quadric_span.entry < INFINITY)) return;
  T inverse_z = reciprocal(quadric.d.z), z = hits.ray.origin.z;
  BasicSpan<T> span =
      clip_to_slab(quadric_span, (edge[-1].z - z) * inverse_z, (edge->z - z) * inverse_z);
  hits.add_span(span, [&](T t) {
    return select(t == quadric_span.entry || t == quadric_span.exit, quadric.get_gradient(t),
                  Vector<T>{0, 0, 1});
  });
}

// Returns whether the ray, from t_min on, misses the annulus that bounds a run of edges.
template <class T>
DEVICE Mask<T> is_run_missed(const ProfileCorner& run, const LeafQuery<T>& query, T inverse_z) {
  Vector<T> o = query.ray.origin, d = query.ray.direction;
  T padding = query.margin;
  T inner = max(run.a - padding, T(0));
  T outer = run.b + padding;
  T t_bottom = (run.z - padding - o.z) * inverse_z;
  T t_top = (run.middle + padding - o.z) * inverse_z;
  T entry = max(min(t_bottom, t_top), query.t_min), exit = max(t_bottom, t_top);
  T t_closest = -(o.x * d.x + o.y * d.y) * reciprocal(d.x * d.x + d.y * d.y);
  auto get_radius2 = [&](T t) { return square(o.x + t * d.x) + square(o.y + t * d.y); };
  return entry > exit || get_radius2(clamp(t_closest, entry, exit)) > outer * outer ||
         max(get_radius2(entry), get_radius2(exit)) < inner * inner;
}

template <class Hits>
DEVICE void intersect_revolved(const ProfileCorner* corners, int count, Hits& hits) {
  typedef typename Hits::Lanes T;
  T inverse_z = reciprocal(hits.ray.direction.z);
  CornerCrossing<T> previous = intersect_corner_plane(corners[0], hits.ray, inverse_z);
  NO_UNROLL for (int i = 1; i < count; i++) {
    if ((LEAF_KINDS & LONG_PROFILES) && corners[i].radius2 < 0) {
      if (is_any(!is_run_missed(corners[i], hits, inverse_z))) continue;
      i += int(corners[i].c);
      previous = intersect_corner_plane(corners[i], hits.ray, inverse_z);
      continue;
    }
    CornerCrossing<T> current = intersect_corner_plane(corners[i], hits.ray, inverse_z);
    Mask<T> is_reversed = current.t < previous.t, is_flat = current.t == previous.t;
    auto select_crossing = [&](CornerCrossing<T> a, CornerCrossing<T> b) {
      return CornerCrossing<T>{select(is_reversed, a.t, b.t),
                               select(is_reversed, a.is_inside_circle, b.is_inside_circle)};
    };
    CornerCrossing<T> first = select_crossing(current, previous);
    CornerCrossing<T> last = select_crossing(previous, current);
    Mask<T> is_flat_hit = is_flat && first.is_inside_circle != last.is_inside_circle;
    if (is_any(is_flat_hit)) hits.add_intersection(last.t, {0, 0, 1}, is_flat_hit);
    Mask<T> is_ahead = !is_flat && last.t > hits.t_min;
    if (is_any(is_ahead)) intersect_edge(corners[i], first, last, is_ahead, hits);
    previous = current;
  }
}
