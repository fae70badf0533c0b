// Generation of primary photons in the world frame. docs/formats.md specifies the genstep layouts.
#pragma once
#include "optics/interpolation.h"
#include "optics/light_map.h"
#include "optics/photon.h"
#include "transport/paths.h"

// The limit for rejection sampling. A Cerenkov step may be only just above threshold.
constexpr int MAX_SAMPLING_ATTEMPTS = 100000;

// `ordinal` is the photon's index within the genstep.
DEVICE void sample_opticks_torch(const Genstep& torch, int shape, int64 ordinal,
                                 RandomStream& random, Primary& primary) {
  const float* zenith = torch.words[1];
  const float* azimuth = torch.words[1] + 2;
  float radius = torch.words[2][0];
  float phase = torch.words[2][1];
  float radial_sign = copysign(1.f, radius);
  Uniforms u = random.draw();
  float polar = interpolate(zenith[0], zenith[1], u.a);
  float turns = interpolate(azimuth[0], azimuth[1], u.b);
  float fraction = float(double(ordinal) / torch.photon_count);
  fvec3 offset = {0, 0, 0}, direction = torch.step, polarisation = {0, -1, 0};
  if (shape == DISC) {
    fvec3 radial = make_direction(0, turns);
    offset = (radius * polar) * rotate_to_axis(direction, radial);
    polarisation = {radial.y, -radial.x, 0};
  } else if (shape == LINE) {
    offset = rotate_to_axis(direction, {radius * (2 * fraction - 1), 0, 0});
  } else if (shape == CIRCLE) {
    fvec3 radial = make_direction(0, interpolate(azimuth[0], azimuth[1], fraction));
    direction = radial_sign * fvec3{radial.x, 0, radial.y};
    offset = radius * direction;
  } else if (shape == RECTANGLE) {
    int64 photons_per_side = max(int64(torch.photon_count / 4), int64(1));
    int side = ordinal / photons_per_side % 4;
    int is_upper = side % 2;
    float side_fraction = float(double(ordinal % photons_per_side) / photons_per_side);
    float inward = is_upper ? -1 : 1;
    offset = side < 2
                 ? fvec3{azimuth[is_upper], 0, interpolate(zenith[0], zenith[1], side_fraction)}
                 : fvec3{interpolate(azimuth[0], azimuth[1], side_fraction), 0, zenith[is_upper]};
    direction = side < 2 ? fvec3{inward, 0, 0} : fvec3{0, 0, inward};
  } else if (shape == SPHERE || shape == MARSAGLIA_SPHERE) {
    direction = sample_isotropic(polar, turns);
    NO_UNROLL for (int attempt = 1; shape == MARSAGLIA_SPHERE; attempt++) {
      float x = 2 * interpolate(zenith[0], zenith[1], u.a) - 1;
      float y = 2 * interpolate(azimuth[0], azimuth[1], u.b) - 1;
      float r_squared = x * x + y * y;
      direction = {2 * x * sqrt(1 - r_squared), 2 * y * sqrt(1 - r_squared), 2 * r_squared - 1};
      if (r_squared <= 1) break;
      if (attempt == MAX_SAMPLING_ATTEMPTS) {
        primary.flag = INVALID;
        return;
      }
      u = random.draw();
    }
    direction = radial_sign * direction;
    primary.position = {0, 0, 0};  // Opticks ignores a sphere's position
    offset = radius * direction;
    polarisation = make_direction(0, phase);
  }
  primary.position = primary.position + offset.as<double>();
  primary.basis = {direction, rotate_to_axis(direction, polarisation)};
}

// Samples a torch that was described in JSON. A zero polarisation vector means a random one.
DEVICE void sample_json_torch(const Genstep& torch, int shape, RandomStream& random,
                              Primary& primary) {
  Uniforms u = random.draw();
  float radius = torch.words[2][0];
  float max_wavelength = torch.words[2][1];
  fvec3 direction = shape == ISOTROPIC_POINT ? sample_isotropic(u.a, u.b) : torch.step;
  if (shape == UNIFORM_DISC)
    primary.position =
        primary.position + (radius * sqrt(u.a) * make_perpendicular(direction, u.b)).as<double>();
  fvec3 polarisation = {torch.words[0][0], torch.words[0][1], torch.words[0][2]};
  primary.basis = {direction, dot(polarisation, polarisation) > 0
                                  ? orthonormalise(polarisation, direction)
                                  : make_perpendicular(direction, u.c)};
  primary.wavelength = interpolate(primary.wavelength, max_wavelength, u.d);
}

// Moves `primary` by `fraction` of the genstep, at a mean `speed` in mm/ns.
DEVICE void advance_along_genstep(const Genstep& genstep, float fraction, float speed,
                                  Primary& primary) {
  primary.position = primary.position + double(fraction) * genstep.step.as<double>();
  if (genstep.length > 0) primary.time += fraction * genstep.length / speed;
}

