// Start points at features that may be much smaller than a cell: straight edges, profile corners
// and boolean operands.
#pragma once
#include "overlaps/projection.h"

constexpr int STARTS_PER_OPERAND = 8;
constexpr int AZIMUTH_COUNT = 12;  // start points around each profile corner
constexpr double AZIMUTH_STEP_COSINE = 0.8660254037844386, AZIMUTH_STEP_SINE = 0.5;

NOINLINE Crossing find_body_crossing(const GeometryTables& geometry, const SearchBody& body,
                                     const Ray<double>& ray, double t_min, double t_max) {
  Ray<double> local = {transform_point_to_local(body.frame, ray.origin),
                       rotate_to_local(body.frame, ray.direction)};
  Crossing crossing = find_next_crossing(geometry, *body.solid, local, t_min, float(t_max), 0);
  crossing.inside ^= body.is_complement;
  return crossing;
}

// The affine maps between a leaf's frame and the search frame.
struct LeafFrame {
  Frame to_search;  // the axes of both maps may be non-orthonormal
  Frame to_leaf;

  DEVICE LeafFrame(const GeometryTables& geometry, const Operation& leaf, const Frame& body_frame) {
    Transform transform =
        leaf.transform >= 0
            ? geometry.transforms[leaf.transform]
            : Transform{{make_unit_vector(0), make_unit_vector(1), make_unit_vector(2)}, {0, 0, 0}};
    double scale = 1 / dot(transform.rows[0], cross(transform.rows[1], transform.rows[2]));
    for (int i = 0; i < 3; i++) {
      to_search.axes[i] = rotate_to_parent(
          body_frame, scale * cross(transform.rows[(i + 1) % 3], transform.rows[(i + 2) % 3]));
      to_leaf.axes[i] = apply_linear(transform, rotate_to_local(body_frame, make_unit_vector(i)));
    }
    to_search.origin = body_frame.origin - rotate_to_parent(to_search, transform.shift);
    to_leaf.origin = -rotate_to_parent(to_leaf, to_search.origin);
  }
};

// Calls visit(point) at the midpoint of each interval of the segment that is inside `other`.
template <class Visit>
DEVICE void trace_edge(const GeometryTables& geometry, const SearchBody& other, dvec3 from,
                       dvec3 to, Visit visit) {
  double end = length(to - from);  // NaN for a degenerate triangle
  Ray<double> ray = {from, (1 / end) * (to - from)};
  for (double t = 0; t < end;) {
    Crossing crossing = find_body_crossing(geometry, other, ray, t, end);
    if (crossing.inside) visit(ray.at((t + min(crossing.t, end)) / 2));
    t = max(crossing.t, t) + SURFACE_TOLERANCE;
  }
}

// Returns whether the ray query, which shares no code with the distances, finds `p` in both bodies.
DEVICE bool is_inside_both(const GeometryTables& geometry, const SearchBody* bodies, dvec3 p) {
  for (int i = 0; i < 2; i++)
    if (!find_body_crossing(geometry, bodies[i], {p, {0.6, 0.64, 0.48}}, 0, INFINITY).inside)
      return false;
  return true;
}

// The faces of a BOX or CONVEX leaf.
DEVICE int count_planes(const Operation& leaf) { return has_kind(leaf, BOX) ? 6 : leaf.count; }
DEVICE Plane get_plane(const GeometryTables& geometry, const Operation& leaf, int i) {
  if (!has_kind(leaf, BOX)) return geometry.planes[leaf.first + i];
  return {(i & 1 ? -1.0 : 1.0) * make_unit_vector(i / 2), get_component(leaf.size, i / 2)};
}

// Calls visit(from, to) for each edge of a BOX or CONVEX leaf, offset inwards by `inset` and
// clipped to the bounding sphere of `region`.
template <class Visit>
DEVICE void for_each_planar_edge(const GeometryTables& geometry, const Operation& leaf,
                                 const Aabb& region, double inset, Visit visit) {
  int count = count_planes(leaf);
  auto get_inset_plane = [&](int i) {
    Plane face = get_plane(geometry, leaf, i);
    return Plane{face.normal, face.distance - inset - dot(face.normal, get_centre(region))};
  };
  for (int i = 0; i < count; i++)
    for (int j = 0; j < i; j++) {
      Plane a = get_inset_plane(i), b = get_inset_plane(j);
      dvec3 direction = cross(a.normal, b.normal);
      if (dot(direction, direction) < 1e-12) continue;
      Ray<double> edge = {(1 / dot(direction, direction)) *
                              cross(a.distance * b.normal - b.distance * a.normal, direction),
                          normalise(direction)};
      double t_first = -get_radius(region), t_last = get_radius(region);
      for (int k = 0; k < count && t_first < t_last; k++) {
        if (k == i || k == j) continue;
        Plane end_plane = get_inset_plane(k);
        double inverse = reciprocal(dot(end_plane.normal, edge.direction));
        double t = (end_plane.distance - dot(end_plane.normal, edge.origin)) * inverse;
        if (inverse > 0) t_last = min(t_last, t);
        else t_first = max(t_first, t);
      }
      if (t_first < t_last && length(edge.origin) <= get_radius(region))
        visit(get_centre(region) + edge.at(t_first), get_centre(region) + edge.at(t_last));
    }
}

