// A quadric of revolution about z, which is one edge of a revolved profile.
#pragma once
#include "geometry/solids/intersections.h"

constexpr real PARALLEL_ANGLE2 = 1e-20;  // squared angle below which directions are parallel

// `first` and `last` are the t of the slab's two planes, in either order.
template <class T> DEVICE BasicSpan<T> clip_to_slab(BasicSpan<T> span, T first, T last) {
  return {max(span.entry, min(first, last)), min(span.exit, max(first, last))};
}

// The unbounded quadric that contains an edge. The ray is inside it where a t^2 + 2 b t + c < 0.
template <class T> struct BasicQuadric {
  const ProfileCorner& edge;
  Vector<T> o, d;
  T radial, a, b, c;

  DEVICE BasicQuadric(const ProfileCorner& edge, const Ray<T>& ray)
      : edge(edge), o(ray.origin), d(ray.direction) {
    o.z = o.z - edge.middle;
    T half_slope = edge.a * o.z + edge.b;
    radial = d.x * d.x + d.y * d.y;
    a = radial - edge.a * d.z * d.z;
    b = o.x * d.x + o.y * d.y - half_slope * d.z;
    c = o.x * o.x + o.y * o.y - (half_slope + edge.b) * o.z - edge.c;
  }

  // Returns b^2 - a c. It is expressed in the ray's moment, which avoids cancellation for a distant
  // origin.
  DEVICE T get_discriminant() const {
    Vector<T> moment = cross(o, d);
    return edge.a * (moment.x * moment.x + moment.y * moment.y) +
           2 * edge.b * (d.x * moment.y - d.y * moment.x) + edge.c * radial +
           (edge.b * edge.b - edge.a * edge.c) * d.z * d.z - moment.z * moment.z;
  }

  // Returns the t at which the ray enters and exits the quadric.
  DEVICE BasicSpan<T> find_roots(T discriminant) const {
    T q = -(b + copysign(sqrt(max(discriminant, T(0))), b));
    T first = q * reciprocal(a, T(1e-36));
    T second = c * reciprocal(q, T(1e-36));
    return {select(q > 0, second, first), select(q > 0, first, second)};
  }

  // Returns the span inside a convex quadric; of a cone, inside the nappe that contains the edge.
  // On a miss, the span starts at infinity.
  DEVICE BasicSpan<T> find_convex_span() const {
    T discriminant = get_discriminant();
    // A ray that is steeper than the cone's side crosses each nappe once.
    Mask<T> is_steep = a < 0, has_roots = discriminant > 0 || is_steep;
    T rootless_entry = select(a > PARALLEL_ANGLE2 || !(c < 0), T(INFINITY), -INFINITY);
    if (!is_any(has_roots)) return {rootless_entry, INFINITY};
    BasicSpan<T> span = find_roots(discriminant);
    Mask<T> is_widening = edge.b * d.z > 0;
    return {select(has_roots, select(is_steep && !is_widening, T(-INFINITY), span.entry),
                   rootless_entry),
            select(!has_roots || (is_steep && is_widening), T(INFINITY), span.exit)};
  }

  DEVICE Vector<T> get_gradient(T t) const {
    Vector<T> p = o + t * d;
    return {p.x, p.y, -(edge.a * p.z + edge.b)};
  }
};
typedef BasicQuadric<real> Quadric;
