// Records for photon scorers. A scorer is disabled if its first pointer is null.
#pragma once
#include "events/records.h"
#include "optics/property_records.h"
#include "transport/records.h"

enum ScorerSize { HISTORY_POINTS = 32, PHOTONS_PER_CHUNK = 256 };

// Further bits of the OPTICS macro, above those of OpticsFeature.
enum ScorerFeature {
  USES_LOSSES = 1048576, USES_MERGED_HITS = 2097152, USES_PHOTON_STATES = 4194304,
  USES_COLLECTION_EFFICIENCY = 8388608
};

// Both words are nonzero in a used entry.
struct alignas(16) HashKey {
  uint64 first;
  uint64 second;
};

struct HashTable {
  void* entries;  // structs that start with a HashKey
  uint64* used_count;
  int64 entry_count;  // a power of two
};

struct FateScorer {
  uint64* counts;  // (events, rows_per_event, FLAG_COUNT): several rows reduce atomic contention
  uint64* births_without_rindex;  // (materials)
  int rows_per_event;             // a power of two
};

struct HitSensor {
  unsigned event;
  int copy;
  int64 placement;
  int64 index;  // unique to the sensor
};

struct alignas(16) Hit {
  PhotonRecord photon;
  HitSensor sensor;
  double time;
  int primary;  // counted from the start of the batch
  int ordinal;  // among that primary's hits
};

struct HitScorer {
  Hit* hits;  // in arbitrary order
  uint64* hit_count;
  int64 capacity;       // slots with a hit wait while hit_count is at least this
  int* primary_counts;  // the number of hits of each primary in the batch
};

struct TimeBinScorer {
  uint64* counts;  // (sensors, bin_count + 2), with underflow and overflow bins at the ends
  int bin_count;
  double start_time;
  double bins_per_ns;
};

struct HistoryEntry {
  HashKey key;  // the first word of the history, and the complement of the second
  uint64 count;
};

struct HistoryScorer {
  HashTable table;
};

struct LossEntry {
  HashKey key;  // (volume index + 1) << 32 | fate, and the surface index + 2
};

// The counts are separate from the keys, which then stay in the caches.
struct LossScorer {
  HashTable table;
  uint64* counts;  // (row_count, table.entry_count): several rows reduce atomic contention
  int row_count;   // a power of two
};

// The hits of one sensor in one time window.
struct MergedHit {
  double time;  // of the earliest
  uint64 count;
  int64 placement;
  unsigned index;
  unsigned flag_mask;  // the union over the hits
};

struct MergedHitEntry {
  HashKey key;  // the placement id + 1, and the earliest time as encode_time returns it
  uint64 count;
  uint64 bits;  // sensor index << 32 | flag mask
};

struct MergedHitScorer {
  HashTable table;
  double windows_per_ns;
};

struct PhotonStateScorer {
  PhotonRecord* photons;  // one for each primary in the batch, initially zero
};

// Each curve gives the collection efficiency of the sensors in one selection.
struct CollectionScorer {
  const Table* curves;  // keyed by polar angle in degrees; the first that applies is used
  const Row* rows;
  const int* guides;
  SelectionTable selections;  // with entries_per_curve entries for each curve
  int entries_per_curve;
  int curve_count;
};

struct TrackScorer {
  const int64* primaries;  // (track_count): the recorded primaries of this batch, ascending
  int track_count;
  PhotonRecord* points;  // (track_count, HISTORY_POINTS)
  double* times;         // (track_count, HISTORY_POINTS)
  uint64* sequences;     // (track_count, 4)
};

struct VoxelTally {
  uint64 born;
  uint64 detected;  // primaries with at least one hit, including those of their secondaries
  uint64 hits;
  uint64 squares;  // the sum over primaries of the squared number of hits
  uint64 sensors;  // the number of distinct sensors with a hit
};

struct LightMapScorer {
  VoxelTally* tallies;  // for the voxels of this batch
  // (voxel * sensor_count + sensor) * photons_per_voxel + photon; null without per-sensor output
  uint64* hit_keys;
  uint64* hit_count;
  int64 capacity;  // further hits are only counted, and the host then repeats the batch
  int64 sensor_count;
};

struct Scorers {
  FateScorer fates;
  HitScorer hits;
  TimeBinScorer time_bins;
  HistoryScorer histories;
  TrackScorer tracks;
  VoxelScorer voxels;
  LightMapScorer light_map;
  LossScorer losses;
  MergedHitScorer merged_hits;
  PhotonStateScorer photon_states;
  CollectionScorer collection;
};

// The first pass has null `hits`, and runs for each chunk of PHOTONS_PER_CHUNK primaries. It turns
// primary_counts into rows relative to the chunk's first, and writes the chunk's number of hits to
// chunk_rows. The second pass runs for each hit, and reads each chunk's first row from chunk_rows.
struct SortHitsParams {
  const Hit* hits;
  int* primary_counts;  // padded to whole chunks
  int64* chunk_rows;
  PhotonRecord* photons;
  HitSensor* sensors;
  double* times;
};

enum MergedHitStage { REHASH_ENTRIES, WRITE_TIME_KEYS, WRITE_SENSOR_KEYS, WRITE_MERGED_HITS };

// The first two stages run for each entry, and the others for each row.
struct SortMergedHitsParams {
  int stage;
  const MergedHitEntry* entries;
  MergedHitScorer larger_table;  // the destination of REHASH_ENTRIES
  uint64* row_count;
  unsigned* entry_indices;  // (rows): of the used entries, in arbitrary order
  const int64* time_order;  // (rows): the permutation that sorts entry_indices by time
  uint64* keys;             // (rows): times, and later sensor index << 32 | rank in time_order
  MergedHit* rows;
};

// The first pass has a null row_sensor and writes each chunk's number of rows to chunk_rows. The
// second pass reads each chunk's first row from it.
struct SensorRowsParams {
  VoxelTally* tallies;
  const uint64* hit_keys;  // as in LightMapScorer, sorted
  int64 hit_count;
  int64 sensor_count;
  unsigned photons_per_voxel;
  int64* chunk_rows;
  void* row_sensor;
  void* row_detected;
  int sensor_bytes;    // the item size of row_sensor: 2 or 4
  int detected_bytes;  // likewise, of row_detected
  uint64* row_hits;    // null unless WLS multiplies photons
  uint64* row_squares;
};
