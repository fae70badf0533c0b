// Ray queries on a FloatSolid. Each piece is intersected once, which gives one span.
//
// The caller knows on which side of the solid the ray starts, and asks for the first transition to
// the other side. The face that it has just crossed therefore needs no tolerance.
#pragma once
#include "geometry/bvh.h"
#include "geometry/piece_records.h"
#include "geometry/solids/quadric.h"

static_assert(sizeof(real) == sizeof(float));

constexpr float TIE_WINDOWS = 100;
constexpr float MAX_FACE_WINDOWS = 4;
constexpr int MAX_TIED_PIECES = 6;

struct PieceQuery {
  Ray<float> ray;  // in the solid's frame
  fvec3 inverse;   // of each component of the direction
  float t_start;
  float t_settle;  // the ray must be on the expected side by this t
  float t_max;
  bool is_inside;  // the expected side
};

struct Transition {
  float t;    // infinity if there is none; -infinity if the ray starts on the wrong side
  int piece;  // counted from the solid's first; NO_ITEM if the transition is uncertain
};

struct PieceSpan {
  Span span;
  int piece;
};

DEVICE fvec3 apply_linear(const PieceTransform& transform, fvec3 v) {
  return {dot(transform.rows[0], v), dot(transform.rows[1], v), dot(transform.rows[2], v)};
}

DEVICE Ray<float> transform_to_wall(const FloatGeometry& geometry, const Piece& piece,
                                    const Ray<float>& ray) {
  if (piece.transform < 0) return {ray.origin - piece.centre, ray.direction};
  const PieceTransform& transform = geometry.transforms[piece.transform];
  return {apply_linear(transform, ray.origin) + transform.shift,
          apply_linear(transform, ray.direction)};
}

DEVICE ProfileCorner get_wall(const Piece& piece) {
  return {0, 0, 0, piece.wall[0], piece.wall[1], piece.wall[2]};
}

DEVICE Span intersect_piece(const FloatGeometry& geometry, const Piece& piece,
                            const PieceQuery& query) {
  fvec3 o = query.ray.origin, inverse = query.inverse;
  Span span = {-INFINITY, INFINITY};
  if (piece.flags & HAS_WALL) {
    ProfileCorner wall = get_wall(piece);
    span = Quadric(wall, transform_to_wall(geometry, piece, query.ray)).find_convex_span();
  }
  span = clip_to_slab(span, (piece.low.z - o.z) * inverse.z, (piece.high.z - o.z) * inverse.z);
  if (piece.flags & HAS_X_OR_Y_PLANES) {
    span = clip_to_slab(span, (piece.low.x - o.x) * inverse.x, (piece.high.x - o.x) * inverse.x);
    span = clip_to_slab(span, (piece.low.y - o.y) * inverse.y, (piece.high.y - o.y) * inverse.y);
  }
  for (int i = 0; i < int(piece.counts & 255); i++) {
    PiecePlane plane = geometry.planes[piece.first_face + i];
    float rate = reciprocal(dot(plane.normal, query.ray.direction));
    float t = (plane.distance - dot(plane.normal, o)) * rate;
    span = {rate < 0 ? max(span.entry, t) : span.entry, rate < 0 ? span.exit : min(span.exit, t)};
  }
  return span;
}

DEVICE PieceSpan make_piece_span(Span span, int piece) {
  return {span.entry < span.exit ? span : Span{INFINITY, INFINITY}, piece};
}

// `bits` has a bit for each piece that contains the point.
DEVICE bool is_inside_solid(const FloatGeometry& geometry, const FloatSolid& solid, unsigned bits) {
  if (solid.piece_count <= MAX_TRUTH_TABLE_PIECES) return solid.truth_table >> bits & 1;
  unsigned stack = 0;
  NO_UNROLL for (int i = 0; i < solid.operation_count; i++) {
    PieceOperation operation = geometry.operations[solid.first_operation + i];
    stack = operation.pieces ? stack << 1 | (count_bits(bits & operation.pieces) & 1)
                             : stack >> 1 & (stack | ~1u);
    stack ^= operation.inverted;
  }
  return stack & 1;
}

DEVICE Transition find_convex_transition(Span span, const PieceQuery& query) {
  bool is_missed = !(span.entry < span.exit && span.exit > query.t_start);
  if (!query.is_inside) {
    if (is_missed) return {INFINITY, 0};
    return {span.entry > query.t_start   ? span.entry
            : span.exit < query.t_settle ? INFINITY
                                         : -INFINITY,
            0};
  }
  // At an edge, rounding can put a ray that is known to be inside just beyond the next face.
  if (query.t_settle == INFINITY) is_missed = !(span.exit * MIN_GRAZING_COSINE > query.t_start);
  return {is_missed || !(span.entry < query.t_settle) ? -INFINITY : span.exit, 0};
}

// Returns whether several pieces may have a face at `t`, for all but grazing incidence, and the
// order of those faces may matter. `bits` has the pieces that contain the ray just before `t`.
DEVICE bool is_near_tie(const FloatGeometry& geometry, const FloatSolid& solid,
                        const PieceSpan* spans, int span_count, unsigned bits, float t,
                        float t_start) {
  auto is_near = [&](float end) {
    return end > t_start && fabs(end - t) < TIE_WINDOWS * solid.window;
  };
  unsigned tied = 0;
  UNROLL_IF_CONSTANT for (int i = 0; i < span_count; i++) tied |=
      unsigned(is_near(spans[i].span.entry) || is_near(spans[i].span.exit)) << spans[i].piece;
  int tied_count = count_bits(tied);
  if (tied_count < 2 || tied_count > MAX_TIED_PIECES) return tied_count > 1;
  bool is_inside = is_inside_solid(geometry, solid, bits);
  NO_UNROLL for (unsigned subset = tied; subset; subset = (subset - 1) & tied)
    if (is_inside_solid(geometry, solid, bits ^ subset) != is_inside) return true;
  return false;
}

