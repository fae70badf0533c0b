// Boundary processes: the models of G4OpBoundaryProcess, and thin films.
#pragma once
#include "optics/fresnel.h"
#include "optics/measured_surfaces.h"
#include "optics/surface_kinds.h"
#include "optics/thin_films.h"

constexpr int MAX_BOUNCES = 1000;       // within one rough boundary
constexpr int MAX_PAINT_BOUNCES = 100;  // as in Geant4

// The interaction of one photon with one optical surface. Each model updates `basis` and returns
// the flag of the last process that occurred.
struct BoundaryInteraction {
  // A reflection type is one of these, or the SurfaceColumn of its probability.
  static constexpr int LAMBERTIAN = -1, FRESNEL = -2;

  const Optics& optics;
  const OpticalSurface& surface;
  RandomStream& random;
  float wavelength;
  PhotonBasis basis;
  fvec3 normal;                 // faces the side that the photon is on
  float near_index, far_index;  // refractive indices, on that side and on the other
  RowValues properties;
  fvec3 facet_normal;
  float s_reflectance, p_reflectance;  // of a complex index, weighted by the incident polarisation
  bool has_crossed = false;        // whether the photon has been refracted an odd number of times
  bool are_sides_swapped = false;  // Geant4's `swap`, which a reflection clears
  bool was_lambertian = false;     // the last reflection at the facets

  DEVICE bool is_rough() const { return uses(USES_ROUGH) && (surface.ground || surface.paint); }
  DEVICE bool is_ground() const { return uses(USES_ROUGH) && surface.ground && !surface.paint; }
  DEVICE bool is_complex() const { return uses(USES_COMPLEX) && has_table(surface.complex_index); }
  DEVICE bool is_coated() const { return is_kind(surface, COATED); }
  DEVICE int sample_absorption(float u) const { return u < properties[EFFICIENCY] ? SD : SA; }

  // Returns the outcome for a draw whose first number exceeds `reflectivity`.
  DEVICE int transmit_or_absorb(Uniforms u, float reflectivity) const {
    return u.a > reflectivity + properties[TRANSMITTANCE] ? sample_absorption(u.b) : BT;
  }

  DEVICE fvec3 sample_facet_normal() {
    NO_UNROLL for (int attempt = 0; surface.spread > 0 && attempt < MAX_BOUNCES; attempt++) {
      Uniforms u = random.draw();
      fvec3 candidate;
      if (surface.gaussian_facets) {
        // Geant4's density is a Gaussian times min(sin(alpha), 4 sigma). The proposal is the
        // Gaussian times alpha, which is a Rayleigh distribution, so few samples are rejected.
        float alpha = surface.spread * sqrt(2 * sample_exponential(u.a));
        if (alpha >= PI / 2 || u.b * alpha > min(sinf(alpha), 4 * surface.spread)) continue;
        fvec3 tangent = make_perpendicular(normal, u.c);
        candidate = cos(alpha) * normal + sin(alpha) * tangent;
      } else {
        candidate = normalise(normal + (surface.spread * cbrt(u.a)) * sample_isotropic(u.b, u.c));
      }
      if (dot(basis.direction, candidate) < 0) return candidate;
    }
    return normal;
  }

  // Turns the photon as a reflection at the mirror that gives `direction` would.
  DEVICE void deflect_to(fvec3 direction) {
    basis = {direction, -reflect(basis.polarisation, normalise(direction - basis.direction))};
  }

  DEVICE int reflect_diffusely() {
    Uniforms u = random.draw();
    deflect_to(rotate_to_axis(normal, make_direction(sqrt(u.a), u.b)));
    return DR;
  }

  DEVICE int reflect_specularly(fvec3 mirror_normal) {
    basis = reflect(basis, mirror_normal);
    return SR;
  }

  DEVICE int scatter_backwards() {
    basis = {-basis.direction, -basis.polarisation};
    return DR;
  }

  // Samples the unified model's reflection type. Lambertian has the remaining probability.
  DEVICE int sample_reflection_type(float u) const {
    u -= properties[SPECULARSPIKECONSTANT];
    if (u < 0) return SPECULARSPIKECONSTANT;
    u -= properties[SPECULARLOBECONSTANT];
    if (u < 0) return SPECULARLOBECONSTANT;
    return u < properties[BACKSCATTERCONSTANT] ? BACKSCATTERCONSTANT : LAMBERTIAN;
  }

