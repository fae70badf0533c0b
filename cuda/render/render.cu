// Renders opaque volumes without painting overlaps. This is the fastest variant.
#include "render/opaque.h"

KERNEL(render, RenderParams, render_pixels<OpaqueSampler<false>>)
