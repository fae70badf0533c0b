// Renders one sample of each pixel: colour, depth along the view axis, and placement id. Row 0 is
// the top.
#pragma once
#include "render/shading.h"
#include "render/surface_iterator.h"

// One pixel, or a block with a pixel in each lane.
template <class T> struct BasicPixel {
  int column, row, index;  // of the first lane
  Ray<Wide<T>> ray;
  Narrow<T> height;  // 0 at the bottom of the image, 1 at the top
  const Beam* beam;  // that contains the ray, or null
  Mask<T> is_active;

  DEVICE Narrow<T> get_depth(const Camera& camera, Wide<T> t) const {
    return Narrow<T>(t) *
           dot(ray.direction.template as<Narrow<T>>(), camera.forward.as<float>().as<Narrow<T>>());
  }
};
typedef BasicPixel<real> Pixel;

template <class T> struct BasicPixelSample {
  Vector<Narrow<T>> colour;
  Narrow<T> depth;
  Id<T> id;
};
typedef BasicPixelSample<real> PixelSample;

// The increments of the R2 low-discrepancy sequence.
constexpr float R2_X = 0.7548777f, R2_Y = 0.5698403f;
DEVICE float fractional_part(float x) { return x - floor(x); }

// Returns whether the first sample found a silhouette or a crease next to a pixel. Only such pixels
// need more samples.
DEVICE bool is_near_edge(const Film& film, const Camera& camera, int column, int row) {
  auto get_linear_depth = [&](int pixel) { return linearise_depth(camera, film.depth[pixel]); };
  int pixel = row * film.width + column;
  int left = column > 0, right = column + 1 < film.width;
  int above = row > 0 ? film.width : 0;
  int below = row + 1 < film.height ? film.width : 0;
  int neighbours[4][2] = {{-left, right},
                          {-above, below},
                          {-left - above, right + below},
                          {right - above, below - left}};
  int64 id = film.volume[pixel];
  float centre_depth = get_linear_depth(pixel);
  float crease_threshold = 0.1f * float(camera.pixel) * (camera.orthographic ? 1 : centre_depth);
  for (auto& [backward, forward] : neighbours) {
    if (film.volume[pixel + backward] != id || film.volume[pixel + forward] != id) return true;
    if (fabs(get_linear_depth(pixel + backward) + get_linear_depth(pixel + forward) -
             2 * centre_depth) > crease_threshold)
      return true;
  }
  return false;
}

// These return the position of the film's current sample in a pixel, in pixels from the centre of
// the image.
template <class F> DEVICE F get_sample_x(const Film& film, F column) {
  return column - 0.5f * film.width + fractional_part(0.5f + film.sample * R2_X);
}
template <class F> DEVICE F get_sample_y(const Film& film, F row) {
  return 0.5f * film.height - row - fractional_part(0.5f + film.sample * R2_Y);
}

template <class F> DEVICE F get_sample_height(const Film& film, F row) {
  return 0.5f + get_sample_y(film, row) / float(film.height);
}

// Stores the first sample of `count` pixels in a row, whose rays are known to miss everything.
DEVICE void store_background(const RenderParams& params, int row, int first_column, int count) {
  const Film& film = params.film;
  fvec3 colour =
      shade_surface(params, make_miss(), {}, INFINITY, get_sample_height(film, float(row)), 0);
  unsigned encoded_colour = encode_colour(colour);
  int first = row * film.width + first_column;
  for (int pixel = first; pixel < first + count; pixel++) {
    film.colour[pixel] = encoded_colour;
    film.depth[pixel] = INFINITY;
    film.volume[pixel] = -1;
    if (film.sum) film.sum[pixel] = colour;
  }
}

// The lanes of T cover a block of pixels in rows.
template <class T>
constexpr int BLOCK_WIDTH = LaneTraits<T>::COUNT >= 8  ? 4
                            : LaneTraits<T>::COUNT > 1 ? 2
                                                       : 1;
template <class T> constexpr int BLOCK_HEIGHT = LaneTraits<T>::COUNT / BLOCK_WIDTH<T>;

