// Traverses the hierarchy once for each beam, nearest first, while its parts are much wider than
// the beam. Each ray then skips the levels above them, and the solids that are behind its surface.
// On a GPU, one warp builds each beam.
#include "render/beam_cone.h"
#include "render/surface_iterator.h"

constexpr float MIN_SPLIT_WIDTH = 4;  // in cone radii; each ray traverses a narrower subtree itself
constexpr int MAX_SPLITS = 80;
static_assert(MAX_BEAM_ENTRIES == WARP_SIZE);

// The box of an entry: a child of a node in the BVH of `copy`, or one of the constants.
struct BoxReference {
  static constexpr int SOLID_BOUNDS = -1, UNBOUNDED = -2;
  int copy;
  int child;  // 4 * node + lane
};

// An entry that may yet be replaced by entries for its contents.
struct alignas(16) PendingEntry {
  BeamEntry entry;
  BoxReference box;
  float width;  // of its box; infinity for the root of a BVH
};

struct BeamWorkspace {
  PendingEntry slots[MAX_BEAM_ENTRIES];
  Ray<float> bvh_axes[MAX_BEAM_COPIES];  // the beam's axis in the frame of each copy's BVH
};

// Returns the median of the sides, so that a long, thin box is not wide.
DEVICE float get_width(const Bounds& box) {
  fvec3 size = box.high - box.low;
  return clamp(size.x, min(size.y, size.z), max(size.y, size.z));
}

// Stores the composition of `mother`, which is relative to the outside, and its `daughter`.
DEVICE void compose_placements(const Placement& mother, const Placement& daughter,
                               Placement& result) {
  result.id_offset = mother.id_offset + daughter.id_offset;
  result.volume = daughter.volume;
  result.flags = (mother.flags | daughter.flags) & ROTATED;
  for_each_lane(make_low_mask(4), [&](int lane) {
    bool is_origin = lane == 3;
    wvec3 vector = transform_to_mother(
        mother, *(is_origin ? &daughter.frame.origin : daughter.frame.axes + lane));
    if (is_origin) result.frame.origin = vector + mother.frame.origin;
    else result.frame.axes[lane] = vector;
  });
}

struct BeamBuilder {
  const Scene& scene;
  Cone cone;  // relative to the eye
  Beam& beam;
  BeamWorkspace& workspace;
  unsigned used_slots = 0, pending_slots = 0;
  int copy_count = 0;
  bool has_enclosing_copy = false;

  // Returns a key that orders the slots by t_min, which it rounds down.
  DEVICE unsigned get_key(int slot) const {
    return (float_as_int(workspace.slots[slot].entry.t_min) & 0x7fffffff & -WARP_SIZE) | slot;
  }

  // Returns the free slot that follows `skip_count` others.
  DEVICE int find_free_slot(int skip_count) const {
    unsigned free_slots = ~used_slots;
    UNROLL for (int i = 0; i < 3; i++)
      free_slots &= free_slots - (i < skip_count);
    return find_lowest_bit(free_slots);
  }

  // An entry with a `width` of 0 is final.
  DEVICE void add_entry(BeamEntry entry, BoxReference box, float width = 0) {
    KERNEL_ASSERT(~used_slots);
    int slot = find_free_slot(0);
    for_each_lane(1, [&](int) { workspace.slots[slot] = {entry, box, width}; });
    used_slots |= 1u << slot;
    pending_slots |= unsigned(width > 0) << slot;
  }

  DEVICE bool is_wide(float width, float t) const {
    return width > MIN_SPLIT_WIDTH * cone.get_radius(t);
  }

  DEVICE fvec3 get_eye_offset(const Placement& placement) const {
    return (scene.camera.eye - placement.frame.origin).as<float>();
  }

  // Replaces `entry`, whose root is a node, with entries for its children.
  DEVICE void split_node(const BeamEntry& entry) {
    Cone local_cone = cone.with_axis(workspace.bvh_axes[entry.copy]);
    local_cone.t_min = entry.t_min;
    const BvhNode& node = scene.geometry.nodes[entry.root];
    unsigned lanes = vote_lanes(make_low_mask(4), [&](int lane) {
      Bounds box = get_child_bounds(node, lane);
      Cone part = local_cone.clip_to_box(box);
      workspace.slots[find_free_slot(lane)] = {
          {part.t_min, entry.copy, DAUGHTERS_PART, node.child[lane]},
          {entry.copy, 4 * entry.root + lane},
          get_width(box)};
      return !part.is_empty();
    });
    unsigned slots = 0;
    UNROLL for (int lane = 0; lane < 4; lane++)
      slots |= (lanes >> lane & 1) << find_free_slot(lane);
    used_slots |= slots;
    pending_slots |= slots;
  }

