// Surface shading.
#pragma once
#include "render/film.h"
#include "render/surface_search.h"

// The lights are fixed to the camera, so every view is lit. `normal` and `to_eye` point towards the
// viewer.
template <class F>
DEVICE Vector<F> apply_lighting(const Camera& camera, Vector<F> colour, Vector<F> normal,
                                Vector<F> to_eye) {
  fvec3 right = camera.right.as<float>(), up = camera.up.as<float>();
  Vector<F> key_light = (-0.48f * right + 0.60f * up - 0.64f * camera.forward.as<float>()).as<F>();
  F sky_light = 0.5f + 0.5f * dot(normal, up.as<F>());
  F diffuse = 0.05f + 0.15f * sky_light + 0.66f * max(dot(normal, key_light), F(0)) +
              0.48f * dot(normal, to_eye);
  F specular = max(dot(normal, normalise(key_light + to_eye)), F(0));
  specular = square(square(square(square(square(specular)))));
  // Bright colours are dimmed so that shading stays visible on white surfaces.
  return (diffuse * (1.05f - 0.3f * max_component(colour))) * colour + 0.12f * specular;
}

// Maps the number of placements tested to a colour: dark blue for 0, red for about 30, pale yellow
// for 1,000.
DEVICE fvec3 map_cost_to_colour(int cost) {
  float level = min(log2(1.f + cost) / 10, 1.f);
  return level < 0.5f ? blend({0, 0, 0.08f}, {0.6f, 0.04f, 0.1f}, 2 * level)
                      : blend({0.6f, 0.04f, 0.1f}, {1, 1, 0.4f}, 2 * level - 1);
}

DEVICE const SensorHighlight* find_highlight(const RenderParams& params, int64 id) {
  int low = 0, high = params.highlight_count;
  while (low < high) {
    int middle = (low + high) / 2;
    if (params.highlights[middle].first <= id) low = middle + 1;
    else high = middle;
  }
  return low > 0 && id < params.highlights[low - 1].end ? params.highlights + low - 1 : nullptr;
}

constexpr float UNHIGHLIGHTED_BRIGHTNESS = 0.2f;  // while any sensor is highlighted

template <class T, class F>
DEVICE Vector<F> shade_material(const RenderParams& params, const BasicSurfaceHit<T>& surface,
                                Mask<T> is_hit, Vector<F> direction) {
  Vector<F> colour = {0, 0, 0};
  for_each_index(is_hit, surface.appearance_index, [&](int index, Mask<T> lanes) {
    colour = select(lanes, decode_colour(params.scene.appearances.entries[index].colour).as<F>(),
                    colour);
  });
  if (params.highlights) colour = UNHIGHLIGHTED_BRIGHTNESS * colour;
  colour = apply_lighting(params.scene.camera, colour, -surface.normal, -direction);
  if (params.highlights)
    for_each_index(is_hit, surface.id, [&](int64 id, Mask<T> lanes) {
      // The shading is nearly flat, so that the colour matches the colour bar.
      F brightness = 0.55f + 0.45f * fabs(dot(surface.normal, direction));
      if (const SensorHighlight* highlight = find_highlight(params, id))
        colour = select(lanes, brightness * decode_colour(highlight->colour).as<F>(), colour);
    });
  return colour;
}

// `height` is 0 at the bottom of the image and 1 at the top.
template <class T>
DEVICE Vector<Narrow<T>> shade_surface(const RenderParams& params,
                                       const BasicSurfaceHit<T>& surface,
                                       Vector<Narrow<T>> direction, Narrow<T> depth,
                                       Narrow<T> height, int cost) {
  typedef Narrow<T> F;
  if (params.shade == COST) return map_cost_to_colour(cost).as<F>();
  Vector<F> background = blend(params.background_low, params.background_high, height);
  Mask<T> is_hit = surface.t < INFINITY;
  if (!is_any(is_hit)) return background;
  if (params.shade == MATERIAL)
    return select(is_hit, shade_material(params, surface, is_hit, direction), background);
  float focus = float(params.scene.camera.focus);
  F proximity = focus / (focus + depth);
  Vector<F> encoded = params.shade == NORMAL ? -0.5f * surface.normal + 0.5f
                                             : Vector<F>{proximity, proximity, proximity};
  return select(is_hit, encoded * encoded, background);
}
