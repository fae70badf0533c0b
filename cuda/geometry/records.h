// The geometry tables. Python derives its NumPy dtypes and constants from every records.h, so write
// one plain declaration per line. Lengths are in mm.
#pragma once
#include "geometry/wide.h"

struct Bounds {
  fvec3 low;
  fvec3 high;
};

struct alignas(16) BvhNode {
  float planes[2][3][4];  // [low or high][axis][child]; an unused child has an empty box
  int child[4];           // a node index, or ~item for a leaf
};

// A daughter's axes and origin in its mother's frame. The axes are orthonormal, and may be
// left-handed.
struct Frame {
  wvec3 axes[3];
  wvec3 origin;
};

// An affine map from a solid's frame to a leaf's frame. It may include scaling.
struct alignas(16) Transform {
  vec3 rows[3];
  vec3 shift;
  real max_scale;  // upper bound on the factor by which it scales a length
};

// The half-space dot(normal, point) < distance.
struct alignas(16) Plane {
  vec3 normal;
  real distance;
};

// A corner of a profile that is revolved about z, with the edge that ends at it: radius^2 = a w^2 +
// 2 b w + c, where w = z - middle.
// In a long profile, a record with radius2 < 0 is the header of a run of `c` corners, and holds
// their bounds: heights from `z` to `middle`, and radii from `a` to `b`.
struct alignas(8) ProfileCorner {
  real z;
  real radius2;
  real middle;
  real a;
  real b;
  real c;
};

// A half-plane that depends on z. Let (u, v) be (x, y) - z * drift, rotated by -z * twist. The
// interior is (a0 + a1 z) u + (b0 + b1 z) v + c0 + c1 z + c2 z^2 < 0.
struct Ruling {
  real a[2];
  real b[2];
  real c[3];
  real twist;
  real drift[2];
};

enum OperationKind { BOX, CONVEX, REVOLVED, TORUS, RULED, MESH, GROUP, INTERSECTION };
enum LeafFeature { LONG_PROFILES = 256 };  // in LEAF_KINDS, above the bit of each kind

// One instruction of a solid's postfix CSG program. A leaf pushes whether the ray is inside it.
// INTERSECTION combines the top two values. GROUP precedes a subtree, which is skipped if the ray
// misses its bounds.
struct alignas(16) Operation {
  int kind;
  int inverted;     // complements the result; this expresses unions and subtractions
  int first;        // index of the first plane, corner or ruling; for a MESH, its BVH root
  int count;        // number of those rows; for a GROUP, of operations to skip
  Bounds bounds;    // in the solid's frame
  int has_bounds;   // whether `bounds` is tighter than the solid's, and so is tested
  int transform;    // index into `transforms`, or -1
  int convex_edge;  // for a REVOLVED leaf with one convex edge between flat ends, its index; else 0
  vec3 size;        // BOX, RULED: half-lengths. TORUS: major, outer and inner radius
  fvec3 max_coordinate;  // per axis in the leaf's frame; scales the rounding error
};

struct Solid {
  Bounds bounds;
  int first;  // its operations are [first, end)
  int end;
  float max_coordinate;  // the maximum over its leaves
  int convex;            // whether it is a single convex leaf
};

// Set when all daughters (or all descendants) are proven to lie strictly inside the volume's solid.
enum VolumeFlag { CONTAINS_DAUGHTERS = 1, CONTAINS_DESCENDANTS = 2 };

struct alignas(16) Volume {
  Solid solid;
  int daughter_count;
  int root;       // root of the BVH over the daughters' subtrees; ~placement for a single daughter
  int bvh_frame;  // index of the frame of that BVH's boxes; -1 for the volume's frame
  int flags;
};

enum PlacementFlag { ROTATED = 1, MIRRORED = 2 };

struct alignas(16) Placement {
  Frame frame;
  int64 id_offset;  // a copy's id minus its mother's id
  int volume;
  int flags;
};

struct GeometryTables {
  const Volume* volumes;
  const Placement* placements;
  const Frame* bvh_frames;
  const BvhNode* nodes;
  const Operation* operations;
  const Transform* transforms;
  const Plane* planes;
  const ProfileCorner* corners;
  const Ruling* rulings;
  const int* triangles;  // three vertex indices each
  const vec3* vertices;
  int outside_placement;  // the last placement: a volume with no solid, which contains the world
};

struct ContainmentParams {
  GeometryTables geometry;
  const int* mothers;              // the mother's volume index, for each pair
  const int* daughter_placements;  // the daughter's placement index, for each pair
  const int* siblings;             // likewise, of a sibling; null to test against the mother
  int* proven;
  int max_cells;  // maximum number of cell subdivisions for each pair
};

struct BvhItem {
  Bounds bounds;
  int item;
};

struct BvhBuildParams {
  BvhItem* items;      // reordered in place
  const int* offsets;  // tree i has the items [offsets[i], offsets[i + 1])
  int tree_count;
  BvhNode* nodes;
  int* roots;        // tree_count + 1 entries; the last is the total number of nodes
  int* stack_sizes;  // the traversal stack size that each tree needs
};

enum SelectionFlag { SELECTED = 1 };

// Copies of one logical volume share an entry unless a glob distinguishes them.
struct alignas(16) SelectionEntry {
  int flags;
  int daughter_offset;  // plus a daughter's placement index gives its index in daughter_entries
};

// A set of placed volumes. VolumeSelection in engine/geometry/selection.py builds the arrays.
struct SelectionTable {
  const SelectionEntry* entries;  // entry 0 is for the space outside the world
  const int* daughter_entries;    // indices into `entries`
};
