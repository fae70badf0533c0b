// Intersection of a ray with an isosurface of a trilinearly interpolated grid.
//
// Within a cell, the interpolant is a cubic along the ray. It is split at its turning points, so no
// crossing is missed, however thin the feature. An empty corner takes the isovalue, which gives the
// same roots as interpolating among the other corners.
#pragma once
#include "render/grids/voxels.h"

constexpr int BISECTION_COUNT = 20;

struct Cubic {
  float a[4];  // a[n] is the coefficient of t^n

  DEVICE float evaluate(float t) const { return ((a[3] * t + a[2]) * t + a[1]) * t + a[0]; }

  // Interpolates linearly from this to `other`, with weight start + slope * t. Both must have
  // degree 2 or less.
  DEVICE Cubic interpolate_to(const Cubic& other, float start, float slope) const {
    Cubic result;
    for (int n = 0; n < 4; n++)
      result.a[n] =
          a[n] + start * (other.a[n] - a[n]) + (n ? slope * (other.a[n - 1] - a[n - 1]) : 0);
    return result;
  }

  // Writes the two turning points in increasing order, clamped to [0, 1].
  DEVICE void find_turning_points(float* points) const {
    float discriminant = a[2] * a[2] - 3 * a[3] * a[1];
    float q = -(a[2] + copysignf(sqrt(max(discriminant, 0.f)), a[2]));
    float first_root = clamp(q * reciprocal(3 * a[3]), 0.f, 1.f);
    float second_root = clamp(a[1] * reciprocal(q), 0.f, 1.f);
    points[0] = min(first_root, second_root);
    points[1] = max(first_root, second_root);
  }
};

// Returns the trilinear interpolant of `residuals` (value minus isovalue) along start + t * chord
// in the unit cube.
DEVICE Cubic restrict_to_chord(const float* residuals, fvec3 start, fvec3 chord) {
  auto interpolate_edge = [&](int n) {
    return Cubic{{residuals[n]}}.interpolate_to({{residuals[n + 1]}}, start.x, chord.x);
  };
  auto interpolate_face = [&](int n) {
    return interpolate_edge(n).interpolate_to(interpolate_edge(n + 2), start.y, chord.y);
  };
  return interpolate_face(0).interpolate_to(interpolate_face(4), start.z, chord.z);
}

enum IsosurfaceSide { UNKNOWN, BELOW, ABOVE };

// Calls visit(t) for each crossing with t < `length`, until it returns true.
template <class Visit>
DEVICE void for_each_isosurface_crossing(const GridParams& grid, const Ray<float>& ray,
                                         float length, Visit visit) {
  Ray<float> cell_ray = {ray.origin + -0.5f, ray.direction};
  // Carried across cells, so that rounding cannot lose a crossing on the face between two.
  IsosurfaceSide side = UNKNOWN;
  for (VoxelTraversal traversal(cell_ray); traversal.entry < length; traversal.advance()) {
    InterpolationCell cell(grid, traversal.index[0], traversal.index[1], traversal.index[2]);
    bool any_below = false, any_above = false;
    for (float corner : cell.corners) {
      any_below |= corner < grid.level;
      any_above |= corner >= grid.level;
    }
    if (!any_below && !any_above) side = UNKNOWN;
    if (!(side != BELOW && any_below) && !(side != ABOVE && any_above)) continue;

    float residuals[8], max_residual = 1e-37f;
    for (int n = 0; n < 8; n++) {
      residuals[n] = is_empty(cell.corners[n]) ? 0 : cell.corners[n] - grid.level;
      max_residual = max(max_residual, float(fabs(residuals[n])));
    }
    // Keeps their squares within float32's range.
    for (float& residual : residuals) residual /= max_residual;
    float chord_length = min(traversal.get_exit(), length) - traversal.entry;
    fvec3 corner = {float(traversal.index[0]), float(traversal.index[1]),
                    float(traversal.index[2])};
    Cubic residual = restrict_to_chord(residuals, cell_ray.at(traversal.entry) - corner,
                                       chord_length * ray.direction);
    auto get_side_at = [&](float t) {
      return !any_above || (any_below && residual.evaluate(t) < 0) ? BELOW : ABOVE;
    };

    float interval_ends[4] = {0, 0, 0, 1};
    residual.find_turning_points(interval_ends + 1);
    for (int n = 0; n < 4; n++) {
      IsosurfaceSide previous_side = side;
      side = get_side_at(interval_ends[n]);
      if (previous_side == UNKNOWN || previous_side == side) continue;
      float low = interval_ends[max(n - 1, 0)], high = interval_ends[n];
      for (int i = 0; i < BISECTION_COUNT; i++) {
        float middle = 0.5f * (low + high);
        (get_side_at(middle) == side ? high : low) = middle;
      }
      float t = traversal.entry + high * chord_length;
      if (!is_empty(get_voxel_at(grid, ray.at(t))) && visit(t)) return;
    }
  }
}

// Central differences over one voxel, which shade smoothly across cell boundaries.
DEVICE fvec3 estimate_gradient(const GridParams& grid, fvec3 point) {
  auto get_difference = [&](fvec3 offset) {
    auto get_value = [&](fvec3 position) {
      float value = interpolate_grid(grid, position);
      return is_empty(value) ? grid.level : value;
    };
    return get_value(point + offset) - get_value(point - offset);
  };
  fvec3 differences = {get_difference({0.5f, 0, 0}), get_difference({0, 0.5f, 0}),
                       get_difference({0, 0, 0.5f})};
  return (1 / max(max_component(abs_components(differences)), 1e-37f)) * differences *
         grid.voxels_per_mm.as<float>();
}
