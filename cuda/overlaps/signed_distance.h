// Signed distance from a point to a solid's surface, positive inside.
//
// As with Geant4's safety distances, a boolean takes the minimum or maximum over its operands. That
// can underestimate the magnitude, and is zero on a face that the boolean removes, but the sign is
// always correct.
#pragma once
#include "geometry/solids/solid.h"
#include "overlaps/boxes.h"

constexpr int CONIC_ITERATIONS = 5;
constexpr double SAFETY_FACTOR = 0.5;  // turns an estimated distance into a lower bound

struct SignedDistance {
  double value;
  double lower_bound;  // a bound on the magnitude that allows for curved or scaled faces
  dvec3 gradient;      // unit length

  DEVICE SignedDistance operator-() const { return {-value, -lower_bound, -gradient}; }
};

DEVICE SignedDistance intersect_distances(const SignedDistance& a, const SignedDistance& b) {
  return {min(a.value, b.value), min(a.lower_bound, b.lower_bound),
          a.value < b.value ? a.gradient : b.gradient};
}

// Accumulates the surface point that is closest to `query`.
struct ClosestPoint {
  dvec3 query;
  double distance2 = INFINITY;
  dvec3 direction = {1, 0, 0};  // from the closest point towards `query`, of any length

  DEVICE void add_point(dvec3 point) { add_point(point, query - point); }
  // For a point on a face, `normal` gives the direction: at tiny distances the offset is dominated
  // by rounding.
  DEVICE void add_point(dvec3 point, dvec3 normal) {
    dvec3 offset = query - point;
    if (!(dot(offset, offset) < distance2)) return;
    distance2 = dot(offset, offset);
    if (dot(normal, normal) > 0) direction = dot(normal, offset) < 0 ? -normal : normal;
  }
  DEVICE void add_segment(dvec3 a, dvec3 b) {
    add_point(a + clamp(dot(query - a, b - a) / dot(b - a, b - a), 0.0, 1.0) * (b - a));
  }
  DEVICE bool may_be_closer_in(const Aabb& box) const {
    dvec3 offset = query - clamp_to_box(box, query);
    return dot(offset, offset) < distance2;
  }
  DEVICE SignedDistance get_distance(bool inside) const {
    SignedDistance distance = {sqrt(distance2), sqrt(distance2), normalise(direction)};
    return inside ? distance : -distance;
  }
};

DEVICE SignedDistance get_box_distance(dvec3 size, dvec3 p) {
  dvec3 face_distance = size - abs_components(p);
  dvec3 axis = Slabs::select_axis(face_distance, min_component(face_distance));
  return {min_component(face_distance), min_component(face_distance),
          dot(axis, p) > 0 ? -axis : axis};
}

DEVICE SignedDistance get_convex_distance(const Plane* planes, int count, dvec3 p) {
  SignedDistance nearest = {INFINITY, INFINITY, {1, 0, 0}};
  for (int i = 0; i < count; i++) {
    double face_distance = planes[i].distance - dot(planes[i].normal, p);
    if (face_distance < nearest.value) nearest = {face_distance, face_distance, -planes[i].normal};
  }
  return nearest;
}

// Profiles use the coordinates (radius, 0, z). Rotates the gradient from that plane to the azimuth
// of `p`.
DEVICE SignedDistance rotate_to_azimuth(dvec3 p, double rho, SignedDistance distance) {
  dvec3 outward = rho > 0 ? dvec3{p.x / rho, p.y / rho, 0} : make_unit_vector(0);
  distance.gradient = distance.gradient.x * outward + dvec3{0, 0, distance.gradient.z};
  return distance;
}

DEVICE double get_conic_radius2(const ProfileCorner& edge, double z) {
  return (edge.a * (z - edge.middle) + 2 * edge.b) * (z - edge.middle) + edge.c;
}

DEVICE bool is_straight(const ProfileCorner& edge) {
  return edge.c > 0 && fabs(edge.b * edge.b - edge.a * edge.c) <= 1e-12 * edge.b * edge.b;
}

// Iteratively projects onto the conic along the normal at the previous estimate, which is exact in
// one step for a circle. Returns a lower bound on the distance to the conic.
DEVICE double add_conic(const ProfileCorner& edge, dvec3 from, dvec3 to, ClosestPoint& closest) {
  auto get_gradient = [&](dvec3 q) {
    return dvec3{q.x, 0, -(edge.a * (q.z - edge.middle) + edge.b)};
  };
  dvec3 p = closest.query;
  dvec3 slope = get_gradient(p);
  dvec3 direction = normalise(slope + dvec3{1e-100, 0, 0});
  double c = p.x * p.x - get_conic_radius2(edge, p.z);
  ClosestPoint conic_closest = {p};
  bool has_converged = false;
  for (int iteration = 0; iteration < CONIC_ITERATIONS && !has_converged; iteration++) {
    double a = direction.x * direction.x - edge.a * direction.z * direction.z;
    double b = dot(slope, direction);
    double discriminant = b * b - a * c;
    dvec3 q =
        p + (discriminant > 0 ? -c / (b + copysign(sqrt(discriminant), b)) : -b / a) * direction;
    double z = clamp(q.z, min(from.z, to.z), max(from.z, to.z));
    bool is_on_curve = discriminant > 0 && z == q.z;
    q = {is_on_curve ? fabs(q.x) : sqrt(max(get_conic_radius2(edge, z), 0.0)), 0, z};
    dvec3 normal = normalise(get_gradient(q));
    has_converged = dot(normal, direction) > 1 - 1e-5;
    direction = normal;
    conic_closest.add_point(q, is_on_curve ? normal : p - q);
  }
  conic_closest.add_point(from);
  conic_closest.add_point(to);
  if (conic_closest.distance2 < closest.distance2) closest = conic_closest;
  // Inside an ellipse, more than one normal passes through a point.
  bool is_unique = edge.a == -1 || (edge.a <= 0 && c > 0);
  return (has_converged && is_unique ? 0.99 : SAFETY_FACTOR) * sqrt(conic_closest.distance2);
}

