// Reduces a light map's sorted hit keys to sparse rows, one for each (voxel, sensor) pair with a
// hit.
#include "optics/scorer_records.h"
#include "optics/source_records.h"

DEVICE void store_unsigned(void* column, int item_bytes, int64 row, unsigned value) {
  if (item_bytes == 2) static_cast<unsigned short*>(column)[row] = value;
  else static_cast<unsigned*>(column)[row] = value;
}

// Writes the row of `pair`, whose keys start at index `hit`. Hits of one primary have equal keys.
DEVICE void write_row(const SensorRowsParams& params, int64 row, int64 hit, uint64 pair) {
  const uint64* keys = params.hit_keys;
  uint64 detected_count = 0, hit_count = 0, sum_of_squares = 0, repeat_count = 0;
  NO_UNROLL for (; hit < params.hit_count && keys[hit] < (pair + 1) * params.photons_per_voxel;
                 hit++) {
    repeat_count = hit_count && keys[hit] == keys[hit - 1] ? repeat_count + 1 : 0;
    detected_count += !repeat_count;
    hit_count++;
    sum_of_squares += square(repeat_count + 1) - square(repeat_count);
  }
  store_unsigned(params.row_sensor, params.sensor_bytes, row, pair % params.sensor_count);
  store_unsigned(params.row_detected, params.detected_bytes, row, detected_count);
  if (params.row_hits) {
    params.row_hits[row] = hit_count;
    params.row_squares[row] = sum_of_squares;
  }
  atomic_add(params.tallies[pair / params.sensor_count].sensors, uint64(1));
}

// Counts or writes the rows whose first key lies in `chunk`.
DEVICE void reduce_chunk(const SensorRowsParams& params, int64 chunk) {
  int64 first = chunk * HITS_PER_CHUNK;
  int64 end = min(first + HITS_PER_CHUNK, params.hit_count);
  KERNEL_ASSERT(first < end);
  int64 row_count = 0;
  uint64 previous_pair = first ? params.hit_keys[first - 1] / params.photons_per_voxel : ~uint64(0);
  NO_UNROLL for (int64 hit = first; hit < end; hit++) {
    uint64 pair = params.hit_keys[hit] / params.photons_per_voxel;
    if (pair == previous_pair) continue;
    if (params.row_sensor) write_row(params, params.chunk_rows[chunk] + row_count, hit, pair);
    previous_pair = pair;
    row_count++;
  }
  if (!params.row_sensor) params.chunk_rows[chunk] = row_count;
}

KERNEL(sensor_rows, SensorRowsParams, reduce_chunk)
