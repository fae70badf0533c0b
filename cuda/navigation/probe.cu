// Lists the volumes along one line, in the order in which a particle steps through them.
#include "navigation/navigator.h"

DEVICE void probe_line(const ProbeParams& params, int64) {
  int path[MAX_DEPTH];
  Navigator navigator(params.geometry, path, {params.origin, params.direction});
  navigator.descend_to_deepest();
  RaySegment segment = {0, navigator.get_id()};
  int count = 0;
  while (count < params.capacity) {
    params.segments[count++] = segment;
    auto [crossing, daughter] = navigator.find_boundary();
    if (!(segment.start + crossing.t < params.length)) break;
    navigator.advance_ray(crossing.t, crossing.normal_error);
    navigator.cross_boundary(daughter);
    segment = {segment.start + crossing.t, navigator.get_id()};
  }
  *params.count = count;
}

KERNEL(probe, ProbeParams, probe_line)
