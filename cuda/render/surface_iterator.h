// Camera rays, clipping, and iteration over the surfaces along the unclipped parts of a ray.
#pragma once
#include "render/span_buffer.h"
#include "render/surface_search.h"

// (x, y) is in pixels from the centre of the image, with y upwards. Only the offset from the view
// axis is rounded to T, so the error of a narrow view does not grow with its distance.
template <class T = real>
DEVICE Ray<Wide<T>> generate_camera_ray(const Camera& camera, Narrow<T> x, Narrow<T> y) {
  typedef Wide<T> W;
  auto broadcast = [](wvec3 vector) { return vector.as<real>().as<T>(); };
  real pixel = real(camera.pixel);
  Vector<T> offset = (x * pixel) * broadcast(camera.right) + (y * pixel) * broadcast(camera.up);
  Vector<W> eye = camera.eye.as<W>(), forward = camera.forward.as<W>();
  if (camera.orthographic) return {eye + offset.template as<W>(), forward};
  T scale = T(1) / sqrt(T(1) + dot(offset, offset));
  return {eye, W(scale) * (forward + offset.template as<W>())};
}

template <class T> struct PlaneCrossing {
  Wide<T> t;
  Mask<T> is_entering;  // whether the ray is on the kept side beyond t
};

template <class T = real>
DEVICE PlaneCrossing<T> intersect_clip_plane(const ClipPlane& plane, const Ray<Wide<T>>& ray) {
  Vector<Wide<T>> normal = plane.normal.as<Wide<T>>();
  Wide<T> rate = dot(normal, ray.direction);
  return {divide(Wide<T>(plane.distance) - dot(normal, ray.origin), rate),
          copysign(T(1), T(rate)) < 0};
}

// Returns the interval of `ray` that the clip planes keep.
template <class T = real>
DEVICE BasicRayInterval<T> clip_ray(const Scene& scene, const Ray<Wide<T>>& ray, wide t_near) {
  KERNEL_ASSERT(scene.clip_plane_count <= MAX_CLIP_PLANES &&
                scene.clip_volume_count <= MAX_CLIP_VOLUMES);
  typedef Narrow<T> F;
  BasicRayInterval<T> interval = {t_near, INFINITY, 0, false, {0, 0, 0}, 0};
  NO_UNROLL for (int i = 0; i < scene.clip_plane_count; i++) {
    auto [t, is_entering] = intersect_clip_plane<T>(scene.clip_planes[i], ray);
    Mask<T> is_start = is_entering && t > interval.t_min;
    interval.t_max = select(is_entering, interval.t_max, min(interval.t_max, F(t)));
    interval.t_min = select(is_start, t, interval.t_min);
    interval.is_capped = interval.is_capped || is_start;
    interval.normal =
        select(is_start, -scene.clip_planes[i].normal.as<float>().as<F>(), interval.normal);
  }
  return interval;
}

// Iterates over the visible surfaces in order of t. A translucent volume is visible only where the
// ray enters it.
struct SurfaceIterator {
  Ray<wide> ray;
  const Beam* beam = nullptr;  // that contains the ray
  SpanBuffer spans = {nullptr};
  RayInterval interval;
  float t_end;
  wide t_clip;             // at which the next clip volume starts
  bool starts_on_section;  // whether `interval` starts on a clip surface
  bool on_section;         // whether the last surface returned was a cap

  DEVICE SurfaceIterator(const Scene& scene, const Ray<wide>& ray, wide t_near, float t_far)
      : ray(ray),
        interval(clip_ray(scene, ray, t_near)),
        t_end(min(interval.t_max, t_far)),
        starts_on_section(interval.is_capped),
        on_section(false) {}

  // Advances `interval` past any clip volume that contains its start. Returns the t at which the
  // next clip volume starts.
  DEVICE wide skip_clip_volumes(const Scene& scene) {
    wide t_next = INFINITY;
    for (int i = 0; i < scene.clip_volume_count; i++) {
      const ClipVolume& clip_volume = scene.clip_volumes[i];
      wide t_entry = -INFINITY, t_exit = INFINITY;
      int exit_side = 0;
      for (int side = 0; side < clip_volume.side_count; side++) {
        auto [t, is_entering] = intersect_clip_plane(clip_volume.sides[side], ray);
        if (is_entering) {
          t_entry = max(t_entry, t);
        } else if (t < t_exit) {
          t_exit = t;
          exit_side = side;
        }
      }
      if (!(max(t_entry, interval.t_min) < t_exit)) continue;
      if (t_entry > interval.t_min) {
        t_next = min(t_next, t_entry);
      } else {
        interval = {t_exit, t_end, 0, true, clip_volume.sides[exit_side].normal.as<float>()};
        // Restart: the exit may be inside another clip volume.
        starts_on_section = true;
        t_next = INFINITY;
        i = -1;
      }
    }
    return t_next;
  }

  // Traverses the hierarchy for the next face, which may not be visible. See SpanBuffer::reset for
  // `max_attenuation`.
  template <bool HAS_SPANS = false>
  DEVICE SurfaceHit search_next_face(const Scene& scene, int& cost, float max_attenuation = 0) {
    t_clip = skip_clip_volumes(scene);
    interval.t_max = min(t_end, float(t_clip));
    SurfaceHit face = make_miss();
    if (!(interval.t_min < t_end)) return face;
    if constexpr (HAS_SPANS) {
      spans.reset(max_attenuation);
      collect_spans(scene, beam, ray, interval, spans, cost);
      if (get_buffered_face(face)) return face;
    }
    NearestSurface<real> surface(beam, interval);
    search_scene(scene, beam, ray, surface, cost);
    return surface.nearest;
  }

  // Returns false if the next face needs search_next_face.
  DEVICE bool get_buffered_face(SurfaceHit& face) {
    return spans.find_nearest_surface(interval, ray.direction.as<float>(), face);
  }

  // Moves past `face`, and returns whether it is the next surface; at the end, that is a miss. With
  // `includes_cavity_caps`, the undrawn cap where a section opens a cavity counts too.
  DEVICE bool pass_face(const Scene& scene, SurfaceHit& face, bool includes_cavity_caps = false) {
    // A face that coincides with the next clip surface is clipped.
    if (!(face.t < INFINITY && face.t + face.t_error < interval.t_max * (2 - BOX_T_SCALE))) {
      bool is_end = !(interval.t_min < t_end && t_clip < t_end);
      face = make_miss();
      interval.t_min = t_clip;
      spans.t_limit = -INFINITY;
      return is_end;
    }
    on_section = starts_on_section && face.t == interval.t_min;
    interval = make_interval_beyond(interval, face);
    starts_on_section = false;
    const Appearance& appearance = scene.appearances.entries[face.appearance_index];
    return (appearance.flags & DRAWN && (face.is_entering || is_opaque(appearance))) ||
           (includes_cavity_caps && on_section);
  }
};
