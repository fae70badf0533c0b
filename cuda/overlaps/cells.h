// A cell of a space partition, and its classification against the leaves of a solid. A cell is a
// convex polytope, restricted to one side of each of a list of curved walls. A `margin` is the
// distance by which a cell may cross a face and still count as being on one side of it.
#pragma once
#include "overlaps/hulls.h"
#include "overlaps/polytope.h"

constexpr int MAX_SPLITTING_TRIANGLES = 24;  // a cell that more triangles cross is bisected

// A leaf of one of the two solids, with a cache of one cell in its frame.
struct PlacedLeaf {
  const Operation* operation;
  LeafFrame frame;
  double margin_scale;  // a lower bound on the leaf-frame length of a unit vector
  int cell_id = -1;
  Points vertices;
  Aabb bounds;
  bool has_radii;
  Interval radii;  // contains the distances from the z axis
  dvec3 outward;   // a horizontal unit vector towards the point that is nearest to that axis

  PlacedLeaf(const GeometryTables& geometry, const Operation& leaf, const Frame& body_frame)
      : operation(&leaf), frame(geometry, leaf, body_frame) {
    const dvec3* axes = frame.to_search.axes;
    margin_scale = 1 / sqrt(dot(axes[0], axes[0]) + dot(axes[1], axes[1]) + dot(axes[2], axes[2]));
  }

  Plane to_search_frame(const Plane& plane) const {
    dvec3 normal = rotate_to_local(frame.to_leaf, plane.normal);
    double scale = 1 / length(normal);
    return {scale * normal, scale * (plane.distance - dot(plane.normal, frame.to_leaf.origin))};
  }
};

// The surface f = 0 in a leaf's frame. For a torus of minor radius `torus_radius`, f is the signed
// distance. Otherwise f = x^2 + y^2 - radius^2(z), with the coefficients of `edge`.
struct Wall {
  PlacedLeaf* leaf;
  ProfileCorner edge;
  double torus_radius;

  bool is_convex() const { return !torus_radius && (edge.a <= 0 || is_straight(edge)); }

  // The symmetric form with f(p) = form(p, p). Over a polytope, f is a convex combination of the
  // form's values at all pairs of vertices.
  double evaluate_form(dvec3 p, dvec3 q) const {
    double u = p.z - edge.middle, v = q.z - edge.middle;
    return p.x * q.x + p.y * q.y - (edge.a * u * v + edge.b * (u + v) + edge.c);
  }

  double evaluate(dvec3 p) const {
    if (!torus_radius) return evaluate_form(p, p);
    return -get_torus_distance(leaf->operation->size.x, torus_radius, 0, p).value;
  }

  // Returns a tangent plane at the height of `z`. All of a convex wall is below it.
  Plane get_tangent(dvec3 outward, double z) const {
    double radius2 = max(get_conic_radius2(edge, z), 0.0);
    double slope = edge.a * (z - edge.middle) + edge.b;
    double scale = 1 / sqrt(radius2 + slope * slope + 1e-300);
    return {scale * (sqrt(radius2) * outward + dvec3{0, 0, -slope}), scale * (radius2 - slope * z)};
  }
};

// The points with side * f <= 0: the inside of `wall` for side = 1, and the outside for side = -1.
struct WallSide {
  Wall wall;
  int side;
};

// A surface at which to split a cell: `wall` if it has a leaf, and otherwise `plane`.
struct Splitter {
  Plane plane;
  Wall wall;
};

// A cell within `margin` of a face is both inside and outside. One that is neither has a splitter.
struct Classification {
  bool is_inside, is_outside;
  Splitter splitter;
};

// A link of a list that the cells of one branch of the partition share.
template <class T> struct Link {
  T value;
  const Link* next;
};

struct Cell {
  const GeometryTables& geometry;
  const Polytope& polytope;
  const Link<Plane>* faces;  // include all of the polytope's
  const Link<WallSide>* walls;
  int id;  // identifies the polytope
  int64& remaining_work;

  const Points& localise(PlacedLeaf& leaf) const {
    if (leaf.cell_id != id) {
      leaf.cell_id = id;
      leaf.has_radii = false;
      leaf.vertices.set_to_parent(leaf.frame.to_leaf, polytope);
      leaf.bounds = leaf.vertices.get_bounds();
    }
    return leaf.vertices;
  }

