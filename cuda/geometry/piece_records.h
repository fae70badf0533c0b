// The float32 form of a geometry, in which each solid is a boolean function of convex pieces.
// engine/geometry/solids/pieces.py and engine/navigation/float_geometry.py build the tables.
#pragma once
#include "geometry/records.h"

enum PieceLimit { MAX_PIECES = 32, MAX_TRUTH_TABLE_PIECES = 5, NO_FACE = 255 };
enum PieceFlag { HAS_WALL = 1, HAS_X_OR_Y_PLANES = 2 };

// The intersection of an axis-aligned box, of oblique half-spaces and of the inside of a convex
// wall of revolution. Coincident faces of one solid have equal constants, so they tie exactly.
struct alignas(16) Piece {
  fvec3 low;  // infinite where the piece has no such face
  int flags;
  fvec3 high;
  int first_face;  // its oblique planes come first, and its wall last
  float wall[3];   // a, b and c of a ProfileCorner
  int transform;   // into the wall's frame; -1 for a translation by -centre
  fvec3 centre;
  unsigned counts;  // of its oblique planes, plus 256 times that of all its planes
};

struct alignas(16) PiecePlane {
  fvec3 normal;
  float distance;
};

struct alignas(16) PieceTransform {
  fvec3 rows[3];
  fvec3 shift;
};

// One instruction of a postfix program. It pushes whether an odd number of `pieces` contain the
// point or, if `pieces` is 0, the conjunction of the top two values.
struct alignas(8) PieceOperation {
  unsigned pieces;
  unsigned inverted;
};

// The surface dot(p, quadratic * p + linear) + constant = 0, in the solid's frame.
struct ExactFace {
  dvec3 quadratic[3];
  dvec3 linear;
  double constant;
  int is_curved;
};

// The pieces of a proxy only enclose its solid, which float32 cannot represent or resolve.
// A solid with near ties has distinct faces of different pieces that float32 cannot order.
enum FloatSolidFlag { IS_CONVEX = 1, IS_PROXY = 2, HAS_NEAR_TIES = 4 };

struct alignas(16) FloatSolid {
  int first_piece;
  int piece_count;
  int flags;
  int function;  // the index of its generated function, or -1
  Bounds bounds;
  float window;          // upper bound on the position error of a point on a face
  unsigned truth_table;  // indexed by the bits of the pieces that contain a point
  int first_operation;
  int operation_count;
  int first_face;
};

enum FloatVolumeLimit { MAX_LISTED_DAUGHTERS = 4 };  // more are searched with their BVH

struct alignas(16) FloatVolume {
  FloatSolid solid;
  int first_daughter;
  int daughter_count;
  int root;
  int bvh_frame;  // an index into `placements`, or -1
  int flags;      // VolumeFlag
  int function;   // the index of its generated search, or -1
  float daughter_window;  // upper bound on the position error of a point on a daughter's face
};

// A PlacementFlag: the placement is proven to touch neither its mother nor a sibling.
enum FloatPlacementFlag { IS_ISOLATED = 4 };

struct FloatFrame {
  fvec3 axes[3];
  fvec3 origin;
};

struct alignas(16) FloatPlacement {
  FloatFrame frame;
  int64 id_offset;
  int volume;
  int flags;
};

// Volumes, placements and nodes have the same indices as in GeometryTables.
struct FloatGeometry {
  const FloatVolume* volumes;
  const FloatPlacement* placements;
  const BvhNode* nodes;
  const Piece* pieces;
  const PieceOperation* operations;
  const PieceTransform* transforms;
  const PiecePlane* planes;  // a row for each face
  const ExactFace* faces;
  int outside_placement;
};
