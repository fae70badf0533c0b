// Membership test for a set of placed volumes.
#pragma once
#include "geometry/records.h"

// Returns whether `selection` contains the copy whose placement indices, from the world down, are
// path[1] to path[depth].
DEVICE bool is_selected(const SelectionTable& selection, const int* path, int depth) {
  const SelectionEntry* entry = selection.entries;
  NO_UNROLL for (int level = 1; level <= depth; level++)
    entry = selection.entries + selection.daughter_entries[entry->daughter_offset + path[level]];
  return entry->flags & SELECTED;
}
