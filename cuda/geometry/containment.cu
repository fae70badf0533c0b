// Proves, within a budget of cells, that a daughter lies strictly inside its mother's solid, or
// strictly outside a sibling's. The daughter's bounds are subdivided until each cell is outside the
// daughter or on the required side of the other solid. It runs on the host only.
#include "geometry/solids/locate.h"
#include "geometry/transforms.h"

namespace {

constexpr int MAX_SUBDIVISION_DEPTH = 32;
constexpr double MIN_RELATIVE_GAP = 2e-5;  // of the mother's size; closer faces may tie in an image

bool preserves_z_axis(dvec3 x, dvec3 y, dvec3 z, dvec3 shift) {
  return !(x.z || y.z || z.x || z.y || shift.x || shift.y) && fabs(x.x) == fabs(y.y) &&
         fabs(x.y) == fabs(y.x) && dot(x, y) == 0;
}

bool is_axisymmetric(const GeometryTables& geometry, const Solid& solid) {
  for (int i = solid.first; i < solid.end; i++) {
    const Operation& operation = geometry.operations[i];
    if (operation.kind == GROUP || operation.kind == INTERSECTION) continue;
    if (operation.kind != REVOLVED && operation.kind != TORUS) return false;
    if (operation.transform < 0) continue;
    const Transform& transform = geometry.transforms[operation.transform];
    if (!preserves_z_axis(transform.rows[0], transform.rows[1], transform.rows[2], transform.shift))
      return false;
  }
  return true;
}

bool preserves_z_axis(const Frame& frame) {
  return preserves_z_axis(frame.axes[0], frame.axes[1], frame.axes[2], frame.origin);
}

struct ContainmentProof {
  const GeometryTables& geometry;
  const Solid& daughter;
  const Placement& placement;
  const Solid& other;
  const Placement* sibling;  // the placement of `other`; null if that is the mother's solid
  double gap;
  int remaining_cells;

  bool is_contained_in_cell(dvec3 centre, dvec3 half_size, int depth) {
    double radius = sqrt(dot(half_size, half_size));
    dvec3 point = transform_to_mother(placement, centre) + placement.frame.origin;
    if (sibling) point = transform_to_daughter(*sibling, point - sibling->frame.origin);
    if (locate_ball(geometry, other, point, radius + gap) ==
            (sibling ? BALL_OUTSIDE : BALL_INSIDE) ||
        locate_ball(geometry, daughter, centre, radius + gap) == BALL_OUTSIDE)
      return true;
    if (--remaining_cells < 0 || depth == MAX_SUBDIVISION_DEPTH || radius < gap) return false;
    dvec3 offset = half_size.x == max_component(half_size)   ? dvec3{half_size.x / 2, 0, 0}
                   : half_size.y == max_component(half_size) ? dvec3{0, half_size.y / 2, 0}
                                                             : dvec3{0, 0, half_size.z / 2};
    return is_contained_in_cell(centre - offset, half_size - offset, depth + 1) &&
           is_contained_in_cell(centre + offset, half_size - offset, depth + 1);
  }
};

void prove_containment(const ContainmentParams& params, int64 pair) {
  const GeometryTables& geometry = params.geometry;
  const Placement& placement = geometry.placements[params.daughter_placements[pair]];
  const Solid& mother = geometry.volumes[params.mothers[pair]].solid;
  const Solid& daughter = geometry.volumes[placement.volume].solid;
  dvec3 low = daughter.bounds.low.as<double>();
  dvec3 high = daughter.bounds.high.as<double>();
  const Placement* sibling =
      params.siblings ? geometry.placements + params.siblings[pair] : nullptr;
  const Solid& other = sibling ? geometry.volumes[sibling->volume].solid : mother;
  if (preserves_z_axis(placement.frame) && (!sibling || preserves_z_axis(sibling->frame)) &&
      is_axisymmetric(geometry, other) && is_axisymmetric(geometry, daughter))
    low.x = low.y = high.y = 0;  // by symmetry, one half-plane suffices
  double gap = MIN_RELATIVE_GAP * mother.max_coordinate;
  ContainmentProof proof = {geometry, daughter, placement, other, sibling, gap, params.max_cells};
  params.proven[pair] = proof.is_contained_in_cell(0.5 * (low + high), 0.5 * (high - low), 0);
}

}  // namespace

KERNEL(containment, ContainmentParams, prove_containment)
