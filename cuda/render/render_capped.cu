// Renders opaque volumes, and paints overlaps on the caps of clip planes.
#include "render/opaque.h"

KERNEL(render_capped, RenderParams, render_pixels<OpaqueSampler<true>>)
