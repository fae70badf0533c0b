// Builds four-wide BVHs with the binned surface area heuristic (SAH). It runs on the host only.
#include "geometry/records.h"

namespace {

constexpr int BIN_COUNT = 16;
// Items are binned by each coordinate of their centres, and by size. Without the last key, one
// large item among many small ones would inflate every node above it.
constexpr int KEY_COUNT = 4;
constexpr Bounds EMPTY_BOUNDS = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};

void expand_bounds(Bounds& a, const Bounds& b) {
  a.low = {min(a.low.x, b.low.x), min(a.low.y, b.low.y), min(a.low.z, b.low.z)};
  a.high = {max(a.high.x, b.high.x), max(a.high.y, b.high.y), max(a.high.z, b.high.z)};
}

float get_half_area(const Bounds& box) {
  fvec3 extent = box.high - box.low;
  return extent.x * extent.y + extent.y * extent.z + extent.z * extent.x;
}

struct SortKeys {
  float value[KEY_COUNT];

  explicit SortKeys(const Bounds& box) {
    fvec3 centre = box.low + box.high, extent = box.high - box.low;
    value[0] = centre.x;
    value[1] = centre.y;
    value[2] = centre.z;
    value[3] = extent.x + extent.y + extent.z;
  }
};

struct ItemRange {
  BvhItem *first, *end;
  Bounds bounds;

  ItemRange() {}
  ItemRange(BvhItem* first, BvhItem* end) : first(first), end(end), bounds(EMPTY_BOUNDS) {
    for (BvhItem* item = first; item < end; item++) expand_bounds(bounds, item->bounds);
  }
  int size() const { return end - first; }
};

struct Binning {
  float low[KEY_COUNT], scale[KEY_COUNT];

  explicit Binning(const ItemRange& range) {
    float high[KEY_COUNT];
    for (int key = 0; key < KEY_COUNT; key++) {
      low[key] = INFINITY;
      high[key] = -INFINITY;
    }
    for (BvhItem* item = range.first; item < range.end; item++) {
      SortKeys keys(item->bounds);
      for (int key = 0; key < KEY_COUNT; key++) {
        low[key] = min(low[key], keys.value[key]);
        high[key] = max(high[key], keys.value[key]);
      }
    }
    for (int key = 0; key < KEY_COUNT; key++)
      scale[key] = BIN_COUNT / max(high[key] - low[key], 1e-20f);
  }

  int get_bin(const SortKeys& keys, int key) const {
    return int(min((keys.value[key] - low[key]) * scale[key], BIN_COUNT - 1.f));
  }
};

// Partitions `range` into the two groups of lowest SAH cost, and returns the start of the second.
BvhItem* partition_items(const ItemRange& range) {
  Binning binning(range);
  Bounds bounds[KEY_COUNT][BIN_COUNT];
  int count[KEY_COUNT][BIN_COUNT] = {};
  for (auto& row : bounds)
    for (Bounds& box : row) box = EMPTY_BOUNDS;
  for (BvhItem* item = range.first; item < range.end; item++) {
    SortKeys keys(item->bounds);
    for (int key = 0; key < KEY_COUNT; key++) {
      int bin = binning.get_bin(keys, key);
      expand_bounds(bounds[key][bin], item->bounds);
      count[key][bin]++;
    }
  }

  float best_cost = INFINITY;
  int best_key = -1, best_bin = 0;
  for (int key = 0; key < KEY_COUNT; key++) {
    float cost_above[BIN_COUNT];
    Bounds above = EMPTY_BOUNDS, below = EMPTY_BOUNDS;
    for (int bin = BIN_COUNT - 1, item_count = 0; bin > 0; bin--) {
      expand_bounds(above, bounds[key][bin]);
      item_count += count[key][bin];
      cost_above[bin] = get_half_area(above) * item_count;
    }
    for (int bin = 0, item_count = 0; (item_count += count[key][bin]) < range.size(); bin++) {
      expand_bounds(below, bounds[key][bin]);
      float cost = get_half_area(below) * item_count + cost_above[bin + 1];
      if (item_count > 0 && cost < best_cost) {
        best_cost = cost;
        best_key = key;
        best_bin = bin;
      }
    }
  }
  if (best_key < 0) return range.first + range.size() / 2;

  BvhItem* middle = range.first;
  for (BvhItem* item = range.first; item < range.end; item++)
    if (binning.get_bin(SortKeys(item->bounds), best_key) <= best_bin)
      swap_values(*item, *middle++);
  return middle;
}

// Splits `range` into at most four children, and returns their number.
int split_into_children(const ItemRange& range, ItemRange (&children)[4]) {
  int count = 1;
  children[0] = range;
  while (count < 4) {
    // A child of at most four items is split only if all its items fit in this node.
    int largest_child = -1;
    for (int i = 0; i < count; i++) {
      int size = children[i].size();
      bool should_split = size > 4 || (size > 1 && count + size - 1 <= 4);
      if (should_split && (largest_child < 0 || get_half_area(children[i].bounds) >
                                                    get_half_area(children[largest_child].bounds)))
        largest_child = i;
    }
    if (largest_child < 0) break;
    ItemRange child = children[largest_child];
    BvhItem* middle = child.size() > 4 ? partition_items(child) : child.first + 1;
    children[largest_child] = ItemRange(child.first, middle);
    children[count++] = ItemRange(middle, child.end);
  }
  return count;
}

// Writes the subtree starting at nodes[node_count], and returns the stack size that its traversal
// needs.
int build_subtree(const ItemRange& range, BvhNode* nodes, int& node_count) {
  BvhNode& node = nodes[node_count++];
  ItemRange children[4];
  int count = split_into_children(range, children), child_stack_size = 1;
  for (int lane = 0; lane < 4; lane++) {
    Bounds box = lane < count ? children[lane].bounds : EMPTY_BOUNDS;
    for (int side = 0; side < 2; side++) {
      fvec3 corner = side ? box.high : box.low;
      node.planes[side][0][lane] = corner.x;
      node.planes[side][1][lane] = corner.y;
      node.planes[side][2][lane] = corner.z;
    }
    bool is_inner = lane < count && children[lane].size() > 1;
    node.child[lane] = is_inner ? node_count : lane < count ? ~children[lane].first->item : 0;
    if (is_inner)
      child_stack_size = max(child_stack_size, build_subtree(children[lane], nodes, node_count));
  }
  return child_stack_size + count - 1;
}

void build_trees(const BvhBuildParams& params, int64) {
  int node_count = 0;
  for (int tree = 0; tree < params.tree_count; tree++) {
    params.roots[tree] = node_count;
    ItemRange range(params.items + params.offsets[tree], params.items + params.offsets[tree + 1]);
    params.stack_sizes[tree] = build_subtree(range, params.nodes, node_count);
  }
  params.roots[params.tree_count] = node_count;
}

}  // namespace

KERNEL(bvh_build, BvhBuildParams, build_trees)
