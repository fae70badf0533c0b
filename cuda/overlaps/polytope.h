// A convex polytope that half-spaces clip. Every vertex has exactly three neighbours, coincident if
// necessary, so rounding cannot break the topology (Powell and Abel, J. Comput. Phys. 297, 2015).
#pragma once
#include "overlaps/boxes.h"

constexpr int MAX_POLYTOPE_VERTICES = 64;

struct Interval {
  double low = INFINITY, high = -INFINITY;

  DEVICE void include(double value) { low = min(low, value), high = max(high, value); }
};

DEVICE Plane flip_plane(const Plane& plane) { return {-plane.normal, -plane.distance}; }

struct Points {
  int count;
  dvec3 points[MAX_POLYTOPE_VERTICES];

  // Returns the range of the heights above `plane`.
  DEVICE Interval get_heights(const Plane& plane) const {
    Interval heights;
    for (int i = 0; i < count; i++) heights.include(dot(plane.normal, points[i]) - plane.distance);
    return heights;
  }

  DEVICE dvec3 get_mean() const {
    dvec3 sum = {0, 0, 0};
    for (int i = 0; i < count; i++) sum = sum + points[i];
    return (1.0 / count) * sum;
  }

  DEVICE Aabb get_bounds() const {
    Aabb box = {points[0], points[0]};
    for (int i = 1; i < count; i++)
      box = {min_components(box.low, points[i]), max_components(box.high, points[i])};
    return box;
  }

  DEVICE void set_to_parent(const Frame& frame, const Points& local) {
    count = local.count;
    for (int i = 0; i < count; i++) points[i] = transform_point_to_parent(frame, local.points[i]);
  }
};

struct Polytope : Points {
  unsigned char neighbours[MAX_POLYTOPE_VERTICES][3];  // in the same rotational order everywhere

  DEVICE void set_to_box(const Aabb& box) {
    count = 8;
    for (int i = 0; i < 8; i++) {
      points[i] = get_corner(box, i);
      bool is_odd = (i ^ i >> 1 ^ i >> 2) & 1;
      neighbours[i][0] = i ^ 1;
      neighbours[i][1] = i ^ (is_odd ? 4 : 2);
      neighbours[i][2] = i ^ (is_odd ? 2 : 4);
    }
  }

  // Becomes the part of `whole` below `plane`. Returns false if that has too many vertices.
  NOINLINE bool set_to_clipped(const Polytope& whole, const Plane& plane) {
    double heights[MAX_POLYTOPE_VERTICES];
    int new_indices[MAX_POLYTOPE_VERTICES];
    count = 0;
    for (int i = 0; i < whole.count; i++) {
      heights[i] = dot(plane.normal, whole.points[i]) - plane.distance;
      if (heights[i] <= 0) points[new_indices[i] = count++] = whole.points[i];
    }
    const int kept_count = count;
    for (int i = 0; i < whole.count; i++)
      for (int k = 0; k < 3 && heights[i] <= 0; k++) {
        int j = whole.neighbours[i][k];
        neighbours[new_indices[i]][k] = heights[j] <= 0 ? new_indices[j] : count;
        if (heights[j] <= 0) continue;
        if (count == MAX_POLYTOPE_VERTICES) return false;
        double fraction = heights[i] / (heights[i] - heights[j]);
        points[count] = whole.points[i] + fraction * (whole.points[j] - whole.points[i]);
        neighbours[count++][0] = new_indices[i];
      }
    // Link each new vertex to the next one around a clipped face.
    for (int start = kept_count; start < count; start++) {
      int previous = start, current = neighbours[start][0];
      for (int step = 0; current < kept_count; step++) {
        if (step > 2 * count) return false;
        const unsigned char* next = neighbours[current];
        int following = next[0] == previous ? next[1] : next[1] == previous ? next[2] : next[0];
        previous = current, current = following;
      }
      neighbours[start][2] = current;
      neighbours[current][1] = start;
    }
    return true;
  }
};