  const Interval& get_radii(PlacedLeaf& leaf) const {
    const Points& vertices = localise(leaf);
    if (leaf.has_radii) return leaf.radii;
    auto project = [&](int i) { return dvec3{vertices.points[i].x, vertices.points[i].y, 0}; };
    ClosestPoint closest = {{0, 0, 0}};
    double max_radius2 = 0;
    for (int i = 0; i < vertices.count; i++) {
      max_radius2 = max(max_radius2, dot(project(i), project(i)));
      for (int j : polytope.neighbours[i])
        if (j > i) closest.add_segment(project(i), project(j));
    }
    leaf.outward = get_radial_direction(-closest.direction);
    leaf.has_radii = true;
    return leaf.radii = {max(vertices.get_heights({leaf.outward, 0}).low, 0.0), sqrt(max_radius2)};
  }

  Splitter get_bisector() const {
    Aabb box = polytope.get_bounds();
    dvec3 size = get_half_size(box);
    dvec3 normal = Slabs::select_axis(size, max_component(size));
    return {{normal, dot(normal, get_centre(box))}};
  }

  // Returns whether side * (f - f_known) is small enough throughout the polytope, where f_known is
  // the function of `known`, or 0 without it. For coincident walls the difference vanishes.
  bool is_bounded_by_form(const WallSide& target, double margin, const Wall* known) const {
    const Wall& wall = target.wall;
    const ProfileCorner& edge = wall.edge;
    const Points& vertices = localise(*wall.leaf);
    const dvec3* p = vertices.points;
    const dvec3* q = known ? localise(*known->leaf).points : nullptr;
    double low = wall.leaf->bounds.low.z, high = wall.leaf->bounds.high.z;
    double extremum = edge.a ? clamp(edge.middle - edge.b / edge.a, low, high) : low;
    Interval gradients2;  // of f / 2, on the wall
    for (double z : {low, high, extremum}) {
      double slope = edge.a * (z - edge.middle) + edge.b;
      gradients2.include(max(get_conic_radius2(edge, z), 0.0) + slope * slope);
    }
    double limit = 2 * margin * sqrt(gradients2.low) + 4e-15 * gradients2.high;
    auto exceeds_limit = [&](int i, int j) {
      double value = wall.evaluate_form(p[i], p[j]) - (q ? known->evaluate_form(q[i], q[j]) : 0);
      return !(target.side * value <= limit);
    };
    for (int i = 0; i < vertices.count; i++)
      if (exceeds_limit(i, i)) return false;
    if (!known && target.side > 0 && wall.is_convex()) return true;
    for (int i = 0; i < vertices.count; i++)
      for (int j = 0; j < i; j++)
        if (exceeds_limit(i, j)) return false;
    return true;
  }

  // Returns whether the polytope alone is on the `target` side.
  bool is_polytope_on_side(const WallSide& target, double margin) const {
    const Wall& wall = target.wall;
    PlacedLeaf& leaf = *wall.leaf;
    margin *= leaf.margin_scale;
    if (wall.torus_radius) {
      const Interval& radii = get_radii(leaf);
      double major_radius = leaf.operation->size.x;
      Aabb section = {{radii.low - major_radius, 0, leaf.bounds.low.z},
                      {radii.high - major_radius, 0, leaf.bounds.high.z}};
      dvec3 extreme = target.side > 0 ? max_components(-section.low, section.high)
                                      : clamp_to_box(section, {0, 0, 0});
      return target.side * (length(extreme) - wall.torus_radius) <= margin;
    }
    if (target.side > 0 || !wall.is_convex()) return is_bounded_by_form(target, margin, nullptr);
    get_radii(leaf);
    Plane tangent = wall.get_tangent(leaf.outward, get_centre(leaf.bounds).z);
    return length(tangent.normal) > 0.5 && leaf.vertices.get_heights(tangent).low >= -margin;
  }

