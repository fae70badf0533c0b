// The parameters of the navigation kernels. Python parses this file: see geometry/records.h.
#pragma once
#include "geometry/records.h"

// The inputs that determine where a step ends.
struct alignas(16) StepQuery {
  dray ray;            // in the volume's frame
  float normal_error;  // position error of the face at the ray's origin
  float t_max;         // maximum step length
  int volume;
  int skipped_daughter;  // a convex daughter that the ray is leaving, or -1
};

struct TraceParams {
  GeometryTables geometry;
  const dvec3* origin;
  const dvec3* direction;
  int origin_stride;  // 0 if all rays share one origin
  int direction_stride;
  int64* bad_ray;  // set to the index of a ray with an invalid origin or direction
  double* distance;
  fvec3* normal;
  int* before;  // 2 * volume index, plus 1 if mirrored
  int* after;
  int64* before_id;
  int64* after_id;
};

// A segment of a line inside one copy. It ends where the next segment starts.
struct RaySegment {
  double start;
  int64 id;
};

struct ProbeParams {
  GeometryTables geometry;
  dvec3 origin;
  dvec3 direction;
  double length;
  int capacity;  // of `segments`
  int* count;
  RaySegment* segments;
};
