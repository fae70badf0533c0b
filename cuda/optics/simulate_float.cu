// The float32 photon kernel. Each thread advances one track slot: see transport/track_queue.h.
#undef REAL
#define REAL float
#define FLOAT_NAVIGATOR
#include "optics/float_slot.h"

// A warp starts new tracks only when this many of its threads need one, or none has another task.
constexpr int MIN_STARTING_THREADS = 8;

// Runs a slot for up to steps_per_launch steps, starting with the entry's task, and stores it in
// `row`. Returns its next task. The threads of a warp reconverge for each stage.
DEVICE int run_slot(const SimulateParams& params, QueueEntry& entry, int64 row) {
  TrackSlot track;
  alignas(PathWord) int path[(MAX_DEPTH + 3) / 4 * 4];
  int spare_path[MAX_DEPTH];
  FloatSlot slot = {{{params, row, track, {params.transport.float_geometry}, spare_path}}};
  Navigator& navigator = slot.navigator;
  navigator.path = path;
  int task = entry.task;
  if (task != START_TRACK_TASK) slot.load_track(entry.slot, task);

  bool is_stalled = false;  // a buffer is full, so the next launch retries
  NO_UNROLL for (int step = 0; step < params.queue.steps_per_launch; step++) {
    int start_count = count_in_warp(task == START_TRACK_TASK);
    int busy_count = count_in_warp(task > START_TRACK_TASK && !is_stalled);
    if (!start_count && !busy_count) break;
    if (task == START_TRACK_TASK && (start_count >= MIN_STARTING_THREADS || !busy_count || !step))
      task = slot.start_next_track(entry);
    reconverge_warp();
    StepPlan plan = {navigator};
    if (task >= FIRST_STEP_TASK) slot.plan_step(plan);
    reconverge_warp();
    slot.plan_far_side(plan);
    reconverge_warp();
    if (task >= FIRST_STEP_TASK) task = slot.record_and_get_task(slot.end_step(plan));
    reconverge_warp();
    if ((task == SCORE_TRACK_TASK || task == SUSPEND_TRACK_TASK) && !is_stalled) {
      task = slot.release_track(task);
      is_stalled = task != START_TRACK_TASK;
    }
  }
  if (task > START_TRACK_TASK)
    slot.store_track(params.next_float_states, row, slot.needs_extras(task));
  if (!ON_GPU || task < FIRST_STEP_TASK) return task;
  return classify_step(params.queue, navigator, navigator.face.face != NO_FACE);
}

DEVICE void process_queue_entry(const SimulateParams& params, int64 index) {
  QueueEntry entry = params.queue.entries[index];
  entry.task = run_slot(params, entry, index);
  entry.slot = index;
  requeue_slot(params.queue, index, entry);
}

KERNEL(simulate_float, SimulateParams, process_queue_entry)
