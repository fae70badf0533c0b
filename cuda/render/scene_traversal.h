// Traversal of the volume hierarchy along a ray or a packet, for a search that tests the solids.
//
// It descends by the bounds of whole subtrees and does not assume that a daughter lies inside its
// mother, so protrusions are visible. A hidden daughter of a drawn mother is rendered as a cavity.
#pragma once
#include "geometry/transforms.h"
#include "render/records.h"

// A volume whose daughters are being searched.
template <class T> struct SceneLevel {
  Ray<Wide<T>> ray;
  int64 id;
  const Placement* placement;  // relative to the previous level
  int appearance_index;
  int stack_base;  // the traversal's stack size before this volume's BVH was pushed
};

// A placed volume that is about to be visited.
struct VolumeCopy {
  const Placement* placement;
  int64 mother_id;
  int appearance_index;
  int parts;  // the CopyPart bits that can be visible
  bool is_mother_drawn;
};

template <class T>
DEVICE SceneLevel<T> make_outside_level(const GeometryTables& geometry, const Ray<Wide<T>>& ray) {
  return {ray, -1, geometry.placements + geometry.outside_placement, 0, 0};
}

// Returns the copy of the placement `item` in the mother that has `mother_id`.
DEVICE VolumeCopy get_daughter_copy(const GeometryTables& geometry,
                                    const AppearanceTable& appearances, int64 mother_id,
                                    int mother_appearance_index, int item) {
  KERNEL_ASSERT(item >= 0 && item < geometry.outside_placement);
  Appearance mother = appearances.entries[mother_appearance_index];
  int appearance_index = appearances.daughter_entries[mother.daughter_offset + item];
  int flags = appearances.entries[appearance_index].flags;
  // A hidden daughter of a drawn mother has the faces of a cavity.
  int parts = ((flags | mother.flags) & DRAWN ? SOLID_PART : 0) |
              (flags & CONTAINS_DRAWN ? DAUGHTERS_PART : 0);
  return {geometry.placements + item, mother_id, appearance_index, parts,
          bool(mother.flags & DRAWN)};
}

DEVICE VolumeCopy get_beam_copy(const BeamCopy& copy, int parts) {
  return {&copy.placement, copy.mother_id, copy.appearance_index, parts,
          bool(copy.is_mother_drawn)};
}

// Calls visit(copy, id, lanes) for each copy whose solid contains `beam` from its start to beyond
// `t`. A traversal skips such a solid if it has no face before t_max.
template <class F, class Visit>
DEVICE void for_each_enclosing_copy(const Beam* beam, F t, Visit visit) {
  NO_UNROLL for (int i = 1; beam && i < beam->copy_count; i++) {
    const BeamCopy& copy = beam->copies[i];
    if (is_any(copy.t_inside > t))
      visit(get_beam_copy(copy, SOLID_PART), copy.placement.id_offset - 1, copy.t_inside > t);
  }
}

// The position of a traversal in the hierarchy. `Collector` accumulates the faces of solids, which
// may be visited in any order. It has
// - `Lanes`, its lane type;
// - `interval.t_min` and `t_max`, the range in which it needs faces;
// - `intersect_solid(geometry, copy, level, for_each_rotation)`, which returns false if the rays
//   are outside the solid up to the first face that it needs.
template <class Collector> struct SceneSearch : Collector {
  typedef typename Collector::Lanes T;

  AppearanceTable appearances;
  SceneLevel<T>* levels;
  int depth;
  int cost;  // the number of placements tested

  // Calls visit_copy for the placement `item`, a daughter of levels[depth].
  DEVICE bool visit(const GeometryTables& geometry, int item) {
    VolumeCopy copy = get_daughter_copy(geometry, appearances, levels[depth].id,
                                        levels[depth].appearance_index, item);
    return copy.parts && visit_copy(geometry, copy);
  }

  // Tests `copy`, whose placement is relative to levels[depth]. If its daughters must be searched,
  // stores it in levels[depth + 1] and returns true.
  DEVICE bool visit_copy(const GeometryTables& geometry, const VolumeCopy& copy) {
    cost++;
    const Placement* placement = copy.placement;
    SceneLevel<T> level = {transform_to_daughter(*placement, levels[depth].ray),
                           levels[depth].id + placement->id_offset, placement,
                           copy.appearance_index, 0};
    // Calls rotate(frame) for each rotation from the copy's frame to the world's.
    auto for_each_rotation = [&](auto rotate) {
      const Placement* current = placement;
      NO_UNROLL for (int i = depth; i >= 0; current = levels[i--].placement)
        if (current->flags & ROTATED) rotate(current->frame);
    };
    // Storing the level first frees its registers for the solid.
    bool has_daughters = copy.parts & DAUGHTERS_PART;
    KERNEL_ASSERT(!has_daughters || depth + 1 < MAX_DEPTH);
    if (has_daughters) levels[depth + 1] = level;
    if (copy.parts & SOLID_PART && !this->intersect_solid(geometry, copy, level, for_each_rotation))
      return has_daughters && !(geometry.volumes[placement->volume].flags & CONTAINS_DESCENDANTS);
    return has_daughters;
  }
};

