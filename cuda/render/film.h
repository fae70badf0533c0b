// Colour encoding and sample averaging. Samples are summed in linear space, and gamma 2
// approximates sRGB.
#pragma once
#include "geometry/packet.h"
#include "render/records.h"

DEVICE fvec3 decode_colour(unsigned packed) {
  fvec3 encoded =
      (1.f / 255) * fvec3{float(packed & 255), float(packed >> 8 & 255), float(packed >> 16 & 255)};
  return encoded * encoded;
}

// Returns the gamma-encoded channels, which truncate to bytes.
template <class F> DEVICE Vector<F> encode_channels(Vector<F> linear) {
  auto encode_channel = [](F x) { return 255 * sqrt(clamp(x, F(0), F(1))) + 0.5f; };
  return {encode_channel(linear.x), encode_channel(linear.y), encode_channel(linear.z)};
}

DEVICE unsigned pack_channels(fvec3 channels) {
  return int(channels.x) | int(channels.y) << 8 | int(channels.z) << 16 | 255u << 24;
}

DEVICE unsigned encode_colour(fvec3 linear) { return pack_channels(encode_channels(linear)); }

template <class F> DEVICE Vector<F> blend(fvec3 a, fvec3 b, F fraction) {
  return a.as<F>() + fraction * (b - a).as<F>();
}

DEVICE void add_film_sample(const Film& film, int pixel, fvec3 colour) {
  KERNEL_ASSERT(pixel >= 0 && pixel < film.width * film.height);
  if (film.sample > 0) colour = colour + film.sum[pixel];
  if (film.sum) film.sum[pixel] = colour;
  film.colour[pixel] = encode_colour((1.f / (film.sample + 1)) * colour);
}

// Returns a function of `depth` that is linear in screen space across a plane.
DEVICE float linearise_depth(const Camera& camera, float depth) {
  return camera.orthographic ? depth : 1 / depth;
}
