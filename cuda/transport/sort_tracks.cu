// Groups the active track slots by task. This is a counting sort in which only the tasks within one
// group of TASKS_PER_GROUP keep their order.
#include "transport/records.h"

// Reserves queue space for a group of tasks, and resets their sizes for the next launch.
DEVICE void assign_offsets(const SortTracksParams& params, int64 group) {
  int* sizes = params.task_sizes + group * TASKS_PER_GROUP;
  int total = 0;
  for (int task = 0; task < TASKS_PER_GROUP; task++) total += sizes[task];
  if (!total) return;
  int offset = atomic_add(params.counters->active_slots, uint64(total));
  for (int task = 0; task < TASKS_PER_GROUP; task++) {
    params.task_offsets[group * TASKS_PER_GROUP + task] = offset;
    offset += sizes[task];
    sizes[task] = 0;
  }
}

DEVICE void scatter_entry(const SortTracksParams& params, int64 index) {
  QueueEntry entry = params.entries[index];
  if (entry.task == NO_TASK) return;
  int position = params.task_offsets[entry.task] + entry.rank;
  KERNEL_ASSERT(position >= 0 && uint64(position) < params.counters->active_slots);
  params.sorted_entries[position] = entry;
}

DEVICE void run_sort_stage(const SortTracksParams& params, int64 index) {
  if (params.stage == RESET_QUEUE)
    params.sorted_entries[index] = {int(index), START_TRACK_TASK, 0, -1};
  else if (params.stage == ASSIGN_OFFSETS) assign_offsets(params, index);
  else scatter_entry(params, index);
}

KERNEL(sort_tracks, SortTracksParams, run_sort_stage)
