"""Creates sections that face the camera. Every `view` must be resolved."""

import math

import numpy as np

from ...engine import View
from ...engine.core.arrays import Array, to_vector
from ...engine.rendering.camera import Camera, get_view_height, is_parallel
from ...engine.rendering.sections import get_phi_degrees
from ...engine.rendering.view import Axis, Cut, Wedge

NO_SECTIONS = {"cuts": (), "box": None, "wedge": None, "slice": False}


def get_facing_axis(view: View, axis: int | None = None) -> Array:
    """Return world axis `axis`, by default the most nearly faced, signed towards the eye."""
    forward = Camera.from_view(view).forward
    axis = int(np.argmax(np.abs(forward))) if axis is None else axis
    return np.asarray(np.eye(3)[axis] * (-1.0 if forward[axis] > 0 else 1.0) + 0.0)


def create_plane(normal: Array, point: Array) -> Cut:
    return (*to_vector(normal), float(normal @ point))


def create_slice_view(view: View, normal: Array, point: Array) -> View:
    """Return a slice through `point` at the scale of `view`, seen along `normal`."""
    camera = Camera.from_view(view)
    up = np.array(view.up)
    if is_parallel(normal, up):
        up = np.roll(np.abs(normal), -1)
    return view.but(
        eye=point + camera.focus * normal,
        look=point,
        up=up,
        ortho=get_view_height(view),
        slice=True,
    )


def create_facing_wedge(view: View, axis: Axis, centre: Array) -> Wedge:
    """Return the 90-degree wedge about `axis` that faces the eye."""
    phi = get_phi_degrees(Wedge(axis=axis), -Camera.from_view(view).forward)
    return Wedge(90 * math.floor(phi / 90), 90, axis, to_vector(centre))