// `ray` is relative to the eye, so its origin is 0 unless the camera is orthographic.
template <class F>
DEVICE bool is_box_hit(BeamBox box, const Ray<F>& ray, bool is_orthographic, F t_min, F t_max) {
  BasicBoxRay<F> box_ray;
  box_ray.inverse = reciprocal_components(rotate_to_local(box, ray.direction));
  if (is_orthographic) box_ray.offset = -(rotate_to_local(box, ray.origin) * box_ray.inverse);
  return is_any(box_ray.is_hit(box.bounds, t_min, t_max));
}

#ifdef OPTIX
#include "render/optix_traversal.h"
#else
// Visits every placement whose bounds the ray hits before search.t_max. It starts from the entries
// of `beam` or, if that is null, from the world.
template <class Search>
DEVICE void traverse_scene(const Scene& scene, const Beam* beam, Search& search) {
  const GeometryTables& geometry = scene.geometry;
  const Camera& camera = scene.camera;
  typedef Narrow<typename Search::Lanes> F;
  auto* levels = search.levels;
  int& depth = search.depth;
  F t_min = F(search.interval.t_min);
  TraversalEntry stack[SCENE_STACK];
  BvhTraversal traversal(stack);
  BasicBoxRay<F> box_ray;
  if (!beam) traversal.push(geometry.volumes[levels[0].placement->volume].root, -INFINITY);
  int entry_index = 0, entry_count = beam ? beam->entry_count : 0;
  Ray<F> beam_ray = {{0, 0, 0}, levels[0].ray.direction.template as<F>()};
  if (camera.orthographic)
    beam_ray.origin =
        (levels[0].ray.origin - camera.eye.as<Wide<typename Search::Lanes>>()).template as<F>();

  while (true) {
    VolumeCopy copy = {};
    int root = 0;
    while (traversal.size > 0 && !copy.parts) {
      if (traversal.size == levels[depth].stack_base) {
        do depth--;
        while (traversal.size == levels[depth].stack_base);
        box_ray = make_daughter_box_ray<F>(
            geometry, geometry.volumes[levels[depth].placement->volume], levels[depth].ray);
      }
      const auto& mother = levels[depth];
      int item =
          traversal.find_next_item(geometry.nodes, box_ray, t_min, search.t_max, mother.stack_base);
      if (item != NO_ITEM)
        copy = get_daughter_copy(geometry, search.appearances, mother.id, mother.appearance_index,
                                 item);
    }
    bool is_beam_entry = !copy.parts;
    if (is_beam_entry) {
      BeamEntry entry;
      do {
        if (entry_index == entry_count) return;
        entry = beam->entries[entry_index];
        if (!is_any(entry.t_min <= search.t_max)) return;
      } while (!is_box_hit(beam->boxes[entry_index++], beam_ray, camera.orthographic, t_min,
                           search.t_max));
      copy = get_beam_copy(beam->copies[entry.copy], entry.parts);
      root = entry.root;
      depth = 0;
    }
    if (!search.visit_copy(geometry, copy)) continue;
    const Volume& volume = geometry.volumes[copy.placement->volume];
    levels[++depth].stack_base = traversal.size;
    traversal.push(is_beam_entry ? root : volume.root, -INFINITY);
    box_ray = make_daughter_box_ray<F>(geometry, volume, levels[depth].ray);
  }
}
#endif

// Runs a traversal for `collector`, and adds the number of placements tested to `cost`.
template <class Collector, class T = typename Collector::Lanes>
DEVICE void search_scene(const Scene& scene, const Beam* beam, const Ray<Wide<T>>& ray,
                         Collector& collector, int& cost) {
  SceneLevel<T> levels[MAX_DEPTH];
  levels[0] = make_outside_level<T>(scene.geometry, ray);
  SceneSearch<Collector> search = {collector, scene.appearances, levels, 0, cost};
  traverse_scene(scene, beam, search);
  collector = search;
  cost = search.cost;
}
