// The continuation callable with the only copy of the solid code that traces hardware triangles.
#include "optix/meshes.h"

extern "C" __device__ void __continuation_callable__cross(MeshQuery* query) {
  const GeometryTables& geometry = *launch.geometry;
  query->crossing = find_next_crossing(geometry, geometry.volumes[query->volume].solid, query->ray,
                                       query->t_min, query->t_max, query->normal_error);
}
