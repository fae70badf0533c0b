// Photon steps in float64, for the tracks that float_stepper.h suspends.
#pragma once
#include "optics/stepper.h"

constexpr int MAX_ZERO_STEPS = 100;  // consecutive; after more, the photon is LOST
constexpr int PROJECTION_ITERATIONS = 3;

struct ExactStepper : PhotonStepper {
  DEVICE void load_slot() {
    slot = load_streaming(params.states.slots[slot_index]);
    KERNEL_ASSERT(slot.depth >= 0 && slot.depth < params.states.paths.stride);
    navigator.path = get_path(params.states.paths, slot_index);
    navigator.ray = slot.step.ray;
    navigator.normal_error = slot.step.normal_error;
    navigator.depth = slot.depth;
  }

  DEVICE void store_slot() {
    slot.step = get_step_query();
    slot.depth = navigator.depth;
    store_streaming(params.states.slots[slot_index], slot);
  }

  DEVICE StepQuery get_step_query() const {
    return {navigator.ray, navigator.normal_error, slot.step.t_max, slot.step.volume,
            slot.step.skipped_daughter};
  }

  // Continues the track in `row` of the suspended tracks. A position on a face is projected onto
  // it, which removes the float32 error.
  DEVICE void resume_track(int64 row) {
    const SuspendedTracks& suspended = params.suspended;
    const FloatTrack& track = suspended.states.tracks[row];
    const int* path = get_path(suspended.states.paths, row);
    unpack_track(track, suspended.states.extras[row]);
    slot.step_count--;  // record_step counts this step again
    copy_path(navigator.path, path, 0, navigator.depth);
    dvec3 position = track.position.as<double>();
    FaceReference face = unpack_face(track.location, path);
    NO_UNROLL for (int i = 0; face.face != NO_FACE && i < PROJECTION_ITERATIONS; i++) {
      FaceOffset offset =
          find_face_offset(navigator.geometry, params.transport.float_geometry,
                           navigator.get_placement(navigator.depth).volume, face, position);
      position = position + offset.distance * offset.normal.as<double>();
    }
    navigator.ray = {position, track.direction.as<double>()};
    navigator.normal_error = face.face == NO_FACE ? 0 : ABSOLUTE_TOLERANCE;
    update_medium();
  }

  DEVICE Primary pop_emission() {
    KERNEL_ASSERT(slot.emission_count > 0 && slot.emission_count <= MAX_EMISSIONS);
    Emission& emission = get_emissions()[slot.emission_count - 1];
    const Shifter& shifter = get_optics().materials[emission.material].shifters[emission.shifter];
    RandomStream random = get_random_stream();
    slot.photon = emission.absorbed;
    slot.record_row = -1;
    slot.emission_count -= --emission.photon_count == 0;
    return {emission.position, sample_wls_emission(params.transport, shifter, slot.photon, random),
            0, 0, RE};
  }

  // Starts a pending WLS secondary or else the queue's next item. Returns its first flag, 0 for a
  // resumed track, or NO_ITEM if the queue is exhausted.
  DEVICE int start_track(QueueEntry& entry) {
    slot.zero_step_count = 0;
    slot.step.skipped_daughter = NO_ITEM;
    Primary primary;
    if (uses(USES_SHIFTERS) && slot.emission_count) {
      primary = pop_emission();
    } else {
      if (!claim_next_item(params.queue, entry)) return NO_ITEM;
      const FloatTrack* tracks = params.suspended.states.tracks;
      if (tracks && get_depth(tracks[entry.item].location)) return resume_track(entry.item), 0;
      slot.primary =
          params.queue.first_primary + (tracks ? tracks[entry.item].primary : entry.item);
      primary = begin_primary();
    }
    navigator.locate({primary.position, primary.basis.direction.as<double>()},
                     primary.initial_path);
    return begin_track(primary);
  }

  // Ends a step at `boundary`. Returns the flag, or 0 after a step of zero length, which reaches no
  // new boundary.
  DEVICE int end_step_at_boundary(const Boundary& boundary) {
    const GeometryTables& geometry = navigator.geometry;
    Navigator far_side = navigator;
    int common_level = far_side.cross_boundary(boundary.daughter, spare_path);
    if (far_side.depth == 0) return MI;
    slot.zero_step_count = boundary.crossing.t > 0 ? 0 : slot.zero_step_count + 1;
    if (slot.zero_step_count) {
      slot.medium = get_far_medium(far_side);
      enter_volume(far_side, common_level);
      return slot.zero_step_count > MAX_ZERO_STEPS ? LOST : 0;
    }
    bool is_far_side_mother = common_level == far_side.depth && common_level == navigator.depth - 1;
    int exited = is_far_side_mother ? navigator.path[navigator.depth] : NO_ITEM;
    auto [flag, crosses] =
        reach_boundary(far_side, common_level, -boundary.crossing.normal, slot.step_end_sample);
    // The next step cannot hit a convex daughter that the photon is moving away from.
    int departed = crosses ? exited : boundary.daughter;
    if (departed != NO_ITEM && geometry.volumes[geometry.placements[departed].volume].solid.convex)
      slot.step.skipped_daughter = departed;
    return flag;
  }

  // Ends the current step, at `boundary` or at an earlier bulk interaction. Returns the flag, or 0.
  DEVICE int end_step(const Boundary& boundary) {
    float free_path = slot.step.t_max;
    bool reaches_boundary = boundary.crossing.t < free_path;
    if (!reaches_boundary && free_path > MAX_FREE_PATH) return LOST;
    double length = reaches_boundary ? boundary.crossing.t : free_path;
    travel(length);
    navigator.advance_ray(length, reaches_boundary ? boundary.crossing.normal_error : 0);
    slot.step.skipped_daughter = NO_ITEM;
    return reaches_boundary ? end_step_at_boundary(boundary)
                            : interact_in_bulk(sample_process(slot.step_end_sample));
  }

  // Records `flag` and, if the photon survives, samples its next step.
  DEVICE void prepare_step(int flag) {
    slot.state = record_step(flag) ? SLOT_ALIVE : SLOT_ENDED;
    if (slot.state == SLOT_ENDED) return;
    StepSample sample = sample_step();
    slot.step.t_max = sample.free_path;
    slot.step_end_sample = sample.u;
    slot.step.volume = navigator.get_placement(navigator.depth).volume;
  }
};
