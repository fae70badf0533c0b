"""Camera movements. Each takes a resolved View and returns another, scaled to the visible scene.

A Pixel is (x, y) from the centre of the viewport, with y upwards.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...engine import View
from ...engine.core.arrays import Array
from ...engine.rendering.camera import Camera, crop_view, normalize_vector, rotate_vector
from ...engine.rendering.renderer import Renderer

Pixel = tuple[float, float]

MAX_ELEVATION = math.radians(89.5)  # above or below the horizon, so that `up` stays well defined
MIN_DISTANCE = 1e-6  # mm, from `eye` to `look`
MAX_DISTANCE = 1e10
PROBE_PIXELS = 9
FRAME_MARGIN = 1.6  # the viewport's size relative to a framed box
MIN_SINE = 0.25  # of the angle below which a line is treated as pointing at the eye


@dataclass(frozen=True)
class Handle:
    """A draggable point in the viewport. `radius` is in pixels."""

    pixel: Pixel
    radius: float
    on_drag: Callable[[Pixel], None]

    def contains(self, pixel: Pixel) -> bool:
        return math.dist(pixel, self.pixel) <= self.radius


def translate_view(view: View, shift: Array) -> View:
    return view.but(eye=view.eye + shift, look=view.look + shift)


def find_point_under(renderer: Renderer, view: View, pixel: Pixel) -> Array:
    """Return the surface point nearest to `pixel`, or else the point at the depth of `look`."""
    camera = Camera.from_view(view)
    fallback = camera.unproject_pixel(*pixel, camera.focus)
    if view.slice:
        return np.asarray(fallback)
    probe_view = crop_view(view, pixel, PROBE_PIXELS)
    depths = renderer.render_image(probe_view).depth
    rows, columns = np.nonzero(np.isfinite(depths))
    if not rows.size:
        return np.asarray(fallback)
    nearest = np.argmin(np.hypot(rows - PROBE_PIXELS // 2, columns - PROBE_PIXELS // 2))
    depth = float(depths[rows[nearest], columns[nearest]])
    return np.asarray(Camera.from_view(probe_view).unproject_pixel(0, 0, depth))


def focus_view(view: View, point: Array) -> View:
    """Move `look` to the depth of `point`. This keeps the image, and sets the flight speed."""
    camera = Camera.from_view(view)
    depth = max(float((point - camera.eye) @ camera.forward), MIN_DISTANCE)
    return view.but(look=camera.eye + depth * camera.forward)


def orbit_view(view: View, pivot: Array, azimuth: float, elevation_change: float) -> View:
    """Rotate the camera about `pivot`, to the left and upwards, by angles in radians."""
    camera = Camera.from_view(view)
    up = normalize_vector(np.array(view.up))
    elevation = math.asin(min(max(float(camera.forward @ up), -1), 1))
    elevation_change = (
        min(max(elevation + elevation_change, -MAX_ELEVATION), MAX_ELEVATION) - elevation
    )

    def rotate_offset(offset: Array) -> Array:
        return rotate_vector(rotate_vector(offset, camera.right, elevation_change), up, azimuth)

    return view.but(
        eye=pivot + rotate_offset(view.eye - pivot), look=pivot + rotate_offset(view.look - pivot)
    )


def pan_view(view: View, anchor: Array, right: float, up: float) -> View:
    """Translate the camera so that `anchor` moves by (`right`, `up`) pixels."""
    camera = Camera.from_view(view)
    size = camera.get_pixel_size((anchor - camera.eye) @ camera.forward)
    return translate_view(view, -size * (right * camera.right + up * camera.up))


def zoom_view(view: View, fixed_point: Array, factor: float) -> View:
    """Magnify by `factor`, keeping `fixed_point` at the same pixel."""
    view = focus_view(view, fixed_point)
    camera = Camera.from_view(view)
    view_height = view.ortho or camera.focus
    scale = min(max(view_height / factor, MIN_DISTANCE), MAX_DISTANCE) / view_height
    shift = (1 - scale) * (fixed_point - camera.eye)
    if view.ortho:
        lateral = shift - camera.forward * (shift @ camera.forward)
        return translate_view(view, lateral).but(ortho=view.ortho * scale)
    return view.but(eye=camera.eye + shift, look=fixed_point + scale * (view.look - fixed_point))


def fly_view(view: View, heading: Array, seconds: float) -> View:
    """Move along (right, up, forward). A heading of 1 covers the distance to `look` in 2 s."""
    camera = Camera.from_view(view)
    right, up, forward = heading * seconds / 2
    if view.ortho:  # a forward translation would not change the image, so zoom instead
        # Sideways speed scales with the zoom; integrating it is independent of the frame rate.
        travel = view.ortho * (-math.expm1(-forward) / forward if forward else 1.0)
        view = translate_view(view, travel * (right * camera.right + up * camera.up))
        return zoom_view(view, np.array(view.look), math.exp(forward))
    return translate_view(
        view, camera.focus * (right * camera.right + up * camera.up + forward * camera.forward)
    )


def toggle_projection(view: View) -> View:
    """Switch between perspective and orthographic, keeping the scale at the depth of `look`."""
    camera = Camera.from_view(view)
    frustum_slope = view.frustum_slope
    if view.ortho:
        return view.but(
            eye=np.array(view.look) - camera.forward * view.ortho / frustum_slope, ortho=None
        )
    return view.but(ortho=camera.focus * frustum_slope)


def frame_box(view: View, low: Array, high: Array) -> View:
    """Fit the box from `low` to `high` in the viewport. A slice keeps its plane."""
    camera = Camera.from_view(view)
    centre = (low + high) / 2
    height, width, depth = np.abs([camera.up, camera.right, camera.forward]) @ (high - low)
    view_height = max(FRAME_MARGIN * max(height, width * view.size[1] / view.size[0]), MIN_DISTANCE)
    distance = view_height / view.frustum_slope
    if view.slice:
        centre = centre - camera.forward * ((centre - view.look) @ camera.forward)
    else:
        distance += depth / 2
    near = view.near * distance / camera.focus
    eye = centre - distance * camera.forward
    return view.but(eye=eye, look=centre, near=near, ortho=view.ortho and view_height)


def _get_pixel_ray(camera: Camera, pixel: Pixel) -> tuple[Array, Array]:
    origin = camera.unproject_pixel(*pixel, 0)
    return origin, normalize_vector(camera.unproject_pixel(*pixel, camera.focus) - origin)


def project_onto_line(view: View, start: Array, direction: Array, pixel: Pixel) -> float:
    """Return the distance in mm from `start` along `direction` to the point nearest `pixel`.

    On a line that points at the eye, dragging downwards pulls it nearer.
    """
    camera = Camera.from_view(view)
    offset = start - camera.eye
    line_of_sight = camera.forward if camera.orthographic else normalize_vector(offset)
    cosine = float(direction @ line_of_sight)
    if 1 - cosine**2 < MIN_SINE**2:
        vertical_offset = (
            pixel[1] * camera.get_pixel_size(offset @ camera.forward) - offset @ camera.up
        )
        return float(vertical_offset * math.copysign(1, cosine))
    origin, ray_direction = _get_pixel_ray(camera, pixel)
    perpendicular = direction - ray_direction * (ray_direction @ direction)
    return float(
        (origin - start) @ perpendicular / max(perpendicular @ perpendicular, MIN_SINE**2 / 4)
    )


def project_onto_plane(view: View, point: Array, normal: Array, pixel: Pixel) -> Array:
    """Intersect the ray of `pixel` with a plane, or with a facing plane if it is edge-on."""
    origin, ray_direction = _get_pixel_ray(Camera.from_view(view), pixel)
    if abs(ray_direction @ normal) < MIN_SINE / 10:
        normal = ray_direction
    return np.asarray(
        origin + ray_direction * ((point - origin) @ normal) / (ray_direction @ normal)
    )
