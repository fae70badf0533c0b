// The float64 photon kernel. Each thread advances one track slot: see transport/track_queue.h.
#include "optics/exact_stepper.h"

// Runs a slot for up to steps_per_launch steps, starting with the entry's task. Returns the next.
//
// A GPU has too few registers to hold a slot during the boundary search, so there each stage loads
// and stores the slot.
DEVICE int run_slot(const SimulateParams& params, QueueEntry& entry) {
  int64 slot_index = entry.slot;
  int task = entry.task;
  const GeometryTables& geometry = params.transport.geometry;
  const TrackStates& states = params.states;
  TrackSlot slot;
  int spare_path[MAX_DEPTH];
  ExactStepper stepper = {{params, slot_index, slot, {geometry}, spare_path}};
  auto run_stage = [&](auto stage) {
    if (ON_GPU) stepper.load_slot();
    task = stage();
    if (ON_GPU) stepper.store_slot();
  };
  auto record_and_get_task = [&](int flag) -> int {
    stepper.prepare_step(flag);
    if (slot.state == SLOT_ENDED) return START_TRACK_TASK;
    if (!ON_GPU) return FIRST_STEP_TASK;
    return classify_step(params.queue, stepper.navigator, stepper.navigator.normal_error > 0);
  };

  if (!ON_GPU) stepper.load_slot();
  bool is_stalled = false;
  NO_UNROLL for (int step = 0; step < params.queue.steps_per_launch; step++) {
    if (!count_in_warp(task != NO_TASK && !is_stalled)) break;
    if (task == START_TRACK_TASK && !is_stalled) {
      run_stage([&]() -> int {
        if (slot.state == SLOT_ENDED && !score_track(params, slot_index, slot, stepper.navigator)) {
          is_stalled = true;  // a buffer is full: retry in the next launch
          return START_TRACK_TASK;
        }
        slot.state = SLOT_EMPTY;
        int flag = stepper.start_track(entry);
        if (flag != NO_ITEM) return record_and_get_task(flag);
        is_stalled = params.queue.has_more_items;
        return is_stalled ? START_TRACK_TASK : NO_TASK;
      });
    }
    reconverge_warp();
    if (task < FIRST_STEP_TASK) continue;
    prefetch(&states.slots[slot_index].step_end_sample);
    prefetch(get_path(states.paths, slot_index));
    Boundary boundary = find_next_boundary(
        geometry, ON_GPU ? states.slots[slot_index].step : stepper.get_step_query());
    run_stage([&] { return record_and_get_task(stepper.end_step(boundary)); });
  }
  if (!ON_GPU) stepper.store_slot();
  return task;
}

DEVICE void process_queue_entry(const SimulateParams& params, int64 index) {
  QueueEntry entry = params.queue.entries[index];
  entry.task = run_slot(params, entry);
  requeue_slot(params.queue, index, entry);
}

KERNEL(simulate, SimulateParams, process_queue_entry)
