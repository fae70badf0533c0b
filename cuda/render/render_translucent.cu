// Renders translucent volumes, with everything that render_general.cu renders.
#include "render/general.h"

typedef GeneralSampler<true, NoGrid> Sampler;
KERNEL(render_translucent, RenderParams, render_pixels<Sampler>)
