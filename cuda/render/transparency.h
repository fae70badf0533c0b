// Front-to-back compositing of translucent layers. Colours are blended in gamma-encoded space,
// which matches the meaning of opacity in other programs.
#pragma once
#include "render/film.h"

constexpr float MIN_TRANSMITTANCE = 1.f / 512;  // too small to change an 8-bit colour

struct Compositor {
  fvec3 colour_sum = {0, 0, 0};
  float transmittance = 1;

  DEVICE void add_layer(fvec3 colour, float opacity) {
    auto encode_gamma = [](float x) { return sqrt(min(x, 1.f)); };
    colour = {encode_gamma(colour.x), encode_gamma(colour.y), encode_gamma(colour.z)};
    colour_sum = colour_sum + (transmittance * opacity) * colour;
    transmittance *= 1 - opacity;
  }

  DEVICE fvec3 composite_over(fvec3 background) const {
    if (transmittance == 1) return background;
    Compositor result = *this;
    result.add_layer(background, 1);
    return result.colour_sum * result.colour_sum;
  }
};

// A pixel's transmittance as a step function of depth, which attenuates the tracks drawn over it.
struct TransparencyLayers {
  struct Layer {
    float depth;
    Compositor accumulated;
  } layers[TRANSPARENCY_LAYERS + 1];
  int count = 0;

  DEVICE void add_if_not_full(float depth, const Compositor& accumulated) {
    if (count < TRANSPARENCY_LAYERS) layers[count++] = {depth, accumulated};
  }

  // When full, merges the two adjacent layers whose merging causes the least error, at their
  // weighted mean depth. Attenuation in front of all layers and behind all layers stays exact.
  DEVICE void add_merging(float depth, const Compositor& accumulated) {
    layers[count++] = {depth, accumulated};
    if (count <= TRANSPARENCY_LAYERS) return;
    int first = 0;
    float min_error = INFINITY, merged_depth = 0;
    for (int i = 0; i < TRANSPARENCY_LAYERS; i++) {
      float near_weight =
          (i ? layers[i - 1].accumulated.transmittance : 1) - layers[i].accumulated.transmittance;
      float far_weight =
          layers[i].accumulated.transmittance - layers[i + 1].accumulated.transmittance;
      float shift = (layers[i + 1].depth - layers[i].depth) * far_weight /
                    max(near_weight + far_weight, 1e-20f);
      if (near_weight * shift < min_error) {
        min_error = near_weight * shift;
        first = i;
        merged_depth = layers[i].depth + shift;
      }
    }
    for (int i = first; i < TRANSPARENCY_LAYERS; i++) layers[i] = layers[i + 1];
    layers[first].depth = merged_depth;
    count = TRANSPARENCY_LAYERS;
  }

  DEVICE void store_pixel(const RenderParams& params, int pixel, float opaque_depth) const {
    LayerDepths depths = {{INFINITY, INFINITY, INFINITY}, opaque_depth};
    LayerColours colours = {};
    for (int i = 0; i < count; i++) {
      const Compositor& compositor = layers[i].accumulated;
      depths.depths[i] = layers[i].depth;
      colours.colours[i] = encode_colour(compositor.colour_sum * compositor.colour_sum) & 0xffffff;
      colours.transmittance += unsigned(255 * compositor.transmittance + 0.5f) << 8 * i;
    }
    params.layer_depths[pixel] = depths;
    params.layer_colours[pixel] = colours;
  }
};

// The colour and the first surface that a camera ray has accumulated.
struct RayAccumulator {
  TransparencyLayers* layers;  // null if they are not stored
  bool merges_layers;
  Compositor compositor = {};
  float depth = INFINITY;  // of the first surface
  int64 id = -1;

  DEVICE void record_first_surface(float surface_depth, int64 surface_id) {
    if (depth == INFINITY) {
      depth = surface_depth;
      id = surface_id;
    }
  }

  DEVICE void add_layer(fvec3 colour, float opacity, float layer_depth) {
    compositor.add_layer(colour, opacity);
    if (!layers) return;
    if (merges_layers) layers->add_merging(layer_depth, compositor);
    else layers->add_if_not_full(layer_depth, compositor);
  }
};
