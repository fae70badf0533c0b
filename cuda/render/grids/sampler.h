// Samples a grid along a camera ray, as a slice, an isosurface or a translucent volume.
#pragma once
#include "render/grids/isosurface.h"
#include "render/pixels.h"
#include "render/transparency.h"

// Relative to t; a slice on a cap or a face is drawn in front of it.
constexpr double PLANE_TOLERANCE = 1e-6;

struct GridSampler {
  static constexpr bool MERGES_LAYERS = true;

  const RenderParams& params;
  const GridParams& grid;
  const Pixel& pixel;
  Ray<double> ray;               // in grid coordinates; t is still in mm
  double t_min = 0, t_max = -1;  // the interval in the grid that is not yet accumulated
  float depth_per_mm;
  float opaque_depth = INFINITY;    // depth of the first opaque sample
  float best_priority = -INFINITY;  // of the samples passed to record_pick

  DEVICE GridSampler(const RenderParams& params, const Pixel& pixel)
      : params(params),
        grid(params.grid),
        pixel(pixel),
        ray(transform_to_grid(grid, pixel.ray)),
        depth_per_mm(float(dot(pixel.ray.direction, params.scene.camera.forward))) {
    const Camera& camera = params.scene.camera;
    if (params.scene.slice) return;
    if (grid.mode == AS_SLICE) {
      double t = intersect_clip_plane(grid.plane, pixel.ray).t;
      double t_error = PLANE_TOLERANCE * t;
      if (t >= camera.near && contains_point(grid, ray.at(t)) &&
          (is_unclipped(t - t_error) || is_unclipped(t + t_error)))
        t_min = t_max = t;
      return;
    }
    dvec3 inverse = reciprocal_components(ray.direction);
    dvec3 a = -ray.origin * inverse, b = (get_extent(grid) - ray.origin) * inverse;
    t_min = max(camera.near, max_component(dvec3{min(a.x, b.x), min(a.y, b.y), min(a.z, b.z)}));
    t_max = min_component(dvec3{max(a.x, b.x), max(a.y, b.y), max(a.z, b.z)});
  }

  // Accumulates the grid up to `t_surface`. Returns the depth at which the grid becomes opaque, or
  // infinity.
  DEVICE float accumulate_before(double t_surface, RayAccumulator& accumulator) {
    if (grid.mode == AS_SLICE) {
      if (t_min == t_max && t_min * (1 - PLANE_TOLERANCE) <= t_surface) {
        accumulate_slice(t_min, accumulator);
        t_max = -1;
      }
      return opaque_depth;
    }
    double t_stop = min(t_max, t_surface);
    SurfaceIterator clipper(params.scene, pixel.ray, t_min, INFINITY);
    for (double t_start = t_min; t_start < t_stop && opaque_depth == INFINITY;) {
      double t_clip = INFINITY, t_end = t_stop;
      if (grid.is_clipped) {
        t_clip = clipper.skip_clip_volumes(params.scene);
        t_start = clipper.interval.t_min;
        t_end = min(min(t_stop, t_clip), double(clipper.t_end));
        clipper.interval.t_min = t_clip;
      }
      if (t_start < t_end && grid.mode == AS_SURFACE)
        accumulate_isosurfaces(t_start, t_end, accumulator);
      if (t_start < t_end && grid.mode == AS_VOLUME) accumulate_volume(t_start, t_end, accumulator);
      t_start = t_clip;
    }
    t_min = max(t_min, t_stop);
    return opaque_depth;
  }

  // Accumulates the voxel at `t`, without lighting.
  DEVICE void accumulate_slice(double t, RayAccumulator& accumulator) {
    dvec3 point = ray.at(t);
    if (!contains_point(grid, point)) return;
    float value = get_voxel(grid, int(point.x), int(point.y), int(point.z));
    if (is_empty(value)) return;
    if (grid.smooth) value = interpolate_grid(grid, point.as<float>());
    accumulate_surface(t, look_up_colour(grid, normalise_value(grid, value)), accumulator);
  }

 private:
  DEVICE bool is_unclipped(double t) const {
    if (!grid.is_clipped) return true;
    SurfaceIterator clipper(params.scene, pixel.ray, t, INFINITY);
    clipper.skip_clip_volumes(params.scene);
    return clipper.interval.t_min == t && t < clipper.t_end;
  }

  DEVICE Ray<float> make_ray_from(double t) const {
    return {ray.at(t).as<float>(), ray.direction.as<float>()};
  }

  // Records the voxel at `t` for picking if `priority` exceeds that of every earlier call.
  DEVICE void record_pick(double t, float priority) {
    if (!grid.picks || !(priority > best_priority)) return;
    dvec3 point = ray.at(t);
    auto get_index = [&](double x, int axis) { return clamp(int(x), 0, grid.shape[axis] - 1); };
    best_priority = priority;
    grid.picks[pixel.index] = {
        pixel.ray.at(t),
        {get_index(point.x, 0), get_index(point.y, 1), get_index(point.z, 2)},
        true};
  }

  DEVICE void accumulate_surface(double t, fvec3 colour, RayAccumulator& accumulator) {
    float depth = float(t) * depth_per_mm;
    record_pick(t, 0);
    accumulator.record_first_surface(depth, -1);
    if (grid.opacity < 1) {
      accumulator.add_layer(colour, grid.opacity, depth);
    } else {
      accumulator.compositor.add_layer(colour, 1);
      opaque_depth = depth;
    }
  }

  DEVICE void accumulate_isosurfaces(double t_start, double t_end, RayAccumulator& accumulator) {
    Ray<float> local_ray = make_ray_from(t_start);
    fvec3 colour = look_up_colour(grid, normalise_value(grid, grid.level));
    fvec3 to_eye = -pixel.ray.direction.as<float>();
    for_each_isosurface_crossing(grid, local_ray, float(t_end - t_start), [&](float t) {
      fvec3 gradient = estimate_gradient(grid, local_ray.at(t));
      float cosine = dot(gradient, to_eye);
      fvec3 normal = cosine == 0 ? to_eye : normalise(cosine > 0 ? gradient : -gradient);
      accumulate_surface(t_start + t, apply_lighting(params.scene.camera, colour, normal, to_eye),
                         accumulator);
      return accumulator.compositor.transmittance < MIN_TRANSMITTANCE;
    });
  }

  // Emission-absorption model: a voxel's extinction is proportional to its normalised value, and it
  // emits that value's colour.
  DEVICE void accumulate_volume(double t_start, double t_end, RayAccumulator& accumulator) {
    Ray<float> local_ray = make_ray_from(t_start);
    float length = float(t_end - t_start);
    for (VoxelTraversal traversal(local_ray); traversal.entry < length; traversal.advance()) {
      float value = get_voxel(grid, traversal.index[0], traversal.index[1], traversal.index[2]);
      float chord = min(traversal.get_exit(), length) - traversal.entry;
      float middle = traversal.entry + 0.5f * chord;
      if (is_empty(value) || !(chord > 0)) continue;
      if (accumulator.compositor.transmittance < MIN_TRANSMITTANCE) return;
      record_pick(t_start + middle, value);
      float level =
          normalise_value(grid, grid.smooth ? interpolate_grid(grid, local_ray.at(middle)) : value);
      if (level > 0)
        accumulator.add_layer(look_up_colour(grid, level),
                              1 - expf(-grid.extinction * level * chord),
                              float(t_start + middle) * depth_per_mm);
    }
  }
};
