// The general path: slices, clip volumes, translucency and ambient occlusion, with an optional
// grid.
#pragma once
#include "render/pixels.h"
#include "render/point_location.h"
#include "render/transparency.h"

constexpr int OCCLUSION_RAYS = 4;          // per sample after the first
constexpr float OCCLUSION_RADIUS = 0.12f;  // relative to the image's height
constexpr float OCCLUSION_STRENGTH = 0.95f;

// The null implementation of GridSampler's interface.
struct NoGrid {
  static constexpr bool MERGES_LAYERS = false;

  DEVICE NoGrid(const RenderParams&, const Pixel&) {}
  DEVICE float accumulate_before(wide, RayAccumulator&) { return INFINITY; }
  DEVICE void accumulate_slice(wide, RayAccumulator&) {}
};

// A pixel with `is_covered` (by an opaque grid) is not counted in the legend.
DEVICE PixelSample sample_slice(const RenderParams& params, const Pixel& pixel, bool is_covered) {
  const Scene& scene = params.scene;
  Ray<wide> point = {pixel.ray.at(scene.camera.focus), pixel.ray.direction};
  PointLocation location = locate_point_in_scene(scene.geometry, scene.appearances, point);
  if (location.id < 0)
    return {blend(params.background_low, params.background_high, pixel.height), INFINITY, -1};
  int appearance_index = params.overlap_colour && is_confirmed_overlap(scene, point, location)
                             ? 0
                             : location.appearance_index;
  if (params.film.sample == 0 && !is_covered) {
    params.legend_counters[appearance_index].is_visible = 1;
    if ((pixel.column | pixel.row) % 4 == 0)
      atomic_add(params.legend_counters[appearance_index].area, 1);
  }
  unsigned colour =
      appearance_index ? scene.appearances.entries[appearance_index].colour : params.overlap_colour;
  return {decode_colour(colour), float(scene.camera.focus), location.id};
}

// Returns a cosine-distributed direction about `normal`. It is not normalised.
DEVICE fvec3 sample_occlusion_direction(const Pixel& pixel, fvec3 normal, int sample_index) {
  // Each pixel offsets the sequence by a hash, so that errors are uncorrelated between pixels.
  unsigned hash = pixel.index * 0x9e3779b1u;
  hash = (hash ^ hash >> 15) * 0x85ebca6bu;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35u;
  float z = 1 - 2 * fractional_part((hash >> 16) / 65536.f + sample_index * R2_X);
  float phi = 6.2831853f * fractional_part((hash & 0xffff) / 65536.f + sample_index * R2_Y);
  float sine = sqrt(max(1 - z * z, 0.f));
  return normal + 0.999f * fvec3{sine * cosf(phi), sine * sinf(phi), z};
}

