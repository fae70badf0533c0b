// Stored navigation paths. A primary is located starting from an initial path near its position,
// which avoids a search from the world volume down.
#pragma once
#include "navigation/navigator.h"
#include "transport/records.h"

DEVICE int* get_path(const PathTable& paths, int64 row) {
  KERNEL_ASSERT(row >= 0);
  return paths.placements + row * paths.stride;
}
