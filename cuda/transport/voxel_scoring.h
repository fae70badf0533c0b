// Scoring of track lengths and track ends in voxels. The sums are integers, so they do not depend
// on the order of the tracks.
#pragma once
#include "navigation/navigator.h"
#include "transport/records.h"

// A track that ends on the box's face is inside it, within the rounding error of its position.
constexpr double MIN_BOX_MARGIN = 1e-6;  // mm
constexpr double RELATIVE_BOX_MARGIN = sizeof(Navigator::Coordinate) == sizeof(float) ? 1e-6 : 0;

DEVICE void add_to_voxel(uint64* sums, const VoxelScorer& scorer, int64 primary, const int* cell,
                         uint64 increment) {
  int64 index = primary & (scorer.batch_count - 1);
  for (int axis = 0; axis < 3; axis++) {
    KERNEL_ASSERT(cell[axis] >= 0 && cell[axis] < scorer.voxels.counts[axis]);
    index = index * scorer.voxels.counts[axis] + cell[axis];
  }
  atomic_add(sums[index], increment);
}

// Adds a step of `length` mm along `world_ray`, by Amanatides and Woo's voxel traversal.
NOINLINE void score_track_length(const VoxelScorer& scorer, int64 primary,
                                 Ray<Navigator::Coordinate> world_ray, double length) {
  Ray<double> ray = world_ray.as<double>();
  const Voxels& voxels = scorer.voxels;
  dvec3 voxels_per_mm = reciprocal_components(voxels.size);
  dvec3 grid_origin = (ray.origin - voxels.low) * voxels_per_mm;
  dvec3 grid_direction = ray.direction * voxels_per_mm;
  dvec3 inverse = reciprocal_components(grid_direction);
  double origin[] = {grid_origin.x, grid_origin.y, grid_origin.z};
  double mm_per_voxel[] = {inverse.x, inverse.y, inverse.z};
  auto intersect_plane = [&](int axis, int plane) {
    return (plane - origin[axis]) * mm_per_voxel[axis];
  };

  double t = 0, t_end = length;
  for (int axis = 0; axis < 3; axis++) {
    double t_low = intersect_plane(axis, 0);
    double t_high = intersect_plane(axis, voxels.counts[axis]);
    t = max(t, min(t_low, t_high));
    t_end = min(t_end, max(t_low, t_high));
  }
  if (!(t < t_end)) return;
  dvec3 entry = grid_origin + t * grid_direction;
  int cell[] = {int(entry.x), int(entry.y), int(entry.z)};
  for (int axis = 0; axis < 3; axis++) cell[axis] = clamp(cell[axis], 0, voxels.counts[axis] - 1);

  NO_UNROLL while (true) {
    double t_next = t_end;
    int exit_axis = -1;
    for (int axis = 0; axis < 3; axis++) {
      double t_plane = intersect_plane(axis, cell[axis] + (mm_per_voxel[axis] > 0));
      if (t_plane < t_next) {
        t_next = t_plane;
        exit_axis = axis;
      }
    }
    if (t_next > t)
      add_to_voxel(scorer.track_lengths, scorer, primary, cell,
                   (t_next - t) * scorer.units_per_mm + 0.5);
    if (exit_axis < 0) return;
    t = max(t, t_next);
    cell[exit_axis] += mm_per_voxel[exit_axis] > 0 ? 1 : -1;
    if (unsigned(cell[exit_axis]) >= unsigned(voxels.counts[exit_axis])) return;
  }
}

// Counts a track that ends with `fate` at the navigator's position, if that fate is scored.
DEVICE void score_track_end(const VoxelScorer& scorer, int64 primary, int fate,
                            const Navigator& navigator) {
  KERNEL_ASSERT(fate >= 0 && fate < MAX_FATES);
  if (!scorer.track_ends[fate]) return;
  const Voxels& voxels = scorer.voxels;
  dvec3 point = navigator.get_world_ray().origin.as<double>();
  double margin = MIN_BOX_MARGIN + RELATIVE_BOX_MARGIN * max_component(abs_components(point));
  point = point - voxels.low;
  double offset[] = {point.x, point.y, point.z};
  double size[] = {voxels.size.x, voxels.size.y, voxels.size.z};
  int cell[3];
  for (int axis = 0; axis < 3; axis++) {
    if (!(offset[axis] > -margin && offset[axis] < size[axis] * voxels.counts[axis] + margin))
      return;
    cell[axis] = clamp(int(offset[axis] / size[axis]), 0, voxels.counts[axis] - 1);
  }
  add_to_voxel(scorer.track_ends[fate], scorer, primary, cell, 1);
}
