// Uniform sampling of a volume's interior, without its daughters, or of its solid's surface.
//
// A trial picks one of the cells that cover the volume. With CELL_POINTS it tests a point. The
// other methods trace a line through the cell, parallel to one of its three axes, and accept a
// point of it with a probability proportional to the line's measure:
//
// - CELL_CHORDS: the length inside the volume. A point belongs to the axis along which that length
//   is least, so in a thin sheet the measure is about the thickness, however small that is.
// - CELL_CROSSINGS: the sum of |normal . axis| over the crossings. Lines meet a face in proportion
//   to the same factor, and its squares for the three axes add up to 1.
#pragma once
#include "navigation/navigator.h"
#include "optics/random.h"
#include "optics/torch_records.h"

// Returns a uniform random number with 40 significant bits, for a choice among millions.
DEVICE double combine_uniforms(float high, float low) {
  return (floor(high * 0x1p16f) + double(low)) * 0x1p-16;
}

DEVICE double get_component(dvec3 v, int axis) { return axis == 0 ? v.x : axis == 1 ? v.y : v.z; }

// Returns whether is_within(solid, ray) holds for a daughter, with a ray from `point` in its frame.
template <class Predicate>
DEVICE bool is_within_daughter(const GeometryTables& geometry, const CellCover& cover, dvec3 point,
                               Predicate is_within) {
  bool result = false;
  Ray<double> ray = {point, cover.frame.axes[0]};
  for_each_daughter(geometry, geometry.volumes[cover.volume], ray, 0, [&](int daughter) {
    const Placement& placement = geometry.placements[daughter];
    result = result || is_within(geometry.volumes[placement.volume].solid,
                                 transform_to_daughter(placement, ray));
  });
  return result;
}

// The measure of a line, and the point at which it reaches a target value, if it does.
struct LineSample {
  double measure;
  double t;
  fvec3 outward_normal;  // at a crossing
  float normal_error;
};

// Follows `ray` for `length`.
NOINLINE LineSample measure_line(const GeometryTables& geometry, const CellCover& cover,
                                 Ray<double> ray, double length, double target) {
  LineSample sample = {};
  float normal_error = 0;
  NO_UNROLL for (double t = 0;;) {
    Ray<double> rest = {ray.at(t), ray.direction};
    float t_max = float(length - t) * BOX_T_SCALE;
    Crossing next = find_volume_crossing(geometry, cover.volume, rest, t_max, normal_error);
    bool is_inside = next.inside;
    if (cover.method == CELL_CHORDS && is_inside)
      for_each_daughter(geometry, geometry.volumes[cover.volume], rest, t_max, [&](int daughter) {
        const Placement& placement = geometry.placements[daughter];
        Ray<double> local_ray = transform_to_daughter(placement, rest);
        Crossing crossing =
            find_volume_crossing(geometry, placement.volume, local_ray, t_max, normal_error);
        is_inside &= !crossing.inside;
        if (!(crossing.t < next.t)) return;
        next = crossing;
        t_max = float(crossing.t) * BOX_T_SCALE;
      });
    bool is_last = !(next.t < length - t);
    double step = is_last ? length - t : next.t;
    double increment = cover.method == CELL_CHORDS ? is_inside * step
                       : is_last                   ? 0
                                                   : dot(next.normal, ray.direction.as<float>());
    double residual = target - sample.measure;
    if (residual >= 0 && residual < increment)
      sample = {sample.measure, t + (cover.method == CELL_CHORDS ? residual : step),
                is_inside ? next.normal : -next.normal, next.normal_error};
    sample.measure += increment;
    if (is_last || !(step > 0)) return sample;
    t += step;
    normal_error = next.normal_error;
  }
}

// One trial. Its position and its normal are in the volume's frame.
struct CellTrial {
  const GeometryTables& geometry;
  const CellCover& cover;
  dvec3 corner;
  dvec3 offset;  // from the corner, in the cover's frame
  int axis;
  LineSample line = {};  // along `axis`

  DEVICE CellTrial(const GeometryTables& geometry, const CellTables& cells, int cover_index,
                   RandomStream& random)
      : geometry(geometry), cover(cells.covers[cover_index]) {
    Uniforms u = random.draw();
    corner = cells.corners[cover.first_cell + int(combine_uniforms(u.a, u.b) * cover.cell_count)];
    // The probability of an axis is proportional to the area of the cell's face normal to it.
    dvec3 size = cover.size;
    double area = u.c * (size.y * size.z + size.z * size.x + size.x * size.y);
    axis = (area >= size.y * size.z) + (area >= (size.y + size.x) * size.z);
    u = random.draw();
    offset = dvec3{u.a, u.b, u.c} * size;
  }

  DEVICE dvec3 get_position() const { return rotate_to_parent(cover.frame, corner + offset); }

  // Follows the line through the trial's position along `line_axis`, from the cell's face.
  DEVICE LineSample follow_line(int line_axis, double target = INFINITY) const {
    dvec3 direction = cover.frame.axes[line_axis];
    return measure_line(geometry, cover,
                        {get_position() - get_component(offset, line_axis) * direction, direction},
                        get_component(cover.size, line_axis), target);
  }

  // Moves to the point at which the line's measure reaches `target`. Returns false if it does not.
  DEVICE bool move_along_line(double target) {
    line = follow_line(axis, target);
    (axis == 0 ? offset.x : axis == 1 ? offset.y : offset.z) = line.t;
    return target < line.measure;
  }

  // Returns the least measure of the lines through the position along the other two axes.
  DEVICE double measure_other_axes() const {
    return min(follow_line((axis + 1) % 3).measure, follow_line((axis + 2) % 3).measure);
  }

  DEVICE bool is_in_volume() const {
    auto contains = [&](const Solid& solid, Ray<double> ray) {
      return contains_point(geometry, solid, ray, 0);
    };
    return contains(geometry.volumes[cover.volume].solid, {get_position(), cover.frame.axes[0]}) &&
           !is_within_daughter(geometry, cover, get_position(), contains);
  }

  // Returns whether the trial is accepted. `u` is a uniform random number.
  DEVICE bool sample_position(float u) {
    if (cover.method == CELL_POINTS) return is_in_volume();
    if (!move_along_line(u * cover.bound)) return false;
    if (line.measure > cover.bound) move_along_line(u * line.measure);
    return cover.method == CELL_CROSSINGS || line.measure <= measure_other_axes();
  }
};
