// The photon scorers. The stepper calls score_step, record_point and score_track.
#pragma once
#include "optics/collection.h"
#include "optics/light_map.h"
#include "optics/merged_hits.h"
#include "optics/photon.h"
#include "optics/regions.h"
#include "transport/voxel_scoring.h"

static_assert(int(FLAG_COUNT) <= int(MAX_FATES));

constexpr int IDENTITY_BITS = 24;

// Returns the slot's photon in Opticks's layout and in the world frame.
DEVICE PhotonRecord make_photon_record(const TransportParams& transport, const TrackSlot& slot,
                                       const Navigator& navigator) {
  int64 index = slot.primary - transport.events[slot.event_index].first_primary;
  const Photon& photon = slot.photon;
  auto ray = navigator.get_world_ray();
  unsigned flag_bit = 1u << (photon.flag == MI ? 15 : min(photon.flag, int(NA)) - 1);
  return {ray.origin.as<float>(),
          float(photon.time),
          ray.direction.as<float>(),
          0,
          navigator.rotate_to_world(photon.polarisation),
          photon.wavelength,
          flag_bit,
          unsigned(index >> 32) << IDENTITY_BITS,
          unsigned(index),
          photon.flag_mask};
}

// Returns the row in which `primary` is recorded, or -1.
DEVICE int find_record_row(const TrackScorer& scorer, int64 primary) {
  if (!scorer.track_count) return -1;
  int row = find_floor(scorer.primaries, scorer.track_count, primary);
  return scorer.primaries[row] == primary ? row : -1;
}

// Stores the photon's latest point, if its track is recorded.
DEVICE void record_point(const SimulateParams& params, const TrackSlot& slot,
                         const Navigator& navigator) {
  const TrackScorer& scorer = params.scorers.tracks;
  const Photon& photon = slot.photon;
  if (slot.record_row < 0 || photon.point_count > HISTORY_POINTS) return;
  KERNEL_ASSERT(slot.record_row < scorer.track_count && photon.point_count > 0);
  int64 row = slot.record_row;
  int64 point = row * HISTORY_POINTS + photon.point_count - 1;
  scorer.points[point] = make_photon_record(params.transport, slot, navigator);
  scorer.times[point] = photon.time;
  if (photon.flag == MI) return;  // Opticks's sequences have no nibble for it
  scorer.sequences[4 * row] = photon.history[0];
  scorer.sequences[4 * row + 1] = photon.history[1];
}

DEVICE void score_fate(const FateScorer& scorer, int64 slot_index, const TrackSlot& slot) {
  KERNEL_ASSERT(slot.photon.flag > 0 && slot.photon.flag < FLAG_COUNT);
  int row =
      slot.event_index * scorer.rows_per_event + (int(slot_index) & (scorer.rows_per_event - 1));
  atomic_add(scorer.counts[row * FLAG_COUNT + slot.photon.flag], uint64(1));
}

// Returns the LossEntry of the volume and surface that ended the track, or -1 if the table is full.
DEVICE int64 find_loss_entry(const SimulateParams& params, const TrackSlot& slot,
                             const Navigator& navigator) {
  // The navigator of a detected photon is already in its sensor.
  uint64 volume = slot.end_placement < 0 || slot.photon.flag == SD
                      ? navigator.get_placement(navigator.depth).volume
                      : params.transport.geometry.placements[slot.end_placement].volume;
  HashKey key = {(volume + 1) << 32 | slot.photon.flag, uint64(slot.end_surface + 2)};
  return find_entry<LossEntry>(params.scorers.losses.table, key);
}

DEVICE void score_loss(const LossScorer& scorer, int64 slot_index, int64 entry) {
  int64 row = slot_index & (scorer.row_count - 1);
  atomic_add(scorer.counts[row * scorer.table.entry_count + entry], uint64(1));
}

// Adds to a detected photon's record the fields that Opticks sets for a hit.
DEVICE void label_hit(PhotonRecord& record, int sensor_copy) {
  record.identity |= unsigned(sensor_copy + 1) & ((1 << IDENTITY_BITS) - 1);
  record.instance = 1 << 16;  // a hit count of 1
}

DEVICE void score_photon_state(const SimulateParams& params, const TrackSlot& slot,
                               const Navigator& navigator) {
  KERNEL_ASSERT(slot.primary >= params.queue.first_primary &&
                slot.primary < params.queue.end_primary);
  PhotonRecord& stored =
      params.scorers.photon_states.photons[slot.primary - params.queue.first_primary];
  if (uses(USES_SHIFTERS) && stored.flag) return;  // the primary ends before its other secondaries
  PhotonRecord record = make_photon_record(params.transport, slot, navigator);
  if (slot.photon.flag == SD)
    label_hit(record, get_sensor_copy(params.transport.optics, navigator));
  stored = record;
}

