// A cone that encloses the rays of a beam, and conservative queries on it.
#pragma once
#include "geometry/solids/intersections.h"
#include "geometry/solids/locate.h"
#include "geometry/transforms.h"
#include "render/warp.h"

constexpr float CONE_MARGIN = 4e-6f;  // relative to a coordinate; it covers float32 rounding
// A GPU tests a run of balls at once, with one for each thread.
constexpr int BALLS_PER_STEP = ON_GPU ? WARP_SIZE : 1;
constexpr int MAX_MARCH_STEPS = ON_GPU ? 3 : 16;

DEVICE float get_max_magnitude(fvec3 vector) { return max_component(abs_components(vector)); }
DEVICE float get_max_magnitude(const Bounds& box) {
  return max(get_max_magnitude(box.low), get_max_magnitude(box.high));
}

// At each t, every ray is within get_radius(t) of the axis's point at that t.
struct Cone {
  Ray<float> axis;
  float radius, slope;
  float t_min, t_max;

  DEVICE float get_radius(float t) const { return radius + slope * t; }

  DEVICE Cone with_axis(const Ray<float>& local_axis) const {
    float margin = CONE_MARGIN * get_max_magnitude(local_axis.origin);
    return {local_axis, radius + margin, slope + CONE_MARGIN, t_min, t_max};
  }

  // Keeps the range in which rate * t >= offset.
  DEVICE void clip_range(float rate, float offset) {
    float inverse = reciprocal(rate), t = offset * inverse;
    t_min = inverse > 0 ? max(t_min, t) : t_min;
    t_max = inverse > 0 ? t_max : min(t_max, t);
  }

  // Returns the part that may intersect `box`.
  DEVICE Cone clip_to_box(const Bounds& box) const {
    Cone cone = *this;
    auto clip_to_slab = [&](float low, float high, float origin, float direction) {
      cone.clip_range(slope + direction, low - origin - radius);
      cone.clip_range(slope - direction, origin - high - radius);
    };
    clip_to_slab(box.low.x, box.high.x, axis.origin.x, axis.direction.x);
    clip_to_slab(box.low.y, box.high.y, axis.origin.y, axis.direction.y);
    clip_to_slab(box.low.z, box.high.z, axis.origin.z, axis.direction.z);
    return cone;
  }

  DEVICE bool is_empty() const { return !(t_min <= t_max && t_min < INFINITY); }
};

// How far a cone is clear of a solid's surface.
struct Clearance {
  float t;   // no ray crosses the surface before this
  int side;  // the BallLocation up to that t
};

// Covers `cone` with balls from its start, until one may touch the surface of `solid`.
DEVICE Clearance march_cone(const GeometryTables& geometry, const Solid& solid, const Cone& cone) {
  float margin = CONE_MARGIN * solid.max_coordinate;
  float t = cone.t_min;
  float t_end =
      min(cone.t_max, 2 * (get_max_magnitude(cone.axis.origin) + get_max_magnitude(solid.bounds)));
  float step = (t_end - t) * BOX_T_SCALE / max(BALLS_PER_STEP, 8), min_step = (t_end - t) / 128;
  int side = NEAR_SURFACE;
  NO_UNROLL for (int i = 0; i < MAX_MARCH_STEPS; i++) {
    int location = NEAR_SURFACE;  // of this thread's ball
    unsigned clear_balls = vote_lanes(make_low_mask(BALLS_PER_STEP), [&](int ball) {
      float t_centre = t + (ball + 0.5f) * step;
      location = locate_ball(geometry, solid, cone.axis.at(t_centre).as<real>(),
                             step / 2 + cone.get_radius(t_centre + step / 2) + margin);
      return location != NEAR_SURFACE;
    });
    int clear_count = ~clear_balls ? find_lowest_bit(~clear_balls) : WARP_SIZE;
    if (clear_count > 0)
      side =
          vote_lanes(1, [&](int) { return location == BALL_INSIDE; }) ? BALL_INSIDE : BALL_OUTSIDE;
    t += clear_count * step;
    if (clear_count > 0 && t >= t_end) return {INFINITY, side};
    if (clear_count == BALLS_PER_STEP) step = min(1.5f * step, (t_end - t) * BOX_T_SCALE + margin);
    else if (step < max(2 * cone.get_radius(t + step), min_step)) break;
    else step /= 4;
  }
  return {t, side};
}
