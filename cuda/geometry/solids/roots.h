// Iterative intersection of implicit surfaces that have no stable closed form. A Surface maps a
// point to its value, which is negative inside, and its gradient. The caller splits the ray into
// intervals on which the slope of the value is monotonic, so that each has at most two roots.
#pragma once
#include "geometry/solids/intersections.h"

constexpr int MAX_REFINEMENTS = 64;

struct ImplicitValue {
  real value;
  vec3 gradient;
};

struct RaySample {
  real t, value, slope;

  DEVICE bool is_inside() const { return value < 0; }
};

template <class Surface>
DEVICE RaySample sample_surface(const Surface& surface, const Ray<real>& ray, real t) {
  ImplicitValue implicit = surface(ray.at(t));
  return {t, implicit.value, dot(implicit.gradient, ray.direction)};
}

// Newton's method, with bisection whenever a step would leave the bracket [low.t, high.t].
template <class Surface>
DEVICE real find_root(const Surface& surface, const Ray<real>& ray, RaySample low, RaySample high) {
  RaySample best = fabs(low.value) < fabs(high.value) ? low : high;
  for (int i = 0; i < MAX_REFINEMENTS; i++) {
    real t = best.t - best.value / best.slope;
    if (fabs(t - best.t) <= RELATIVE_TOLERANCE / 4 * fabs(t) + ABSOLUTE_TOLERANCE / 100 &&
        fabs(t) < INFINITY)
      return clamp(t, low.t, high.t);
    if (!(t > low.t && t < high.t)) t = (low.t + high.t) / 2;
    if (t == low.t || t == high.t) return t;
    best = sample_surface(surface, ray, t);
    if (best.is_inside() == low.is_inside()) low = best;
    else high = best;
  }
  return best.t;
}

// Given two samples on the same side of the surface, returns a sample between them on the other
// side, or `low` if there is none.
template <class Surface>
DEVICE RaySample find_sign_change(const Surface& surface, const Ray<real>& ray, RaySample low,
                                  RaySample high) {
  RaySample fallback = low;
  real sign = low.is_inside() ? -1 : 1;
  for (int i = 0; i < MAX_REFINEMENTS && sign * low.slope < 0 && sign * high.slope > 0; i++) {
    // The two tangents bound the curve, so it has no root unless their crossing point changes sign.
    real width = high.t - low.t, slope_change = high.slope - low.slope;
    real tangent_crossing = (low.value - high.value + high.slope * width) / slope_change;
    if (sign * (low.value + low.slope * tangent_crossing) > 0) break;
    real t = low.t + width * clamp(-low.slope / slope_change, real(0.1), real(0.9));
    if (t == low.t || t == high.t) break;
    RaySample middle = sample_surface(surface, ray, t);
    if (middle.is_inside() != fallback.is_inside()) return middle;
    if (sign * middle.slope < 0) low = middle;
    else high = middle;
  }
  return fallback;
}

template <class Surface, class Hits>
DEVICE void intersect_interval(const Surface& surface, RaySample low, RaySample high, Hits& hits) {
  if (high.t <= hits.t_min) return;
  RaySample middle =
      low.is_inside() == high.is_inside() ? find_sign_change(surface, hits.ray, low, high) : low;
  NO_UNROLL for (int half = 0; half < 2; half++) {
    RaySample from = half ? middle : low, to = half ? high : middle;
    if (from.is_inside() == to.is_inside()) continue;
    real t = find_root(surface, hits.ray, from, to);
    hits.add_intersection(t, surface(hits.ray.at(t)).gradient);
  }
}
