// Conservative classification of a ball as entirely inside or outside a solid. It is much cheaper
// than a ray query, and may return NEAR_SURFACE for any input.
#pragma once
#include "geometry/bvh.h"
#include "geometry/solids/leaf.h"

// The values are ordered so that min() gives an intersection, and negation a complement.
enum BallLocation { BALL_OUTSIDE = -1, NEAR_SURFACE = 0, BALL_INSIDE = 1 };

DEVICE int classify_depth(real depth, real radius) { return (depth > radius) - (depth < -radius); }

DEVICE int locate_in_convex(const Plane* planes, int count, vec3 p, real radius) {
  real depth = INFINITY;
  NO_UNROLL for (int i = 0; i < count; i++)
    depth = min(depth, planes[i].distance - dot(planes[i].normal, p));
  return classify_depth(depth, radius);
}

// Even-odd test on the edges that are further from the axis than `p`.
DEVICE int locate_in_revolved(const ProfileCorner* corners, int count, vec3 p, real radius) {
  real rho2 = p.x * p.x + p.y * p.y;
  real rho2_error = (2 * (fabs(p.x) + fabs(p.y)) + radius) * radius;
  bool inside = false;
  const ProfileCorner* previous = corners;
  NO_UNROLL for (const ProfileCorner* current = corners + 1; current < corners + count; current++) {
    if ((LEAF_KINDS & LONG_PROFILES) && current->radius2 < 0) {
      if (p.z + radius < current->z || p.z - radius > current->middle) {
        current += int(current->c);
        previous = current;
      }
      continue;
    }
    real bottom = min(previous->z, current->z), top = max(previous->z, current->z);
    if (p.z + radius >= bottom && p.z - radius <= top) {
      if (bottom == top) {
        if (rho2 + rho2_error >= min(previous->radius2, current->radius2) &&
            rho2 - rho2_error <= max(previous->radius2, current->radius2))
          return NEAR_SURFACE;
      } else {
        real w = p.z - current->middle;
        real half_slope = current->a * w + current->b;
        real depth = (half_slope + current->b) * w + current->c - rho2;
        if (fabs(depth) <= rho2_error + (2 * fabs(half_slope) + fabs(current->a) * radius) * radius)
          return NEAR_SURFACE;
        inside ^= depth > 0 && p.z >= bottom && p.z < top;
      }
    }
    previous = current;
  }
  return inside ? BALL_INSIDE : BALL_OUTSIDE;
}

DEVICE int locate_in_torus(vec3 size, vec3 p, real radius) {
  real ring_distance = sqrt(square(sqrt(p.x * p.x + p.y * p.y) - size.x) + p.z * p.z);
  return classify_depth(
      size.z > 0 ? min(size.y - ring_distance, ring_distance - size.z) : size.y - ring_distance,
      radius);
}

DEVICE int locate_in_leaf(const GeometryTables& geometry, const Operation& leaf, vec3 p,
                          real radius) {
  if (leaf.transform >= 0) {
    const Transform& transform = geometry.transforms[leaf.transform];
    p = apply_linear(transform, p) + transform.shift;
    radius *= transform.max_scale;
  }
  if (has_kind(leaf, REVOLVED))
    return locate_in_revolved(geometry.corners + leaf.first, leaf.count, p, radius);
  if (has_kind(leaf, BOX))
    return classify_depth(min_component(leaf.size - abs_components(p)), radius);
  if (has_kind(leaf, CONVEX))
    return locate_in_convex(geometry.planes + leaf.first, leaf.count, p, radius);
  if (has_kind(leaf, TORUS)) return locate_in_torus(leaf.size, p, radius);
  return NEAR_SURFACE;
}

DEVICE int locate_ball(const GeometryTables& geometry, const Solid& solid, vec3 centre,
                       real radius) {
  fvec3 float_centre = centre.as<float>();
  float padding = float(radius) * BOX_T_SCALE;
  if (!is_within_bounds(solid.bounds, float_centre, padding)) return BALL_OUTSIDE;
  uint64 stack = 0;  // two bits per value; no program needs over 20 values
  int top = 0;
  NO_UNROLL for (int i = solid.first; i < solid.end; i++) {
    const Operation& operation = geometry.operations[i];
    if (operation.kind == INTERSECTION) {
      top = min(top, int(stack & 3) - 1);
      stack >>= 2;
    } else {
      bool missed =
          operation.has_bounds && !is_within_bounds(operation.bounds, float_centre, padding);
      if (operation.kind == GROUP) {
        if (!missed) continue;
        i += operation.count;
      }
      KERNEL_ASSERT(stack >> 62 == 0);
      stack = stack << 2 | (top + 1);
      top = missed ? BALL_OUTSIDE : locate_in_leaf(geometry, operation, centre, radius);
    }
    if (operation.inverted) top = -top;
  }
  return top;
}
