// The OptiX launch parameters. Python parses this file: see geometry/records.h.
#pragma once
#include "geometry/records.h"

// An acceleration structure and its bounding sphere. Its coordinates are float32, relative to
// `centre`.
struct alignas(16) Traversable {
  dvec3 centre;
  uint64 handle;  // 0 if there is none
  fvec3 axes[3];
  float radius;
  int first;  // index of its first placement or triangle
  int count;
};

// The hit group of an instance or a triangle. Each pipeline binds a program to each group.
enum HitGroup { NO_DAUGHTERS_HIT, MOTHER_HIT, LARGE_MESH_HIT, TRIANGLE_HIT };

// The kernel parameters and the tables are referenced, not embedded: OptiX relocates constant
// memory, and a reference into it then faults in any function that is not inlined.
struct alignas(16) LaunchParams {
  const uint64* params;
  const GeometryTables* geometry;
  const Traversable* daughter_instances;  // for each volume, the structure over its daughters
  const int* hit_groups;                  // for each volume
  const fvec3* inner_boxes;               // half-sizes, for each placement: see find_box_entry
  const Traversable* meshes;  // entry 0 is shared by all meshes that are too small for OptiX
  const int* mesh_of_root;
  int64 first;
};
