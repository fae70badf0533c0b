// Lookup of optical surfaces and sensors from the volumes on a navigation path.
#pragma once
#include "geometry/selection.h"
#include "navigation/navigator.h"
#include "optics/tables.h"

constexpr int NO_SURFACE = 0x7fffffff;

DEVICE const Region& get_region(const Optics& optics, const Navigator& navigator, int level) {
  KERNEL_ASSERT(level >= 0 && level <= navigator.depth);
  return optics.regions[navigator.path[level]];
}

struct SurfaceMatch {
  int surface;
  bool is_from_behind;        // a film's layers are then traversed in reverse
  bool belongs_to_near_side;  // to the volume being exited; also true for NO_SURFACE
};

// Returns the surface between two volumes. A border takes precedence over a skin. Of two skins, the
// entered volume's applies if it is a daughter, and otherwise the exited volume's. As in Geant4, a
// mirrored volume has no skin and its daughters have no borders.
DEVICE SurfaceMatch find_surface(const Optics& optics, const Navigator& near_side,
                                 const Navigator& far_side) {
  const Region& exited = get_region(optics, near_side, near_side.depth);
  const Region& entered = get_region(optics, far_side, far_side.depth);
  auto is_unmirrored = [](const Navigator& navigator, int level) {
    return !uses(USES_MIRRORED) || !navigator.is_mirrored(level);
  };
  if (entered.borders && is_unmirrored(near_side, near_side.depth - 1) &&
      is_unmirrored(far_side, far_side.depth - 1)) {
    const Border* border = optics.borders + entered.first_border;
    NO_UNROLL for (int count = entered.borders; count > 1; count -= count / 2)
      if (border[count / 2].leaving <= exited.physvol) border += count / 2;
    int surface = border->surface;
    if (border->leaving == exited.physvol)
      return {surface < 0 ? ~surface : surface, surface < 0, surface < 0};
  }
  bool exited_has_skin = exited.skin >= 0 && is_unmirrored(near_side, near_side.depth);
  if (entered.skin >= 0 && is_unmirrored(far_side, far_side.depth) &&
      (!exited_has_skin ||
       get_region(optics, far_side, far_side.depth - 1).logical == exited.logical))
    return {entered.skin, false, false};
  return {exited_has_skin ? exited.skin : NO_SURFACE, true, true};
}

// Returns whether the navigator's volume detects every photon that enters it through `match`. A
// detecting surface overrides a SensDet tag: a skin does so for the whole copy, even where another
// surface takes precedence, and a border only for its own crossing.
DEVICE bool detects_on_entry(const Optics& optics, const Navigator& navigator,
                             const SurfaceMatch& match) {
  const Region& region = get_region(optics, navigator, navigator.depth);
  if (region.flags & IS_SENSDET) {
    bool has_skin =
        region.skin >= 0 && !(uses(USES_MIRRORED) && navigator.is_mirrored(navigator.depth));
    if (!(has_skin && optics.surfaces[region.skin].detects) &&
        (match.belongs_to_near_side || !optics.surfaces[match.surface].detects))
      return true;
  }
  return region.flags & DETECTS_ON_ENTRY &&
         is_selected(optics.sensors, navigator.path, navigator.depth);
}

// Returns the copy number of the deepest repeated placement: a PMT's, not that of its cathode.
DEVICE int get_sensor_copy(const Optics& optics, const Navigator& navigator) {
  NO_UNROLL for (int level = navigator.depth; level > 1; level--) {
    const Region& region = get_region(optics, navigator, level);
    if (region.flags & IS_REPEATED) return region.copy;
  }
  return get_region(optics, navigator, navigator.depth).copy;
}

DEVICE int64 get_sensor_index(const Optics& optics, const Navigator& navigator) {
  int64 index = 0;
  NO_UNROLL for (int level = 1; level <= navigator.depth; level++)
    index += get_region(optics, navigator, level).sensor_offset;
  return index;
}
