"""Smooth camera interpolation between two resolved views.

The look-at point and the image height there follow the shortest path of van Wijk and Nuij ("Smooth
and efficient zooming and panning", 2003). It zooms out to cross a long distance, and the image
changes at a constant rate whatever the scales of the two views.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..engine import View
from ..engine.core.arrays import Array
from ..engine.rendering.camera import (
    Camera,
    compute_cross_product,
    get_view_height,
    normalize_vector,
    rotate_vector,
)
from ..engine.rendering.view import Cut

RHO = math.sqrt(2)  # van Wijk and Nuij's trade-off between zooming and panning
MIN_FRUSTUM_SLOPE = 2e-3  # a narrower perspective is drawn as orthographic
MIN_SECONDS = 0.4
MAX_SECONDS = 2.0
SECONDS_PER_LENGTH = 0.15  # a path length of 1 is about one radian, or a fourfold zoom


def _interpolate_linearly(start: Any, end: Any, fraction: float) -> Any:
    return start + (end - start) * fraction


def _interpolate_geometrically(start: float, end: float, fraction: float) -> float:
    return float(start * (end / start) ** fraction)


@dataclass(frozen=True)
class _Projection:
    """Parameters that describe both a perspective and an orthographic projection."""

    height: float  # of the image at the look-at point, in mm
    frustum_slope: float  # increase of that height per unit of depth; 0 if orthographic
    relative_distance: float  # from the eye to the look-at point, in units of `height`
    near_fraction: float  # View.near, as a fraction of that distance

    @classmethod
    def from_view(cls, view: View) -> Self:
        camera = Camera.from_view(view)
        height = get_view_height(view)
        frustum_slope = 0.0 if camera.orthographic else height / camera.focus
        return cls(height, frustum_slope, camera.focus / height, view.near / camera.focus)


class _ZoomPath:
    """The van Wijk-Nuij path between two image heights whose centres are `distance` apart."""

    def __init__(self, start_height: float, end_height: float, distance: float) -> None:
        # A negligible distance gives the formula's limit, which is a pure zoom.
        self._distance = max(distance, 1e-6 * min(start_height, end_height))
        self._start_height = start_height
        zoom_term = end_height**2 - start_height**2
        pan_term = RHO**2 * self._distance
        # The paper's r0 and r1.
        self._r_start = math.asinh(-(zoom_term + pan_term**2) / (2 * start_height * pan_term))
        r_end = math.asinh(-(zoom_term - pan_term**2) / (2 * end_height * pan_term))
        self.length = (r_end - self._r_start) / RHO

    def evaluate(self, progress: float) -> tuple[float, float]:
        """Return the image height and the fraction of the distance covered, at `progress` (0-1)."""
        r_offset = progress * RHO * self.length
        scale = self._start_height / math.cosh(self._r_start + r_offset)
        height = scale * math.cosh(self._r_start)
        return height, scale * math.sinh(r_offset) / (RHO**2 * self._distance)


def _get_shortest_rotation(start: Camera, end: Camera) -> tuple[Array, float]:
    """Return the unit axis and the angle in radians of the rotation from `start` to `end`."""
    from scipy.spatial.transform import Rotation  # imported here, as it slows start-up

    start_axes = np.column_stack([start.forward, start.up, start.right])
    end_axes = np.column_stack([end.forward, end.up, end.right])
    rotation_vector = Rotation.from_matrix(end_axes @ start_axes.T).as_rotvec()
    angle = math.hypot(*rotation_vector)
    return (rotation_vector / angle if angle else start.up), angle


class _RotationPath:
    """A pitch about the camera's right vector, followed by a rotation about a fixed axis.

    If both views have the same `up`, that is the axis and the horizon stays level. Otherwise there
    is no pitch, and the rotation is the shortest one.
    """

    def __init__(self, start_view: View, end_view: View) -> None:
        start, end = Camera.from_view(start_view), Camera.from_view(end_view)
        self._start = start
        up = normalize_vector(np.array(start_view.up))
        if math.dist(up, normalize_vector(np.array(end_view.up))) < 1e-12:
            start_pitch = math.atan2(start.forward @ up, start.up @ up)
            end_pitch = math.atan2(end.forward @ up, end.up @ up)
            self._up = self._axis = up
            self._pitch = end_pitch - start_pitch
            sine = compute_cross_product(start.right, end.right) @ up
            self._axis_angle = math.atan2(sine, start.right @ end.right)
        else:
            self._up = start.up
            self._pitch = 0.0
            self._axis, self._axis_angle = _get_shortest_rotation(start, end)
        self.length = math.hypot(self._pitch, self._axis_angle)  # radians

    def evaluate(self, progress: float) -> tuple[Array, Array]:
        """Return the forward and up vectors at `progress` (0-1)."""
        pitched = rotate_vector(self._start.forward, self._start.right, progress * self._pitch)
        angle = progress * self._axis_angle
        return rotate_vector(pitched, self._axis, angle), rotate_vector(self._up, self._axis, angle)


class Flight:
    """An interpolation of the camera, the event time and the cuts. Other fields switch halfway.

    Args:
        start: First view. Its `eye`, `look` and `up` must be set, as in `Picture.view`.
        end: Last view, with the same requirement.

    Attributes:
        seconds: Suggested duration, from 0.4 to 2 s depending on the length of the path.
    """

    def __init__(self, start: View, end: View) -> None:
        self.start = start
        self.end = end
        self._start_projection = _Projection.from_view(start)
        self._end_projection = _Projection.from_view(end)
        self._look_points = np.array(start.look), np.array(end.look)
        self._zoom_path = _ZoomPath(
            self._start_projection.height,
            self._end_projection.height,
            math.dist(*self._look_points),
        )
        self._rotation_path = _RotationPath(start, end)
        length = math.hypot(self._zoom_path.length, self._rotation_path.length)
        self.seconds = min(MIN_SECONDS + SECONDS_PER_LENGTH * length, MAX_SECONDS)

    def at(self, fraction: float) -> View:
        """Interpolate the view, with easing at both ends.

        Args:
            fraction: Elapsed fraction of the duration. It is clamped to the range from 0 to 1.

        Returns:
            The view at that time.
        """
        if not 0 < fraction < 1:
            return self.start if fraction <= 0 else self.end
        progress = fraction**2 * (3 - 2 * fraction)  # smoothstep
        height, pan_fraction = self._zoom_path.evaluate(progress)
        look = _interpolate_linearly(*self._look_points, pan_fraction)
        forward, up = self._rotation_path.evaluate(progress)
        distance, changes = self._interpolate_projection(height, progress)
        if self._has_matching_cuts():
            changes["cuts"] = [
                self._interpolate_cut(start_cut, end_cut, look, pan_fraction)
                for start_cut, end_cut in zip(
                    self.start.cuts or (), self.end.cuts or (), strict=True
                )
            ]
        start_time, end_time = self.start.time, self.end.time
        if start_time is not None and end_time is not None and math.isfinite(end_time - start_time):
            changes["time"] = _interpolate_linearly(start_time, end_time, progress)
        nearest_view = self.start if fraction < 0.5 else self.end
        return nearest_view.but(eye=look - distance * forward, look=look, up=up, **changes)

    def _interpolate_projection(
        self, height: float, progress: float
    ) -> tuple[float, dict[str, Any]]:
        """Return the distance from the eye to the look-at point, and View's projection fields."""
        start, end = self._start_projection, self._end_projection
        distance = height * _interpolate_geometrically(
            start.relative_distance, end.relative_distance, progress
        )
        near = distance * _interpolate_linearly(start.near_fraction, end.near_fraction, progress)
        slope = height / distance
        if not (start.frustum_slope and end.frustum_slope):
            slope = _interpolate_linearly(start.frustum_slope, end.frustum_slope, progress)
            if slope < MIN_FRUSTUM_SLOPE:
                return distance, {"ortho": height, "near": near}
            # The eye recedes as the projection approaches orthographic. `near` grows to match,
            # so that volumes behind the original eye position stay out of view.
            near = max(near + height / slope - distance, 0.0)
            distance = height / slope
        fov = math.degrees(2 * math.atan(slope / 2))
        return distance, {"ortho": None, "fov": fov, "near": near}

    def _has_matching_cuts(self) -> bool:
        """Return whether the views' cuts pair up, with normals at most 90 degrees apart."""
        start_cuts, end_cuts = self.start.cuts or (), self.end.cuts or ()
        return len(start_cuts) == len(end_cuts) and all(
            np.dot(start[:3], end[:3]) >= 0 for start, end in zip(start_cuts, end_cuts, strict=True)
        )

    def _interpolate_cut(
        self, start: Cut, end: Cut, look: Array, fraction: float
    ) -> tuple[float, ...]:
        """Interpolate a plane relative to the look-at point, so that it stays in the image."""
        if start == end:
            return start
        planes = [np.array(cut) / math.hypot(*cut[:3]) for cut in (start, end)]
        start_offset, end_offset = (
            plane[3] - plane[:3] @ point
            for plane, point in zip(planes, self._look_points, strict=True)
        )
        normal = normalize_vector(_interpolate_linearly(planes[0][:3], planes[1][:3], fraction))
        return (*normal, normal @ look + _interpolate_linearly(start_offset, end_offset, fraction))
