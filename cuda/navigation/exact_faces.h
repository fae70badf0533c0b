// The float64 distance from a point to one face of a FloatSolid. It decides whether two faces
// coincide, and restores a position on a face that was rounded to float32.
#pragma once
#include "geometry/piece_records.h"
#include "geometry/transforms.h"

// A face of a volume's solid or of one of its daughters.
struct FaceReference {
  int face;      // NO_FACE for a point that is on no face
  int daughter;  // a placement index, or NO_ITEM for the volume's own solid
};

// The face passes through point + distance * normal.
struct FaceOffset {
  double distance;
  fvec3 normal;
};

// `point` is in the frame of `volume`. The result is exact to first order in the distance.
DEVICE FaceOffset find_face_offset(const GeometryTables& geometry,
                                   const FloatGeometry& float_geometry, int volume,
                                   FaceReference reference, dvec3 point) {
  bool is_daughter = reference.daughter != NO_ITEM;
  const Placement& placement = geometry.placements[is_daughter ? reference.daughter : 0];
  if (is_daughter) {
    point = transform_to_daughter(placement, point - placement.frame.origin);
    volume = placement.volume;
  }
  KERNEL_ASSERT(reference.face >= 0 && reference.face < NO_FACE);
  const ExactFace& face =
      float_geometry.faces[float_geometry.volumes[volume].solid.first_face + reference.face];
  dvec3 factor = face.linear;
  FaceOffset offset = {0, factor.as<float>()};
  float scale = 1;
  if (face.is_curved) {
    dvec3 product = {dot(face.quadratic[0], point), dot(face.quadratic[1], point),
                     dot(face.quadratic[2], point)};
    factor = factor + product;
    fvec3 gradient = (factor + product).as<float>();
    scale = 1 / sqrt(max(dot(gradient, gradient), 1e-36f));
    offset.normal = scale * gradient;
  }
  offset.distance = -(dot(factor, point) + face.constant) * scale;
  if (is_daughter) offset.normal = transform_to_mother(placement, offset.normal);
  return offset;
}