  // Samples a new facet, and returns its reflectivity from the surface's complex index.
  DEVICE float sample_complex_reflectivity(Complex incident_index) {
    facet_normal = is_ground() ? sample_facet_normal() : normal;
    Incidence incident(basis, facet_normal);
    Complex metal_index = look_up_complex_index(optics, surface.complex_index, wavelength);
    StackResponse response = compute_stack_response(optics, incident_index, metal_index, nullptr, 0,
                                                    1, incident.cosine, wavelength);
    s_reflectance = response.reflectance[S_MODE] * square(incident.s_amplitude);
    p_reflectance = response.reflectance[P_MODE] * square(incident.p_amplitude);
    return s_reflectance + p_reflectance;
  }

  // As in Geant4, each field component survives with a probability equal to its fraction of the
  // reflectance, on the condition that at least one does.
  DEVICE int reflect_from_complex(fvec3 mirror_normal, float u) {
    float s = s_reflectance / (s_reflectance + p_reflectance);
    float p = 1 - s;
    fvec3 s_axis = Incidence(basis, mirror_normal).s_axis;
    basis = reflect(basis, mirror_normal);
    u *= 1 - s * p;
    if (u < s * s) basis.polarisation = -s_axis;
    else if (u < s * s + p * p) basis.polarisation = -cross(basis.direction, s_axis);
    return SR;
  }

  DEVICE int interact_with_metal(Complex incident_index) {
    if (!is_rough()) return reflect_specularly(normal);
    int type = is_ground() ? SPECULARLOBECONSTANT : SPECULARSPIKECONSTANT;
    if (surface.unified) type = sample_reflection_type(random.draw().a);
    if (type == LAMBERTIAN) return reflect_diffusely();
    if (type == BACKSCATTERCONSTANT) return scatter_backwards();
    NO_UNROLL for (int bounce = 0; bounce < MAX_BOUNCES; bounce++) {
      bool is_lobe = type == SPECULARLOBECONSTANT;
      fvec3 mirror_normal = !is_lobe ? normal : is_complex() ? facet_normal : sample_facet_normal();
      if (is_complex() && surface.unified) reflect_from_complex(mirror_normal, random.draw().a);
      else reflect_specularly(mirror_normal);
      if (dot(basis.direction, normal) >= 0 || !is_lobe) return SR;
      if (!is_complex()) continue;
      Uniforms u = random.draw();
      if (u.a >= sample_complex_reflectivity(incident_index)) return sample_absorption(u.b);
    }
    return LOST;
  }

  DEVICE void swap_sides() {
    normal = -normal;
    swap_values(near_index, far_index);
  }

  // Returns the probability of reflection by a coating on the interface that `uncoated` describes.
  DEVICE float compute_coating_reflectance(const Fresnel& uncoated) const {
    const Incidence& incident = uncoated.incident;
    const Layer& layer = optics.layers[surface.first_layer];
    float layer_index = look_up_complex_index(optics, layer.complex_index, wavelength).re;
    bool is_evanescent = square(near_index) * incident.sine_squared >= square(layer_index);
    if (uncoated.is_total_reflection || (is_evanescent && !surface.is_frustrated)) return 1;
    StackResponse response = compute_stack_response(optics, {near_index, 0}, {far_index, 0}, &layer,
                                                    1, 1, max(incident.cosine, 1e-6f), wavelength);
    return response.reflectance[S_MODE] * square(incident.s_amplitude) +
           response.reflectance[P_MODE] * square(incident.p_amplitude);
  }

