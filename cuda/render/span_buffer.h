// The nearest spans of a ray inside volumes, which one traversal collects in any order. They give
// the successive surfaces of a translucent image without a traversal for each.
#pragma once
#include "geometry/solids/spans.h"
#include "render/scene_traversal.h"
#include "render/surface_hit.h"

constexpr float OPAQUE_ATTENUATION = 1e3f;

// Returns -log2 of the transmittance of one span. Inside a drawn mother, its exit adds a layer too.
DEVICE float estimate_attenuation(const Appearance& appearance, bool is_mother_drawn) {
  if (appearance.flags & DRAWN && is_opaque(appearance)) return OPAQUE_ATTENUATION;
  return -log2f(max(1 - get_opacity(appearance), 1e-3f)) *
         (bool(appearance.flags & DRAWN) + 0.5f * is_mother_drawn);
}

struct alignas(16) VolumeSpan {
  SpanFace entry, exit;
  int64 id;
  int appearance_index;
};

// The caller owns the storage, so that the other fields of a SpanBuffer stay in a GPU's registers.
struct SpanStorage {
  static constexpr int CAPACITY = 32;
  struct alignas(8) Key {
    float t_entry;
    unsigned short slot;
    unsigned short attenuation;  // in 1/ATTENUATION_SCALE
  } keys[CAPACITY];              // sorted by t_entry
  VolumeSpan spans[CAPACITY];
};

struct SpanBuffer {
  static constexpr float ATTENUATION_SCALE = 64;

  SpanStorage* storage;
  int count = 0;
  unsigned passed_spans = 0;  // a bit for each key whose span is behind the ray's position
  float t_limit = -INFINITY;  // it has every span that starts before this
  int spare_attenuation = 0;  // how much more the spans may attenuate before t_limit is lowered
  int max_attenuation = 0;

  // Empties the buffer for a traversal. Spans behind `attenuation`, in -log2 of transmittance, are
  // not expected to be visible; if they are, another traversal finds them.
  DEVICE void reset(float attenuation) {
    count = passed_spans = 0;
    t_limit = INFINITY;
    spare_attenuation = max_attenuation = int(ATTENUATION_SCALE * attenuation);
  }

  DEVICE void insert_span(const VolumeSpan& span, float attenuation) {
    SpanStorage::Key* keys = storage->keys;
    SpanStorage::Key key = {float(span.entry.t), (unsigned short)count,
                            (unsigned short)(ATTENUATION_SCALE * attenuation)};
    if (key.t_entry > t_limit) return;
    if (count == SpanStorage::CAPACITY) {
      SpanStorage::Key last = keys[count - 1];
      t_limit = min(t_limit, max(key.t_entry, last.t_entry));
      if (key.t_entry >= last.t_entry) return;
      key.slot = last.slot;
      count--;
    }
    storage->spans[key.slot] = span;
    int index = count++;
    NO_UNROLL for (; index > 0 && keys[index - 1].t_entry > key.t_entry; index--)
      keys[index] = keys[index - 1];
    keys[index] = key;
    spare_attenuation = max(spare_attenuation - key.attenuation, -1);
    if (spare_attenuation < 0) limit_to_visible_spans();
  }

  DEVICE void limit_to_visible_spans() {
    int index = 0;
    NO_UNROLL for (int sum = 0; (sum += storage->keys[index].attenuation) <= max_attenuation;)
      if (++index == count) return;
    SpanStorage::Key key = storage->keys[index];
    t_limit = min(t_limit,
                  key.t_entry * square(BOX_T_SCALE) + 4 * storage->spans[key.slot].entry.t_error);
  }

  // Sets `nearest` to the result of NearestSurface for `interval`, which continues the
  // traversal's. Returns false if that depends on spans that are not in the buffer.
  DEVICE bool find_nearest_surface(const RayInterval& interval, fvec3 direction,
                                   SurfaceHit& nearest) {
    nearest = make_miss();
    if (t_limit == -INFINITY) return false;
    float t_max = INFINITY;
    auto is_crossed = [&](const SpanFace& face) {
      return !(get_difference(face.t, interval.t_min) > face.t_error + interval.t_error);
    };
    unsigned pending_spans = ~passed_spans & make_low_mask(count);
    NO_UNROLL for (; pending_spans; pending_spans &= pending_spans - 1) {
      int index = find_lowest_bit(pending_spans);
      SpanStorage::Key key = storage->keys[index];
      if (key.t_entry > t_max) break;
      const VolumeSpan& span = storage->spans[key.slot];
      bool is_inside = is_crossed(span.entry);
      if (is_inside && is_crossed(span.exit)) {
        passed_spans |= 1u << index;
        continue;
      }
      const SpanFace& face = is_inside ? span.exit : span.entry;
      SurfaceHit hit = {face.t,  face.normal,           0,         face.t_error,
                        span.id, span.appearance_index, !is_inside};
      if (is_inside && interval.is_capped) hit = make_cap(interval, span.id, span.appearance_index);
      if (!(hit.t < INFINITY && nearest.is_hidden_by(hit))) continue;
      nearest = hit;
      t_max = float(hit.t) * BOX_T_SCALE + 2 * float(hit.t_error);
    }
    nearest.normal_error =
        nearest.t_error > 0
            ? nearest.t_error * max(dot(nearest.normal, direction), float(MIN_GRAZING_COSINE))
            : interval.normal_error;
    return t_max <= t_limit;
  }
};

// The Collector that fills a SpanBuffer.
struct SpanCollector {
  typedef real Lanes;

  const Appearance* entries;
  RayInterval interval;
  SpanBuffer buffer;
  float t_max;

  template <class Rotations>
  DEVICE bool intersect_solid(const GeometryTables& geometry, const VolumeCopy& copy,
                              const SceneLevel<real>& level, Rotations for_each_rotation) {
    bool has_span = false;
    auto add_local_span = [&](SpanFace entry, SpanFace exit) {
      has_span = true;
      for_each_rotation([&](const Frame& frame) {
        entry.normal = rotate_to_parent(frame, entry.normal);
        exit.normal = rotate_to_parent(frame, exit.normal);
      });
      add_span(copy, level.id, entry, exit);
    };
    if (!for_each_solid_span(geometry, geometry.volumes[copy.placement->volume].solid, level.ray,
                             interval.t_min, t_max, interval.normal_error, add_local_span))
      t_max = buffer.t_limit = -INFINITY;
    return has_span;
  }

  DEVICE void add_span(const VolumeCopy& copy, int64 id, SpanFace entry, SpanFace exit) {
    float attenuation = estimate_attenuation(entries[copy.appearance_index], copy.is_mother_drawn);
    buffer.insert_span({entry, exit, id, copy.appearance_index},
                       entry.t > -INFINITY ? attenuation : 0);
    t_max = min(t_max, buffer.t_limit);
  }
};

// Fills `buffer`, which has been reset, with the nearest spans in `interval`.
DEVICE void collect_spans(const Scene& scene, const Beam* beam, const Ray<wide>& ray,
                          const RayInterval& interval, SpanBuffer& buffer, int& cost) {
  SpanCollector collector = {scene.appearances.entries, interval, buffer, interval.t_max};
  search_scene(scene, beam, ray, collector, cost);
  for_each_enclosing_copy(beam, clamp(collector.t_max, 0.f, 1e30f),
                          [&](const VolumeCopy& copy, int64 id, bool) {
                            collector.add_span(copy, id, {-INFINITY}, {INFINITY});
                          });
  buffer = collector.buffer;
}
