// The search for the nearest visible surface along a camera ray.
#pragma once
#include "geometry/solids/solid.h"
#include "render/scene_traversal.h"
#include "render/surface_hit.h"
#ifdef OPTIX
#include "optix/meshes.h"
#endif

// The Collector of the first face of a drawn volume or a cavity in `interval`.
template <class T> struct NearestSurface {
  typedef T Lanes;

  BasicRayInterval<T> interval;
  BasicSurfaceHit<T> nearest;
  Narrow<T> t_max;            // no face beyond this can be the nearest
  StoredMask<T> may_overlap;  // whether a capped volume is not a daughter of the previous one

  DEVICE NearestSurface(const Beam* beam, const BasicRayInterval<T>& interval)
      : interval(interval), nearest(make_miss<T>()), t_max(interval.t_max), may_overlap(false) {
    if (is_any(interval.is_capped))
      for_each_enclosing_copy(beam, Narrow<T>(interval.t_min),
                              [&](const VolumeCopy& copy, int64 id, Mask<T> is_inside) {
                                add_cap(copy, id, is_inside && interval.is_capped);
                              });
  }

  template <class Rotations>
  DEVICE bool intersect_solid(const GeometryTables& geometry, const VolumeCopy& copy,
                              const SceneLevel<T>& level, Rotations for_each_rotation) {
    int volume = copy.placement->volume;
    BasicCrossing<T> crossing =
#ifdef OPTIX
        has_large_mesh(volume)
            ? find_large_mesh_crossing(volume, level.ray, interval.t_min, t_max,
                                       interval.normal_error)
            :
#endif
            find_next_crossing(geometry, geometry.volumes[volume].solid, level.ray, interval.t_min,
                               t_max, interval.normal_error);
    Mask<T> is_cap = interval.is_capped && crossing.inside;
    add_cap(copy, level.id, is_cap);
    BasicSurfaceHit<T> hit = {crossing.t,       crossing.normal, crossing.normal_error,
                              crossing.t_error, level.id,        copy.appearance_index,
                              !crossing.inside};
    Mask<T> is_nearest = !is_cap && is_nearer(hit);
    if (is_any(is_nearest)) {
      for_each_rotation(
          [&](const Frame& frame) { hit.normal = rotate_to_parent(frame, hit.normal); });
      set_nearest(is_nearest, hit);
    }
    return is_any(crossing.inside);
  }

  // Adds the cap of `copy` in the lanes of `mask`, in which it contains the start of the interval.
  DEVICE void add_cap(const VolumeCopy& copy, int64 id, Mask<T> mask) {
    if (!is_any(mask)) return;
    may_overlap =
        may_overlap || (mask && select(nearest.t == interval.t_min, !(nearest.id == copy.mother_id),
                                       copy.is_mother_drawn));
    BasicSurfaceHit<T> cap = make_cap(interval, id, copy.appearance_index);
    set_nearest(mask && is_nearer(cap), cap);
  }

  DEVICE Mask<T> is_nearer(const BasicSurfaceHit<T>& hit) const {
    return hit.t < interval.t_max && nearest.is_hidden_by(hit);
  }

  DEVICE void set_nearest(Mask<T> mask, const BasicSurfaceHit<T>& hit) {
    nearest.assign(mask, hit);
    t_max = select(mask, min(interval.t_max, Narrow<T>(hit.t) + 2 * Narrow<T>(hit.t_error)), t_max);
  }
};
typedef SceneSearch<NearestSurface<real>> SurfaceSearch;
