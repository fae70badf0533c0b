// Reflectance and transmittance of absorbing interfaces: a metal with a complex refractive index,
// and a stack of thin films.
//
// This is the transfer-matrix method, evaluated from the last layer backwards as a recursion on
// reflection amplitudes. Every factor is then at most 1, so a thick absorbing layer cannot
// overflow.
#pragma once
#include "optics/photon.h"

struct Complex {
  float re, im;

  friend DEVICE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend DEVICE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend DEVICE Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  friend DEVICE float norm(Complex a) { return a.re * a.re + a.im * a.im; }
  friend DEVICE Complex operator/(Complex a, Complex b) {
    return a * Complex{b.re / max(norm(b), 1e-30f), -b.im / max(norm(b), 1e-30f)};
  }
};

// Returns the square root in the upper half-plane, which corresponds to the decaying wave.
DEVICE Complex sqrt_upper_half_plane(Complex z) {
  float larger = sqrt(max((sqrt(norm(z)) + fabs(z.re)) / 2, 1e-30f));
  float smaller = fabs(z.im) / (2 * larger);
  return z.re >= 0 ? Complex{copysign(larger, z.im), smaller}
                   : Complex{copysign(smaller, z.im), larger};
}

DEVICE Complex look_up_complex_index(const Optics& optics, const Table& table, float wavelength) {
  RowValues index = look_up(optics, table, HC / wavelength);
  return {index[REALRINDEX], index[IMAGINARYRINDEX]};
}

enum PolarisationMode { S_MODE, P_MODE };

// A plane wave in one layer.
struct PlaneWave {
  Complex normal_index;   // n cos(theta)
  Complex admittance[2];  // by PolarisationMode

  // `incident_index` and `cosine` describe the wave in the medium in front of the stack.
  DEVICE PlaneWave(Complex index, Complex incident_index, float cosine) {
    Complex projected = incident_index * Complex{cosine, 0};
    Complex squared = (index - incident_index) * (index + incident_index) + projected * projected;
    normal_index = admittance[S_MODE] = sqrt_upper_half_plane({squared.re, squared.im + 0.f});
    admittance[P_MODE] = normal_index / (index * index);
  }
};

struct StackResponse {
  float reflectance[2], transmittance[2];  // by PolarisationMode
};

// The light traverses layers[0], layers[stride], and so on. `cosine` is that of the incident angle.
NOINLINE StackResponse compute_stack_response(const Optics& optics, Complex near_index,
                                              Complex far_index, const Layer* layers,
                                              int layer_count, int stride, float cosine,
                                              float wavelength) {
  const Complex one = {1, 0};
  PlaneWave exit_wave(far_index, near_index, cosine);
  PlaneWave next_wave = exit_wave;
  Complex reflection[2] = {}, transmission[2] = {one, one};
  NO_UNROLL for (int i = layer_count - 1; i >= -1; i--) {
    Complex index =
        i < 0 ? near_index
              : look_up_complex_index(optics, layers[i * stride].complex_index, wavelength);
    PlaneWave wave(index, near_index, cosine);
    float vacuum_phase = i < 0 ? 0 : 2 * PI * layers[i * stride].thickness / wavelength;
    float phase = remainderf(vacuum_phase * wave.normal_index.re, 2 * PI);
    float decay = exp(-vacuum_phase * wave.normal_index.im);
    Complex propagator = {decay * cos(phase), decay * sin(phase)};
    NO_UNROLL for (int mode = 0; mode < 2; mode++) {
      Complex r = (wave.admittance[mode] - next_wave.admittance[mode]) /
                  (wave.admittance[mode] + next_wave.admittance[mode]);
      Complex denominator = one + r * reflection[mode];  // sums the multiple reflections
      transmission[mode] = transmission[mode] * (one + r) * propagator / denominator;
      reflection[mode] = (r + reflection[mode]) * propagator * propagator / denominator;
    }
    next_wave = wave;
  }
  StackResponse response;
  NO_UNROLL for (int mode = 0; mode < 2; mode++) {
    response.reflectance[mode] = norm(reflection[mode]);
    response.transmittance[mode] =
        norm(transmission[mode]) * exit_wave.admittance[mode].re / next_wave.admittance[mode].re;
  }
  return response;
}
