"""Draws the sections' outlines in the viewport, with handles that move them."""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np
from imgui_bundle import imgui

from ...engine.core.arrays import Array, to_vector
from ...engine.rendering.camera import compute_cross_product, get_view_height, normalize_vector
from ...engine.rendering.sections import (
    get_phi_degrees,
    get_phi_direction,
    get_wedge_frame,
    normalize_plane,
)
from ...engine.rendering.view import Box, Cut, Wedge
from ..app.navigation import Pixel, project_onto_line, project_onto_plane
from ..app.sections import create_plane
from ..app.view_controller import ViewController
from .viewport_overlay import ACCENT_COLOUR, ViewportOverlay

NORMAL_COLOUR = imgui.IM_COL32(110, 168, 245, 255)
# Sizes, as fractions of the view's height.
HANDLE_OFFSET = 0.3  # from the centre, which stays free for picking
SQUARE_HALF_SIDE = 0.045
NORMAL_LENGTH = 0.11
WEDGE_RADIUS = 0.3
MIN_WEDGE_SPAN = 1.0  # degrees
MIN_BOX_WIDTH = 1e-3  # as a fraction of the width before the drag


def replace_cut(viewport: ViewController, index: int, *new_cuts: Cut) -> None:
    """Replace the cut at `index` with `new_cuts`, which may be empty."""
    cuts = viewport.view.cuts or ()
    viewport.update_view(cuts=(*cuts[:index], *new_cuts, *cuts[index + 1 :]))


def draw_plane_handles(
    viewport: ViewController, overlay: ViewportOverlay, index: int, cut: Cut
) -> None:
    view = viewport.view
    camera = overlay.camera
    normal, distance = normalize_plane(cut)
    view_height = get_view_height(view)
    reference = camera.up if abs(normal @ camera.up) < 0.9 else camera.right
    tangent = compute_cross_product(normal, reference)
    bitangent = normalize_vector(compute_cross_product(tangent, normal))
    tangent = normalize_vector(tangent)
    anchor = np.array(view.look) + HANDLE_OFFSET * view_height * bitangent
    anchor = anchor + (distance - normal @ anchor) * normal
    tip = anchor + NORMAL_LENGTH * view_height * normal
    corners = ((1, 1), (1, -1), (-1, -1), (-1, 1), (1, 1))
    half_side = SQUARE_HALF_SIDE * view_height
    overlay.draw_line([anchor + half_side * (u * tangent + v * bitangent) for u, v in corners])
    overlay.draw_line([anchor, tip], NORMAL_COLOUR)

    def move_plane(pixel: Pixel) -> None:
        shift = project_onto_line(view, anchor, normal, pixel)
        replace_cut(viewport, index, (*to_vector(normal), distance + shift))

    def tilt_plane(pixel: Pixel) -> None:
        direction = project_onto_plane(view, tip, camera.forward, pixel) - anchor
        replace_cut(viewport, index, create_plane(normalize_vector(direction), anchor))

    overlay.add_handle(anchor, move_plane)
    overlay.add_handle(tip, tilt_plane, NORMAL_COLOUR)


def draw_box_handles(viewport: ViewController, overlay: ViewportOverlay, box: Box) -> None:
    view = viewport.view
    bounds = np.array([box.low, box.high])
    # An edge runs along `axis`, at side `a` and side `b` of the other two axes.
    for axis, a, b in itertools.product(range(3), (0, 1), (0, 1)):
        overlay.draw_line([bounds[np.roll((end, a, b), axis), range(3)] for end in (0, 1)])

    def move_face(side: int, axis: int, face_centre: Array, pixel: Pixel) -> None:
        new_bounds = bounds.copy()
        outward_sign = 2 * side - 1
        width = bounds[1, axis] - bounds[0, axis]
        growth = outward_sign * project_onto_line(view, face_centre, np.eye(3)[axis], pixel)
        new_bounds[side, axis] += outward_sign * max(growth, (MIN_BOX_WIDTH - 1) * width)
        viewport.update_view(
            box=replace(box, low=to_vector(new_bounds[0]), high=to_vector(new_bounds[1]))
        )

    for side, axis in itertools.product((0, 1), range(3)):
        face_centre = bounds.mean(axis=0)
        face_centre[axis] = bounds[side, axis]
        overlay.add_handle(face_centre, partial(move_face, side, axis, face_centre))


def draw_wedge_handles(viewport: ViewController, overlay: ViewportOverlay, wedge: Wedge) -> None:
    view = viewport.view
    _, _, axis = get_wedge_frame(wedge.axis)
    centre = wedge.centre + axis * (axis @ (np.array(view.look) - wedge.centre))
    radius = WEDGE_RADIUS * get_view_height(view)
    end = wedge.start + wedge.span
    angles = np.linspace(wedge.start, end, 2 + int(wedge.span / 12))
    arc = [centre + radius * get_phi_direction(wedge, phi) for phi in angles]
    overlay.draw_line([centre, *arc, centre], ACCENT_COLOUR)

    def rotate_edge(pixel: Pixel, *, is_start: bool) -> None:
        phi = round(get_phi_degrees(wedge, project_onto_plane(view, centre, axis, pixel)), 1)
        span = (end - phi if is_start else phi - wedge.start) % 360
        if MIN_WEDGE_SPAN <= span <= 360 - MIN_WEDGE_SPAN:
            viewport.update_view(
                wedge=replace(wedge, start=phi if is_start else wedge.start, span=span)
            )

    overlay.add_handle(arc[0], partial(rotate_edge, is_start=True))
    overlay.add_handle(arc[-1], partial(rotate_edge, is_start=False))