// Visits the ends of `spans` in order, until the ray passes from the expected side to the other.
DEVICE Transition find_transition(const FloatGeometry& geometry, const FloatSolid& solid,
                                  const PieceSpan* spans, int span_count, const PieceQuery& query) {
  Transition current = {query.t_start, 0};
  NO_UNROLL for (bool was_expected = false;;) {
    Transition next = {INFINITY, 0};
    unsigned bits = 0;
    UNROLL_IF_CONSTANT for (int i = 0; i < span_count; i++) {
      auto [span, piece] = spans[i];
      bool is_entered = span.entry <= current.t;
      float t = is_entered ? span.exit : span.entry;
      bits |= unsigned(is_entered && t > current.t) << piece;
      if (t > current.t && t < next.t) next = {t, piece};
    }
    bool is_expected = is_inside_solid(geometry, solid, bits) == query.is_inside;
    if (was_expected && !is_expected) return current;
    if (!(next.t < (is_expected ? query.t_max : query.t_settle)))
      return {is_expected ? INFINITY : -INFINITY, 0};
    if (solid.flags & HAS_NEAR_TIES &&
        is_near_tie(geometry, solid, spans, span_count, bits, next.t, query.t_start))
      return {next.t, NO_ITEM};
    was_expected = is_expected;
    current = next;
  }
}

DEVICE bool is_solid_missed(const FloatSolid& solid, const PieceQuery& query) {
  if (query.is_inside) return false;
  fvec3 first = (solid.bounds.low - query.ray.origin) * query.inverse;
  fvec3 last = (solid.bounds.high - query.ray.origin) * query.inverse;
  Span span = clip_to_slab({query.t_start, query.t_max}, first.x, last.x);
  span = clip_to_slab(clip_to_slab(span, first.y, last.y), first.z, last.z);
  return span.entry > span.exit;
}

// Reads the pieces from the tables. A generated function does the same with literal pieces.
DEVICE Transition cross_solid(const FloatGeometry& geometry, const FloatSolid& solid,
                              const PieceQuery& query) {
  const Piece* pieces = geometry.pieces + solid.first_piece;
  bool is_convex = solid.flags & IS_CONVEX;
  if (!is_convex && is_solid_missed(solid, query)) return {INFINITY, 0};
  PieceSpan spans[MAX_PIECES];
  int span_count = 0;
  NO_UNROLL for (int i = 0; i < solid.piece_count; i++) {
    Span span = intersect_piece(geometry, pieces[i], query);
    if (is_convex) return find_convex_transition(span, query);
    if (span.entry < span.exit && span.exit > query.t_start) spans[span_count++] = {span, i};
  }
  return find_transition(geometry, solid, spans, span_count, query);
}

struct FacePoint {
  int face;      // counted from the solid's first; NO_FACE if it is uncertain, as at an edge
  fvec3 normal;  // unit length, with either sign
};

// Returns the face of a piece that is nearest to `point`, in the solid's frame. Of a convex solid,
// only the faces whose outward normal has a component along `outward` are considered, which settles
// a point at an edge.
DEVICE FacePoint find_nearest_face(const FloatGeometry& geometry, const FloatSolid& solid,
                                   int piece_index, fvec3 point, fvec3 outward) {
  bool is_convex = solid.flags & IS_CONVEX;
  auto is_excluded = [&](fvec3 normal) { return is_convex && !(dot(normal, outward) > 0); };
  const Piece& piece = geometry.pieces[solid.first_piece + piece_index];
  int plane_count = piece.counts >> 8, first_face = piece.first_face - solid.first_face;
  FacePoint nearest = {first_face + plane_count, {0, 0, 1}};
  float min_distance = INFINITY, second_distance = INFINITY;
  if (piece.flags & HAS_WALL) {
    ProfileCorner wall = get_wall(piece);
    Quadric quadric(wall, transform_to_wall(geometry, piece, {point, {0, 0, 0}}));
    fvec3 gradient = quadric.get_gradient(0);
    if (piece.transform >= 0) {
      const fvec3* rows = geometry.transforms[piece.transform].rows;
      gradient = gradient.x * rows[0] + gradient.y * rows[1] + gradient.z * rows[2];
    }
    float scale = 1 / sqrt(max(dot(gradient, gradient), 1e-36f));
    nearest.normal = scale * gradient;
    if (!is_excluded(gradient)) min_distance = fabs(quadric.c) * scale / 2;
  }
  NO_UNROLL for (int i = 0; i < plane_count; i++) {
    PiecePlane plane = geometry.planes[piece.first_face + i];
    float distance =
        is_excluded(plane.normal) ? INFINITY : fabs(plane.distance - dot(plane.normal, point));
    if (distance < min_distance) nearest = {first_face + i, plane.normal};
    second_distance = min(max(distance, min_distance), second_distance);
    min_distance = min(distance, min_distance);
  }
  if (is_convex ? !(min_distance < MAX_FACE_WINDOWS * solid.window)
                : second_distance < solid.window / 2)
    nearest.face = NO_FACE;
  return nearest;
}