  // Returns whether `known`, with the polytope, implies `target`.
  bool is_implied(const WallSide& target, const WallSide& known, double margin) const {
    const Wall &wall = target.wall, &other = known.wall;
    if (known.side != target.side || !wall.torus_radius != !other.torus_radius) return false;
    margin *= wall.leaf->margin_scale;
    if (!wall.torus_radius) return is_bounded_by_form(target, margin, &other);
    // Tori are compared by the largest displacement between their centre circles.
    double major_radius = wall.leaf->operation->size.x;
    const Frame &to_leaf = wall.leaf->frame.to_leaf, &to_search = other.leaf->frame.to_search;
    dvec3 x = rotate_to_parent(to_leaf, to_search.axes[0]);
    dvec3 y = rotate_to_parent(to_leaf, to_search.axes[1]);
    dvec3 z = rotate_to_parent(to_leaf, to_search.axes[2]);
    double distortion = fabs(length(x) - 1) + fabs(length(y) - 1) + fabs(length(z) - 1) +
                        fabs(dot(x, y)) + fabs(x.z) + fabs(y.z) + fabs(z.x) + fabs(z.y);
    double displacement = length(transform_point_to_parent(to_leaf, to_search.origin)) +
                          fabs(major_radius - other.leaf->operation->size.x) +
                          2 * major_radius * distortion;
    return displacement + target.side * (other.torus_radius - wall.torus_radius) <= margin;
  }

  bool is_on_side(const WallSide& target, double margin) const {
    remaining_work--;
    for (auto link = walls; link; link = link->next)
      if (is_implied(target, link->value, margin)) return true;
    return is_polytope_on_side(target, margin);
  }

  Classification classify_wall(const Wall& wall, double margin) const {
    return {is_on_side({wall, 1}, margin), is_on_side({wall, -1}, margin), {{}, wall}};
  }

  Classification classify_planar(PlacedLeaf& leaf, double margin) const {
    const Operation& operation = *leaf.operation;
    const Points& vertices = localise(leaf);
    margin *= leaf.margin_scale;
    bool is_outside = false;
    double max_height = -INFINITY;
    Plane splitting_plane;
    for (int i = 0; i < count_planes(operation); i++) {
      Plane plane = get_plane(geometry, operation, i);
      Interval heights = vertices.get_heights(plane);
      if (heights.low > margin) return {false, true};
      is_outside |= heights.low >= -margin;
      if (heights.high > max_height) max_height = heights.high, splitting_plane = plane;
    }
    if (is_outside || max_height <= margin) return {max_height <= margin, is_outside};
    return {false, false, {leaf.to_search_frame(splitting_plane)}};
  }

  // Splits at the heights of corners until each nearby edge spans the cell, and then at the walls.
  Classification classify_revolved(PlacedLeaf& leaf, double margin) const {
    const ProfileCorner* corners = geometry.corners + leaf.operation->first;
    const int count = leaf.operation->count;
    localise(leaf);
    const double local_margin = margin * leaf.margin_scale;
    const double low = leaf.bounds.low.z + local_margin, high = leaf.bounds.high.z - local_margin;
    Interval heights;
    for (int i = 0; i < count; i++) {
      heights.include(corners[i].z);
      if (corners[i].radius2 < 0) heights.include(corners[i].middle), i += int(corners[i].c);
    }
    if (high > heights.high + local_margin && low >= heights.high) return {false, true};
    if (low < heights.low - local_margin && high <= heights.low) return {false, true};
    const bool is_at_end = low >= heights.high || high <= heights.low;
    const double inset = 1e-9 * (heights.high - heights.low);
    const double middle = clamp((low + high) / 2, heights.low + inset, heights.high - inset);

    const Interval radii = get_radii(leaf);
    double split_height = INFINITY;
    bool is_inside = false, is_on_wall = false;
    Wall crossing_wall = {};
    const ProfileCorner* from = corners;
    for (int i = 1; i < count; i++) {
      const ProfileCorner& edge = corners[i];
      if (edge.radius2 < 0) {
        if (edge.z > max(high, middle) || edge.middle < min(low, middle))
          from = corners + (i += int(edge.c));
        continue;
      }
      const ProfileCorner& start = *from;
      from = &edge;
      bool is_bowed = start.z != edge.z && !is_straight(edge);
      double min_radius = is_bowed && edge.a > 0 ? 0 : sqrt(min(start.radius2, edge.radius2));
      double max_radius =
          is_bowed && edge.a < 0 ? INFINITY : sqrt(max(start.radius2, edge.radius2));
      bool spans_middle = (start.z <= middle) != (edge.z <= middle);
      if (min_radius > radii.high || max_radius < radii.low) {
        is_inside ^= spans_middle && min_radius > radii.high;
        continue;
      }
      for (double z : {start.z, edge.z})
        if (z > low && z < high && fabs(z - middle) < fabs(split_height - middle)) split_height = z;
      if (!spans_middle || split_height < INFINITY) continue;
      Classification wall = classify_wall({&leaf, edge, 0}, margin);
      is_inside ^= wall.is_inside;
      is_on_wall |= wall.is_inside && wall.is_outside;
      if (!wall.is_inside && !wall.is_outside) crossing_wall = wall.splitter.wall;
    }
    if (split_height == INFINITY && !crossing_wall.leaf)
      return {is_inside || is_on_wall, !is_inside || is_on_wall || is_at_end};
    if (is_at_end) return {false, true};
    if (split_height == INFINITY) return {false, false, {{}, crossing_wall}};
    return {false, false, {leaf.to_search_frame({make_unit_vector(2), split_height})}};
  }

