// Helpers for all queries on the leaves (primitives) of a CSG program.
#pragma once
#include "geometry/records.h"

// LEAF_KINDS is a compile-time mask, so the code for kinds that the geometry lacks is eliminated.
DEVICE bool has_kind(const Operation& leaf, int kind) {
  return (LEAF_KINDS >> kind & 1) && leaf.kind == kind;
}

template <class T> DEVICE Vector<T> apply_linear(const Transform& transform, Vector<T> v) {
  return {dot(transform.rows[0].as<T>(), v), dot(transform.rows[1].as<T>(), v),
          dot(transform.rows[2].as<T>(), v)};
}
