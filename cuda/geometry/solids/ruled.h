// One side face of an arb8 or a twisted solid: a half-plane that translates and rotates with z,
// clipped to a box.
#pragma once
#include "geometry/solids/planar.h"
#include "geometry/solids/roots.h"

// In radians. Within this twist, the equation along a ray is a parabola to about 1 part in 10^5.
constexpr real MAX_TWIST_PER_INTERVAL = 0.04;

struct RuledSurface {
  const Ruling& ruling;

  DEVICE ImplicitValue operator()(vec3 p) const {
    real cosine = cos(ruling.twist * p.z), sine = sin(ruling.twist * p.z);
    real x = p.x - ruling.drift[0] * p.z, y = p.y - ruling.drift[1] * p.z;
    real u = x * cosine + y * sine, v = y * cosine - x * sine;
    real a = ruling.a[0] + ruling.a[1] * p.z, b = ruling.b[0] + ruling.b[1] * p.z;
    real gradient_x = a * cosine - b * sine, gradient_y = a * sine + b * cosine;
    real gradient_z = ruling.a[1] * u + ruling.b[1] * v + ruling.c[1] + 2 * ruling.c[2] * p.z +
                      ruling.twist * (a * v - b * u) - gradient_x * ruling.drift[0] -
                      gradient_y * ruling.drift[1];
    return {a * u + b * v + ruling.c[0] + (ruling.c[1] + ruling.c[2] * p.z) * p.z,
            {gradient_x, gradient_y, gradient_z}};
  }
};

template <class Hits>
DEVICE void intersect_ruled(const Ruling& ruling, vec3 half_size, Hits& hits) {
  Slabs slabs(hits.ray, half_size);
  if (!slabs.is_hit()) return;
  RuledSurface surface = {ruling};
  real length = slabs.exit - slabs.entry;
  int interval_count =
      1 + int(fabs(ruling.twist * hits.ray.direction.z) * length / MAX_TWIST_PER_INTERVAL);
  RaySample low = sample_surface(surface, hits.ray, slabs.entry);
  if (low.is_inside()) hits.add_intersection(slabs.entry, slabs.get_axis_at(slabs.entry));
#pragma unroll 1
  for (int interval = 1; interval <= interval_count; interval++) {
    RaySample high =
        sample_surface(surface, hits.ray, slabs.entry + length * interval / interval_count);
    intersect_interval(surface, low, high, hits);
    low = high;
  }
  if (low.is_inside()) hits.add_intersection(slabs.exit, slabs.get_axis_at(slabs.exit));
}
