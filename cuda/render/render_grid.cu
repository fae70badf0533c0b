// Renders a voxel grid together with the geometry.
#include "render/general.h"
#include "render/grids/sampler.h"

#ifdef OPTIX
constexpr bool HAS_SPANS = false;  // its traversal programs find only the nearest surface
#else
constexpr bool HAS_SPANS = true;
#endif

typedef GeneralSampler<HAS_SPANS, GridSampler> Sampler;
KERNEL(render_grid, RenderParams, render_pixels<Sampler>)
