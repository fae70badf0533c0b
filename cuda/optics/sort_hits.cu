// Orders a batch's hits by primary. The hit counts give each hit's row directly, with no search.
#include "optics/scorer_records.h"

DEVICE void scan_chunk(const SortHitsParams& params, int64 chunk) {
  int* counts = params.primary_counts + chunk * PHOTONS_PER_CHUNK;
  int total = 0;
  for (int primary = 0; primary < PHOTONS_PER_CHUNK; primary++) {
    int count = counts[primary];
    counts[primary] = total;
    total += count;
  }
  params.chunk_rows[chunk] = total;
}

DEVICE void scatter_hit(const SortHitsParams& params, int64 index) {
  const Hit& hit = params.hits[index];
  KERNEL_ASSERT(hit.primary >= 0 && hit.ordinal >= 0);
  int64 row = params.chunk_rows[hit.primary / PHOTONS_PER_CHUNK] +
              params.primary_counts[hit.primary] + hit.ordinal;
  params.photons[row] = hit.photon;
  params.sensors[row] = hit.sensor;
  params.times[row] = hit.time;
}

DEVICE void run_pass(const SortHitsParams& params, int64 index) {
  if (params.hits) scatter_hit(params, index);
  else scan_chunk(params, index);
}

KERNEL(sort_hits, SortHitsParams, run_pass)
