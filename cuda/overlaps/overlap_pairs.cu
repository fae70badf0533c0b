// The broad phase. Pairs each daughter with the siblings whose boxes it penetrates, and with its
// mother unless its box is inside a convex mother.
#undef REAL
#define REAL double  // float32 cannot distinguish touching from overlapping
#include "overlaps/signed_distance.h"

DEVICE bool is_box_inside_mother(const OverlapPairsParams& params, const Placement& daughter,
                                 const Solid& mother) {
  if (!is_convex(params.geometry, mother)) return false;
  for (int i = 0; i < 8; i++) {
    dvec3 corner =
        transform_point_to_parent(daughter.frame, get_corner(params.boxes[daughter.volume], i));
    if (get_signed_distance(params.geometry, mother, corner, INFINITY).value < -params.min_depth)
      return false;
  }
  return true;
}

DEVICE void find_candidate_pairs(const OverlapPairsParams& params, int64 i) {
  const GeometryTables& geometry = params.geometry;
  const MotherDaughterPair& mother_daughter = params.mother_daughter_pairs[i];
  const Volume& mother = geometry.volumes[mother_daughter.mother];
  const Placement& daughter = geometry.placements[mother_daughter.placement];
  auto append_pair = [&](int sibling) {
    uint64 slot = atomic_add(*params.count, uint64(1));
    if (slot < uint64(params.capacity)) params.pairs[slot] = {int(i), sibling};
  };
  if (!is_box_inside_mother(params, daughter, mother.solid)) append_pair(-1);
  if (!mother_daughter.checks_siblings || mother.daughter_count == 1) return;

  const Aabb& box = params.boxes[daughter.volume];
  Frame frame = mother.bvh_frame < 0
                    ? daughter.frame
                    : make_relative_frame(geometry.bvh_frames[mother.bvh_frame], daughter.frame);
  Aabb query_box = expand_box(transform_box_to_parent(frame, box), max(-params.min_depth, 0.0));
  for_each_item_in_box<VOLUME_STACK>(
      geometry.nodes, mother.root, query_box, [&](int sibling_index) {
        const Placement& sibling = geometry.placements[sibling_index];
        if (sibling_index > mother_daughter.placement &&
            is_penetrating(box, params.boxes[sibling.volume],
                           make_relative_frame(daughter.frame, sibling.frame), params.min_depth))
          append_pair(sibling_index);
      });
}

KERNEL(overlap_pairs, OverlapPairsParams, find_candidate_pairs)
