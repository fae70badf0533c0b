"""Selects and positions the annotations of a view.

Each annotation is an opaque rectangle of pixels, so the window and `render` give identical results.
"""

import numpy as np

from ...core.arrays import to_vector
from ..camera import Camera
from ..grids import ColourScale, get_isosurface_value
from ..view import View
from .canvas import AnnotationImage
from .colour_bar import draw_colour_bar
from .gizmo import draw_gizmo
from .legend import ROW_HEIGHT, Legend, draw_legend
from .slice_axes import RULER_THICKNESS, create_ruler, draw_ruler, draw_scale_bar

MIN_IMAGE_SIDE = 160  # pixels; a smaller image is not annotated
MARGIN = 0.6  # em


def _place_slice_axes(view: View, camera: Camera, em: int, bottom: float) -> list[AnnotationImage]:
    width, height = view.size
    vertical_ruler = create_ruler(camera, camera.up, height, em)
    horizontal_ruler = create_ruler(camera, camera.right, width, em)
    left_axis = draw_ruler(vertical_ruler, height, em, view.background, is_vertical=True)
    bottom_axis = draw_ruler(horizontal_ruler, width, em, view.background, is_vertical=False)
    scale_bar = draw_scale_bar(camera, view, em)
    return [
        left_axis.to_image(0, 0),
        bottom_axis.to_image(0, height - RULER_THICKNESS * em),
        scale_bar.to_image((RULER_THICKNESS + MARGIN) * em, bottom - 1.8 * em),
    ]


def _place_legend(view: View, legend: Legend, em: int) -> AnnotationImage:
    width, height = view.size
    max_rows = max(2, int(0.5 * height / (ROW_HEIGHT * em)))
    canvas = draw_legend(legend, max_rows, em, view.background)
    return canvas.to_image(max(0, width - canvas.image.width - MARGIN * em), MARGIN * em)


def _place_colour_bar(view: View, em: int, left: float) -> AnnotationImage:
    is_isosurface = view.grid_as == "surface" and not view.slice
    isovalue = get_isosurface_value(view) if is_isosurface else None
    max_width = int(view.size[0] - left - MARGIN * em)
    canvas = draw_colour_bar(ColourScale.from_view(view), isovalue, max_width, em, view.background)
    return canvas.to_image(left, MARGIN * em)


def _place_gizmo(view: View, camera: Camera, em: int, bottom: float) -> AnnotationImage:
    axes = tuple(map(to_vector, np.column_stack([camera.right, camera.up, camera.forward])))
    return draw_gizmo(axes, em, view.background).to_image(view.size[0] - 5.6 * em, bottom - 5 * em)


def create_annotations(view: View, legend: Legend) -> tuple[AnnotationImage, ...]:
    """Return the axes, legend, colour bar and gizmo that a resolved `view` requests."""
    has_axes = view.slice and view.axes
    has_colour_bar = view.draws_grid and view.grid_bar
    if not (has_axes or has_colour_bar or view.gizmo) or min(view.size) < MIN_IMAGE_SIDE:
        return ()
    camera = Camera.from_view(view)
    em = max(12, round(min(view.size) / 60))
    # The edges of the area that the rulers leave free.
    ruler_thickness = RULER_THICKNESS if has_axes else 0
    left = (MARGIN + ruler_thickness) * em
    bottom = view.size[1] - MARGIN * em - ruler_thickness * em

    images = []
    if has_axes:
        images += _place_slice_axes(view, camera, em, bottom)
        if legend:
            images.append(_place_legend(view, legend, em))
    if has_colour_bar:
        images.append(_place_colour_bar(view, em, left))
    if view.gizmo:
        images.append(_place_gizmo(view, camera, em, bottom))
    return tuple(images)
