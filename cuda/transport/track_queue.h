// The device side of the track scheduler: claiming items and choosing each slot's next task.
//
// A launch gives every slot a bounded number of steps, and the host launches again until no slot is
// active. Between launches, sort_tracks.cu orders the slots by their next task, so that the threads
// of a warp take the same branches.
#pragma once
#include "navigation/navigator.h"
#include "transport/records.h"

// Advances `entry.item` to the slot's next item. Returns false if the queue is exhausted.
DEVICE bool claim_next_item(const TrackQueue& queue, QueueEntry& entry) {
  uint64 item = entry.item + 1;
  if (ON_GPU || !(item & (queue.items_per_claim - 1)))
    item = atomic_add(queue.counters->claimed_items, uint64(ON_GPU ? 1 : queue.items_per_claim));
  entry.item = int(item);
  return item < uint64(queue.item_count);
}

// Returns the index of the event that contains `primary`.
DEVICE int find_event(const EventRange* events, int event_count, int64 primary) {
  int first = 0;
  NO_UNROLL for (int count = event_count; count > 1; count -= count / 2)
    if (events[first + count / 2].first_primary <= primary) first += count / 2;
  return first;
}

// Returns the task for the step that starts at the navigator's ray. Steps have the same task if
// they start in the same cell of the same volume and both head either outwards or inwards.
DEVICE int classify_step(const TrackQueue& queue, const Navigator& navigator, bool is_on_face) {
  const Bounds& bounds = navigator.get_volume().solid.bounds;
  fvec3 offset = navigator.ray.origin.as<float>() - bounds.low;
  fvec3 size = bounds.high - bounds.low;
  fvec3 fraction = offset * reciprocal_components(size);
  int cells_per_axis = navigator.get_volume().daughter_count > 16 ? 32 : 4;
  auto find_cell = [&](float x) {
    return int(clamp(x * cells_per_axis, 0.f, cells_per_axis - 1.f));
  };
  bool is_outward = dot(offset - 0.5f * size, navigator.ray.direction.as<float>()) > 0;
  unsigned key =
      navigator.get_placement(navigator.depth).volume << 2 | is_on_face << 1 | is_outward;
  unsigned hash = key * 0x9E3779B9 >> 12 & ~63;
  unsigned cell =
      (find_cell(fraction.z) * cells_per_axis + find_cell(fraction.y)) * cells_per_axis +
      find_cell(fraction.x);
  return max(int((hash + cell) & (queue.task_count - 1)), int(FIRST_STEP_TASK));
}

// Stores a slot's next task at `index` in the queue, and counts it for sort_tracks.cu.
DEVICE void requeue_slot(const TrackQueue& queue, int64 index, QueueEntry entry) {
  KERNEL_ASSERT(entry.task >= 0 && entry.task < queue.task_count);
  if (entry.task != NO_TASK) entry.rank = reserve_index(queue.task_sizes, entry.task);
  queue.entries[index] = entry;
}
