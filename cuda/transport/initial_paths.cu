// Finds the navigation path to each of a source's reference points.
#include "transport/paths.h"

DEVICE void find_initial_path(const InitialPathsParams& params, int64 index) {
  int* path = get_path(params.paths, index);
  // For a point on a face the direction decides, so it is oblique to all three axes.
  Navigator navigator(params.geometry, path, {params.points[index], {0.48, 0.6, 0.64}});
  navigator.descend_to_deepest();
  path[0] = navigator.depth;
}

KERNEL(initial_paths, InitialPathsParams, find_initial_path)
