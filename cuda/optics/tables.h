// Property table lookup. As in Geant4, interpolation is linear in photon energy, and values are
// constant beyond the ends of a table.
#pragma once
#include "core/simd.h"
#include "optics/property_records.h"

constexpr float HC = 1239.84198f;  // eV nm

// Returns whether the kernel is compiled with the OpticsFeature `feature`.
DEVICE bool uses(int feature) { return OPTICS & feature; }

DEVICE bool has_table(const Table& table) { return table.guide >= 0; }

// An interpolated Row, including its key.
struct RowValues {
  Float4 low, high;

  DEVICE float operator[](int column) const {
    return column < 3 ? low[column + 1] : high[column - 3];
  }
  DEVICE RowValues get_reciprocals() const { return {1.f / low, 1.f / high}; }
};

DEVICE RowValues look_up(const Optics& optics, const Table& table, float key) {
  KERNEL_ASSERT(has_table(table));
  int cell = int(clamp((key - table.low) * table.scale, 0.f, table.cells - 1.f));
  // The range includes both neighbouring cells, to allow for rounding in `cell`.
  int first = optics.guides[table.guide + cell];
  int last = optics.guides[table.guide + cell + 3] + 1;
  NO_UNROLL while (last - first > 1) {
    int middle = (first + last) / 2;
    if (optics.rows[middle].key < key) first = middle;
    else last = middle;
  }
  const float* lower = &optics.rows[first].key;
  const float* upper = &optics.rows[last].key;
  // The weights are computed separately: with 1 - w, a short length next to a very long one is
  // lost.
  float inverse_width = 1 / max(*upper - *lower, 1e-30f);
  float clamped_key = clamp(key, *lower, *upper);
  float upper_weight = (clamped_key - *lower) * inverse_width;
  float lower_weight = upper_weight > 0 ? (*upper - clamped_key) * inverse_width : 1;
  return {load_float4(lower) * lower_weight + load_float4(upper) * upper_weight,
          load_float4(lower + 4) * lower_weight + load_float4(upper + 4) * upper_weight};
}

// Samples an energy of at most `max_energy` from `spectrum`.
DEVICE float sample_energy_below(const Optics& optics, const Spectrum& spectrum, float max_energy,
                                 float u) {
  float probability = look_up(optics, spectrum.cdf, max_energy)[0];
  return min(look_up(optics, spectrum.energy, u * probability)[0], max_energy);
}

// Returns the index of the last of `count` ascending values that is at most `key`, or 0 if none is.
template <class T> DEVICE int find_floor(const T* values, int count, T key) {
  int first = 0, end = count;
  NO_UNROLL while (end - first > 1) {
    int middle = first + (end - first) / 2;
    if (values[middle] <= key) first = middle;
    else end = middle;
  }
  return first;
}