  // Reflects and refracts at facets until the photon moves away from the boundary.
  DEVICE int cross_facets(bool is_scattered_by_roughness) {
    NO_UNROLL for (int bounce = 0; bounce < MAX_BOUNCES; bounce++) {
      Uniforms u = random.draw();
      facet_normal = is_rough() ? sample_facet_normal() : normal;
      Fresnel fresnel(basis, facet_normal, near_index, far_index);
      if (is_coated() ? u.a > compute_coating_reflectance(fresnel) : fresnel.is_transmitted(u.a)) {
        if (is_coated() && properties[EFFICIENCY] > 0) return sample_absorption(u.b);
        basis = fresnel.get_transmitted(basis, facet_normal);
        has_crossed = !has_crossed;
        if (!is_rough() || dot(basis.direction, normal) <= 0) return BT;
        swap_sides();
        are_sides_swapped = !are_sides_swapped;
        continue;
      }
      are_sides_swapped = false;
      int type = is_scattered_by_roughness ? LAMBERTIAN : FRESNEL;
      if (surface.unified && is_rough()) type = sample_reflection_type(u.b);
      was_lambertian = type == LAMBERTIAN;
      if (type == LAMBERTIAN) return reflect_diffusely();
      if (type == BACKSCATTERCONSTANT) return scatter_backwards();
      // As in Geant4, a coating does not affect the polarisation. Between equal indices, the
      // uncoated interface has no reflected field to take it from.
      fvec3 mirror_normal = type == SPECULARSPIKECONSTANT ? normal : facet_normal;
      basis = is_coated() && near_index == far_index ? reflect(basis, mirror_normal)
                                                     : fresnel.get_reflected(basis, mirror_normal);
      basis.polarisation = normalise(basis.polarisation);
      if (!is_rough() || dot(basis.direction, normal) >= 0) return type == FRESNEL ? BR : SR;
    }
    return LOST;
  }

  // `paint_reflectivity` applies to a back-painted finish.
  DEVICE int interact_with_dielectric(float paint_reflectivity) {
    bool is_scattered = false;
    if (uses(USES_ROUGH) && surface.roughness > 0 && near_index > far_index) {
      float cosine = dot(basis.direction, is_rough() ? sample_facet_normal() : normal);
      is_scattered = random.draw().a >=
                     exp(-square(4 * PI * surface.roughness * near_index * cosine / wavelength));
    }
    NO_UNROLL for (int bounce = 1;; bounce++) {
      int flag = cross_facets(is_scattered);
      if (!is_rough() || surface.paint != BACK_PAINTED || !has_crossed || are_sides_swapped ||
          flag == LOST)
        return flag;

      // The photon is in the gap between the facets and the paint.
      Uniforms u = random.draw();
      if (u.a > paint_reflectivity) return transmit_or_absorb(u, paint_reflectivity);
      if (flag == BT) {
        swap_sides();
        are_sides_swapped = true;
      }
      // The paint has the opposite normal. Geant4 leaves the polarisation unchanged, and after a
      // Lambertian reflection at the facets it reflects diffusely even from polished paint.
      fvec3 polarisation = basis.polarisation;
      normal = -normal;
      flag = surface.ground || (flag == DR && was_lambertian) ? reflect_diffusely()
                                                              : reflect_specularly(normal);
      normal = -normal;
      basis.polarisation = polarisation;
      if (bounce == MAX_PAINT_BOUNCES) return flag;
    }
  }

  DEVICE int interact_with_film(bool is_from_behind) {
    const Layer* first_layer =
        optics.layers + surface.first_layer + (is_from_behind ? surface.layers - 1 : 0);
    auto compute_response = [&](float cosine) {
      return compute_stack_response(optics, {near_index, 0}, {far_index, 0}, first_layer,
                                    surface.layers, is_from_behind ? -1 : 1, max(cosine, 1e-6f),
                                    wavelength);
    };
    Fresnel uncoated(basis, normal, near_index, far_index);
    const Incidence& incident = uncoated.incident;
    StackResponse response = compute_response(incident.cosine);
    const float *r = response.reflectance, *t = response.transmittance;
    float s = incident.s_amplitude, p = incident.p_amplitude;
    Uniforms u = random.draw();
    u.a -= s * s * r[S_MODE] + p * p * r[P_MODE];
    if (u.a < 0) {
      basis = incident.make_outgoing(reflect(basis.direction, normal), -s * sqrt(r[S_MODE]),
                                     p * sqrt(r[P_MODE]));
      return BR;
    }
    if (!uncoated.is_total_reflection && u.a < s * s * t[S_MODE] + p * p * t[P_MODE]) {
      basis = incident.make_outgoing(uncoated.get_transmitted(basis, normal).direction,
                                     s * sqrt(t[S_MODE]), p * sqrt(t[P_MODE]));
      return BT;
    }
    if (!surface.quantum_efficiency) return sample_absorption(u.b);
    // A quantum efficiency includes the absorptance at normal incidence.
    StackResponse at_normal = compute_response(1);
    return is_from_behind ? SA
                          : sample_absorption(u.b * (1 - at_normal.reflectance[S_MODE] -
                                                     at_normal.transmittance[S_MODE]));
  }

