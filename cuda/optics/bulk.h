// Bulk processes: absorption, re-emission, Rayleigh and Mie scattering, and wavelength shifting.
#pragma once
#include "optics/photon.h"

DEVICE Medium look_up_medium(const Optics& optics, int material, float wavelength) {
  RowValues bulk = look_up(optics, optics.materials[material].bulk, HC / wavelength);
  RowValues rates = bulk.get_reciprocals();
  float attenuation = rates[ABSLENGTH] + rates[RAYLEIGH] + rates[MIEHG];
  if (uses(USES_SHIFTERS)) attenuation += rates[WLSABSLENGTH] + rates[WLSABSLENGTH2];
  return {material, bulk[RINDEX], rates[GROUPVEL], attenuation};
}

// A direct-mapped cache of media. A GPU thread takes too few steps per launch to benefit from it.
struct MediumCache {
  static constexpr int SIZE = 8;
  Medium media[SIZE];
  float wavelengths[SIZE] = {};

  DEVICE Medium get_medium(const Optics& optics, int material, float wavelength) {
    KERNEL_ASSERT(material >= 0);
    if (ON_GPU) return look_up_medium(optics, material, wavelength);
    int index = material & (SIZE - 1);
    if (wavelengths[index] != wavelength || media[index].material != material) {
      wavelengths[index] = wavelength;
      media[index] = look_up_medium(optics, material, wavelength);
    }
    return media[index];
  }
};

// Returns the BulkColumn of a process, with a probability proportional to its rate.
DEVICE int sample_bulk_process(const Optics& optics, const Medium& medium, float wavelength,
                               float u) {
  RowValues rates =
      look_up(optics, optics.materials[medium.material].bulk, HC / wavelength).get_reciprocals();
  float residual = u * medium.attenuation;
  float max_rate = 0;
  int dominant_process = ABSLENGTH;
  UNROLL for (int process = ABSLENGTH; process <= WLSABSLENGTH2; process++) {
    float rate = rates[process];
    residual -= rate;
    if (residual < 0) return process;
    if (rate > max_rate) {
      max_rate = rate;
      dominant_process = process;
    }
  }
  return dominant_process;  // rounding must never select a process that the material lacks
}

// A dipole along the polarisation radiates in proportion to the squared sine of the angle to it.
DEVICE PhotonBasis sample_rayleigh(PhotonBasis basis, RandomStream& random) {
  NO_UNROLL while (true) {
    Uniforms u = random.draw();
    fvec3 direction = sample_isotropic(u.a, u.b);
    if (u.c < 1 - square(dot(direction, basis.polarisation)))
      return {direction, copysign(1.f, u.d - 0.5f) * orthonormalise(basis.polarisation, direction)};
  }
}

// Samples two Henyey-Greenstein lobes, of which the backward one is mirrored.
DEVICE PhotonBasis sample_mie(const Material& material, PhotonBasis basis, Uniforms u) {
  bool is_forward = u.a <= material.mie_forward_fraction;
  float g = is_forward ? material.mie_forward : material.mie_backward;
  float cosine = 2 * u.b * square((1 + g) / (1 - g + 2 * g * u.b)) * (1 - g + g * u.b) - 1;
  fvec3 direction = rotate_to_axis(
      basis.direction, make_direction(clamp(is_forward ? cosine : -cosine, -1.f, 1.f), u.c));
  return {direction, copysign(1.f, u.d - 0.5f) * orthonormalise(basis.polarisation, direction)};
}

// Returns the number of photons that `shifter` emits after absorbing one of `wavelength`.
DEVICE int sample_wls_photon_count(const Optics& optics, const Shifter& shifter, float wavelength,
                                   RandomStream& random) {
  const Table& cdf = shifter.spectrum.cdf;
  if (!has_table(cdf) || !(look_up(optics, cdf, HC / wavelength)[0] > 0)) return 0;
  return shifter.mean_photons < 0 ? 1 : sample_poisson(shifter.mean_photons, random);
}

// Converts the absorbed `photon` into an emitted one, and returns its direction and polarisation.
DEVICE PhotonBasis sample_wls_emission(const TransportParams& transport, const Shifter& shifter,
                                       Photon& photon, RandomStream& random) {
  Uniforms u = random.draw();
  photon.wavelength =
      HC / sample_energy_below(transport.optics, shifter.spectrum, HC / photon.wavelength, u.a);
  photon.time += shifter.delay *
                 (transport.fixed_wls_delay >> shifter.index & 1 ? 1 : sample_exponential(u.b));
  return sample_unpolarised(random.draw());
}

// Returns whether a scintillator re-emits the absorbed `photon`. If so, updates `photon` and
// `basis`. The new wavelength is sampled from the whole spectrum, so it may be shorter.
DEVICE bool sample_reemission(const Optics& optics, const Material& material, Photon& photon,
                              PhotonBasis& basis, RandomStream& random) {
  if (!has_table(material.reemission)) return false;
  Uniforms u = random.draw();
  if (u.a >= look_up(optics, material.reemission, HC / photon.wavelength)[0]) return false;
  photon.wavelength = HC / look_up(optics, material.scintillation[0].energy, u.b)[0];
  photon.time += material.reemission_delay * sample_exponential(u.c);
  basis = sample_unpolarised(random.draw());
  return true;
}
