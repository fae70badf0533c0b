// Renders slices, clip volumes and ambient occlusion.
#include "render/general.h"

typedef GeneralSampler<false, NoGrid> Sampler;
KERNEL(render_general, RenderParams, render_pixels<Sampler>)
