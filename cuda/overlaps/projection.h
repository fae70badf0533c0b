// Projection of a point to given depths inside two bodies at once.
//
// Each step replaces the faces found so far by their tangent planes, and moves to the nearest point
// that is deep enough behind all of them. This reaches a corner in a few steps, halves the distance
// to the intersection of two curved faces at each step, and detects at once that touching faces are
// infeasible.
#pragma once
#include "overlaps/signed_distance.h"

constexpr int MAX_PROJECTION_STEPS = 64;
constexpr int MAX_CONSTRAINTS = 9;
constexpr int MAX_RESTARTS = 2;             // restarts that do not reduce the deficit
constexpr double SURFACE_TOLERANCE = 1e-6;  // in mm; exceeds any rounding error
constexpr double MIN_TOLERANCE = 4 * SURFACE_TOLERANCE;

// A solid or its complement, placed in the search frame.
struct SearchBody {
  const Solid* solid;  // null for all of space
  Frame frame;
  bool is_complement;
  bool is_convex;  // if so, each tangent plane is a global constraint

  DEVICE SignedDistance get_distance(const GeometryTables& geometry, dvec3 p,
                                     double cull_distance) const {
    if (!solid) return {1e100, 1e100, {1, 0, 0}};
    SignedDistance distance =
        get_signed_distance(geometry, *solid, transform_point_to_local(frame, p), cull_distance);
    distance.gradient = rotate_to_parent(frame, distance.gradient);
    return is_complement ? -distance : distance;
  }
};

DEVICE SearchBody make_body(const GeometryTables& geometry, int volume, const Frame& frame,
                            bool is_complement) {
  const Solid& solid = geometry.volumes[volume].solid;
  return {&solid, frame, is_complement, !is_complement && is_convex(geometry, solid)};
}

// The constraint dot(step, gradient) >= min_step.
struct HalfSpaceConstraint {
  dvec3 gradient;
  double min_step;
  int body;  // index of its body; -1 if it applies to one step only
};

// Finds the shortest step that satisfies `count` (1 to 3) constraints with equality. Returns false
// if they are degenerate or a Lagrange multiplier is negative.
DEVICE bool solve_active_set(const HalfSpaceConstraint* const* constraints, int count,
                             dvec3& step) {
  const HalfSpaceConstraint &a = *constraints[0], &b = *constraints[count > 1],
                            &c = *constraints[count - 1];
  if (count == 1) return step = a.min_step * a.gradient, a.min_step >= 0;
  dvec3 third = count == 3 ? c.gradient : normalise(cross(a.gradient, b.gradient));
  dvec3 duals[3] = {cross(b.gradient, third), cross(third, a.gradient),
                    cross(a.gradient, b.gradient)};
  double determinant = dot(duals[2], third);
  if (!(fabs(determinant) > 1e-11)) return false;
  step = (1 / determinant) *
         (a.min_step * duals[0] + b.min_step * duals[1] + (count == 3 ? c.min_step : 0) * duals[2]);
  for (int i = 0; i < count; i++)
    if (dot(step, duals[i]) * determinant < 0) return false;
  return true;
}

// Active-set search for the shortest step that satisfies all constraints. Returns false if there is
// none within `max_length`.
DEVICE bool find_shortest_step(const HalfSpaceConstraint* constraints, int count, double max_length,
                               dvec3& step) {
  auto get_violation = [&](const HalfSpaceConstraint& constraint) {
    return constraint.min_step - dot(constraint.gradient, step);
  };
  const HalfSpaceConstraint* active[3];
  int active_count = 0;
  step = {0, 0, 0};
  for (int iteration = 0; iteration < 2 * MAX_CONSTRAINTS; iteration++) {
    const HalfSpaceConstraint* most_violated = constraints;
    for (int i = 1; i < count; i++)
      if (get_violation(constraints[i]) > get_violation(*most_violated))
        most_violated = constraints + i;
    if (get_violation(*most_violated) < SURFACE_TOLERANCE / 16) return true;

    const HalfSpaceConstraint* trial_set[4] = {most_violated};
    int size = 0;
    for (int subset = 0; subset < min(1 << active_count, 7) && !size; subset++) {
      size = 1;
      for (int i = 0; i < active_count; i++)
        if (subset >> i & 1) trial_set[size++] = active[i];
      if (!solve_active_set(trial_set, size, step)) size = 0;
      for (int i = 0; i < active_count && size; i++)
        if (!(subset >> i & 1) && get_violation(*active[i]) > SURFACE_TOLERANCE / 16) size = 0;
    }
    if (!size || dot(step, step) > max_length * max_length) return false;
    for (active_count = 0; active_count < size; active_count++)
      active[active_count] = trial_set[active_count];
  }
  return false;
}

struct DepthTarget {
  double depths[2];  // minimum depth in each body
  int on_surface;    // the body whose surface the point must stay on, or -1
};

struct SearchPoint {
  dvec3 point;
  SignedDistance distances[2];
};