// The state of a pixel: first its camera ray, and then each of its occlusion rays.
template <class Grid> struct LayerSampler {
  const RenderParams& params;
  const Pixel& pixel;
  Grid& grid;
  RayAccumulator& accumulator;
  SurfaceIterator surfaces;
  fvec3 colour = {0, 0, 0};
  float depth = 0;
  fvec3 normal = {0, 0, 0};  // of the surface whose occlusion is being sampled
  float occlusion_distance = 0;
  int cost = 0, occlusion_ray_count = 0, unoccluded_count = 0;

  // Returns whether the pixel is complete.
  DEVICE bool add_surface(const SurfaceHit& surface) {
    const Scene& scene = params.scene;
    bool is_miss = surface.t == INFINITY;
    const Appearance& appearance = scene.appearances.entries[surface.appearance_index];
    bool stops_ray = is_miss || is_opaque(appearance) || params.shade != MATERIAL;
    if (occlusion_ray_count == 0) {
      depth = grid.accumulate_before(surface.t, accumulator);
      if (depth < INFINITY) return true;
      bool is_overlap = !is_miss && surfaces.on_section && params.overlap_colour &&
                        is_cap_in_overlap(scene, pixel.ray, surface);
      if (!is_miss && !is_overlap && !(appearance.flags & DRAWN)) return false;
      depth = pixel.get_depth(scene.camera, surface.t);
      accumulator.record_first_surface(depth, surface.id);
      colour = shade_surface(params, surface, pixel.ray.direction.as<float>(), depth, pixel.height,
                             cost);
      if (is_overlap) colour = decode_colour(params.overlap_colour);
      if (!stops_ray && !is_overlap && accumulator.compositor.transmittance > MIN_TRANSMITTANCE) {
        accumulator.add_layer(colour, get_opacity(appearance), depth);
        return false;
      }
      if (is_miss || is_overlap || !params.occlusion || params.film.sample == 0) return true;
      float pixel_size = float(scene.camera.pixel) * (scene.camera.orthographic ? 1 : depth);
      normal = -surface.normal;
      occlusion_distance = OCCLUSION_RADIUS * params.film.height * pixel_size;
      vec3 offset = (4 * surface.normal_error + 0.01f * pixel_size) * normal.as<real>();
      surfaces.ray.origin = pixel.ray.at(surface.t) + offset.as<wide>();
    } else if (!stops_ray) {
      return false;
    } else {
      unoccluded_count += is_miss;
      if (occlusion_ray_count == OCCLUSION_RAYS) {
        colour = (1 - OCCLUSION_STRENGTH * (OCCLUSION_RAYS - unoccluded_count) / OCCLUSION_RAYS) *
                 colour;
        return true;
      }
    }
    int sample_index = params.film.sample * OCCLUSION_RAYS + occlusion_ray_count++;
    fvec3 unnormalised = sample_occlusion_direction(pixel, normal, sample_index);
    vec3 direction = normalise(unnormalised.as<real>());
    SpanStorage* storage = surfaces.spans.storage;
    surfaces =
        SurfaceIterator(scene, {surfaces.ray.origin, direction.as<wide>()}, 0, occlusion_distance);
    surfaces.spans.storage = storage;
    return false;
  }

  // Returns the -log2 of transmittance after which the current ray needs no more surfaces.
  DEVICE float get_max_attenuation() const {
    if (occlusion_ray_count > 0) return OPAQUE_ATTENUATION - 1;
    return max(log2f(accumulator.compositor.transmittance / MIN_TRANSMITTANCE), 0.f) + 1;
  }
};

template <bool HAS_SPANS, class Grid>
DEVICE PixelSample sample_layers(const RenderParams& params, const Pixel& pixel, Grid& grid) {
  const Scene& scene = params.scene;
  TransparencyLayers layers;
  RayAccumulator accumulator = {params.layer_depths ? &layers : nullptr, Grid::MERGES_LAYERS};
  LayerSampler<Grid> sampler = {
      params, pixel, grid, accumulator, {scene, pixel.ray, scene.camera.near, INFINITY}};
  SurfaceIterator& surfaces = sampler.surfaces;
  SpanStorage span_storage;
  surfaces.beam = pixel.beam;
  if (HAS_SPANS) surfaces.spans.storage = &span_storage;

  // All rays share one loop, so that the search is inlined only once. The threads of a warp empty
  // their buffers before any of them searches again.
  for (bool is_complete = false; !is_complete;) {
    SurfaceHit face =
        surfaces.search_next_face<HAS_SPANS>(scene, sampler.cost, sampler.get_max_attenuation());
    do {
      bool includes_cavity_caps = params.overlap_colour && sampler.occlusion_ray_count == 0;
      is_complete =
          surfaces.pass_face(scene, face, includes_cavity_caps) && sampler.add_surface(face);
    } while (HAS_SPANS && !is_complete && surfaces.get_buffered_face(face));
  }
  if (params.layer_depths) layers.store_pixel(params, pixel.index, sampler.depth);
  return {accumulator.compositor.composite_over(sampler.colour), accumulator.depth, accumulator.id};
}

// With HAS_SPANS, one traversal finds many translucent layers.
template <bool HAS_SPANS, class Grid> struct GeneralSampler {
  typedef real Lanes;

  static DEVICE PixelSample sample_pixel(const RenderParams& params, const Pixel& pixel) {
    Grid grid(params, pixel);
    if (!params.scene.slice) return sample_layers<HAS_SPANS>(params, pixel, grid);
    // In a slice the grid does not change the ids, so volume boundaries are drawn over it.
    RayAccumulator accumulator = {};
    grid.accumulate_slice(params.scene.camera.focus, accumulator);
    PixelSample sample = sample_slice(params, pixel, accumulator.compositor.transmittance == 0);
    return {accumulator.compositor.composite_over(sample.colour),
            min(sample.depth, accumulator.depth), sample.id};
  }
};