DEVICE SignedDistance get_revolved_distance(const ProfileCorner* corners, int count, dvec3 point) {
  double rho = sqrt(point.x * point.x + point.y * point.y), lower_bound = INFINITY;
  auto get_corner_position = [&](int i) {
    return dvec3{sqrt(corners[i].radius2), 0, corners[i].z};
  };
  dvec3 p = {rho, 0, point.z}, from = get_corner_position(0);
  ClosestPoint closest = {p};
  bool inside = false;
  for (int i = 1; i < count; i++) {
    const ProfileCorner& edge = corners[i];
    bool is_run = edge.radius2 < 0;
    if (is_run && closest.may_be_closer_in({{edge.a, 0, edge.z}, {edge.b, 0, edge.middle}}))
      continue;
    if (is_run) i += int(edge.c);
    dvec3 to = get_corner_position(i), edge_vector = to - from;
    if ((from.z <= p.z) != (to.z <= p.z))
      inside ^= is_run ? rho < edge.a : rho * rho < get_conic_radius2(edge, p.z);
    if (!is_run && (edge_vector.z == 0 || is_straight(edge))) {
      double fraction = dot(p - from, edge_vector) / dot(edge_vector, edge_vector);
      if (fraction > 0 && fraction < 1)
        closest.add_point(from + fraction * edge_vector, {edge_vector.z, 0, -edge_vector.x});
      else closest.add_point(fraction > 0 ? to : from);
    } else if (!is_run) {
      lower_bound = min(lower_bound, add_conic(edge, from, to, closest));
    }
    from = to;
  }
  SignedDistance distance = closest.get_distance(true);
  distance.lower_bound = min(distance.lower_bound, lower_bound);
  return rotate_to_azimuth(point, rho, inside ? distance : -distance);
}

DEVICE SignedDistance get_torus_distance(double major_radius, double outer_radius,
                                         double inner_radius, dvec3 p) {
  double rho = sqrt(p.x * p.x + p.y * p.y);
  ClosestPoint ring = {{rho, 0, p.z}};
  ring.add_point({major_radius, 0, 0});
  SignedDistance ring_distance = ring.get_distance(true);
  SignedDistance distance = {outer_radius - ring_distance.value, outer_radius - ring_distance.value,
                             -ring_distance.gradient};
  if (inner_radius > 0)
    distance =
        intersect_distances(distance, {ring_distance.value - inner_radius,
                                       ring_distance.value - inner_radius, ring_distance.gradient});
  return rotate_to_azimuth(p, rho, distance);
}

DEVICE SignedDistance get_ruled_distance(const Ruling& ruling, dvec3 p) {
  ImplicitValue implicit = RuledSurface{ruling}(p);
  double scale = -reciprocal(length(implicit.gradient));
  return {scale * implicit.value, SAFETY_FACTOR * scale * implicit.value,
          scale * implicit.gradient};
}

DEVICE void add_triangle(dvec3 a, dvec3 b, dvec3 c, ClosestPoint& closest) {
  dvec3 p = closest.query, normal = cross(b - a, c - a);
  double height = dot(p - a, normal), area2 = dot(normal, normal);
  if (!(height * height < closest.distance2 * area2)) return;
  auto test_edge = [&](dvec3 from, dvec3 to) {
    bool is_beyond = dot(cross(to - from, p - from), normal) < 0;
    if (is_beyond) closest.add_segment(from, to);
    return int(is_beyond);
  };
  if (!(test_edge(a, b) + test_edge(b, c) + test_edge(c, a)))
    closest.add_point(p - (height / area2) * normal, normal);
}

DEVICE dvec3 get_vertex(const GeometryTables& geometry, int triangle, int corner) {
  return geometry.vertices[geometry.triangles[3 * triangle + corner]];
}

DEVICE bool is_inside_mesh(const GeometryTables& geometry, int root, dvec3 p) {
  IntersectionAccumulator hits = {{p, {0.48, 0.6, 0.64}}};
  intersect_mesh(geometry, root, hits);
  return hits.inside;
}