// Moves `search_point` by at most `max_distance` until it satisfies `target`. On failure its
// position is unspecified.
NOINLINE bool project_to_depth(const GeometryTables& geometry, const SearchBody* bodies,
                               const DepthTarget& target, double max_distance,
                               SearchPoint& search_point) {
  double max_depth = max(fabs(target.depths[0]), fabs(target.depths[1]));
  double surface_band = max(1e-3 * max_depth, 8 * SURFACE_TOLERANCE);
  double cull_distance = 2 * max_depth;
  double padded_depths[2];
  for (int i = 0; i < 2; i++)
    padded_depths[i] = target.depths[i] + max(2e-5 * fabs(target.depths[i]), SURFACE_TOLERANCE / 2);
  HalfSpaceConstraint constraints[MAX_CONSTRAINTS];
  int count = 0, restart_count = 0;
  double min_deficit = INFINITY;
  dvec3 start = search_point.point;
  auto filter_constraints = [&](auto should_keep) {
    int previous_count = count;
    count = 0;
    for (int i = 0; i < previous_count; i++)
      if (should_keep(constraints[i])) constraints[count++] = constraints[i];
  };

  for (int step_index = 0; step_index < MAX_PROJECTION_STEPS; step_index++) {
    for (int i = 0; i < 2; i++)
      search_point.distances[i] =
          bodies[i].get_distance(geometry, search_point.point, cull_distance + max_distance / 4);
    bool is_below_surface =
        target.on_surface >= 0 && search_point.distances[target.on_surface].value > surface_band;
    if (search_point.distances[0].value >= target.depths[0] &&
        search_point.distances[1].value >= target.depths[1] && !is_below_surface)
      return true;

    double deficits[2] = {padded_depths[0] - search_point.distances[0].value,
                          padded_depths[1] - search_point.distances[1].value};
    filter_constraints([&](const HalfSpaceConstraint& constraint) {
      if (constraint.body < 0 ||
          dot(constraint.gradient, search_point.distances[constraint.body].gradient) > 1 - 1e-14)
        return false;
      // A constraint that exceeds its body's current deficit comes from a concave face, and is
      // invalid here.
      return bodies[constraint.body].is_convex ||
             constraint.min_step < deficits[constraint.body] + SURFACE_TOLERANCE / 16;
    });
    int oldest = max(count + 3 - MAX_CONSTRAINTS, 0);
    filter_constraints(
        [&](const HalfSpaceConstraint& constraint) { return &constraint >= constraints + oldest; });
    const HalfSpaceConstraint* first_new = constraints + count;
    KERNEL_ASSERT(count + 3 <= MAX_CONSTRAINTS);
    for (int i = 0; i < 2; i++)
      constraints[count++] = {search_point.distances[i].gradient, deficits[i], i};
    if (int i = target.on_surface; is_below_surface)
      constraints[count++] = {-search_point.distances[i].gradient,
                              search_point.distances[i].value - surface_band / 2, -1};

    dvec3 step;
    if (!find_shortest_step(constraints, count, max_distance, step)) {
      if (!step_index || (bodies[0].is_convex && bodies[1].is_convex && !is_below_surface))
        return false;
      // Near a concave face, infeasibility is inconclusive. Drop the constraints that may be
      // invalid or, failing that, step into one body only, and continue from there.
      double deficit = max(deficits[0], 0.0) + max(deficits[1], 0.0);
      if (deficit > 0.9 * min_deficit && ++restart_count >= MAX_RESTARTS) return false;
      min_deficit = min(deficit, min_deficit);
      filter_constraints([&](const HalfSpaceConstraint& constraint) {
        return &constraint >= first_new || (bodies[constraint.body].is_convex && !is_below_surface);
      });
      if (!find_shortest_step(constraints, count, max_distance, step)) {
        filter_constraints([&](const HalfSpaceConstraint& constraint) {
          return constraint.body == (deficits[1] > deficits[0]);
        });
        if (!find_shortest_step(constraints, count, max_distance, step)) return false;
      }
    }
    search_point.point = search_point.point + step;
    if (length(search_point.point - start) > max_distance) return false;
    for (int i = 0; i < count; i++) constraints[i].min_step -= dot(constraints[i].gradient, step);
  }
  return false;
}

// Returns the largest x >= `min_value` for which `search_point` can be projected to make_target(x),
// within the relative `precision`; 0 if there is none.
template <class MakeTarget>
DEVICE double maximise_depth(const GeometryTables& geometry, const SearchBody* bodies,
                             MakeTarget make_target, double min_value, double precision,
                             double max_distance, SearchPoint& search_point) {
  double reached = 0, failed = INFINITY;
  for (double x = min_value; failed - reached > precision * reached;) {
    SearchPoint trial = search_point;
    if (project_to_depth(geometry, bodies, make_target(x), max_distance, trial)) {
      search_point = trial;
      reached = x;
    } else if (reached == 0) {
      break;
    } else {
      failed = x;
    }
    x = failed < INFINITY ? (reached + failed) / 2 : 4 * reached;
  }
  return reached;
}
