// Traversal of a four-wide BVH. Boxes are float32 and padded, so box tests are conservative.
#pragma once
#include "core/simd.h"
#include "geometry/lanes.h"
#include "geometry/records.h"

constexpr int NO_ITEM = -1;

// The padding covers rounding near a box. This factor on t covers the error that grows with
// distance.
constexpr float BOX_T_SCALE = 1.000001f;

DEVICE bool is_within_bounds(const Bounds& box, fvec3 p, float padding = 0) {
  return max_component(box.low - p) <= padding && max_component(p - box.high) <= padding;
}

// F is float, or a Packet.
template <class F> struct BasicBoxRay {
  Vector<F> inverse, offset;  // the plane at coordinate p is hit at t = p * inverse + offset

  DEVICE BasicBoxRay() : inverse{}, offset{} {}
  template <class T> DEVICE explicit BasicBoxRay(const Ray<T>& ray) {
    inverse = reciprocal_components(ray.direction.template as<F>());
    offset = -(ray.origin.template as<F>() * inverse);
  }

  // Returns the t in [t_min, t_max] at which the ray enters `box`, or infinity.
  DEVICE F find_entry(const Bounds& box, F t_min, F t_max) const {
    Vector<F> a = box.low.as<F>() * inverse + offset, b = box.high.as<F>() * inverse + offset;
    F t_entry = max(max(min(a.x, b.x), min(a.y, b.y)), max(min(a.z, b.z), t_min));
    F t_exit = min(min(max(a.x, b.x), max(a.y, b.y)), min(max(a.z, b.z), t_max));
    return select(t_entry <= t_exit + fabs(t_exit) * (BOX_T_SCALE - 1), t_entry, INFINITY);
  }

  DEVICE Mask<F> is_hit(const Bounds& box, F t_min, F t_max) const {
    return find_entry(box, t_min, t_max) < INFINITY;
  }
};
typedef BasicBoxRay<float> BoxRay;

DEVICE Bounds get_child_bounds(const BvhNode& node, int lane) {
  auto get_corner = [&](int side) {
    const auto& planes = node.planes[side];
    return fvec3{planes[0][lane], planes[1][lane], planes[2][lane]};
  };
  return {get_corner(0), get_corner(1)};
}

struct alignas(8) TraversalEntry {
  int child;
  float entry;
};

// The caller owns the stack's storage: as a member array it would force `size` out of a GPU's
// registers.
struct BvhTraversal {
  TraversalEntry* stack;
  int size;
  int capacity;  // read only by assertions

  template <int CAPACITY>
  DEVICE explicit BvhTraversal(TraversalEntry (&storage)[CAPACITY])
      : stack(storage), size(0), capacity(CAPACITY) {}

  DEVICE void push(int child, float entry) {
    KERNEL_ASSERT(size < capacity);
    stack[size++] = {child, entry};
  }

  // Returns the next item whose box the ray hits, in roughly increasing t, or NO_ITEM. Entries
  // below `stack_base` belong to the traversals of ancestor volumes.
  template <class F>
  DEVICE int find_next_item(const BvhNode* nodes, const BasicBoxRay<F>& ray, Value<F> t_min,
                            Value<F> t_max, int stack_base = 0) {
    t_max = t_max + fabs(t_max) * (BOX_T_SCALE - 1);
    float t_farthest = get_max_lane(t_max);
    while (size > stack_base) {
      TraversalEntry nearest = stack[--size];
      if (nearest.entry > t_farthest) continue;
      while (nearest.child >= 0 && nearest.entry < INFINITY)
        nearest = visit_node(nodes[nearest.child], ray, t_min, t_max);
      if (nearest.entry < INFINITY) return ~nearest.child;
    }
    return NO_ITEM;
  }

  // Returns the nearest child of `node` that the ray hits, and pushes the others that it hits.
  DEVICE TraversalEntry visit_node(const BvhNode& node, const BoxRay& ray, float t_min,
                                   float t_max) {
    auto get_plane_distances = [&](int side, int axis, float inverse, float offset) {
      return multiply_add(load_float4(node.planes[side ^ (inverse < 0)][axis]), inverse, offset);
    };
    fvec3 inverse = ray.inverse, offset = ray.offset;
    Float4 t_entry = max(max(get_plane_distances(0, 0, inverse.x, offset.x),
                             get_plane_distances(0, 1, inverse.y, offset.y)),
                         max(get_plane_distances(0, 2, inverse.z, offset.z), splat(t_min)));
    Float4 t_exit = min(min(get_plane_distances(1, 0, inverse.x, offset.x),
                            get_plane_distances(1, 1, inverse.y, offset.y)),
                        min(get_plane_distances(1, 2, inverse.z, offset.z), splat(t_max)));
    t_exit = abs_components(t_exit) * (BOX_T_SCALE - 1) + t_exit;

    TraversalEntry nearest = {0, INFINITY};
    for_each_lane_less_equal(
        t_entry, t_exit, [&](int lane) { add_child({node.child[lane], t_entry[lane]}, nearest); });
    return nearest;
  }

  // The same for a packet, which hits a child at the least t of its rays.
  template <class F>
  DEVICE TraversalEntry visit_node(const BvhNode& node, const BasicBoxRay<F>& ray, F t_min,
                                   F t_max) {
    TraversalEntry nearest = {0, INFINITY};
    for (int lane = 0; lane < 4 && node.planes[0][0][lane] < INFINITY; lane++) {
      F t_entry = ray.find_entry(get_child_bounds(node, lane), t_min, t_max);
      if (is_any(t_entry < INFINITY))
        add_child({node.child[lane], -get_max_lane(-t_entry)}, nearest);
    }
    return nearest;
  }

  // Keeps the nearer of two children in `nearest`, and pushes the other.
  DEVICE void add_child(TraversalEntry candidate, TraversalEntry& nearest) {
    if (candidate.entry < nearest.entry) swap_values(candidate, nearest);
    KERNEL_ASSERT(!(candidate.entry < INFINITY) || size < capacity);
    if (candidate.entry < INFINITY) stack[size++] = candidate;
  }
};
