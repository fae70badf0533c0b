// The OptiX programs for the boundary search.
#include "navigation/boundary.h"
#include "optix/programs.h"

extern "C" __global__ void __intersection__solve() { intersect_daughter<BoundarySearch>(); }
