// Operations on axis-aligned and oriented boxes, in float64.
#pragma once
#include "geometry/transforms.h"
#include "overlaps/records.h"

DEVICE double& get_component(dvec3& v, int axis) { return axis == 0 ? v.x : axis == 1 ? v.y : v.z; }
DEVICE double get_component(const dvec3& v, int axis) {
  return axis == 0 ? v.x : axis == 1 ? v.y : v.z;
}
DEVICE double length(dvec3 v) { return sqrt(dot(v, v)); }
DEVICE dvec3 make_unit_vector(int axis) {
  return {double(axis == 0), double(axis == 1), double(axis == 2)};
}
DEVICE dvec3 min_components(dvec3 a, dvec3 b) {
  return {min(a.x, b.x), min(a.y, b.y), min(a.z, b.z)};
}
DEVICE dvec3 max_components(dvec3 a, dvec3 b) {
  return {max(a.x, b.x), max(a.y, b.y), max(a.z, b.z)};
}

DEVICE dvec3 get_centre(const Aabb& cell) { return 0.5 * (cell.low + cell.high); }
DEVICE dvec3 get_half_size(const Aabb& cell) { return 0.5 * (cell.high - cell.low); }
DEVICE double get_radius(const Aabb& cell) { return length(get_half_size(cell)); }
DEVICE bool is_empty(const Aabb& cell) { return !(min_component(cell.high - cell.low) >= 0); }
DEVICE Aabb expand_box(const Aabb& cell, double margin) {
  return {cell.low + -margin, cell.high + margin};
}
DEVICE Aabb to_aabb(const Bounds& box) { return {box.low.as<double>(), box.high.as<double>()}; }
DEVICE bool has_intersection(const Aabb& a, const Aabb& b) {
  return !is_empty({max_components(a.low, b.low), min_components(a.high, b.high)});
}
DEVICE dvec3 clamp_to_box(const Aabb& cell, dvec3 p) {
  return min_components(max_components(p, cell.low), cell.high);
}

DEVICE dvec3 get_corner(const Aabb& cell, int i) {
  return {(i & 1 ? cell.low : cell.high).x, (i & 2 ? cell.low : cell.high).y,
          (i & 4 ? cell.low : cell.high).z};
}

DEVICE Aabb get_child_box(const BvhNode& node, int lane) {
  auto corner = [&](int side) {
    return dvec3{node.planes[side][0][lane], node.planes[side][1][lane],
                 node.planes[side][2][lane]};
  };
  return {corner(0), corner(1)};
}

// Returns one half of `cell`, split across its longest axis.
DEVICE Aabb bisect_box(Aabb cell, bool high_side) {
  dvec3 size = get_half_size(cell);
  int axis = size.x == max_component(size) ? 0 : size.y == max_component(size) ? 1 : 2;
  get_component(high_side ? cell.low : cell.high, axis) = get_component(get_centre(cell), axis);
  return cell;
}

DEVICE Frame make_identity_frame() {
  return {{make_unit_vector(0), make_unit_vector(1), make_unit_vector(2)}, {0, 0, 0}};
}
DEVICE dvec3 transform_point_to_local(const Frame& frame, dvec3 p) {
  return rotate_to_local(frame, p - frame.origin);
}
DEVICE dvec3 transform_point_to_parent(const Frame& frame, dvec3 p) {
  return rotate_to_parent(frame, p) + frame.origin;
}

// Returns `other` in the coordinates of `reference`. Both are given in the same frame.
DEVICE Frame make_relative_frame(const Frame& reference, const Frame& other) {
  return {{rotate_to_local(reference, other.axes[0]), rotate_to_local(reference, other.axes[1]),
           rotate_to_local(reference, other.axes[2])},
          transform_point_to_local(reference, other.origin)};
}

// Returns the axis-aligned bounds of `cell`, which is given in `frame`.
DEVICE Aabb transform_box_to_parent(const Frame& frame, const Aabb& cell) {
  dvec3 half_size = get_half_size(cell);
  dvec3 middle = transform_point_to_parent(frame, get_centre(cell));
  dvec3 projected_radius = half_size.x * abs_components(frame.axes[0]) +
                           half_size.y * abs_components(frame.axes[1]) +
                           half_size.z * abs_components(frame.axes[2]);
  return {middle - projected_radius, middle + projected_radius};
}

// Separating axis test: returns whether the boxes overlap by more than `depth` along all 15 axes.
DEVICE bool is_penetrating(const Aabb& a, const Aabb& b, const Frame& b_in_a, double depth) {
  dvec3 centre_offset = transform_point_to_parent(b_in_a, get_centre(b)) - get_centre(a);
  auto is_separating_axis = [&](dvec3 axis) {
    double projected_radius = dot(abs_components(axis), get_half_size(a)) +
                              dot(abs_components(rotate_to_local(b_in_a, axis)), get_half_size(b));
    return dot(axis, axis) > 1e-12 &&
           projected_radius - fabs(dot(axis, centre_offset)) <= depth * length(axis);
  };
  for (int i = 0; i < 3; i++)
    if (is_separating_axis(make_unit_vector(i)) || is_separating_axis(b_in_a.axes[i])) return false;
  for (int i = 0; i < 9; i++)
    if (is_separating_axis(cross(make_unit_vector(i / 3), b_in_a.axes[i % 3]))) return false;
  return true;
}

// Returns bounds on the intersection of `cell` with `box`, which is given in `frame`.
DEVICE Aabb clip_box(Aabb cell, const Aabb& box, const Frame& frame) {
  Aabb parent_box = transform_box_to_parent(frame, box);
  cell = {max_components(cell.low, parent_box.low), min_components(cell.high, parent_box.high)};
  for (int slab = 0; slab < 3 && !is_empty(cell); slab++) {
    const dvec3 normal = frame.axes[slab];
    const dvec3 middle = get_centre(cell);
    const dvec3 half_size = get_half_size(cell);
    double offset = get_component(get_centre(box), slab) - dot(normal, middle - frame.origin);
    double projected_radius =
        get_component(get_half_size(box), slab) + dot(abs_components(normal), half_size);
    for (int axis = 0; axis < 3; axis++) {
      double slope = get_component(normal, axis);
      if (fabs(slope) < 1e-6) continue;
      double crossing = get_component(middle, axis) + offset / slope;
      double half_width = projected_radius / fabs(slope) - get_component(half_size, axis);
      get_component(cell.low, axis) = max(get_component(cell.low, axis), crossing - half_width);
      get_component(cell.high, axis) = min(get_component(cell.high, axis), crossing + half_width);
    }
  }
  return cell;
}

// Calls visit(item) for each item of a BVH whose box intersects `cell`.
template <int CAPACITY, class Visit>
DEVICE void for_each_item_in_box(const BvhNode* nodes, int root, const Aabb& cell, Visit visit) {
  int stack[CAPACITY + 1], size = 0;
  stack[size++] = root;
  while (size) {
    int node = stack[--size];
    if (node < 0) visit(~node);
    for (int lane = 0; lane < 4 && node >= 0; lane++)
      if (has_intersection(get_child_box(nodes[node], lane), cell)) {
        KERNEL_ASSERT(size <= CAPACITY);
        stack[size++] = nodes[node].child[lane];
      }
  }
}
