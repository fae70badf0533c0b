// A photon's direction and polarisation, its initial state, and its history of flags.
#pragma once
#include "optics/random.h"
#include "optics/records.h"
#include "optics/tables.h"

struct PhotonBasis {
  fvec3 direction, polarisation;
};

// The initial state of a track, in the world frame.
struct Primary {
  dvec3 position;
  PhotonBasis basis;
  double time;
  float wavelength;
  int flag;
  const int* initial_path;  // to a nearby point; null if there is none
};

DEVICE PhotonBasis sample_unpolarised(Uniforms u) {
  fvec3 direction = sample_isotropic(u.a, u.b);
  return {direction, make_perpendicular(direction, u.c)};
}

// Returns whether `flag` ends a track.
DEVICE bool is_final(int flag) { return (1 << AB | 1 << SD | 1 << SA | ~0u << NA) >> flag & 1; }

DEVICE void append_flag(Photon& photon, int flag) {
  KERNEL_ASSERT(flag > 0 && flag < FLAG_COUNT);
  uint64 nibble = flag > MI ? NA : flag;
  if (photon.point_count < 16) photon.history[0] |= nibble << 4 * photon.point_count;
  else if (photon.point_count < HISTORY_POINTS)
    photon.history[1] |= nibble << 4 * (photon.point_count - 16);
  photon.point_count++;
  photon.flag = flag;
  photon.flag_mask |= 1u << (flag == MI ? 15 : nibble - 1);
}
