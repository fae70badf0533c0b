"""Measuring the gap along the normal of a picked face. Hidden and clipped volumes count too."""

from dataclasses import dataclass

import numpy as np

from ..backends import Backend, select_backend
from ..core.arrays import Array
from ..geometry.geometry import Geometry
from ..navigation.ray_probe import ProbeSegment, probe_ray
from ..navigation.ray_trace import trace_rays
from ..readers.loader import GeometryLike, load
from ..rendering.camera import compute_cross_product, get_perpendicular, normalize_vector
from .pixel_pick import Pick

MIN_THICKNESS = 1e-6  # mm; a thinner segment next to a picked face is rounding error
SEARCH_INTERVAL_COUNT = 64  # angular intervals per pass of the search for the nearest face
SEARCH_PASS_COUNT = 3


@dataclass(frozen=True, eq=False)
class Gap:
    """The result of `gap`.

    Attributes:
        start: (3,) first end, in mm.
        end: (3,) second end, in mm.
        length: The distance between the ends, in mm.
        material: The name of the material that fills the gap.
        beyond: The id of the placed volume that starts at `end`.
    """

    start: Array
    end: Array
    length: float
    material: str
    beyond: int


def _probe_unbounded_ray(
    geometry: Geometry, origin: Array, direction: Array, backend: Backend
) -> list[ProbeSegment]:
    segments = probe_ray(geometry, origin, direction, np.inf, backend)
    return [segment for segment in segments if segment.thickness > MIN_THICKNESS]


def _find_material_change(material: str, segments: list[ProbeSegment]) -> ProbeSegment | None:
    """Return the first segment inside the world whose material is not `material`."""
    changes = (segment for segment in segments if segment.material != material and segment.id >= 0)
    return next(changes, None)


def _find_nearest_face(
    geometry: Geometry, picked: Pick, backend: Backend
) -> tuple[Array, Array] | None:
    """Return the nearest boundary point in the section's plane, and its normal towards `picked`."""
    first_axis = get_perpendicular(picked.normal)
    plane_axes = np.array([first_axis, compute_cross_product(picked.normal, first_axis)])
    origin = picked.point - MIN_THICKNESS * picked.normal
    best_angle = 0.0
    half_range = np.pi
    for _ in range(SEARCH_PASS_COUNT):  # each pass refines the best direction of the previous one
        angles = best_angle + np.linspace(-half_range, half_range, SEARCH_INTERVAL_COUNT + 1)
        directions = np.column_stack([np.cos(angles), np.sin(angles)]) @ plane_axes
        trace = trace_rays(geometry, origin, directions, backend)
        best = int(np.argmin(trace.distance))
        best_angle = angles[best]
        half_range = 2 * half_range / SEARCH_INTERVAL_COUNT
    if np.isinf(trace.distance[best]):
        return None
    point = origin + trace.distance[best] * directions[best]
    return point, -normalize_vector(trace.normal[best].astype(float))


def gap(
    geometry: GeometryLike,
    picked: Pick,
    *,
    backend: str | Backend = "auto",
    threads: int | None = None,
) -> Gap | None:
    """Measure from a picked face, along its normal, to the next change of material.

    For a point on a cap or a slice, the nearest face is used, so the gap is the width of the
    region that contains the point.

    Args:
        geometry: A Geometry, or anything that `load` accepts.
        picked: A result of `pick`.
        backend: "auto", "cpu", "cuda", "optix", or a result of `select_backend`.
        threads: The number of CPU threads; None uses all cores.

    Returns:
        The gap, or None if the material does not change inside the world.
    """
    geometry = load(geometry)
    backend = select_backend(backend, threads=threads)
    point, normal = picked.point, picked.normal
    if picked.on_section:
        face = _find_nearest_face(geometry, picked, backend)
        if face is None:
            return None
        point, normal = face

    segments = _probe_unbounded_ray(geometry, point, normal, backend)
    material = segments[0].material
    backward_length = 0.0
    if picked.on_section:  # the nearest face may belong to an envelope inside the gap
        backward_segments = _probe_unbounded_ray(geometry, point, -normal, backend)
        behind = _find_material_change(material, backward_segments)
        if behind is None:
            return None
        backward_length = behind.start
    beyond = _find_material_change(material, segments)
    if beyond is None:
        return None
    return Gap(
        start=point - backward_length * normal,
        end=point + beyond.start * normal,
        length=backward_length + beyond.start,
        material=material,
        beyond=beyond.id,
    )
