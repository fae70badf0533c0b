// Converts the table of merged hits to rows in the order of sensor and time, or moves its entries
// to a larger table. The host sorts `keys` between the stages.
#include "optics/merged_hits.h"

DEVICE void run_stage(const SortMergedHitsParams& params, int64 index) {
  auto get_entry_by_time = [&](int64 rank) -> const MergedHitEntry& {
    return params.entries[params.entry_indices[params.time_order[rank]]];
  };
  if (params.stage == REHASH_ENTRIES) {
    if (params.entries[index].count) merge_hit(params.larger_table, params.entries[index]);
  } else if (params.stage == WRITE_TIME_KEYS) {
    if (!params.entries[index].count) return;
    uint64 row = atomic_add(*params.row_count, uint64(1));
    params.entry_indices[row] = unsigned(index);
    params.keys[row] = ~params.entries[index].key.second;
  } else if (params.stage == WRITE_SENSOR_KEYS) {
    params.keys[index] = get_entry_by_time(index).bits >> 32 << 32 | index;
  } else {
    const MergedHitEntry& entry = get_entry_by_time(unsigned(params.keys[index]));
    params.rows[index] = {decode_time(entry.key.second), entry.count, int64(entry.key.first - 1),
                          unsigned(entry.bits >> 32), unsigned(entry.bits)};
  }
}

KERNEL(sort_merged_hits, SortMergedHitsParams, run_stage)