// Calls visit_cell(cell, max_distance) for a cell at each feature of `body`, and visit_point(point)
// for each edge point inside `other`. Edges are offset inwards by `inset`, so that they do not run
// along a coincident face of `other`.
template <class VisitCell, class VisitPoint>
DEVICE void for_each_feature(const GeometryTables& geometry, const SearchBody& body,
                             const SearchBody& other, const Aabb& region, double inset,
                             VisitCell visit_cell, VisitPoint visit_point) {
  for (int i = body.solid->first; i < body.solid->end; i++) {
    const Operation& leaf = geometry.operations[i];
    Aabb leaf_region =
        leaf.has_bounds ? clip_box(region, to_aabb(leaf.bounds), body.frame) : region;
    if (is_empty(leaf_region) && leaf.kind == GROUP) i += leaf.count;
    if (is_empty(leaf_region) || leaf.kind == GROUP || leaf.kind == INTERSECTION) continue;
    if (get_radius(leaf_region) < get_radius(region) / 2)
      for (int k = 0; k < STARTS_PER_OPERAND; k++)
        visit_cell(leaf_region, 2 * get_radius(leaf_region));

    LeafFrame frame(geometry, leaf, body.frame);
    Aabb region_in_leaf = transform_box_to_parent(frame.to_leaf, leaf_region);
    auto trace_leaf_edge = [&](dvec3 from, dvec3 to) {
      trace_edge(geometry, other, transform_point_to_parent(frame.to_search, from),
                 transform_point_to_parent(frame.to_search, to), visit_point);
    };
    if (has_kind(leaf, BOX) || has_kind(leaf, CONVEX)) {
      for_each_planar_edge(geometry, leaf, region_in_leaf, inset, trace_leaf_edge);
    } else if (has_kind(leaf, MESH)) {
      for_each_item_in_box<MESH_STACK>(
          geometry.nodes, leaf.first, region_in_leaf, [&](int triangle) {
            dvec3 a = get_vertex(geometry, triangle, 0);
            dvec3 b = get_vertex(geometry, triangle, 1);
            dvec3 c = get_vertex(geometry, triangle, 2);
            for (int k = 0; k < 3; k++, swap_values(a, b), swap_values(b, c)) {
              dvec3 offset = inset * normalise(cross(cross(b - a, c - a), b - a));
              trace_leaf_edge(a + offset, b + offset);
            }
          });
    } else if (has_kind(leaf, REVOLVED)) {
      dvec3 radial_direction =
          normalise(dvec3{get_centre(region_in_leaf).x + 0.8 * SURFACE_TOLERANCE,
                          get_centre(region_in_leaf).y + 0.6 * SURFACE_TOLERANCE, 0});
      for (int k = 0; k < leaf.count * AZIMUTH_COUNT; k++) {
        const ProfileCorner& corner = geometry.corners[leaf.first + k / AZIMUTH_COUNT];
        radial_direction = {
            AZIMUTH_STEP_COSINE * radial_direction.x - AZIMUTH_STEP_SINE * radial_direction.y,
            AZIMUTH_STEP_SINE * radial_direction.x + AZIMUTH_STEP_COSINE * radial_direction.y, 0};
        if (!(corner.radius2 > 0 || (corner.radius2 == 0 && k % AZIMUTH_COUNT == 0))) continue;
        dvec3 p = transform_point_to_parent(
            frame.to_search, sqrt(corner.radius2) * radial_direction + dvec3{0, 0, corner.z});
        Aabb corner_cell = expand_box({p, p}, 100 * SURFACE_TOLERANCE);
        if (has_intersection(corner_cell, leaf_region))
          visit_cell(corner_cell, 2 * get_radius(leaf_region));
      }
    }
  }
}
