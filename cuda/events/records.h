// Records for the photons of an event, which transport writes and the viewer draws. Python reads
// these declarations too: see geometry/records.h.
#pragma once
#include "core/vector.h"

// The nibbles of a history, which equal Opticks's except for MI. The flags after MI are fates that
// appear in a history as NA.
enum Flag {
  CK = 1, SI, TO, AB, RE, SC, SD, SA, DR, SR, BR, BT, NA,
  MI = 15, CAPPED, LOST, OUTSIDE, INVALID, FLAG_COUNT
};

// A photon in Opticks's layout.
struct alignas(16) PhotonRecord {
  fvec3 position;
  float time;
  fvec3 direction;
  unsigned instance;
  fvec3 polarisation;
  float wavelength;
  unsigned flag;
  unsigned identity;
  unsigned index;
  unsigned flag_mask;
};

// The layout that viewer/shaders/tracks.glsl reads.
struct alignas(16) TrackPoint {
  fvec3 position;
  float time;
  unsigned polarisation;  // the magnitude of each component, as an RGB colour
  float wavelength;
  unsigned flag;  // a history nibble
  unsigned photon;
};

// The kernel fills `counts`, `histories` and `times` if `points` is null, and otherwise `points`.
struct TracksParams {
  const float* records;  // (photons, point_capacity, 4, 4), starting at photon `first`
  int point_capacity;
  int64 first;
  int* counts;        // number of points of each photon
  uint64* histories;  // two words per photon
  float* times;       // of each photon's first and last point
  const unsigned* starts;
  TrackPoint* points;
};
