// A path of placements from the world to a volume, and a ray in that volume's frame.
#pragma once
#include "geometry/transforms.h"

DEVICE int* copy_path(int* destination, const int* source, int first_level, int depth) {
  NO_UNROLL for (int level = first_level; level <= depth; level++)
    destination[level] = source[level];
  return destination;
}

// `Tables` is GeometryTables with double coordinates, or FloatGeometry with float ones.
template <class Tables, class Scalar> struct NavigationPath {
  typedef Scalar Coordinate;

  const Tables& geometry;
  int* path;  // MAX_DEPTH placement indices; path[0] is the space outside the world
  int depth;
  Ray<Coordinate> ray;  // in the current volume's frame

  DEVICE NavigationPath(const Tables& geometry) : geometry(geometry) {}

  DEVICE const auto& get_placement(int level) const {
    KERNEL_ASSERT(level >= 0 && level < MAX_DEPTH);
    return geometry.placements[path[level]];
  }
  DEVICE const auto& get_volume() const { return geometry.volumes[get_placement(depth).volume]; }

  DEVICE void push_placement(int daughter) {
    KERNEL_ASSERT(depth + 1 < MAX_DEPTH && daughter >= 0 && daughter < geometry.outside_placement);
    path[++depth] = daughter;
  }

  DEVICE void enter_daughter(int daughter) {
    push_placement(daughter);
    ray = transform_to_daughter(geometry.placements[daughter], ray);
  }

  DEVICE int exit_to_mother() {
    KERNEL_ASSERT(depth > 0);
    ray = transform_to_mother(get_placement(depth), ray);
    return path[depth--];
  }

  // Rotates a direction from the current frame to the frame at `ancestor_level`.
  template <class T> DEVICE Vector<T> rotate_to_ancestor(int ancestor_level, Vector<T> v) const {
    NO_UNROLL for (int level = depth; level > ancestor_level; level--)
      v = transform_to_mother(get_placement(level), v);
    return v;
  }

  template <class T> DEVICE Vector<T> rotate_from_ancestor(int ancestor_level, Vector<T> v) const {
    NO_UNROLL for (int level = ancestor_level + 1; level <= depth; level++)
      v = transform_to_daughter(get_placement(level), v);
    return v;
  }

  template <class T> DEVICE Vector<T> rotate_to_world(Vector<T> v) const {
    return rotate_to_ancestor(1, v);
  }

  DEVICE Ray<Coordinate> get_world_ray() const {
    Ray<Coordinate> world_ray = ray;
    NO_UNROLL for (int level = depth; level > 1; level--)
      world_ray = transform_to_mother(get_placement(level), world_ray);
    return world_ray;
  }

  // Returns the id of the current copy: 0 for the world, and -1 outside it.
  DEVICE int64 get_id() const {
    int64 id = -1;
    NO_UNROLL for (int level = 1; level <= depth; level++)
      id += get_placement(level).id_offset;
    return id;
  }

  DEVICE bool is_mirrored(int last_level) const {
    int flags = 0;
    NO_UNROLL for (int level = 1; level <= last_level; level++)
      flags ^= get_placement(level).flags;
    return flags & MIRRORED;
  }
};
