// Voxel values and their colours. In grid coordinates, each voxel is a unit cube.
#pragma once
#include "render/film.h"

// In voxels. A plane that coincides with voxel faces shows the voxels above it, regardless of
// rounding.
constexpr double VOXEL_BIAS = 1e-6;

DEVICE Ray<double> transform_to_grid(const GridParams& grid, const Ray<double>& ray) {
  return {(ray.origin - grid.low) * grid.voxels_per_mm + VOXEL_BIAS,
          ray.direction * grid.voxels_per_mm};
}

DEVICE dvec3 get_extent(const GridParams& grid) {
  return {double(grid.shape[0]), double(grid.shape[1]), double(grid.shape[2])};
}

DEVICE bool contains_point(const GridParams& grid, dvec3 point) {
  return min_component(point) >= 0 && max_component(point - get_extent(grid)) <= 2 * VOXEL_BIAS;
}

DEVICE bool is_empty(float value) { return value != value; }

// Indices outside the grid are clamped.
DEVICE float get_voxel(const GridParams& grid, int i, int j, int k) {
  auto clamp_index = [&](int index, int axis) { return clamp(index, 0, grid.shape[axis] - 1); };
  return grid
      .values[(int64(clamp_index(i, 0)) * grid.shape[1] + clamp_index(j, 1)) * grid.shape[2] +
              clamp_index(k, 2)];
}

DEVICE float get_voxel_at(const GridParams& grid, fvec3 point) {
  return get_voxel(grid, int(floor(point.x)), int(floor(point.y)), int(floor(point.z)));
}

// The cube between eight voxel centres. Bit n of a corner's index is its offset along axis n.
struct InterpolationCell {
  float corners[8];

  DEVICE InterpolationCell(const GridParams& grid, int i, int j, int k) {
    for (int n = 0; n < 8; n++)
      corners[n] = get_voxel(grid, i + (n & 1), j + (n >> 1 & 1), k + n / 4);
  }
};

// Trilinear interpolation over the non-empty neighbours. Returns NaN if all are empty.
DEVICE float interpolate_grid(const GridParams& grid, fvec3 point) {
  point = point + -0.5f;
  fvec3 low = {floorf(point.x), floorf(point.y), floorf(point.z)}, f = point - low;
  InterpolationCell cell(grid, int(low.x), int(low.y), int(low.z));
  float sum = 0, weight_sum = 0;
  for (int n = 0; n < 8; n++) {
    float weight = (n & 1 ? f.x : 1 - f.x) * (n & 2 ? f.y : 1 - f.y) * (n & 4 ? f.z : 1 - f.z);
    if (!is_empty(cell.corners[n])) {
      sum += weight * cell.corners[n];
      weight_sum += weight;
    }
  }
  return sum / weight_sum;
}

// Returns the position of `value` on the colour scale, from 0 to 1.
DEVICE float normalise_value(const GridParams& grid, float value) {
  if (grid.logarithmic) {
    if (!(value > 0)) return 0;
    value = log2(value);
  }
  return clamp((value - grid.bottom) / (grid.top - grid.bottom), 0.f, 1.f);
}

DEVICE fvec3 look_up_colour(const GridParams& grid, float level) {
  KERNEL_ASSERT(level >= 0 && level <= 1);
  return decode_colour(grid.palette[int(level * (PALETTE_SIZE - 1) + 0.5f)]);
}

// Visits the voxels along a ray in order, from its origin (3D DDA).
struct VoxelTraversal {
  int index[3];
  float origin[3], inverse[3];
  float entry = 0;

  DEVICE VoxelTraversal(const Ray<float>& ray)
      : origin{ray.origin.x, ray.origin.y, ray.origin.z},
        inverse{reciprocal(ray.direction.x), reciprocal(ray.direction.y),
                reciprocal(ray.direction.z)} {
    for (int axis = 0; axis < 3; axis++) {
      index[axis] = int(floor(origin[axis]));
      if (fabs(inverse[axis]) > 1e19f) inverse[axis] = 1e19f;  // parallel to this axis's faces
    }
  }

  DEVICE float get_axis_exit(int axis) const {
    return (index[axis] + (inverse[axis] > 0) - origin[axis]) * inverse[axis];
  }

  DEVICE float get_exit() const {
    return min(min(get_axis_exit(0), get_axis_exit(1)), get_axis_exit(2));
  }

  DEVICE void advance() {
    float exits[3] = {get_axis_exit(0), get_axis_exit(1), get_axis_exit(2)};
    entry = min(min(exits[0], exits[1]), exits[2]);
    for (int axis = 0; axis < 3; axis++)
      if (exits[axis] == entry) index[axis] += inverse[axis] > 0 ? 1 : -1;
  }
};
