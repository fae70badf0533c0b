// Generates the photons of a cone, volume or surface torch, or of one with a spectrum. It runs
// before the transport kernel, which therefore needs no code for them.
#include "optics/cell_sampling.h"
#include "optics/interpolation.h"
#include "optics/tables.h"

constexpr int MAX_TRIALS = 1 << 20;
constexpr unsigned FIRST_TORCH_DRAW = 1u << 31;  // transport counts a photon's draws from 0
constexpr float SURFACE_OFFSET = 1e-6f;          // mm, towards the side that emits

// A position and the axis of emission, in the world frame.
struct EmissionPoint {
  dvec3 position;
  fvec3 axis;
  int material;
};

// Returns the index of an entry of `cdf`, whose first value is 0.
DEVICE int sample_index(const double* cdf, int count, RandomStream& random) {
  if (count == 1) return 0;
  Uniforms u = random.draw();
  return find_floor(cdf, count, combine_uniforms(u.a, u.b));
}

// Writes the path of a random selected copy to `navigator`, and returns the index of its cover.
DEVICE int sample_copy(const EmissionTree& tree, Navigator& navigator, RandomStream& random) {
  navigator.depth = 0;
  NO_UNROLL for (BranchRange node = tree.nodes[tree.root];;) {
    Branch branch =
        tree.branches[node.first + sample_index(tree.branch_cdf + node.first, node.count, random)];
    if (branch.placement == NO_ITEM) return branch.target;
    KERNEL_ASSERT(navigator.depth + 1 < MAX_DEPTH);
    navigator.path[++navigator.depth] = branch.placement;
    node = tree.nodes[branch.target];
  }
}

// Makes one trial, and sets `point` if it is accepted. Each trial chooses its copy anew, so that
// every copy gets its exact fraction of the photons.
DEVICE bool try_selected_point(const SampleTorchParams& params, RandomStream& random,
                               EmissionPoint& point) {
  int path[MAX_DEPTH];
  Navigator navigator(params.geometry, path, {});
  CellTrial trial(params.geometry, params.tree.cells, sample_copy(params.tree, navigator, random),
                  random);
  const CellCover& cover = trial.cover;
  if (!trial.sample_position(random.draw().a)) return false;
  if (trial.line.measure > cover.bound)
    atomic_add(*params.missed_count, uint64(trial.line.measure / cover.bound - 0.5));
  navigator.ray = {trial.get_position(), cover.frame.axes[0]};
  if (cover.method == CELL_CROSSINGS) {
    fvec3 normal = (params.is_inward ? -1.f : 1.f) * trial.line.outward_normal;
    float offset = SURFACE_OFFSET + 2 * trial.line.normal_error;
    navigator.ray.origin = navigator.ray.origin + (offset * normal).as<double>();
    point = {navigator.get_world_ray().origin, navigator.rotate_to_world(normal), cover.material};
    return true;
  }
  // The navigator may assign the point to a volume that overlaps this copy.
  int64 id = navigator.get_id();
  Ray<double> world_ray = navigator.get_world_ray();
  navigator.reset_to_outside(world_ray);
  navigator.descend_to_deepest();
  if (navigator.get_id() != id) return false;
  point = {world_ray.origin, params.axis, cover.material};
  return true;
}

// The versine, 1 - cos(theta), keeps its precision in a narrow cone.
DEVICE fvec3 sample_cone(const SampleTorchParams& params, fvec3 axis, float u, float turns) {
  float versine = u * params.max_versine;
  float sine_squared = versine * (2 - (params.is_lambertian ? params.max_versine : versine));
  float cosine = params.is_lambertian ? sqrt(max(1 - sine_squared, 0.f)) : 1 - versine;
  return cosine * axis + sqrt(sine_squared) * make_perpendicular(axis, turns);
}

DEVICE float sample_wavelength(const TorchSpectra& spectra, int material, RandomStream& random) {
  const int* offsets = spectra.offsets + (spectra.is_by_material ? material : 0);
  KERNEL_ASSERT(offsets[1] > offsets[0]);
  const SpectrumSegment& segment =
      spectra.segments[offsets[0] +
                       sample_index(spectra.cdf + offsets[0], offsets[1] - offsets[0], random)];
  float value = interpolate(
      segment.ends[0], segment.ends[1],
      sample_linear_density(segment.intensities[0], segment.intensities[1], random.draw().a));
  return spectra.is_by_energy ? HC / value : value;
}

// Returns false if the photon `primary` needs another trial. `draw_count` is its random state.
DEVICE bool try_photon(const SampleTorchParams& params, int64 primary, unsigned& draw_count,
                       RandomBuffer& buffer, bool is_last_trial) {
  const GenstepSource& source = params.source;
  const Genstep& genstep =
      source.gensteps[find_floor(source.first_primaries, source.genstep_count, primary)];
  if (genstep.kind != TORCH || float_as_int(genstep.words[2][3]) < SAMPLED_AT_POSITION ||
      float_as_int(genstep.words[0][0]) != params.torch_index)
    return true;
  EventRange event = params.events[genstep.event_index];
  RandomStream random = {event.seed, event.event_number, primary - event.first_primary, draw_count,
                         buffer};
  EmissionPoint point = {genstep.position, params.axis, max(genstep.material, 0)};
  SampledPhoton& photon = source.sampled[primary - params.batch_start];
  if (params.tree.nodes && !try_selected_point(params, random, point)) {
    if (is_last_trial) photon = {point.position, point.axis, make_perpendicular(point.axis, 0), 0};
    return is_last_trial;
  }
  Uniforms u = random.draw();
  if (params.radius > 0) {
    fvec3 radial = make_perpendicular(params.axis, random.draw().a);
    point.position = point.position + (params.radius * sqrt(u.d) * radial).as<double>();
  }
  fvec3 direction = sample_cone(params, point.axis, u.a, u.b);
  photon = {point.position, direction,
            dot(params.polarisation, params.polarisation) > 0
                ? orthonormalise(params.polarisation, direction)
                : make_perpendicular(direction, u.c),
            sample_wavelength(params.spectra, point.material, random)};
  return true;
}

// One loop runs the trials of all of a thread's photons, so that on a GPU no thread waits for the
// unluckiest photon of its warp.
DEVICE void sample_torch_photons(const SampleTorchParams& params, int64 thread_index) {
  int64 primary = params.first_primary + thread_index;
  unsigned draw_count = FIRST_TORCH_DRAW;
  RandomBuffer buffer;
  NO_UNROLL for (int trial_count = 1; primary < params.end_primary; trial_count++) {
    if (!try_photon(params, primary, draw_count, buffer, trial_count == MAX_TRIALS)) continue;
    primary += params.thread_count;
    draw_count = FIRST_TORCH_DRAW;
    buffer.remaining = trial_count = 0;
  }
}

KERNEL(sample_torch, SampleTorchParams, sample_torch_photons)