  // Replaces `pending`, whose root is one placement, with entries for a new copy.
  DEVICE void split_placement(const PendingEntry& pending) {
    const GeometryTables& geometry = scene.geometry;
    const BeamCopy& mother = beam.copies[pending.entry.copy];
    VolumeCopy copy = get_daughter_copy(geometry, scene.appearances, mother.placement.id_offset - 1,
                                        mother.appearance_index, ~pending.entry.root);
    if (!copy.parts) return;
    int index = copy_count;
    BeamCopy& result = beam.copies[index];
    compose_placements(mother.placement, *copy.placement, result.placement);
    const Volume& volume = geometry.volumes[copy.placement->volume];
    const Frame& frame = result.placement.frame;
    Ray<float> axis = {rotate_to_local(frame, get_eye_offset(result.placement) + cone.axis.origin),
                       rotate_to_local(frame, cone.axis.direction)};

    float t_min = pending.entry.t_min;
    bool has_solid = copy.parts & SOLID_PART, is_container = volume.flags & CONTAINS_DESCENDANTS;
    bool is_wide_copy =
        is_wide(pending.width < INFINITY ? pending.width : get_width(volume.solid.bounds), t_min);
    Cone part = cone.with_axis(axis).clip_to_box(volume.solid.bounds);
    Clearance clearance = {part.is_empty() ? INFINITY : part.t_min, NEAR_SURFACE};
    if (has_solid && is_wide_copy && !part.is_empty())
      clearance = march_cone(geometry, volume.solid, part);
    bool is_inside = clearance.side == BALL_INSIDE;
    float t_solid = has_solid ? clearance.t : INFINITY;
    float t_daughters = !(copy.parts & DAUGHTERS_PART) ? INFINITY
                        : is_container && !is_inside   ? max(t_min, clearance.t)
                                                       : t_min;
    if (min(t_solid, t_daughters) == INFINITY && !is_inside) return;

    copy_count++;
    has_enclosing_copy |= is_inside;
    result.mother_id = copy.mother_id;
    result.appearance_index = copy.appearance_index;
    result.is_mother_drawn = copy.is_mother_drawn;
    result.t_inside = is_inside ? clearance.t : 0;
    workspace.bvh_axes[index] = transform_to_bvh(geometry, volume, axis);

    // A ray that is outside an opaque container does not need its daughters.
    const Appearance& appearance = scene.appearances.entries[copy.appearance_index];
    bool hides_daughters = is_container && appearance.flags & DRAWN && is_opaque(appearance) &&
                           clearance.t > cone.t_min && !is_inside;
    BoxReference solid_box = {index, BoxReference::SOLID_BOUNDS};
    BoxReference box = is_container ? solid_box : pending.box;
    if (t_solid < INFINITY && (hides_daughters || !is_wide_copy)) {
      add_entry({min(t_solid, t_daughters), index, copy.parts, volume.root}, box);
      return;
    }
    if (t_solid < INFINITY) add_entry({t_solid, index, SOLID_PART, 0}, solid_box);
    if (t_daughters < INFINITY)
      add_entry({t_daughters, index, DAUGHTERS_PART, volume.root}, box,
                is_wide_copy ? INFINITY : 0);
  }

  DEVICE void split_entries() {
    const GeometryTables& geometry = scene.geometry;
    BeamCopy outside = {geometry.placements[geometry.outside_placement], -1};
    outside.placement.id_offset = 0;
    beam.copies[copy_count++] = outside;
    if (cone.is_empty()) return;
    add_entry({cone.t_min, 0, DAUGHTERS_PART, geometry.volumes[outside.placement.volume].root},
              {0, BoxReference::UNBOUNDED}, INFINITY);
    NO_UNROLL for (int split_count = 0; pending_slots && split_count < MAX_SPLITS &&
                                        count_bits(used_slots) + 3 <= MAX_BEAM_ENTRIES;) {
      int slot = find_min_key(pending_slots, [&](int slot) { return get_key(slot); }) % WARP_SIZE;
      PendingEntry pending = workspace.slots[slot];
      bool is_node = pending.entry.root >= 0;
      pending_slots &= ~(1u << slot);
      if (is_node ? !is_wide(pending.width, pending.entry.t_min) : copy_count == MAX_BEAM_COPIES)
        continue;
      used_slots &= ~(1u << slot);
      split_count++;
      if (is_node) split_node(pending.entry);
      else split_placement(pending);
    }
  }

