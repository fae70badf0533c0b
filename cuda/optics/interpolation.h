// Linear functions on the unit interval.
#pragma once
#include "core/vector.h"

DEVICE float interpolate(float low, float high, float fraction) {
  return low + fraction * (high - low);
}

// Samples a fraction whose density changes linearly from `a` to `b`, by inverting its integral.
DEVICE float sample_linear_density(float a, float b, float u) {
  float scale = max(a, b);
  a = scale > 0 ? a / scale : 1;
  b = scale > 0 ? b / scale : 1;
  return u * (a + b) / (a + sqrt(a * a + u * (b * b - a * a)));
}
