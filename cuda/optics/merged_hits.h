// The merging of hits by sensor and time window, in a hash table.
#pragma once
#include "optics/hash_table.h"

// Maps a time's bits to a nonzero word that is larger for an earlier time. It is its own inverse.
DEVICE int64 reverse_time_order(int64 bits) { return bits < 0 ? bits : bits ^ 0x7FFFFFFFFFFFFFFF; }
DEVICE uint64 encode_time(double time) { return reverse_time_order(double_as_int64(time)); }
DEVICE double decode_time(uint64 word) { return int64_as_double(reverse_time_order(word)); }

// Adds `hit` to the entry of its sensor and window. Returns false if the table is full.
//
// An entry's earliest time also identifies its window, so the range of times is unlimited.
DEVICE bool merge_hit(const MergedHitScorer& scorer, const MergedHitEntry& hit) {
  auto find_window = [&](uint64 time_word) {
    // Adding zero turns -0 into +0.
    return double_as_int64(floor(decode_time(time_word) * scorer.windows_per_ns) + 0.0);
  };
  int64 window = find_window(hit.key.second);
  int64 index =
      find_entry<MergedHitEntry>(scorer.table, hit.key, hash_words(hit.key.first, window),
                                 [&](uint64 word) { return find_window(word) == window; });
  if (index < 0) return false;
  MergedHitEntry& entry = static_cast<MergedHitEntry*>(scorer.table.entries)[index];
  if (hit.key.second > load_cached(entry.key.second)) atomic_max(entry.key.second, hit.key.second);
  if (hit.bits & ~load_cached(entry.bits)) atomic_or(entry.bits, hit.bits);
  atomic_add(entry.count, hit.count);
  return true;
}
