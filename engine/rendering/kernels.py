"""The kernels of cuda/render, and the choice of the smallest one that can draw a view."""

from ..backends import KernelSpec, TraversalPrograms
from .sections import has_clip_volumes
from .view import View

SURFACE_PROGRAMS = TraversalPrograms("render/surface_programs.cu", ("solve", "filter", "queue"))

# Each render kernel supports the features of those before it, and is slower to compile and to run.
OPAQUE_KERNEL = KernelSpec("render/render.cu", traversal=SURFACE_PROGRAMS)
CAPPED_KERNEL = KernelSpec("render/render_capped.cu", traversal=SURFACE_PROGRAMS)
GENERAL_KERNEL = KernelSpec("render/render_general.cu", traversal=SURFACE_PROGRAMS)
# One software traversal for all layers replaces a hardware traversal for each.
TRANSLUCENT_KERNEL = KernelSpec("render/render_translucent.cu")
GRID_KERNEL = KernelSpec("render/render_grid.cu", traversal=SURFACE_PROGRAMS)
BEAM_KERNEL = KernelSpec("render/beams.cu", resident_threads=896)
POSTPROCESS_KERNEL = KernelSpec("render/postprocess.cu")


def has_overlap_painting(view: View) -> bool:
    has_section = bool(view.cuts or view.box or view.wedge)
    return view.overlaps and (view.slice or (has_section and view.shade == "material"))


def has_occlusion(view: View) -> bool:
    return view.occlusion and view.shade == "material"


def select_render_kernel(view: View) -> KernelSpec:
    if view.draws_grid:
        return GRID_KERNEL
    if view.is_translucent:
        return TRANSLUCENT_KERNEL
    if view.slice or has_occlusion(view) or has_clip_volumes(view):
        return GENERAL_KERNEL
    return CAPPED_KERNEL if has_overlap_painting(view) else OPAQUE_KERNEL