  // The absorption is sampled again after each direction that Geant4 rejects.
  DEVICE int interact_with_lut(float reflectivity) {
    const LutTable& table = optics.measured.lut[surface.table];
    NO_UNROLL for (int attempt = 0; attempt < MAX_BOUNCES; attempt++) {
      Uniforms u = random.draw();
      if (u.a > reflectivity) return transmit_or_absorb(u, reflectivity);
      LutSample sample = sample_lut_direction(table, basis, normal, u.b, u.c);
      if (!sample.is_accepted) continue;
      deflect_to(sample.direction);
      return SR;
    }
    return LOST;
  }

  // REFLECTIVITY has no effect. With any EFFICIENCY, the light that is not reflected is absorbed.
  DEVICE int interact_with_davis() {
    const DavisTable& table = optics.measured.davis[surface.table];
    Incidence incident(basis, normal);
    int angle = min(int(get_incident_degrees(incident)), INCIDENT_ANGLES - 2);
    Uniforms u = random.draw();
    bool is_reflected = u.a <= table.reflectivity[angle];
    if (!is_reflected && properties[EFFICIENCY] > 0) return sample_absorption(u.b);
    if (angle == 0) {
      if (is_reflected) basis.direction = -basis.direction;
      return is_reflected ? SR : BT;
    }
    const DavisDirections& directions =
        is_reflected ? table.reflected[angle - 1] : table.transmitted[angle];
    if (!directions.count) return SA;  // Detector_LUT has no transmitted directions
    fvec3 direction = sample_davis_direction(directions, incident.s_axis, normal, u.b);
    if (is_reflected) basis.direction = direction;  // Geant4 leaves the polarisation unchanged
    else deflect_to(direction);
    return is_reflected ? SR : BT;
  }

  // A dichroic filter neither absorbs nor refracts.
  DEVICE int interact_with_dichroic() {
    const DichroicTable& table = optics.measured.dichroic[surface.table];
    int angle = round_incident_degrees(Incidence(basis, normal));
    Uniforms u = random.draw();
    if (u.a < look_up(optics, table.transmittance[angle], wavelength)[0]) return BT;
    if (!surface.unified) return reflect_specularly(is_ground() ? sample_facet_normal() : normal);
    int type = sample_reflection_type(u.b);
    if (type == LAMBERTIAN) return reflect_diffusely();
    if (type == BACKSCATTERCONSTANT) return scatter_backwards();
    NO_UNROLL for (int attempt = 0; attempt < MAX_BOUNCES; attempt++) {
      fvec3 mirror_normal = type == SPECULARLOBECONSTANT ? sample_facet_normal() : normal;
      if (dot(reflect(basis.direction, mirror_normal), normal) >= 0)
        return reflect_specularly(mirror_normal);
    }
    return LOST;
  }

  // `incident_index` is the complex refractive index of the photon's material.
  DEVICE int sample_outcome(Complex incident_index, bool is_from_behind) {
    if (uses(USES_FILMS) && surface.kind == FILM) return interact_with_film(is_from_behind);
    if (is_kind(surface, DAVIS)) return interact_with_davis();
    if (is_kind(surface, DICHROIC)) return interact_with_dichroic();
    float reflectivity =
        is_complex() ? sample_complex_reflectivity(incident_index) : properties[REFLECTIVITY];
    if (is_kind(surface, LUT)) return interact_with_lut(reflectivity);
    if (surface.kind == DIELECTRIC && surface.paint == BACK_PAINTED) {
      far_index = properties[GAP_RINDEX];
    } else if (!is_coated()) {
      Uniforms u = random.draw();
      if (u.a > reflectivity) return transmit_or_absorb(u, reflectivity);
    }
    if (surface.kind == METAL) return interact_with_metal(incident_index);
    if (surface.paint == FRONT_PAINTED)
      return surface.ground ? reflect_diffusely() : reflect_specularly(normal);
    return interact_with_dielectric(reflectivity);
  }
};
