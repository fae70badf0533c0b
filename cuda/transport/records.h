// Records for track scheduling and scoring that do not depend on the particle type.
//
// A primary is a particle that a source generates. A track slot transports one primary and all of
// its secondaries, then takes the next primary. Lengths are in mm.
#pragma once
#include "navigation/records.h"

// What a track slot does next. Each value from FIRST_STEP_TASK upwards is a class of similar steps.
// A slot is left with one of the two before that only while it waits for space in a buffer.
enum Task { NO_TASK, START_TRACK_TASK, SCORE_TRACK_TASK, SUSPEND_TRACK_TASK, FIRST_STEP_TASK };
enum SchedulerSize { TASKS_PER_GROUP = 32 };

// One of the events that are simulated together. Their primaries are numbered consecutively.
struct alignas(16) EventRange {
  uint64 seed;
  unsigned event_number;
  unsigned first_primary;
};

struct alignas(16) QueueEntry {
  int slot;
  int task;
  int rank;  // among the entries with the same task
  int item;  // the one that the slot claimed last
};

struct QueueCounters {
  uint64 claimed_items;  // may exceed the queue's item_count
  uint64 active_slots;
};

// Hands out items, which are primaries or suspended tracks, to a pool of track slots.
struct TrackQueue {
  QueueEntry* entries;  // one for each active slot, in the order in which threads process them
  int* task_sizes;      // (task_count): the number of slots that have each task next
  QueueCounters* counters;
  uint64* error;        // the first error code that a track reported, or 0
  int64 first_primary;  // the batch is [first_primary, end_primary)
  int64 end_primary;
  int item_count;
  int has_more_items;    // whether idle slots wait for a later set of items
  int task_count;        // a power of two
  int steps_per_launch;  // for each slot
  int items_per_claim;   // a power of two: the number that a slot takes at a time
};

enum SortStage { RESET_QUEUE, ASSIGN_OFFSETS, SCATTER_ENTRIES };

struct SortTracksParams {
  int stage;
  const QueueEntry* entries;
  QueueEntry* sorted_entries;
  int* task_sizes;
  int* task_offsets;  // (task_count): indices into sorted_entries
  QueueCounters* counters;
};

// Navigation paths, one in each row.
struct PathTable {
  int* placements;  // (rows, stride)
  int stride;
};

struct InitialPathsParams {
  GeometryTables geometry;
  const dvec3* points;  // in the world frame
  PathTable paths;      // for each point: its depth, followed by its path from level 1
};

// A regular grid, indexed like a C array with axes (x, y, z).
struct Voxels {
  dvec3 low;
  dvec3 size;  // of one voxel
  int counts[3];
};

enum VoxelScorerSize { MAX_FATES = 20 };

// Each array is (batch_count, voxels), or null if it is not scored. Primaries are assigned to the
// batches in rotation, and the variance between batches gives the statistical error.
struct VoxelScorer {
  Voxels voxels;
  int batch_count;  // a power of two
  double units_per_mm;
  uint64* track_lengths;
  uint64* track_ends[MAX_FATES];  // indexed by fate
};
