"""Converts a view's cuts, box and wedge to the clip planes and clip volumes of the kernels."""

import math

import numpy as np

from ..core.arrays import Array
from .view import AXES, Axis, Box, Cut, View, Wedge

Plane = tuple[Array, float]  # unit normal and distance in mm; inside is dot(normal, x) < distance


def normalize_plane(cut: Cut) -> Plane:
    length = math.hypot(*cut[:3])
    return np.divide(cut[:3], length), cut[3] / length


def _get_box_planes(box: Box) -> list[Plane]:
    normals = np.vstack([np.eye(3), -np.eye(3)])
    distances = (*box.high, *(-coordinate for coordinate in box.low))
    return list(zip(normals, distances, strict=True))


def get_wedge_frame(axis: Axis) -> tuple[Array, Array, Array]:
    """Return the unit vectors at phi = 0, at phi = 90 degrees, and along `axis`."""
    along_axis, phi_0, phi_90 = np.roll(np.eye(3), -AXES.index(axis), axis=0)
    return phi_0, phi_90, along_axis


def get_phi_degrees(wedge: Wedge, point: Array) -> float:
    """Return the azimuth, from -180 to 180, of a world `point` (mm) about the axis of `wedge`."""
    phi_0, phi_90, _ = get_wedge_frame(wedge.axis)
    offset = point - wedge.centre
    return math.degrees(math.atan2(offset @ phi_90, offset @ phi_0))


def get_phi_direction(wedge: Wedge, degrees: float) -> Array:
    """Return the unit vector at an azimuth of `degrees` about the axis of `wedge`."""
    phi_0, phi_90, _ = get_wedge_frame(wedge.axis)
    phi = math.radians(degrees)
    return np.asarray(math.cos(phi) * phi_0 + math.sin(phi) * phi_90)


def _get_wedge_planes(wedge: Wedge) -> list[Plane]:
    """Return two planes whose common inside is the wedge, if it spans at most 180 degrees."""
    normals = (get_phi_direction(wedge, wedge.start + angle) for angle in (-90, wedge.span + 90))
    return [(normal, float(normal @ wedge.centre)) for normal in normals]


def has_clip_volumes(view: View) -> bool:
    return bool(view.box or view.wedge) and bool(get_clip_geometry(view)[1])


def get_clip_geometry(view: View) -> tuple[list[Plane], list[list[Plane]]]:
    """Return the clip planes of `view`, and the planes that bound each of its clip volumes.

    A point is drawn if it is inside every clip plane and outside every clip volume.
    """
    clip_planes = [normalize_plane(cut) for cut in view.cuts or ()]
    clip_volumes = []
    if view.box and view.box.remove:
        clip_volumes.append(_get_box_planes(view.box))
    elif view.box:
        clip_planes += _get_box_planes(view.box)
    if view.wedge and view.wedge.span < 180:
        clip_volumes.append(_get_wedge_planes(view.wedge))
    elif view.wedge:
        clip_planes += [(-normal, -distance) for normal, distance in _get_wedge_planes(view.wedge)]
    return clip_planes, clip_volumes
