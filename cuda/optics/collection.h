// The collection efficiency of a sensor, as a function of the polar angle of a hit's position in the
// sensor's frame. Opticks models the photocathodes of JUNO's PMTs in this way.
#pragma once
#include "optics/light_map.h"

DEVICE float get_collection_efficiency(const CollectionScorer& scorer, const Navigator& in_sensor) {
  SelectionTable selection = scorer.selections;
  NO_UNROLL for (int curve = 0; curve < scorer.curve_count; curve++) {
    if (is_selected(selection, in_sensor.path, in_sensor.depth)) {
      auto position = in_sensor.ray.origin;
      float radius = sqrt(square(float(position.x)) + square(float(position.y)));
      Optics tables = {};
      tables.rows = scorer.rows;
      tables.guides = scorer.guides;
      float angle = atan2f(radius, float(position.z)) * (180 / PI);
      return look_up(tables, scorer.curves[curve], angle)[0];
    }
    selection.entries += scorer.entries_per_curve;
  }
  return 1;
}

// The draw comes from the far end of the primary's stream, and does not advance it. A repeated call
// therefore has the same result, and all tracks are those of a run with no collection efficiency.
DEVICE bool is_collected(const SimulateParams& params, const TrackSlot& slot,
                         const Navigator& in_sensor) {
  EventRange event = params.transport.events[slot.event_index];
  int64 stream_id = is_light_map(params) ? get_voxel_stream_id(params, slot.primary)
                                         : slot.primary - event.first_primary;
  float u = generate_draws(~slot.draw_count, event.seed, event.event_number, stream_id).draws[0].a;
  return u < get_collection_efficiency(params.scorers.collection, in_sensor);
}