  DEVICE BeamBox make_box(BoxReference reference) const {
    const GeometryTables& geometry = scene.geometry;
    const Placement& placement = beam.copies[reference.copy].placement;
    const Volume& volume = geometry.volumes[placement.volume];
    bool is_in_bvh = reference.child >= 0;
    Bounds bounds = {{-1e18f, -1e18f, -1e18f}, {1e18f, 1e18f, 1e18f}};
    if (reference.child == BoxReference::SOLID_BOUNDS) bounds = volume.solid.bounds;
    if (is_in_bvh)
      bounds = get_child_bounds(geometry.nodes[reference.child / 4], reference.child % 4);
    BeamBox box;
    UNROLL for (int i = 0; i < 3; i++) {
      box.axes[i] = placement.frame.axes[i].as<float>();
      if (is_in_bvh && volume.bvh_frame >= 0)
        box.axes[i] = rotate_to_parent(placement.frame,
                                       geometry.bvh_frames[volume.bvh_frame].axes[i].as<float>());
    }
    fvec3 eye = rotate_to_local(box, get_eye_offset(placement));
    float margin = CONE_MARGIN * (get_max_magnitude(eye) + get_max_magnitude(bounds) +
                                  get_max_magnitude(cone.axis.origin) + cone.radius);
    box.bounds = {bounds.low - eye + -margin, bounds.high - eye + margin};
    return box;
  }

  DEVICE void store_sorted_entries() {
    for_each_lane(used_slots, [&](int slot) {
      unsigned key = get_key(slot);
      int rank = 0;
      for_each_bit(used_slots, [&](int other) { rank += get_key(other) < key; });
      BeamEntry entry = workspace.slots[slot].entry;
      entry.t_min *= 1 - CONE_MARGIN;  // covers the rounding of the keys
      beam.entries[rank] = entry;
      beam.boxes[rank] = make_box(workspace.slots[slot].box);
    });
    beam.entry_count = count_bits(used_slots);
    beam.copy_count = copy_count;
    beam.is_empty = !used_slots && !has_enclosing_copy;
  }
};

// Returns the cone around the rays within `half_diagonal` pixels of `axis`, without its clipped
// ends. Both are relative to the eye.
DEVICE Cone make_camera_cone(const Scene& scene, const Ray<float>& axis, float half_diagonal) {
  const Camera& camera = scene.camera;
  float width = half_diagonal * float(camera.pixel);
  Cone cone = {axis, width + CONE_MARGIN * get_max_magnitude(axis.origin), 0,
               float(camera.near) * (1 - CONE_MARGIN), INFINITY};
  if (!camera.orthographic) {
    float distance = 1 / dot(axis.direction, camera.forward.as<float>());  // to the image plane
    cone.radius = 0;
    cone.slope = width / max(distance - width, 1.f);
  }
  NO_UNROLL for (int i = 0; i < scene.clip_plane_count; i++) {
    const ClipPlane& plane = scene.clip_planes[i];
    fvec3 normal = plane.normal.as<float>();
    float distance = float(plane.distance - dot(plane.normal, camera.eye));
    cone.clip_range(
        cone.slope + CONE_MARGIN - dot(normal, axis.direction),
        dot(normal, axis.origin) - distance - cone.radius - CONE_MARGIN * fabs(distance));
  }
  return cone;
}

DEVICE void build_beam(const RenderParams& params, int64 thread_index) {
  const BeamGrid& grid = params.beam_grid;
  int index = int(thread_index) / (ON_GPU ? WARP_SIZE : 1);
  float size = 1 << grid.size_shift;
  float x = (index % grid.column_count + 0.5f) * size - 0.5f * params.film.width;
  float y = 0.5f * params.film.height - (index / grid.column_count + 0.5f) * size;
  const Camera& camera = params.scene.camera;
  Ray<wide> ray = generate_camera_ray(camera, x, y);
  Ray<float> axis = {(ray.origin - camera.eye).as<float>(), ray.direction.as<float>()};
  WARP_SHARED BeamWorkspace workspace;
  BeamBuilder builder = {params.scene, make_camera_cone(params.scene, axis, 0.7072f * size),
                         grid.beams[index], workspace};
  builder.split_entries();
  builder.store_sorted_entries();
}

KERNEL(beams, RenderParams, build_beam)
