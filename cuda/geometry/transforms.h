// Transforms between mother and daughter frames.
#pragma once
#include "geometry/bvh.h"

// F and P are Frame and Placement, or their float32 forms.
template <class F, class T> DEVICE Vector<T> rotate_to_local(const F& frame, Vector<T> v) {
  auto get_axis = [&](int axis) { return frame.axes[axis].template as<T>(); };
  return {dot(get_axis(0), v), dot(get_axis(1), v), dot(get_axis(2), v)};
}

template <class F, class T> DEVICE Vector<T> rotate_to_parent(const F& frame, Vector<T> v) {
  auto get_axis = [&](int axis) { return frame.axes[axis].template as<T>(); };
  return v.x * get_axis(0) + v.y * get_axis(1) + v.z * get_axis(2);
}

template <class P, class T>
DEVICE Vector<T> transform_to_daughter(const P& placement, Vector<T> v) {
  return placement.flags & ROTATED ? rotate_to_local(placement.frame, v) : v;
}

template <class P, class T> DEVICE Vector<T> transform_to_mother(const P& placement, Vector<T> v) {
  return placement.flags & ROTATED ? rotate_to_parent(placement.frame, v) : v;
}

template <class P, class T> DEVICE Ray<T> transform_to_daughter(const P& placement, Ray<T> ray) {
  return {transform_to_daughter(placement, ray.origin - placement.frame.origin.template as<T>()),
          transform_to_daughter(placement, ray.direction)};
}

template <class P, class T> DEVICE Ray<T> transform_to_mother(const P& placement, Ray<T> ray) {
  return {transform_to_mother(placement, ray.origin) + placement.frame.origin,
          transform_to_mother(placement, ray.direction)};
}

// Returns `ray` in the frame of the BVH over the daughters of `volume`.
template <class T>
DEVICE Ray<T> transform_to_bvh(const GeometryTables& geometry, const Volume& volume,
                               const Ray<T>& ray) {
  if (volume.bvh_frame < 0) return ray;
  const Frame& frame = geometry.bvh_frames[volume.bvh_frame];
  return {rotate_to_local(frame, ray.origin), rotate_to_local(frame, ray.direction)};
}

template <class F = float, class T>
DEVICE BasicBoxRay<F> make_daughter_box_ray(const GeometryTables& geometry, const Volume& volume,
                                            const Ray<T>& ray) {
  if (volume.daughter_count <= 1) return {};  // there is no BVH
  return BasicBoxRay<F>(transform_to_bvh(geometry, volume, ray));
}