// Returns false if the table is full.
DEVICE bool score_merged_hit(const SimulateParams& params, const Photon& photon,
                             const Navigator& in_sensor) {
  uint64 sensor = get_sensor_index(params.transport.optics, in_sensor);
  HashKey key = {uint64(in_sensor.get_id() + 1), encode_time(photon.time)};
  return merge_hit(params.scorers.merged_hits, {key, 1, sensor << 32 | photon.flag_mask});
}

DEVICE void score_time_bin(const SimulateParams& params, const TrackSlot& slot,
                           const Navigator& in_sensor) {
  const TimeBinScorer& scorer = params.scorers.time_bins;
  double bin = floor((slot.photon.time - scorer.start_time) * scorer.bins_per_ns);
  int64 row_start = get_sensor_index(params.transport.optics, in_sensor) * (scorer.bin_count + 2);
  increment_counter(scorer.counts[row_start + 1 + int(clamp(bin, -1., double(scorer.bin_count)))]);
}

DEVICE void score_hit(const SimulateParams& params, TrackSlot& slot, const Navigator& in_sensor) {
  const TransportParams& transport = params.transport;
  const HitScorer& scorer = params.scorers.hits;
  KERNEL_ASSERT(slot.primary >= params.queue.first_primary &&
                slot.primary < params.queue.end_primary);
  int primary = int(slot.primary - params.queue.first_primary);
  HitSensor sensor = {transport.events[slot.event_index].event_number,
                      get_sensor_copy(transport.optics, in_sensor), in_sensor.get_id(),
                      get_sensor_index(transport.optics, in_sensor)};
  Hit hit = {make_photon_record(transport, slot, in_sensor), sensor, slot.photon.time, primary,
             slot.hit_count++};
  label_hit(hit.photon, sensor.copy);
  scorer.hits[atomic_add(*scorer.hit_count, uint64(1))] = hit;
  scorer.primary_counts[primary] = slot.hit_count;
}

// Scores the step of `length` mm that starts at the navigator's ray.
DEVICE void score_step(const Scorers& scorers, const TrackSlot& slot, const Navigator& navigator,
                       double length) {
  if (uses(USES_VOXEL_SCORES) && scorers.voxels.track_lengths)
    score_track_length(scorers.voxels, slot.primary, navigator.get_world_ray(), length);
}

// Turns a detection into an absorption in the sensor.
DEVICE void cull_hit(const SimulateParams& params, TrackSlot& slot, const Navigator& in_sensor) {
  Photon& photon = slot.photon;
  int point = --photon.point_count;
  if (point < 16) photon.history[0] &= ~(uint64(15) << 4 * point);
  else if (point < HISTORY_POINTS) photon.history[1] &= ~(uint64(15) << 4 * (point - 16));
  photon.flag_mask &= ~(1u << (SD - 1));
  append_flag(photon, SA);
  slot.end_placement = NO_ITEM;
  record_point(params, slot, in_sensor);
}

// Scores a track that has ended. Returns false, and scores nothing, if the host must first enlarge
// or empty a buffer.
DEVICE bool score_track(const SimulateParams& params, int64 slot_index, TrackSlot& slot,
                        const Navigator& navigator) {
  const Scorers& scorers = params.scorers;
  const Photon& photon = slot.photon;
  if (uses(USES_COLLECTION_EFFICIENCY) && scorers.collection.curves && photon.flag == SD &&
      !is_collected(params, slot, navigator))
    cull_hit(params, slot, navigator);
  bool is_detected = photon.flag == SD;
  bool scores_losses = uses(USES_LOSSES) && scorers.losses.counts;
  bool merges_hits = uses(USES_MERGED_HITS) && scorers.merged_hits.table.entries;
  const HashTable& histories = scorers.histories.table;

  // Everything that can fail precedes the first count.
  if (is_detected && scorers.hits.hits &&
      int64(atomic_load(*scorers.hits.hit_count)) >= scorers.hits.capacity)
    return false;
  int64 history_entry = 0, loss_entry = 0;
  if (histories.entries)
    history_entry = find_entry<HistoryEntry>(histories, {photon.history[0], ~photon.history[1]});
  if (scores_losses) loss_entry = find_loss_entry(params, slot, navigator);
  if (history_entry < 0 || loss_entry < 0) return false;
  if (is_detected && merges_hits && !score_merged_hit(params, photon, navigator)) return false;

  score_fate(scorers.fates, slot_index, slot);
  if (histories.entries)
    increment_counter(static_cast<HistoryEntry*>(histories.entries)[history_entry].count);
  if (scores_losses) score_loss(scorers.losses, slot_index, loss_entry);
  if (uses(USES_PHOTON_STATES) && scorers.photon_states.photons)
    score_photon_state(params, slot, navigator);
  if (uses(USES_VOXEL_SCORES))
    score_track_end(scorers.voxels, slot.primary, slot.photon.flag, navigator);
  if (!is_detected || merges_hits) return true;
  // A run that does not merge hits has exactly one of these three scorers.
  if (is_light_map(params)) score_light_map_hit(params, slot, navigator);
  else if (scorers.time_bins.counts) score_time_bin(params, slot, navigator);
  else score_hit(params, slot, navigator);
  return true;
}