  // Splits at the faces of the tube around the torus first, which neighbours often touch.
  Classification classify_torus(PlacedLeaf& leaf, double margin) const {
    const dvec3 size = leaf.operation->size;
    Classification outer = classify_wall({&leaf, {}, size.y}, margin);
    if (outer.is_outside) return {outer.is_inside, true};
    if (outer.is_inside) {
      if (!size.z) return outer;
      Classification inner = classify_wall({&leaf, {}, size.z}, margin);
      return {inner.is_outside, inner.is_inside, inner.splitter};
    }
    for (int sign : {-1, 1}) {
      double radius = size.x + sign * size.y;
      Wall cylinder = {&leaf, {0, 0, 0, 0, 0, radius * radius}, 0};
      if (is_on_side({cylinder, -sign}, margin)) return {false, true};
      if (!is_on_side({cylinder, sign}, margin)) outer.splitter = {{}, cylinder};
    }
    for (int sign : {-1, 1}) {
      Plane end = {sign * make_unit_vector(2), size.y};
      if (leaf.vertices.get_heights(end).high > margin * leaf.margin_scale)
        outer.splitter = {leaf.to_search_frame(end)};
    }
    return outer;
  }

  // Returns whether a face of the polytope has the whole triangle outside it.
  bool is_separated_by_face(const dvec3* triangle, double margin) const {
    for (auto link = faces; link; link = link->next) {
      const Plane& face = link->value;
      double lowest = min(min(dot(face.normal, triangle[0]), dot(face.normal, triangle[1])),
                          dot(face.normal, triangle[2]));
      if (lowest >= face.distance - margin) return true;
    }
    return false;
  }

  // Splits at the triangles that may cross the cell. If none does, one point classifies it.
  Classification classify_mesh(PlacedLeaf& leaf, double margin, bool may_bisect) const {
    const Points& vertices = localise(leaf);
    Aabb query_box = leaf.bounds;
    int crossing_count = 0, visit_count = 0;
    double max_area = 0;
    bool is_on_face = false;
    Splitter splitter = {};
    auto visit = [&](int index) {
      visit_count++;
      dvec3 triangle[3];
      for (int k = 0; k < 3; k++)
        triangle[k] =
            transform_point_to_parent(leaf.frame.to_search, get_vertex(geometry, index, k));
      dvec3 normal = cross(triangle[1] - triangle[0], triangle[2] - triangle[0]);
      double area = length(normal);
      if (!(area > 0)) return;
      normal = (1 / area) * normal;
      Plane plane = {normal, dot(normal, triangle[0])};
      Interval heights = polytope.get_heights(plane);
      bool is_flush = heights.low >= -margin && heights.high <= margin;
      if (!is_flush && (heights.low >= -margin || heights.high <= margin ||
                        is_separated_by_face(triangle, margin)))
        return;
      bool is_covered = is_flush;
      for (int k = 0; k < 3; k++) {
        dvec3 outward = normalise(cross(triangle[(k + 1) % 3] - triangle[k], normal));
        Plane side = {outward, dot(outward, triangle[k])};
        heights = polytope.get_heights(side);
        if (heights.low >= -margin) return;
        if (is_flush && heights.high > margin) plane = side, is_covered = false;
      }
      is_on_face |= is_covered;
      if (area > max_area) max_area = area, splitter = {plane};
      // An empty box ends the traversal.
      if (++crossing_count > MAX_SPLITTING_TRIANGLES) query_box = expand_box({}, -1);
    };
    for_each_item_in_box<MESH_STACK>(geometry.nodes, leaf.operation->first, query_box, visit);
    remaining_work -= visit_count / 4;
    if (is_on_face) return {true, true};
    if (crossing_count > MAX_SPLITTING_TRIANGLES && may_bisect) splitter = get_bisector();
    if (crossing_count) return {false, false, splitter};
    bool is_inside = is_inside_mesh(geometry, leaf.operation->first, vertices.get_mean());
    return {is_inside, !is_inside};
  }
};
