// Sampling of the measured angular distributions of Geant4's LUT and DAVIS models.
#pragma once
#include "optics/fresnel.h"

constexpr float DEGREE = PI / 180;
constexpr int LUT_THETA_STEP = 4, LUT_PHI_STEP = 5;  // degrees; both angles start at -90

// A LUT's first theta bin is tangent to the surface, so rounding decides what Geant4 does with it.
// It accepts about this fraction of those directions.
constexpr float TANGENT_ACCEPTED_FRACTION = 0.61f;

// Returns the cosine to `normal` of an accepted tangent direction. It is negative if the photon
// escapes. The frequencies are those measured in Geant4. `u` is a uniform random number.
DEVICE float sample_tangent_cosine(fvec3 normal, float u) {
  constexpr float RESOLVED_COSINE = 4e-6f;  // exceeds the rounding error of a direction
  if (max_component(abs_components(normal)) < 1) return (u < 0.34f ? -1 : 1) * RESOLVED_COSINE;
  // On a box's face, the photon stays within the tolerance. It may then escape at the next edge.
  return u < 0.04f ? -RESOLVED_COSINE : 1e-10f;
}

DEVICE float get_incident_degrees(const Incidence& incident) {
  return atan2f(sqrt(incident.sine_squared), incident.cosine) * (1 / DEGREE);
}

DEVICE int round_incident_degrees(const Incidence& incident) {
  return min(int(get_incident_degrees(incident) + 0.5f), INCIDENT_ANGLES - 1);
}

struct LutSample {
  fvec3 direction;
  bool is_accepted;
};

// `normal` faces the photon. `u` and `v` are uniform random numbers.
NOINLINE LutSample sample_lut_direction(const LutTable& table, PhotonBasis basis, fvec3 normal,
                                        float u, float v) {
  Incidence incident(basis, normal);
  int bin = find_floor(table.cdf[round_incident_degrees(incident)], LUT_BINS, u);
  int theta_bin = bin % LUT_THETA_BINS, phi_bin = bin / LUT_THETA_BINS;
  // Theta is in the plane of incidence, from the normal towards the source. Phi leaves that plane.
  // sin(0) must be exact, so that a photon that runs along an adjacent face stays on it.
  float theta = (LUT_THETA_STEP * theta_bin - 90) * DEGREE;
  float phi = (LUT_PHI_STEP * phi_bin - 90) * DEGREE;
  float cosine = cos(theta) * cos(phi);
  bool is_tangent = theta_bin == 0 || phi_bin == 0;
  if (is_tangent) cosine = sample_tangent_cosine(normal, v * (1 / TANGENT_ACCEPTED_FRACTION));
  fvec3 backward = cross(incident.s_axis, normal);
  return {cosine * normal + (sin(theta) * cos(phi)) * backward - sin(phi) * incident.s_axis,
          !is_tangent || v < TANGENT_ACCEPTED_FRACTION};
}

// `s_axis` is that of Incidence. The azimuth is 0 for a photon that continues forwards.
DEVICE fvec3 sample_davis_direction(const DavisDirections& directions, fvec3 s_axis, fvec3 normal,
                                    float u) {
  const float* angles = directions.angles[min(int(u * directions.count), directions.count - 1)];
  CosineSine azimuth = compute_cosine_sine(angles[0]);
  CosineSine polar = compute_cosine_sine(angles[1]);
  return polar.sine * (azimuth.cosine * cross(normal, s_axis) - azimuth.sine * s_axis) +
         polar.cosine * normal;
}
