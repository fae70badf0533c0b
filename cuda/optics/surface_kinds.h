// What a stepper must know about an optical surface, apart from its interaction with a photon.
#pragma once
#include "optics/tables.h"

// `kind` is COATED or a later SurfaceKind. Their feature bits are in the same order.
DEVICE bool is_kind(const OpticalSurface& surface, int kind) {
  return uses(USES_COATED << (kind - COATED)) && surface.kind == kind;
}

// Returns whether the surface absorbs everything, because it is back-painted without a RINDEX.
DEVICE bool lacks_gap_rindex(const OpticalSurface& surface) {
  return surface.paint == BACK_PAINTED && !surface.has_gap_rindex;
}

// Returns whether the interaction reads the refractive index of the material behind the surface.
DEVICE bool needs_far_rindex(const OpticalSurface& surface) {
  return surface.kind != METAL && surface.kind < LUT && !surface.paint;
}

DEVICE bool is_ignored_between_equal_materials(const OpticalSurface& surface) {
  return surface.kind == DIELECTRIC && !surface.paint;
}

// Returns whether a photon may leave along the surface, so that its direction must not be adjusted.
DEVICE bool allows_tangent_exit(const OpticalSurface& surface) { return is_kind(surface, LUT); }

// Returns whether a transmitted photon keeps its speed for one more step, as it does in Geant4.
DEVICE bool delays_speed_change(const OpticalSurface& surface) {
  return is_kind(surface, COATED) || is_kind(surface, DICHROIC);
}
