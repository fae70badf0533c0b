// The Philox4x32-10 generator (Salmon, Moraes, Dror and Shaw, 2011), and sampling routines.
#pragma once
#include "core/simd.h"
#include "core/vector.h"

constexpr float PI = 3.14159265f;

struct Counter {
  UintVector x, y, z, w;  // only the low 32 bits of each element are significant
};

DEVICE Counter philox(Counter counter, unsigned key_low, unsigned key_high) {
  UNROLL for (int round = 0; round < 10; round++) {
    UintVector a = multiply_wide(counter.x, 0xD2511F53);
    UintVector b = multiply_wide(counter.z, 0xCD9E8D57);
    counter = {(b >> 32) ^ counter.y ^ key_low, b, (a >> 32) ^ counter.w ^ key_high, a};
    key_low += 0x9E3779B9;
    key_high += 0xBB67AE85;
  }
  return counter;
}

// One draw: four uniform random numbers in the open interval (0, 1).
struct Uniforms {
  float a, b, c, d;
};

// Consecutive draws, one for each SIMD lane.
struct DrawBlock {
  Uniforms draws[UINT_LANES];
};

NOINLINE DrawBlock generate_draws(unsigned first_draw, uint64 seed, unsigned event_number,
                                  int64 stream_id) {
  Counter bits = philox({make_sequence(first_draw), UintVector{} + event_number,
                         UintVector{} + stream_id, UintVector{} + (stream_id >> 32)},
                        unsigned(seed), unsigned(seed >> 32));
  DrawBlock block;
  UNROLL for (int lane = 0; lane < UINT_LANES; lane++) {
    // Small values keep all 32 bits, so that probabilities of 1e-9 are sampled correctly.
    auto to_uniform = [&](UintVector x) {
      return min(extract_lane(x, lane) * 0x1p-32f + 0x1p-33f, 1 - 0x1p-24f);
    };
    block.draws[lane] = {to_uniform(bits.x), to_uniform(bits.y), to_uniform(bits.z),
                         to_uniform(bits.w)};
  }
  return block;
}

// Draws generated in advance for the current primary.
struct RandomBuffer {
  DrawBlock block;
  int remaining = 0;
};

// The random numbers of one primary and its secondaries.
struct RandomStream {
  uint64 seed;
  unsigned event_number;
  int64 stream_id;
  unsigned& draw_count;
  RandomBuffer& buffer;

  DEVICE Uniforms draw() {
    if (UINT_LANES == 1 || !buffer.remaining)
      buffer = {generate_draws(draw_count, seed, event_number, stream_id), UINT_LANES};
    draw_count++;
    return buffer.block.draws[UINT_LANES - buffer.remaining--];
  }
};

// Returns -log(1 - u). For small `u` it uses the series, because 1 - u would lose most digits.
DEVICE float sample_exponential(float u) {
  return u < 0.02f ? u * (1 + u * (0.5f + u * (1.f / 3 + u * 0.25f))) : -log(1 - u);
}

DEVICE float cosine_to_sine(float cosine) { return sqrt(max((1 - cosine) * (1 + cosine), 0.f)); }

struct CosineSine {
  float cosine, sine;
};

// Returns the cosine and sine of 2 pi `turns`. The GPU's instructions are most accurate within
// +-pi. On a CPU, the half-angle series is as accurate as the library functions and several times
// faster.
DEVICE CosineSine compute_cosine_sine(float turns) {
  float half_angle = PI * (turns - floor(turns) - 0.5f);
  if (ON_GPU) return {-cos(2 * half_angle), -sin(2 * half_angle)};
  float s = 1, c = 1;
  UNROLL for (int n = 12; n > 0; n -= 2) {
    s = 1 - s * (half_angle * half_angle * (1.f / (n * (n + 1))));
    c = 1 - c * (half_angle * half_angle * (1.f / (n * (n - 1))));
  }
  s *= half_angle;
  return {s * s - c * c, -2 * s * c};
}

// Returns the unit vector with the polar angle acos(`cosine`) and the azimuth 2 pi `turns`.
DEVICE fvec3 make_direction(float cosine, float turns) {
  float sine = cosine_to_sine(cosine);
  auto [x, y] = compute_cosine_sine(turns);
  return {sine * x, sine * y, cosine};
}

DEVICE fvec3 sample_isotropic(float u, float v) { return make_direction(1 - 2 * u, v); }

// Applies to `v` the rotation that takes z to the unit vector `axis`. This is CLHEP's rotateUz, on
// which the orientation of torches depends.
DEVICE fvec3 rotate_to_axis(fvec3 axis, fvec3 v) {
  float radial = sqrt(axis.x * axis.x + axis.y * axis.y);
  float c = radial > 1e-15f ? axis.x / radial : 1;
  float s = radial > 1e-15f ? axis.y / radial : 0;
  return v.x * fvec3{c * axis.z, s * axis.z, -radial} + v.y * fvec3{-s, c, 0} + v.z * axis;
}

DEVICE fvec3 make_perpendicular(fvec3 axis, float turns) {
  return rotate_to_axis(axis, make_direction(0, turns));
}

// Returns the normalised component of `v` perpendicular to the unit vector `direction`, or an
// arbitrary perpendicular if that component is zero.
DEVICE fvec3 orthonormalise(fvec3 v, fvec3 direction) {
  fvec3 transverse = v - dot(v, direction) * direction;
  return dot(transverse, transverse) > 1e-10f ? normalise(transverse)
                                              : make_perpendicular(direction, 0);
}

// Samples by inversion, as a sum of variates whose means are small enough that no term underflows.
DEVICE int sample_poisson(float mean, RandomStream& random) {
  int count = 0;
  NO_UNROLL for (; mean > 0; mean -= 16) {
    float partial_mean = min(mean, 16.f);
    float term = exp(-partial_mean);
    float residual = random.draw().a - term;
    NO_UNROLL for (int n = 1; residual > 0 && term > 1e-12f; n++, count++) {
      term *= partial_mean / n;
      residual -= term;
    }
  }
  return count;
}
