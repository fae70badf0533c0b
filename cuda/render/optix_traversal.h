// The OptiX traversal of the volume hierarchy, for surface_search.h. All copies of a volume share
// one acceleration structure, and the ray is transformed into each in float64: OptiX's own nested
// instancing would round it to float32 at every level.
#pragma once
#include "optix/daughters.h"

template <class Search>
DEVICE void traverse_scene(const Scene& scene, const Beam*, Search& search) {
  const GeometryTables& geometry = scene.geometry;
  DaughterQueue queues[MAX_DEPTH];
  queues[0].reset();
  NO_UNROLL while (search.depth >= 0) {
    KERNEL_ASSERT(search.depth < MAX_DEPTH);
    const auto& level = search.levels[search.depth];
    int volume = level.placement->volume;
    int item = queues[search.depth].pop_daughter(geometry, volume, level.ray, search.interval.t_min,
                                                 search);
    if (item == NO_ITEM) search.depth--;
    else if (search.visit(geometry, item)) queues[++search.depth].reset();
  }
}
