// A float32 track slot: its state in memory, and the transitions between its tasks.
#pragma once
#include "optics/float_stepper.h"

// Copies a path in 16-byte words. Each row of a PathTable is a whole number of them.
struct alignas(16) PathWord {
  int placements[4];
};

DEVICE void copy_path_words(int* destination, const int* source, int last_level) {
  NO_UNROLL for (int word = 0; word <= last_level / 4; word++)
    reinterpret_cast<PathWord*>(destination)[word] =
        reinterpret_cast<const PathWord*>(source)[word];
}

struct FloatSlot : FloatStepper {
  DEVICE bool needs_extras(int task) const {
    const Scorers& scorers = params.scorers;
    return task == SCORE_TRACK_TASK || scorers.histories.table.entries ||
           scorers.tracks.track_count;
  }

  DEVICE void load_track(int64 row, int task) {
    const FloatTrackStates& states = params.float_states;
    const int* path = get_path(states.paths, row);
    prefetch(path);
    FloatTrack track = load_streaming(states.tracks[row]);
    TrackExtras extras = {{0, 0}, 0, NO_ITEM, NO_ITEM};
    if (needs_extras(task)) extras = states.extras[row];
    unpack_track(track, extras);
    copy_path_words(navigator.path, path, navigator.depth + bool(track.location & IS_ON_DAUGHTER));
    navigator.ray = {track.position, track.direction};
    navigator.face = unpack_face(track.location, navigator.path);
    if (task >= FIRST_STEP_TASK) update_medium();
  }

  DEVICE void store_track(const FloatTrackStates& states, int64 row, bool stores_extras) const {
    const Photon& photon = slot.photon;
    bool is_on_daughter = navigator.face.daughter != NO_ITEM;
    int location =
        navigator.depth | is_on_daughter * IS_ON_DAUGHTER | navigator.face.face << FACE_SHIFT;
    store_streaming(
        states.tracks[row],
        {navigator.ray.origin, photon.wavelength, navigator.ray.direction,
         unsigned(slot.primary - params.queue.first_primary), photon.polarisation, slot.draw_count,
         photon.time, photon.point_count, uint16(photon.flag_mask), uint16(location)});
    copy_path_words(get_path(states.paths, row), navigator.path, navigator.depth + is_on_daughter);
    if (stores_extras)
      states.extras[row] = {{photon.history[0], photon.history[1]},
                            photon.flag,
                            slot.end_surface,
                            slot.end_placement};
  }

  // Returns false if the host must first empty the buffer.
  DEVICE bool suspend_track() const {
    const SuspendedTracks& suspended = params.suspended;
    int64 row = atomic_add(*suspended.count, uint64(1));
    if (row >= suspended.capacity) return false;
    store_track(suspended.states, row, true);
    return true;
  }

  DEVICE int record_and_get_task(int flag) {
    if (!flag) return SUSPEND_TRACK_TASK;
    return record_step(flag) ? FIRST_STEP_TASK : SCORE_TRACK_TASK;
  }

  // Starts the queue's next primary, and returns the slot's next task.
  DEVICE int start_next_track(QueueEntry& entry) {
    if (!claim_next_item(params.queue, entry)) return NO_TASK;
    slot.primary = params.queue.first_primary + entry.item;
    return record_and_get_task(start_track());
  }

  // Scores or suspends the track, as `task` says. Returns the slot's next task, which is the same
  // one if a buffer is full.
  DEVICE int release_track(int task) {
    bool is_released = task == SUSPEND_TRACK_TASK
                           ? suspend_track()
                           : score_track(params, slot_index, slot, navigator);
    return is_released ? START_TRACK_TASK : task;
  }
};
