// A search for a plane that separates two small solids, by Gilbert's algorithm on their convex
// hulls. For curved solids that nearly touch, it is far cheaper than a partition of space.
#pragma once
#include "overlaps/features.h"

constexpr int MAX_HULL_OPERATIONS = 16;
constexpr int MAX_HULL_ITERATIONS = 12;

// The point that is furthest along a direction, and its dot product with that direction.
struct Support {
  double height;
  dvec3 point;

  DEVICE void add_point(dvec3 direction, dvec3 p) {
    if (dot(direction, p) > height) *this = {dot(direction, p), p};
  }
};

DEVICE dvec3 get_radial_direction(dvec3 p) {
  return p.x || p.y ? normalise(dvec3{p.x, p.y, 0}) : make_unit_vector(0);
}

DEVICE Support get_revolved_support(const ProfileCorner* corners, int count, dvec3 direction) {
  const dvec3 outward = get_radial_direction(direction);
  const double radial = dot(direction, outward);
  Support support = {-INFINITY};
  auto add_ring = [&](double radius2, double z) {
    support.add_point(direction, sqrt(max(radius2, 0.0)) * outward + dvec3{0, 0, z});
  };
  for (int i = 0; i < count; i++) {
    const ProfileCorner& edge = corners[i];
    if (edge.radius2 < 0) continue;
    add_ring(edge.radius2, edge.z);
    if (!i || corners[i - 1].z == edge.z || is_straight(edge)) continue;
    if (edge.a >= 0) return {INFINITY};
    double centre = edge.middle - edge.b / edge.a, radius2 = get_conic_radius2(edge, centre);
    double axial2 = -radius2 / edge.a;  // the ellipse's semi-axis along z, squared
    double z = centre + axial2 * direction.z /
                            sqrt(radius2 * radial * radial + axial2 * direction.z * direction.z);
    if ((z - corners[i - 1].z) * (z - edge.z) < 0) add_ring(get_conic_radius2(edge, z), z);
  }
  return support;
}

// Returns the support of a superset of `body`; its height is infinite if none is known.
DEVICE Support get_support(const GeometryTables& geometry, const SearchBody& body,
                           dvec3 direction) {
  Support stack[MAX_HULL_OPERATIONS][2];  // of each value, and of its complement
  int size = 0;
  for (int i = body.solid->first; i < body.solid->end; i++) {
    const Operation& operation = geometry.operations[i];
    if (operation.kind == GROUP) continue;
    Support inside = {INFINITY}, outside = {INFINITY};
    if (operation.kind == INTERSECTION) {
      const Support *a = stack[--size], *b = stack[--size];
      inside = a[0].height < b[0].height ? a[0] : b[0];
      outside = a[1].height > b[1].height ? a[1] : b[1];
    } else if (operation.kind == REVOLVED || operation.kind == BOX) {
      Frame frame = LeafFrame(geometry, operation, body.frame).to_search;
      dvec3 local = rotate_to_local(frame, direction), half = operation.size;
      dvec3 corner = {copysign(half.x, local.x), copysign(half.y, local.y),
                      copysign(half.z, local.z)};
      inside = operation.kind == BOX ? Support{dot(local, corner), corner}
                                     : get_revolved_support(geometry.corners + operation.first,
                                                            operation.count, local);
      inside = {inside.height + dot(direction, frame.origin),
                transform_point_to_parent(frame, inside.point)};
    }
    stack[size][operation.inverted] = inside;
    stack[size++][!operation.inverted] = outside;
  }
  return stack[0][0];
}

// Returns whether a separating plane is found. `offset` is from inside body 0 to inside body 1.
NOINLINE bool are_hulls_separate(const GeometryTables& geometry, const SearchBody* bodies,
                                 dvec3 offset) {
  for (int i = 0; i < 2; i++)
    if (bodies[i].solid->end - bodies[i].solid->first > MAX_HULL_OPERATIONS) return false;
  for (int iteration = 0; iteration < MAX_HULL_ITERATIONS && dot(offset, offset) > 0; iteration++) {
    dvec3 direction = normalise(offset);
    Support a = get_support(geometry, bodies[0], direction);
    Support b = get_support(geometry, bodies[1], -direction);
    if (!(a.height + b.height < INFINITY)) return false;
    if (a.height + b.height <= SURFACE_TOLERANCE) return true;
    ClosestPoint shortest = {{0, 0, 0}};
    shortest.add_segment(offset, b.point - a.point);
    offset = -shortest.direction;
  }
  return false;
}