DEVICE SignedDistance get_mesh_distance(const GeometryTables& geometry, int root, dvec3 p) {
  ClosestPoint closest = {p};
  TraversalEntry stack[MESH_STACK + 1];
  int size = 0;
  stack[size++] = {root, 0};
  while (size) {
    TraversalEntry next = stack[--size];
    if (next.entry > closest.distance2 * BOX_T_SCALE) continue;
    if (int item = ~next.child; item >= 0) {
      add_triangle(get_vertex(geometry, item, 0), get_vertex(geometry, item, 1),
                   get_vertex(geometry, item, 2), closest);
      continue;
    }
    const BvhNode& node = geometry.nodes[next.child];
    for (int lane = 0, first = size; lane < 4; lane++) {
      Aabb box = get_child_box(node, lane);
      dvec3 offset = p - clamp_to_box(box, p);
      if (box.low.x > box.high.x || dot(offset, offset) > closest.distance2) continue;
      KERNEL_ASSERT(size <= MESH_STACK);
      stack[size++] = {node.child[lane], float(dot(offset, offset))};
      for (int i = size - 1; i > first && stack[i].entry > stack[i - 1].entry; i--)
        swap_values(stack[i], stack[i - 1]);
    }
  }
  return closest.get_distance(is_inside_mesh(geometry, root, p));
}

DEVICE SignedDistance get_leaf_distance(const GeometryTables& geometry, const Operation& leaf,
                                        dvec3 p) {
  const Transform* transform = leaf.transform >= 0 ? geometry.transforms + leaf.transform : nullptr;
  if (transform) p = apply_linear(*transform, p) + transform->shift;
  SignedDistance distance = {};
  if (has_kind(leaf, REVOLVED))
    distance = get_revolved_distance(geometry.corners + leaf.first, leaf.count, p);
  else if (has_kind(leaf, BOX)) distance = get_box_distance(leaf.size, p);
  else if (has_kind(leaf, CONVEX))
    distance = get_convex_distance(geometry.planes + leaf.first, leaf.count, p);
  else if (has_kind(leaf, MESH)) distance = get_mesh_distance(geometry, leaf.first, p);
  else if (has_kind(leaf, TORUS))
    distance = get_torus_distance(leaf.size.x, leaf.size.y, leaf.size.z, p);
  else if (has_kind(leaf, RULED)) distance = get_ruled_distance(geometry.rulings[leaf.first], p);
  if (!transform) return distance;

  const dvec3* rows = transform->rows;
  dvec3 gradient =
      distance.gradient.x * rows[0] + distance.gradient.y * rows[1] + distance.gradient.z * rows[2];
  double scale = 1 / length(gradient), max_scale2 = 0;  // Gershgorin bound on the squared scale
  for (int i = 0; i < 3; i++)
    max_scale2 = max(max_scale2, dot(abs_components(apply_linear(*transform, rows[i])), {1, 1, 1}));
  return {distance.value * scale, distance.lower_bound / sqrt(max_scale2), scale * gradient};
}

// An operand whose bounds are further than `cull_distance` is replaced by its bounds.
NOINLINE SignedDistance get_signed_distance(const GeometryTables& geometry, const Solid& solid,
                                            dvec3 p, double cull_distance) {
  SignedDistance stack[BOOLEAN_STACK + 1];
  int size = 0;
  for (int i = solid.first; i < solid.end; i++) {
    const Operation& operation = geometry.operations[i];
    if (operation.kind == INTERSECTION) {
      size--;
      stack[size - 1] = intersect_distances(stack[size - 1], stack[size]);
    } else {
      ClosestPoint box = {p};
      if (operation.has_bounds) box.add_point(clamp_to_box(to_aabb(operation.bounds), p));
      bool is_culled = operation.has_bounds && box.distance2 > cull_distance * cull_distance;
      if (operation.kind == GROUP) {
        if (!is_culled) continue;
        i += operation.count;
      }
      KERNEL_ASSERT(size <= BOOLEAN_STACK);
      stack[size++] =
          is_culled ? box.get_distance(false) : get_leaf_distance(geometry, operation, p);
    }
    if (operation.inverted) stack[size - 1] = -stack[size - 1];
  }
  return stack[0];
}

// Returns whether `solid` is convex with an exact distance: an intersection of half-spaces,
// spheres, and full cylinders and cones.
DEVICE bool is_convex(const GeometryTables& geometry, const Solid& solid) {
  for (int i = solid.first; i < solid.end; i++) {
    const Operation& operation = geometry.operations[i];
    if (operation.inverted || has_kind(operation, MESH) || has_kind(operation, TORUS) ||
        has_kind(operation, RULED))
      return false;
    if (!has_kind(operation, REVOLVED)) continue;
    const ProfileCorner* c = geometry.corners + operation.first;
    bool has_flat_ends =
        operation.count == 4 && c[0].z == c[1].z && c[2].z == c[3].z && is_straight(c[2]);
    bool is_sphere = operation.count == 2 && c[1].a == -1;
    if (c[0].radius2 > 0 || !(is_sphere || (has_flat_ends && c[3].radius2 == 0))) return false;
  }
  return true;
}
