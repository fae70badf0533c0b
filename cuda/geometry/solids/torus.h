// A torus about z. It is solved in implicit form, because the quartic's coefficients lose the
// precision that a thin torus needs.
#pragma once
#include "geometry/solids/planar.h"
#include "geometry/solids/roots.h"

struct TorusSurface {
  real major_radius, radius;

  DEVICE ImplicitValue operator()(vec3 p) const {
    real rho = sqrt(p.x * p.x + p.y * p.y);
    real radial_offset = rho - major_radius;
    real scale = 2 * radial_offset * reciprocal(rho);
    return {radial_offset * radial_offset + p.z * p.z - radius * radius,
            {scale * p.x, scale * p.y, 2 * p.z}};
  }
};

template <class Hits>
DEVICE void intersect_torus(real major_radius, real outer_radius, real inner_radius, Hits& hits) {
  const Ray<real>& ray = hits.ray;
  real padded_radius = outer_radius * real(1.01) + 4 * RELATIVE_TOLERANCE * major_radius;
  Slabs slabs(ray, {major_radius + padded_radius, major_radius + padded_radius, padded_radius});
  auto is_in_hole = [&](real t) {
    vec3 p = ray.at(t);
    return padded_radius < major_radius &&
           p.x * p.x + p.y * p.y < square(major_radius - padded_radius);
  };
  if (!slabs.is_hit() || (is_in_hole(slabs.entry) && is_in_hole(slabs.exit))) return;

  // Along the ray, the equation is concave where rho^3 < major_radius * moment^2 / |d|^2, and
  // convex elsewhere.
  vec3 o = ray.origin, d = ray.direction;
  real inverse_radial = reciprocal(d.x * d.x + d.y * d.y);
  real moment2 = square(o.x * d.y - o.y * d.x);
  real t_closest = -(o.x * d.x + o.y * d.y) * inverse_radial;
  real rho2 = square(cbrt(major_radius * moment2 / dot(d, d)));
  real concave_half_length = sqrt(max(rho2 - moment2 * inverse_radial, real(0)) * inverse_radial);
  // For a ray through the axis, the slope is discontinuous at t_closest.
  concave_half_length =
      max(concave_half_length,
          8 * RELATIVE_TOLERANCE * (major_radius + fabs(t_closest)) * sqrt(inverse_radial));

  NO_UNROLL for (int surface_index = 0; surface_index < (inner_radius > 0 ? 2 : 1);
                 surface_index++) {
    TorusSurface surface = {major_radius, surface_index ? inner_radius : outer_radius};
    RaySample low = sample_surface(surface, ray, slabs.entry);
    NO_UNROLL for (int interval = 0; interval < 3; interval++) {
      real t_end = interval == 2 ? slabs.exit
                   : interval    ? t_closest + concave_half_length
                                 : t_closest - concave_half_length;
      t_end = min(t_end, slabs.exit);
      if (!(t_end > low.t)) continue;
      RaySample high = sample_surface(surface, ray, t_end);
      intersect_interval(surface, low, high, hits);
      low = high;
    }
  }
}
