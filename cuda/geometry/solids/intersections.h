// The interface of every leaf: it adds each intersection with its surface to an
// accumulator, `Hits`, in any order.
//
// The parity of the intersections beyond t_min tells whether the ray is inside, so leaves need no
// point test and surfaces need no orientation. Each leaf must therefore be watertight: where two
// faces meet, one shared predicate assigns the ray to exactly one of them.
#pragma once
#include "geometry/lanes.h"
#include "geometry/records.h"

// The error of a coordinate x is RELATIVE_TOLERANCE * x + ABSOLUTE_TOLERANCE. Faces that are closer
// than this coincide.
constexpr real RELATIVE_TOLERANCE = sizeof(real) == 4 ? 5e-7 : 1e-15;
constexpr real ABSOLUTE_TOLERANCE = 1e-8;
// Along a ray, that error is divided by the cosine of incidence, which is clamped to this minimum.
constexpr real MIN_GRAZING_COSINE = 1e-3;

template <class T> struct BasicSpan {
  T entry, exit;
};
typedef BasicSpan<real> Span;

// The ray of an accumulator.
template <class T> struct LeafQuery {
  typedef T Lanes;

  Ray<T> ray;
  T t_min;                      // the ray's current position
  T normal_error;               // a face within this distance of t_min is already crossed
  T margin;                     // upper bound on that distance along the ray
  Mask<T> known_outside;        // if set, only the nearest intersection is needed
  const fvec3* max_coordinate;  // of the leaf; its rounding adds to normal_error

  template <class Gradient> DEVICE Mask<T> is_already_crossed(T t, Gradient get_gradient) const {
    Mask<T> is_behind = !(t > t_min + ABSOLUTE_TOLERANCE);
    Mask<T> is_near = !is_behind && t < t_min + margin;
    if (!is_any(is_near)) return is_behind;
    Vector<T> face_gradient = get_gradient(t);
    Vector<T> abs_gradient = abs_components(face_gradient);
    T slope = max(fabs(dot(face_gradient, ray.direction)),
                  MIN_GRAZING_COSINE * (abs_gradient.x + abs_gradient.y + abs_gradient.z));
    T error = dot(abs_gradient, (RELATIVE_TOLERANCE * max_coordinate->as<real>()).template as<T>() +
                                    max(normal_error, T(ABSOLUTE_TOLERANCE)));
    return is_behind || (is_near && (t - t_min) * slope < error);
  }
};

// The accumulator that keeps the parity and the nearest intersection.
template <class T> struct NearestIntersection : LeafQuery<T> {
  StoredMask<T> inside = false;
  StoredMask<T> has_tie = false;  // whether two intersections may coincide, as at an edge
  T nearest = INFINITY;
  Vector<Narrow<T>> gradient = {0, 0, 0};  // normal to the nearest face, with any length and sign

  DEVICE void add_intersection(T t, Vector<T> face_gradient, Mask<T> is_hit = true) {
    is_hit = is_hit && !this->is_already_crossed(t, [&](T) { return face_gradient; });
    if (!is_any(is_hit)) return;
    inside = inside != is_hit;
    has_tie = has_tie || (is_hit && fabs(t - nearest) < this->margin);
    Mask<T> is_nearest = is_hit && t < nearest;
    nearest = select(is_nearest, t, nearest);
    gradient = select(is_nearest, face_gradient.template as<Narrow<T>>(), gradient);
  }

  // Adds the entry and the exit of a convex leaf.
  template <class Gradient> DEVICE void add_span(BasicSpan<T> span, Gradient get_gradient) {
    Mask<T> is_hit = span.entry < span.exit && !this->is_already_crossed(span.exit, get_gradient);
    if (!is_any(is_hit)) return;
    inside = is_hit && this->is_already_crossed(span.entry, get_gradient);
    has_tie = is_hit && !inside && span.exit - span.entry < this->margin;
    nearest = select(is_hit, select(inside, span.exit, span.entry), INFINITY);
    gradient = get_gradient(nearest).template as<Narrow<T>>();
  }
};
typedef NearestIntersection<real> IntersectionAccumulator;
