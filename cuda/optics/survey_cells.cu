// Examines the cells that cover a torch's volumes, so that the host can refine them and bound the
// measure of their lines.
#include "optics/cell_sampling.h"

// Returns false only if the cell certainly contains no emitting point.
DEVICE bool may_emit(const GeometryTables& geometry, const CellCover& cover, dvec3 corner) {
  dvec3 centre = rotate_to_parent(cover.frame, corner + 0.5 * cover.size);
  auto locate_cell = [&](const Solid& solid, dvec3 point) {
    double radius = 0.5 * sqrt(dot(cover.size, cover.size)) + get_tie_margin(solid, 0);
    return locate_ball(geometry, solid, point, radius);
  };
  int location = locate_cell(geometry.volumes[cover.volume].solid, centre);
  if (cover.method == CELL_CROSSINGS) return location == NEAR_SURFACE;
  return location != BALL_OUTSIDE &&
         !is_within_daughter(geometry, cover, centre, [&](const Solid& solid, Ray<double> ray) {
           return locate_cell(solid, ray.origin) == BALL_INSIDE;
         });
}

// CLASSIFY_CELLS gives whether the cell `index` may emit. MEASURE_TRIALS gives a trial's measure,
// which is 0 or 1 for a point, and the value that the cover's bound must reach for it.
DEVICE void survey_cell(const SurveyCellsParams& params, int64 index) {
  const GeometryTables& geometry = params.geometry;
  int cover_index = params.cover_indices[index];
  const CellCover& cover = params.cells.covers[cover_index];
  double* result = params.results + 2 * index;
  if (params.stage == CLASSIFY_CELLS) {
    result[0] = may_emit(geometry, cover, params.cells.corners[index]);
    return;
  }
  unsigned draw_count = 0;
  RandomBuffer buffer;
  RandomStream random = {0, 0, index, draw_count, buffer};
  CellTrial trial(geometry, params.cells, cover_index, random);
  if (cover.method == CELL_POINTS) {
    result[0] = trial.is_in_volume();
    return;
  }
  result[0] = result[1] = trial.follow_line(trial.axis).measure;
  if (cover.method == CELL_CROSSINGS || !(result[0] > 0)) return;
  trial.move_along_line(random.draw().a * result[0]);
  result[1] = min(result[0], trial.measure_other_axes());
  if (result[1] < result[0]) result[0] = 0;
}

KERNEL(survey_cells, SurveyCellsParams, survey_cell)
