// Vectors and rays, in any precision.
#pragma once
#include "core/platform.h"

template <class T> struct Vector {
  T x, y, z;

  template <class U> DEVICE Vector<U> as() const { return {U(x), U(y), U(z)}; }
  friend DEVICE Vector operator+(Vector a, Vector b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
  friend DEVICE Vector operator-(Vector a, Vector b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
  friend DEVICE Vector operator*(Vector a, Vector b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
  friend DEVICE Vector operator+(Vector a, T s) { return {a.x + s, a.y + s, a.z + s}; }
  friend DEVICE Vector operator*(T s, Vector a) { return {s * a.x, s * a.y, s * a.z}; }
  friend DEVICE Vector operator-(Vector a) { return {-a.x, -a.y, -a.z}; }
  friend DEVICE T dot(Vector a, Vector b) {
    return multiply_add(a.z, b.z, multiply_add(a.x, b.x, a.y * b.y));
  }
  friend DEVICE Vector cross(Vector a, Vector b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
  }
  friend DEVICE Vector abs_components(Vector a) { return {fabs(a.x), fabs(a.y), fabs(a.z)}; }
  friend DEVICE T max_component(Vector a) { return max(max(a.x, a.y), a.z); }
  friend DEVICE T min_component(Vector a) { return min(min(a.x, a.y), a.z); }
  friend DEVICE Vector normalise(Vector a) { return (T(1) / sqrt(dot(a, a))) * a; }
};

typedef Vector<real> vec3;
typedef Vector<float> fvec3;
typedef Vector<double> dvec3;

template <class T> struct Ray {
  Vector<T> origin, direction;

  DEVICE Vector<T> at(T t) const {
    return {multiply_add(t, direction.x, origin.x), multiply_add(t, direction.y, origin.y),
            multiply_add(t, direction.z, origin.z)};
  }
  template <class U> DEVICE Ray<U> as() const {
    return {origin.template as<U>(), direction.template as<U>()};
  }
};

typedef Ray<double> dray;

// Returns 1/x with |x| clamped to `min_magnitude`, so that a ray parallel to a plane does not
// produce NaN.
template <class T> DEVICE T reciprocal(T x, T min_magnitude = T(1e-20)) {
  return fast_inverse(copysign(max(fabs(x), min_magnitude), x));
}

template <class T> DEVICE Vector<T> reciprocal_components(Vector<T> a) {
  return {reciprocal(a.x), reciprocal(a.y), reciprocal(a.z)};
}
