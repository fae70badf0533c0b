// The OptiX search over a volume's daughters. Each daughter is an instance of a unit cube, fitted
// to its subtree.
//
// The intersection program visits most daughters directly. It cannot trace, so it queues those that
// need a nested trace, nearest first, and the caller visits them afterwards.
#pragma once
#include "geometry/transforms.h"
#include "optix/launch.h"

struct alignas(8) Candidate {
  float entry;
  int placement;

  DEVICE bool operator<(Candidate other) const {
    return entry < other.entry || (entry == other.entry && placement < other.placement);
  }
};

struct DaughterQueue {
  static constexpr int CAPACITY = 8;
  Candidate candidates[CAPACITY];
  Candidate last_popped;
  double t_shift;  // t of the OptiX ray's origin; `entry` values are relative to it
  float margin;    // prevents a trace from ending exactly on a box
  int count, popped_count;
  bool has_more;  // whether another trace may find more candidates

  DEVICE void reset() {
    last_popped = {0, NO_ITEM};
    count = popped_count = 0;
    has_more = true;
  }
  DEVICE bool is_full() const { return count == CAPACITY; }

  // Converts the search's `t_max` to a distance along the OptiX ray.
  DEVICE float to_trace_distance(float t_max) const {
    return float(t_max - t_shift) + fabs(t_max) * (BOX_T_SCALE - 1) + margin;
  }

  // Keeps the nearest CAPACITY candidates that have not been popped. The next trace finds any that
  // are evicted.
  DEVICE void insert_candidate(Candidate candidate) {
    if (!(last_popped < candidate) || (is_full() && !(candidate < candidates[CAPACITY - 1])))
      return;
    int slot = is_full() ? CAPACITY - 1 : count++;
    NO_UNROLL for (; slot > 0 && candidate < candidates[slot - 1]; slot--)
      candidates[slot] = candidates[slot - 1];
    candidates[slot] = candidate;
  }

  template <class Search>
  DEVICE void trace_instances(const Traversable& instances, const Ray<double>& ray, double t_min,
                              Search& search) {
    // The last factor corrects for a photon's direction, which has unit length only in float32.
    double t_closest =
        dot(instances.centre - ray.origin, ray.direction) * (2 - dot(ray.direction, ray.direction));
    dvec3 offset = ray.at(t_closest) - instances.centre;
    t_shift = max(t_min, t_closest - instances.radius);
    margin = 1e-6f * instances.radius;
    float t_end =
        min(to_trace_distance(search.t_max), float(t_closest - t_shift) + instances.radius);
    if (dot(offset, offset) < square(double(instances.radius)) && last_popped.entry < t_end)
      trace_traversable(instances, {ray.at(t_shift), ray.direction}, last_popped.entry, t_end, 0,
                        this, &search);
    has_more = is_full();
  }

  // For a few daughters, the software BVH is faster than a trace.
  DEVICE void collect_from_bvh(const GeometryTables& geometry, const Volume& volume,
                               const Ray<double>& ray, float t_min, float t_max) {
    TraversalEntry stack[CAPACITY];
    BvhTraversal traversal(stack);
    if (volume.daughter_count) traversal.push(volume.root, -INFINITY);
    BoxRay box_ray = make_daughter_box_ray(geometry, volume, ray);
    NO_UNROLL for (int item; (item = traversal.find_next_item(geometry.nodes, box_ray, t_min,
                                                              t_max)) != NO_ITEM;) {
      KERNEL_ASSERT(count < CAPACITY);
      candidates[count++] = {-INFINITY, item};
    }
    t_shift = margin = 0;
    has_more = false;
  }

  // Returns the next daughter that the caller must visit, or NO_ITEM.
  template <class Search>
  DEVICE int pop_daughter(const GeometryTables& geometry, int volume, const Ray<double>& ray,
                          double t_min, Search& search) {
    if (popped_count == count && has_more) {
      count = popped_count = 0;
      if (launch.daughter_instances[volume].handle)
        trace_instances(launch.daughter_instances[volume], ray, t_min, search);
      else collect_from_bvh(geometry, geometry.volumes[volume], ray, float(t_min), search.t_max);
    }
    if (popped_count == count) return NO_ITEM;
    last_popped = candidates[popped_count++];
    return last_popped.entry <= to_trace_distance(search.t_max) ? last_popped.placement : NO_ITEM;
  }
};

// Calls search.visit for every daughter of `volume` whose box the ray hits within search.t_max.
template <class Search>
DEVICE void trace_daughters(const GeometryTables& geometry, int volume, Search& search) {
  DaughterQueue queue;
  queue.reset();
  NO_UNROLL for (int item;
                 (item = queue.pop_daughter(geometry, volume, search.ray, 0, search)) != NO_ITEM;)
    search.visit(geometry, item);
}
