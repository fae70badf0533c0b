"""The camera of a resolved view, and vector helpers for single 3-vectors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..core.arrays import Array, Vector
from ..core.errors import InputError
from .view import View

MIN_SINE = 1e-9  # directions at a smaller angle are parallel


def normalize_vector(vector: Array) -> Array:
    return vector / math.hypot(*vector.tolist())  # unpacking a list is several times faster


def _cross(a: Sequence[float], b: Sequence[float]) -> Vector:
    """Return a x b. One call of `np.cross` takes as long as a GPU needs for 0.1 megapixels."""
    (ax, ay, az), (bx, by, bz) = a, b
    return ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx


def compute_cross_product(a: Array, b: Array) -> Array:
    return np.array(_cross(a.tolist(), b.tolist()))


def get_perpendicular(direction: Array) -> Array:
    """Return an arbitrary unit vector perpendicular to `direction`."""
    least_parallel_axis = np.eye(3)[np.argmin(np.abs(direction))]
    return normalize_vector(compute_cross_product(direction, least_parallel_axis))


def rotate_vector(vector: Array, axis: Array, angle: float) -> Array:
    """Rotate `vector` by `angle` radians about the unit vector `axis` (Rodrigues' formula)."""
    parallel = axis * (axis @ vector)
    return np.asarray(
        parallel
        + math.cos(angle) * (vector - parallel)
        + math.sin(angle) * compute_cross_product(axis, vector)
    )


def is_parallel(a: Array, b: Array) -> bool:
    cross_product = compute_cross_product(normalize_vector(a), normalize_vector(b))
    return math.hypot(*cross_product.tolist()) < MIN_SINE


@dataclass(frozen=True)
class Camera:
    """The fields of Camera in cuda/render/records.h, in order. Vectors are (3,); lengths in mm."""

    eye: Array
    forward: Array
    right: Array
    up: Array
    pixel: float  # pixel size: in mm if orthographic, otherwise at unit distance
    near: float
    focus: float  # distance from the eye to the look-at point
    orthographic: bool

    @classmethod
    def from_view(cls, view: View) -> Self:
        """Return the camera of `view`, whose `eye`, `look` and `up` must be set."""
        assert view.eye is not None and view.look is not None and view.up is not None
        focus = math.dist(view.look, view.eye)
        forward = [(look - eye) / focus for look, eye in zip(view.look, view.eye, strict=True)]
        side = _cross(forward, view.up)
        side_length = math.hypot(*side)
        if side_length < MIN_SINE * math.hypot(*view.up):
            raise InputError(
                f"up={view.up} lies along the line from eye={view.eye} to look={view.look}"
            )
        right = [value / side_length for value in side]
        slope = view.frustum_slope
        ortho_height = view.ortho or (focus * slope if view.slice else None)
        return cls(
            eye=np.array(view.eye),
            forward=np.array(forward),
            right=np.array(right),
            up=np.array(_cross(right, forward)),
            pixel=(ortho_height or slope) / view.size[1],
            near=view.near,
            focus=focus,
            orthographic=bool(ortho_height),
        )

    def get_pixel_size(self, depth: Any) -> Any:
        """Return the size of a pixel in mm, at `depth` mm along the view axis."""
        return self.pixel if self.orthographic else self.pixel * depth

    def unproject_pixel(self, x: Any, y: Any, depth: Any) -> Any:
        """Return the world point at `depth` mm, (x, y) pixels from the image centre with y up."""
        return (
            self.eye
            + depth * self.forward
            + self.get_pixel_size(depth) * (x * self.right + y * self.up)
        )


def crop_view(view: View, pixel: tuple[float, float], side: int) -> View:
    """Return a view, without a selection, of the `side` x `side` pixels centred on `pixel`.

    `pixel` is measured from the image centre, with y up.
    """
    camera = Camera.from_view(view)
    look = camera.unproject_pixel(*pixel, camera.focus)
    if camera.orthographic:
        view = view.but(eye=camera.unproject_pixel(*pixel, 0), look=look, ortho=camera.pixel * side)
    else:
        view = view.but(look=look, fov=view.fov * (side / view.size[1]))
    return view.but(size=(side, side), up=camera.up, selected=None)


def get_view_height(view: View) -> float:
    """Return the image height in mm at the look-at point."""
    camera = Camera.from_view(view)
    return float(camera.get_pixel_size(camera.focus) * view.size[1])