DEVICE void sample_cerenkov(const Optics& optics, const Genstep& genstep, RandomStream& random,
                            Primary& primary) {
  float start_speed = genstep.words[0][3], end_speed = genstep.words[2][3];
  float inverse_beta = genstep.words[1][0];
  float min_wavelength = genstep.words[1][1], max_wavelength = genstep.words[1][2];
  float max_sine_squared = genstep.words[2][0];
  float start_yield = genstep.words[2][1], end_yield = genstep.words[2][2];
  Uniforms u;
  float cosine;
  NO_UNROLL for (int attempt = 1;; attempt++) {
    u = random.draw();
    float energy = interpolate(HC / max_wavelength, HC / min_wavelength, u.a);
    cosine =
        inverse_beta / look_up(optics, optics.materials[genstep.material].bulk, energy)[RINDEX];
    primary.wavelength = HC / energy;
    if (u.b * max_sine_squared <= (1 - cosine) * (1 + cosine)) break;
    if (attempt == MAX_SAMPLING_ATTEMPTS) {
      primary.flag = INVALID;
      return;
    }
  }
  fvec3 track_direction = normalise(genstep.step);
  fvec3 direction = rotate_to_axis(track_direction, make_direction(cosine, u.c));
  primary.basis = {direction, orthonormalise(-track_direction, direction)};

  float fraction = sample_linear_density(max(start_yield, 0.f), max(end_yield, 0.f), u.d);
  advance_along_genstep(genstep, fraction, start_speed + fraction * (end_speed - start_speed) / 2,
                        primary);
}

DEVICE void sample_scintillation(const Optics& optics, const Genstep& genstep, RandomStream& random,
                                 Primary& primary) {
  const Material& material = optics.materials[genstep.material];
  int component = float_as_int(genstep.words[1][0]);
  KERNEL_ASSERT(component >= 0 && component < 3);
  float charge = genstep.words[0][1];
  float speed = genstep.words[0][3];
  float decay_time = genstep.words[2][0];
  float rise_time = genstep.words[2][1] > 0 ? genstep.words[2][1] : material.rise_times[component];
  Uniforms u = random.draw();
  Uniforms v = random.draw();
  primary.basis = sample_unpolarised(u);
  primary.wavelength = HC / look_up(optics, material.scintillation[component].energy, u.d)[0];
  advance_along_genstep(genstep, charge != 0 ? v.a : 1, speed, primary);
  // The sum of these two delays has the density exp(-t / decay_time) (1 - exp(-t / rise_time)).
  primary.time += decay_time * sample_exponential(v.b);
  if (rise_time > 0)
    primary.time += rise_time * decay_time / (rise_time + decay_time) * sample_exponential(v.c);
}

// `row` is the primary's `index`, counted from the start of the batch.
DEVICE Primary generate_genstep_primary(const Optics& optics, const GenstepSource& source,
                                        int64 index, int64 row, int genstep_index,
                                        RandomStream& random) {
  KERNEL_ASSERT(genstep_index >= 0 && genstep_index < source.genstep_count);
  const Genstep& genstep = source.gensteps[genstep_index];
  Primary primary = {
      genstep.position, {{0, 0, 1}, {1, 0, 0}}, genstep.time, genstep.words[0][3], TO};
  primary.initial_path = get_path(source.initial_paths, genstep_index);
  if (genstep.kind == TORCH) {
    int shape = float_as_int(genstep.words[2][3]);
    if (shape >= SAMPLED_AT_POSITION) {
      const SampledPhoton& photon = source.sampled[row];
      return {photon.position,
              {photon.direction, photon.polarisation},
              genstep.time,
              photon.wavelength,
              photon.wavelength > 0 ? TO : INVALID,
              shape == SAMPLED_AT_POSITION ? primary.initial_path : nullptr};
    }
    if (shape >= ISOTROPIC_POINT) sample_json_torch(genstep, shape, random, primary);
    else
      sample_opticks_torch(genstep, shape, index - source.first_primaries[genstep_index], random,
                           primary);
    if (primary.wavelength <= 0)
      primary.wavelength = look_up(optics, optics.planck, random.draw().a)[0];
  } else if (genstep.material < 0) {
    primary.flag = INVALID;
  } else if (genstep.kind == CERENKOV) {
    primary.flag = CK;
    sample_cerenkov(optics, genstep, random, primary);
  } else {
    primary.flag = SI;
    sample_scintillation(optics, genstep, random, primary);
  }
  return primary;
}

// `row` is counted from the start of the batch. A zero polarisation vector means a random one.
DEVICE Primary load_array_primary(const PhotonArraySource& source, int64 row,
                                  RandomStream& random) {
  const PhotonRecord& input = source.photons[row];
  fvec3 direction = normalise(input.direction);
  fvec3 polarisation = input.polarisation;
  polarisation = dot(polarisation, polarisation) > 0
                     ? orthonormalise(normalise(polarisation), direction)
                     : make_perpendicular(direction, random.draw().a);
  Origin origin = {input.position.as<double>(), input.time};
  if (source.origins) origin = source.origins[row];
  return {origin.position, {direction, polarisation}, origin.time, input.wavelength, TO};
}

// Returns the index of the genstep that generates the primary `index`, or 0 for a light map.
DEVICE int find_genstep(const SimulateParams& params, int64 index) {
  const GenstepSource& source = params.sources.genstep;
  return is_light_map(params) ? 0 : find_floor(source.first_primaries, source.genstep_count, index);
}

DEVICE Primary generate_primary(const SimulateParams& params, int64 index, int genstep_index,
                                RandomStream& random) {
  KERNEL_ASSERT(index >= params.queue.first_primary && index < params.queue.end_primary);
  const Sources& sources = params.sources;
  if (is_light_map(params)) return generate_voxel_primary(params, index, random);
  int64 row = index - params.queue.first_primary;
  if (sources.array.photons) return load_array_primary(sources.array, row, random);
  return generate_genstep_primary(params.transport.optics, sources.genstep, index, row,
                                  genstep_index, random);
}
