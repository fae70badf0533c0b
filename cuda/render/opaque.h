// The specialised path for the common image: opaque volumes and clip planes only.
#pragma once
#include "render/pixels.h"
#include "render/point_location.h"

template <bool PAINTS_OVERLAPS> struct OpaqueSampler {
#ifdef HAS_PACKETS
  typedef Packet Lanes;
#else
  typedef real Lanes;
#endif
  typedef Lanes T;
  typedef Narrow<T> F;

  static DEVICE BasicPixelSample<T> sample_pixel(const RenderParams& params,
                                                 const BasicPixel<T>& pixel) {
    const Scene& scene = params.scene;
    BasicRayInterval<T> interval = clip_ray<T>(scene, pixel.ray, scene.camera.near);
    BasicSurfaceHit<T> surface = make_miss<T>();
    int cost = 0;
    Id<T> cap_id = -1;  // the copy that is capped here, if it may be in an overlap
    Mask<T> is_searching = pixel.is_active && interval.t_min < interval.t_max;
    for (bool is_first = true; is_any(is_searching); is_first = false) {
      // A lane that has finished has an empty interval.
      interval.t_min = select(is_searching, interval.t_min, Wide<T>(0));
      interval.t_max = select(is_searching, interval.t_max, -1e30f);
      NearestSurface<T> search(pixel.beam, interval);
      search_scene(scene, pixel.beam, pixel.ray, search, cost);
      surface.assign(is_searching, search.nearest);
      is_searching = is_cavity(scene.appearances, search.nearest);
      if (PAINTS_OVERLAPS && is_first) {
        Mask<T> is_on_clip_plane = interval.is_capped && surface.t == interval.t_min;
        cap_id =
            select(is_on_clip_plane && (!is_searching || search.may_overlap), surface.id, cap_id);
      }
      interval = make_interval_beyond(interval, surface);
    }
    F depth = pixel.get_depth(scene.camera, surface.t);
    BasicPixelSample<T> sample = {
        shade_surface(params, surface, pixel.ray.direction.template as<F>(), depth, pixel.height,
                      cost),
        depth, surface.id};
    // This is last, when the search's registers are free.
    if (PAINTS_OVERLAPS && is_any(cap_id > -1)) paint_overlap(params, pixel, cap_id, sample);
    return sample;
  }

  static DEVICE Mask<T> is_cavity(const AppearanceTable& appearances,
                                  const BasicSurfaceHit<T>& hit) {
    Mask<T> result = false;
    for_each_index(hit.t < INFINITY, hit.appearance_index, [&](int index, Mask<T> lanes) {
      if (!(appearances.entries[index].flags & DRAWN)) result = result || lanes;
    });
    return result;
  }

  static DEVICE void paint_overlap(const RenderParams& params, const BasicPixel<T>& pixel,
                                   Id<T> cap_id, BasicPixelSample<T>& sample) {
    const Scene& scene = params.scene;
    BasicRayInterval<T> clipped = clip_ray<T>(scene, pixel.ray, scene.camera.near);
    Mask<T> is_overlap = false;
    for_each_set_lane(cap_id > -1, [&](int lane) {
      SurfaceHit cap = {get_lane(clipped.t_min, lane), get_lane(clipped.normal, lane)};
      set_lane(is_overlap, lane, is_cap_in_overlap(scene, get_lane(pixel.ray, lane), cap));
    });
    sample = {select(is_overlap, decode_colour(params.overlap_colour).as<F>(), sample.colour),
              select(is_overlap, pixel.get_depth(scene.camera, clipped.t_min), sample.depth),
              select(is_overlap, cap_id, sample.id)};
  }
};