template <class T>
DEVICE void store_samples(const Film& film, const BasicPixel<T>& block,
                          const BasicPixelSample<T>& samples) {
  Vector<Narrow<T>> channels = encode_channels(samples.colour);
  for_each_set_lane(block.is_active, [&](int lane) {
    int pixel = block.index + lane / BLOCK_WIDTH<T> * film.width + lane % BLOCK_WIDTH<T>;
    float depth = get_lane(samples.depth, lane);
    int64 id = get_lane(samples.id, lane);
    unsigned colour = pack_channels(get_lane(channels, lane));
    if (film.sample == 0) {
      film.depth[pixel] = depth;
      film.volume[pixel] = id;
    }
    if (film.gbuffer) film.gbuffer[pixel] = {id, depth, colour};
    else if (film.sum) add_film_sample(film, pixel, get_lane(samples.colour, lane));
    else film.colour[pixel] = colour;
  });
}

template <class Sampler>
DEVICE void render_block(const RenderParams& params, const Beam* beam, int column, int row) {
  typedef typename Sampler::Lanes T;
  const Film& film = params.film;
  const Camera& camera = params.scene.camera;
  Narrow<T> columns = 0, rows = 0;
  UNROLL for (int lane = 0; lane < LaneTraits<T>::COUNT; lane++) {
    set_lane(columns, lane, float(lane % BLOCK_WIDTH<T>));
    set_lane(rows, lane, float(lane / BLOCK_WIDTH<T>));
  }
  columns = columns + float(column);
  rows = rows + float(row);
  Mask<T> is_active = columns < float(film.width) && rows < float(film.height);
  if (film.sample > 0 && params.edges_only)
    for_each_set_lane(is_active, [&](int lane) {
      set_lane(
          is_active, lane,
          is_near_edge(film, camera, column + lane % BLOCK_WIDTH<T>, row + lane / BLOCK_WIDTH<T>));
    });
  if (!is_any(is_active)) return;
  BasicPixel<T> block = {
      column,
      row,
      row * film.width + column,
      generate_camera_ray<T>(camera, get_sample_x(film, columns), get_sample_y(film, rows)),
      get_sample_height(film, rows),
      beam,
      is_active};
  store_samples(film, block, Sampler::sample_pixel(params, block));
}

// Consecutive GPU threads render one tile, so that their rays are coherent. On a CPU, one index is
// a whole tile.
template <class Sampler> DEVICE void render_pixels(const RenderParams& params, int64 index) {
  const Film& film = params.film;
  constexpr int WIDTH = ON_GPU ? 1 : TILE_WIDTH, HEIGHT = ON_GPU ? 1 : TILE_HEIGHT;
  constexpr unsigned THREADS_PER_TILE = TILE_WIDTH * TILE_HEIGHT / (WIDTH * HEIGHT);
  unsigned tile = unsigned(index) / THREADS_PER_TILE, lane = unsigned(index) % THREADS_PER_TILE;
  unsigned tiles_across = (film.width + TILE_WIDTH - 1) / TILE_WIDTH;
  int first_column = tile % tiles_across * TILE_WIDTH + lane % TILE_WIDTH;
  int first_row = tile / tiles_across * TILE_HEIGHT + lane / TILE_WIDTH;
  if (first_column >= film.width || first_row >= film.height) return;
  const BeamGrid& grid = params.beam_grid;
  const Beam* beam = grid.beams ? grid.beams + (first_row >> grid.size_shift) * grid.column_count +
                                      (first_column >> grid.size_shift)
                                : nullptr;
  bool is_background = beam && beam->is_empty && film.sample == 0 && !film.gbuffer &&
                       !params.layer_depths && !params.grid.values;

  if (is_background) {
    for (int i = 0; i < HEIGHT && first_row + i < film.height; i++)
      store_background(params, first_row + i, first_column,
                       ON_GPU ? 1 : min(WIDTH, film.width - first_column));
    return;
  }
  typedef typename Sampler::Lanes T;
  for (int y = 0; y < HEIGHT; y += BLOCK_HEIGHT<T>)
    for (int x = 0; x < WIDTH; x += BLOCK_WIDTH<T>)
      render_block<Sampler>(params, beam, first_column + x, first_row + y);
}
