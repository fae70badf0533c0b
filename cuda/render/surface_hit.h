// The input and the result of a search for a surface along a ray.
#pragma once
#include "geometry/packet.h"
#include "render/records.h"

DEVICE float get_opacity(const Appearance& appearance) {
  return (appearance.colour >> 24) * (1.f / 255);
}
DEVICE bool is_opaque(const Appearance& appearance) { return appearance.colour >> 24 == 255; }

// The part of a ray that is searched.
template <class T> struct BasicRayInterval {
  Wide<T> t_min;
  Narrow<T> t_max;
  T normal_error;            // position error of the face at t_min
  StoredMask<T> is_capped;   // whether a volume that contains the point at t_min shows a cap there
  Vector<Narrow<T>> normal;  // of that cap
  Narrow<T> t_error;         // normal_error along the ray
};
typedef BasicRayInterval<real> RayInterval;

template <class T> struct BasicSurfaceHit {
  Wide<T> t;  // infinity on a miss
  Vector<Narrow<T>> normal;
  T normal_error, t_error;
  Id<T> id;
  Index<T> appearance_index;
  StoredMask<T> is_entering;

  // Among coincident faces, an entry hides an exit, and a daughter hides its mother.
  DEVICE Mask<T> is_hidden_by(const BasicSurfaceHit& other) const {
    T offset = get_difference(other.t, t);
    return select(
        fabs(offset) > max(t_error, other.t_error), offset < 0,
        select(other.is_entering != is_entering, Mask<T>(other.is_entering), other.id > id));
  }

  // Takes the lanes of `mask` from `other`.
  DEVICE void assign(Mask<T> mask, const BasicSurfaceHit& other) {
    *this = {select(mask, other.t, t),
             select(mask, other.normal, normal),
             select(mask, other.normal_error, normal_error),
             select(mask, other.t_error, t_error),
             select(mask, other.id, id),
             select(mask, other.appearance_index, appearance_index),
             select(mask, other.is_entering, is_entering)};
  }
};
typedef BasicSurfaceHit<real> SurfaceHit;

template <class T = real> DEVICE BasicSurfaceHit<T> make_miss() {
  return {INFINITY, {0, 0, 0}, 0, 0, -1, 0, false};
}

template <class T>
DEVICE BasicSurfaceHit<T> make_cap(const BasicRayInterval<T>& interval, int64 id,
                                   int appearance_index) {
  return {interval.t_min, interval.normal, interval.normal_error, 0, id, appearance_index, true};
}

// Returns the interval after `hit`. If the ray exits a volume there, the drawn volume behind it
// shows a cap.
template <class T>
DEVICE BasicRayInterval<T> make_interval_beyond(const BasicRayInterval<T>& interval,
                                                const BasicSurfaceHit<T>& hit) {
  // A cap has no error of its own.
  Narrow<T> t_error = select(hit.t_error > 0, Narrow<T>(hit.t_error), interval.t_error);
  return {hit.t, interval.t_max, hit.normal_error, !hit.is_entering, hit.normal, t_error};
}
