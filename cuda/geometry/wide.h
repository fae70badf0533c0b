// The type of positions in the hierarchy. Float32 resolves only 2 um at 30 m, and a coating can be
// thinner than that.
//
// It is float64 unless FLOAT_PAIRS is set. Most GPUs run float64 at 1/64 of the float32 rate, so
// their frames use the unevaluated sum of two floats, which has about 46 bits. So do a CPU's ray
// packets, whose lanes then all have one width.
#pragma once
#include "core/vector.h"

#if FLOAT_PAIRS

// These operations round their result: the compiler may not fuse them.
#ifdef __CUDACC__
DEVICE float add_rounded(float a, float b) { return __fadd_rn(a, b); }
DEVICE float multiply_rounded(float a, float b) { return __fmul_rn(a, b); }
#else
template <class F> DEVICE F add_rounded(F a, F b) { return a + b; }
template <class F> DEVICE F multiply_rounded(F a, F b) { return a * b; }
#endif

// F is float, or a Packet. `low` is not renormalised. An infinite value can be compared and
// converted, but not added.
template <class F> struct alignas(alignof(F) > 8 ? alignof(F) : 8) FloatPair {
  F high, low;

  FloatPair() = default;
  DEVICE FloatPair(F high, F low) : high(high), low(low) {}
  template <class G> DEVICE FloatPair(G value) : high(value), low(0) {}
  template <class G> DEVICE FloatPair(FloatPair<G> value) : high(value.high), low(value.low) {}
  DEVICE explicit operator F() const { return high + low; }

  // Knuth's two-sum gives the rounding error of the sum of the high parts.
  friend DEVICE FloatPair operator+(FloatPair a, FloatPair b) {
    F sum = add_rounded(a.high, b.high), b_part = sum - a.high;
    return {sum, ((a.high - (sum - b_part)) + (b.high - b_part)) + (a.low + b.low)};
  }
  friend DEVICE FloatPair operator*(FloatPair a, FloatPair b) {
    F product = multiply_rounded(a.high, b.high);
    return {product, fma(a.high, b.low, fma(a.low, b.high, fma(a.high, b.high, -product)))};
  }
  friend DEVICE FloatPair operator-(FloatPair a) { return {-a.high, -a.low}; }
  friend DEVICE FloatPair operator-(FloatPair a, FloatPair b) { return a + -b; }

  // Returns a - b, with an error relative to the result.
  friend DEVICE F get_difference(FloatPair a, FloatPair b) {
    return (a.high - b.high) + (a.low - b.low);
  }
  friend DEVICE auto operator<(FloatPair a, FloatPair b) { return get_difference(a, b) < 0; }
  friend DEVICE auto operator>(FloatPair a, FloatPair b) { return get_difference(b, a) < 0; }
  friend DEVICE auto operator==(FloatPair a, FloatPair b) {
    return a.high == b.high && a.low == b.low;
  }
  friend DEVICE FloatPair min(FloatPair a, FloatPair b) { return a < b ? a : b; }
  friend DEVICE FloatPair max(FloatPair a, FloatPair b) { return a > b ? a : b; }

  // Returns a / b, with |b| clamped as in `reciprocal`.
  friend DEVICE FloatPair divide(FloatPair a, FloatPair b) {
    F inverse = reciprocal(F(b)), quotient = F(a) * inverse;
    return FloatPair(quotient) + get_difference(a, quotient * b) * inverse;
  }
};

typedef FloatPair<float> wide;
static_assert(sizeof(wide) == sizeof(double) && alignof(wide) == alignof(double));

#else

typedef double wide;

DEVICE real get_difference(wide a, wide b) { return real(a - b); }
DEVICE wide divide(wide a, wide b) { return a * reciprocal(b); }

#endif

typedef Vector<wide> wvec3;
