// Draws edges and the selection's outline on one sample of each pixel, and adds the sample to the
// film. All pixels use the same subpixel offset, so averaging the samples antialiases these lines
// too.
#include "render/film.h"

constexpr float EDGE_BRIGHTNESS = 0.16f;
constexpr float MIN_CREASE_TANGENT = 0.3f;  // of the smallest angle that is drawn as an edge
constexpr float SELECTED_TINT = 0.06f;

DEVICE void postprocess_pixel(const PostprocessParams& params, int64 index) {
  const Film& film = params.film;
  int pixel = int(index), column = pixel % film.width, row = pixel / film.width;
  auto is_in_image = [&](int x, int y) {
    return unsigned(column + x) < unsigned(film.width) && unsigned(row + y) < unsigned(film.height);
  };
  auto get_neighbour = [&](int x, int y) {
    return film.gbuffer[is_in_image(x, y) ? pixel + y * film.width + x : pixel];
  };
  GBufferSample centre = get_neighbour(0, 0);

  auto is_edge = [&](int x, int y) {
    GBufferSample previous = get_neighbour(-x, -y), next = get_neighbour(x, y);
    if (next.id != centre.id) return true;
    if (previous.id != centre.id || centre.id < 0 || !is_in_image(x, y) || !is_in_image(-x, -y))
      return false;
    float linear_depth = linearise_depth(params.camera, centre.depth);
    float depth_step = params.line_width * float(params.camera.pixel) *
                       (params.camera.orthographic ? 1 : linear_depth);
    float previous_slope =
        (linear_depth - linearise_depth(params.camera, previous.depth)) / depth_step;
    float next_slope = (linearise_depth(params.camera, next.depth) - linear_depth) / depth_step;
    // The second threshold exceeds the float32 rounding error of the slopes.
    return fabs(previous_slope - next_slope) >
           max(MIN_CREASE_TANGENT * (1 + previous_slope * next_slope),
               2e-6f * linear_depth / depth_step);
  };
  auto is_selected = [&](GBufferSample sample) {
    return params.selected_first <= sample.id && sample.id < params.selected_end;
  };

  fvec3 colour = decode_colour(centre.colour);
  if (centre.colour != params.overlap_colour) {  // an overlap may be thinner than a line
    if (params.edges && (is_edge(params.line_width, 0) || is_edge(0, params.line_width)))
      colour = EDGE_BRIGHTNESS * colour;
    if (params.selected_first < params.selected_end) {
      bool is_outline = false;
      for (int y = -params.line_width; y <= params.line_width; y += params.line_width)
        for (int x = -params.line_width; x <= params.line_width; x += params.line_width)
          is_outline |= is_selected(get_neighbour(x, y)) != is_selected(centre);
      float fraction = is_outline ? 1 : is_selected(centre) ? SELECTED_TINT : 0;
      colour = blend(colour, decode_colour(params.outline_colour), fraction);
    }
  }
  add_film_sample(film, pixel, colour);
}

KERNEL(postprocess, PostprocessParams, postprocess_pixel)
