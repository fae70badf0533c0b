// Fresnel's equations, with Geant4's conventions: the p amplitude is a magnitude, and the s
// amplitude is signed along direction x normal. Normals face the incident photon.
#pragma once
#include "optics/photon.h"

DEVICE fvec3 reflect(fvec3 v, fvec3 normal) { return v - (2 * dot(v, normal)) * normal; }

DEVICE PhotonBasis reflect(PhotonBasis basis, fvec3 normal) {
  return {reflect(basis.direction, normal), -reflect(basis.polarisation, normal)};
}

// Snell's law. `index_ratio` is the incident refractive index divided by the transmitted one.
DEVICE fvec3 refract(fvec3 direction, fvec3 normal, float index_ratio, float cos_incident,
                     float cos_transmitted) {
  return index_ratio * direction + (index_ratio * cos_incident - cos_transmitted) * normal;
}

// The decomposition of a photon's field into s and p components at a surface.
struct Incidence {
  float cosine, sine_squared;
  fvec3 s_axis;  // the normal of the plane of incidence
  float s_amplitude, p_amplitude;

  DEVICE Incidence(PhotonBasis basis, fvec3 normal) {
    cosine = -dot(basis.direction, normal);
    s_axis = cross(basis.direction, normal);
    sine_squared = dot(s_axis, s_axis);
    // At normal incidence the plane is undefined, so the one that contains the polarisation is
    // used.
    s_axis = normalise(sine_squared > 1e-9f ? s_axis : cross(basis.direction, basis.polarisation));
    s_amplitude = dot(basis.polarisation, s_axis);
    p_amplitude = cosine_to_sine(s_amplitude);
  }

  // Returns the basis of an outgoing wave with the amplitudes `s` and `p`.
  DEVICE PhotonBasis make_outgoing(fvec3 direction, float s, float p) const {
    fvec3 electric_field = p * cross(direction, s_axis) + s * s_axis;
    return {direction,
            dot(electric_field, electric_field) > 1e-30f ? normalise(electric_field) : s_axis};
  }
};

// Reflection and refraction at a plane between two dielectrics.
struct Fresnel {
  Incidence incident;
  float index_ratio, cos_transmitted;
  float s_transmitted, p_transmitted;  // amplitudes
  bool is_total_reflection;

  DEVICE Fresnel(PhotonBasis basis, fvec3 normal, float near_index, float far_index)
      : incident(basis, normal), index_ratio(near_index / far_index) {
    // In this form, equal indices give the incident cosine exactly, even at a grazing angle.
    float cos_squared =
        square(index_ratio * incident.cosine) + (1 - index_ratio) * (1 + index_ratio);
    is_total_reflection = !(cos_squared > 0);
    cos_transmitted = sqrt(max(cos_squared, 1e-30f));
    float numerator = 2 * index_ratio * incident.cosine;
    s_transmitted =
        numerator * incident.s_amplitude / (index_ratio * incident.cosine + cos_transmitted);
    p_transmitted =
        numerator * incident.p_amplitude / (incident.cosine + index_ratio * cos_transmitted);
  }

  // `u` is a uniform random number.
  DEVICE bool is_transmitted(float u) const {
    float flux = cos_transmitted * (square(s_transmitted) + square(p_transmitted));
    return !is_total_reflection && (index_ratio == 1 || u * index_ratio * incident.cosine < flux);
  }

  DEVICE PhotonBasis get_transmitted(PhotonBasis basis, fvec3 normal) const {
    fvec3 direction =
        refract(basis.direction, normal, index_ratio, incident.cosine, cos_transmitted);
    return incident.make_outgoing(direction, s_transmitted, p_transmitted);
  }

  DEVICE PhotonBasis get_reflected(PhotonBasis basis, fvec3 normal) const {
    if (is_total_reflection) return reflect(basis, normal);
    return incident.make_outgoing(reflect(basis.direction, normal),
                                  s_transmitted - incident.s_amplitude,
                                  p_transmitted / index_ratio - incident.p_amplitude);
  }
};
