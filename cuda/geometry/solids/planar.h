// Boxes and convex polyhedra. The ray is inside from its last entry to its first exit.
#pragma once
#include "geometry/solids/intersections.h"

// The t at which a ray enters and exits each slab of a box centred on the origin.
template <class T> struct BasicSlabs {
  Vector<T> entries, exits;
  T entry, exit;

  DEVICE BasicSlabs(const Ray<T>& ray, vec3 half_size) {
    Vector<T> inverse = reciprocal_components(ray.direction);
    Vector<T> exit_planes = {copysign(half_size.x, inverse.x), copysign(half_size.y, inverse.y),
                             copysign(half_size.z, inverse.z)};
    entries = (-exit_planes - ray.origin) * inverse;
    exits = (exit_planes - ray.origin) * inverse;
    entry = max_component(entries);
    exit = min_component(exits);
  }

  DEVICE Mask<T> is_hit() const { return entry < exit; }

  // Returns the unit axis normal to the face that is hit at `t`, which is `entry` or `exit`.
  DEVICE Vector<T> get_axis_at(T t) const {
    return select_axis(select(t == entry, entries, exits), t);
  }

  static DEVICE Vector<T> select_axis(Vector<T> candidates, T t) {
    T x = select(candidates.x == t, T(1), 0), y = select(candidates.y == t, 1 - x, 0);
    return {x, y, 1 - x - y};
  }
};
typedef BasicSlabs<real> Slabs;

template <class Hits> DEVICE void intersect_box(vec3 half_size, Hits& hits) {
  BasicSlabs slabs(hits.ray, half_size);
  hits.add_span({slabs.entry, slabs.exit}, [&](auto t) { return slabs.get_axis_at(t); });
}

// The polyhedron may be unbounded (a wedge has two planes), so the span may be infinite.
template <class Hits> DEVICE void intersect_convex(const Plane* planes, int count, Hits& hits) {
  typedef typename Hits::Lanes T;
  T entry = -INFINITY, exit = INFINITY;
  Index<T> entry_plane = 0, exit_plane = 0;
  NO_UNROLL for (int i = 0; i < count; i++) {
    Plane plane = planes[i];
    Vector<T> normal = plane.normal.as<T>();
    T inverse = reciprocal(dot(normal, hits.ray.direction));
    T t = (plane.distance - dot(normal, hits.ray.origin)) * inverse;
    Mask<T> is_entry = inverse < 0 && t > entry, is_exit = inverse > 0 && t < exit;
    entry = select(is_entry, t, entry);
    entry_plane = select(is_entry, Index<T>(i), entry_plane);
    exit = select(is_exit, t, exit);
    exit_plane = select(is_exit, Index<T>(i), exit_plane);
  }
  hits.add_span({entry, exit}, [&](T t) {
    Vector<T> normal = {0, 0, 0};
    for_each_index(
        Mask<T>(true), select(t == entry, entry_plane, exit_plane),
        [&](int i, Mask<T> lanes) { normal = select(lanes, planes[i].normal.as<T>(), normal); });
    return normal;
  });
}
