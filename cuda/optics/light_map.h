// The source and the scorer of a light map: emission in voxels, and hit tallies for each voxel.
#pragma once
#include "optics/photon.h"
#include "optics/regions.h"
#include "transport/paths.h"

DEVICE bool is_light_map(const SimulateParams& params) {
  return uses(USES_LIGHT_MAP) && params.sources.voxel.photons_per_voxel;
}

// Both indices are counted from the start of the batch.
struct VoxelPhoton {
  unsigned voxel, photon;
};

DEVICE VoxelPhoton get_voxel_photon(const SimulateParams& params, int64 primary) {
  KERNEL_ASSERT(primary >= params.queue.first_primary && primary < params.queue.end_primary);
  unsigned index = primary - params.queue.first_primary;
  unsigned photons_per_voxel = params.sources.voxel.photons_per_voxel;
  return {index / photons_per_voxel, index % photons_per_voxel};
}

// The random stream of a voxel's n-th photon does not depend on its pass or batch.
DEVICE int64 get_voxel_stream_id(const SimulateParams& params, int64 primary) {
  const VoxelSource& source = params.sources.voxel;
  VoxelPhoton index = get_voxel_photon(params, primary);
  return int64(source.first_voxel + index.voxel) << 32 | (source.first_photon + index.photon);
}

// Returns an isotropic photon at a uniform position in its voxel. sample_voxel_emission sets the
// wavelength once the material is known.
DEVICE Primary generate_voxel_primary(const SimulateParams& params, int64 primary,
                                      RandomStream& random) {
  const VoxelSource& source = params.sources.voxel;
  const Voxels& voxels = source.voxels;
  unsigned voxel = source.first_voxel + get_voxel_photon(params, primary).voxel;
  unsigned row = voxel / voxels.counts[2];
  Uniforms u = random.draw();
  dvec3 grid_point = {row / voxels.counts[1] + double(u.a), row % voxels.counts[1] + double(u.b),
                      voxel % voxels.counts[2] + double(u.c)};
  auto find_cell = [](float x, int count) {
    return min(int(x * PATH_CELLS_PER_AXIS / count), PATH_CELLS_PER_AXIS - 1);
  };
  int cell = find_cell(grid_point.x, voxels.counts[0]);
  cell = cell * PATH_CELLS_PER_AXIS + find_cell(grid_point.y, voxels.counts[1]);
  cell = cell * PATH_CELLS_PER_AXIS + find_cell(grid_point.z, voxels.counts[2]);
  return {voxels.low + grid_point * voxels.size,
          sample_unpolarised(random.draw()),
          0,
          source.wavelength,
          SI,
          get_path(source.initial_paths, cell)};
}

// Returns whether the photon lies in the emission region. If so, counts it and sets its wavelength.
DEVICE bool sample_voxel_emission(const SimulateParams& params, TrackSlot& slot,
                                  const Navigator& navigator, RandomStream random) {
  const Optics& optics = params.transport.optics;
  const VoxelSource& source = params.sources.voxel;
  if (!is_selected(source.region, navigator.path, navigator.depth)) return false;
  increment_counter(
      params.scorers.light_map.tallies[get_voxel_photon(params, slot.primary).voxel].born);
  if (source.wavelength > 0) return true;
  int material = get_region(optics, navigator, navigator.depth).material;
  Uniforms u = random.draw();
  int component =
      (u.a >= source.component_cdf[2 * material]) + (u.a >= source.component_cdf[2 * material + 1]);
  const Spectrum& spectrum = optics.materials[material].scintillation[component];
  slot.photon.wavelength = HC / look_up(optics, spectrum.energy, u.b)[0];
  return true;
}

DEVICE void score_light_map_hit(const SimulateParams& params, TrackSlot& slot,
                                const Navigator& in_sensor) {
  const LightMapScorer& scorer = params.scorers.light_map;
  VoxelPhoton index = get_voxel_photon(params, slot.primary);
  VoxelTally& tally = scorer.tallies[index.voxel];
  uint64 previous_count = slot.hit_count++;
  if (!previous_count) atomic_add(tally.detected, uint64(1));
  atomic_add(tally.hits, uint64(1));
  atomic_add(tally.squares, square(previous_count + 1) - square(previous_count));
  if (!scorer.hit_keys) return;
  int64 hit_index = atomic_add(*scorer.hit_count, uint64(1));
  int64 sensor = get_sensor_index(params.transport.optics, in_sensor);
  KERNEL_ASSERT(sensor >= 0 && sensor < scorer.sensor_count);
  uint64 pair = index.voxel * scorer.sensor_count + sensor;
  if (hit_index < scorer.capacity)
    scorer.hit_keys[hit_index] = pair * params.sources.voxel.photons_per_voxel + index.photon;
}
