// The OptiX programs for the nearest-surface search.
#include "optix/programs.h"
#include "render/surface_search.h"

extern "C" __global__ void __intersection__solve() { intersect_daughter<SurfaceSearch>(); }

// Volumes with daughters are cheapest to visit in order, from the queue. After a full queue has
// failed to stop the ray, they are visited here instead, and only those whose daughters must be
// searched are queued.
extern "C" __global__ void __intersection__filter() {
  float entry = find_box_entry();
  if (entry == INFINITY) return;
  bool is_first_trace = get_payload_results<DaughterQueue>().last_popped.placement == NO_ITEM;
  SurfaceSearch& search = get_payload_search<SurfaceSearch>();
  if (is_first_trace || search.visit(*launch.geometry, optixGetInstanceId())) queue_daughter(entry);
  if (!is_first_trace)
    shorten_trace(get_payload_results<DaughterQueue>().to_trace_distance(search.t_max));
}
