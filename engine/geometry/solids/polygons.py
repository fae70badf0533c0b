"""Operations on planar polygons, which are sequences of vertices in mm."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from mapbox_earcut import triangulate_float64

from ...core.arrays import Array
from .shapes import InvalidSolidError

Point: TypeAlias = tuple[float, ...]

TOLERANCE = 1e-9  # mm, as in Geant4
OPEN_DISTANCE = 1e9  # mm; a larger coordinate represents infinity
ROUNDING_TOLERANCE = 1e-4  # mm; a smaller inconsistency is attributed to an exporter's rounding
SELF_INTERSECTION_MESSAGE = "its outline crosses itself"


def compute_orientation(a: Point, b: Point, c: Point) -> float:
    """Return twice the signed area of a triangle, which is positive if it is anticlockwise."""
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def get_edges(polygon: Sequence[Point]) -> list[tuple[Point, Point]]:
    return list(zip(polygon, [*polygon[1:], polygon[0]], strict=True))


def compute_area(polygon: Sequence[Point]) -> float:
    """Return the signed area, which is positive if `polygon` is anticlockwise."""
    return sum(compute_orientation(polygon[0], a, b) for a, b in get_edges(polygon)) / 2


def _is_collinear(a: Point, b: Point, c: Point) -> bool:
    return abs(compute_orientation(a, b, c)) <= TOLERANCE * max(math.dist(a, b), math.dist(b, c))


def simplify_polygon(polygon: Sequence[Point]) -> list[Point]:
    """Return `polygon` anticlockwise, without duplicate vertices, collinear vertices or spikes."""
    vertices: list[Point] = []
    for vertex in polygon:
        while len(vertices) > 1 and _is_collinear(vertices[-2], vertices[-1], vertex):
            vertices.pop()
        vertices.append(vertex)
    while len(vertices) > 2:
        if _is_collinear(vertices[-2], vertices[-1], vertices[0]):
            vertices.pop()
        elif _is_collinear(vertices[-1], vertices[0], vertices[1]):
            vertices.pop(0)
        else:
            return vertices if compute_area(vertices) > 0 else vertices[::-1]
    raise InvalidSolidError("its outline encloses no area")


def is_convex(polygon: Sequence[Point]) -> bool:
    """Return whether the anticlockwise `polygon` is convex."""
    triples = list(
        zip(polygon, [*polygon[1:], *polygon[:1]], [*polygon[2:], *polygon[:2]], strict=True)
    )
    if not all(compute_orientation(a, b, c) >= 0 for a, b, c in triples):
        return False
    # A polygon that winds twice also turns left everywhere, but has a second local minimum.
    return sum(a > b < c for a, b, c in triples) == 1


def _clip_ears(polygon: Sequence[Point]) -> Array | None:
    """Return (T, 3) vertex indices, or None if the triangles' area differs from the polygon's."""
    points = np.array(polygon, np.float64)
    triangles = triangulate_float64(points, np.array([len(points)], np.uint32)).reshape(-1, 3)
    double_area = sum(
        abs(compute_orientation(polygon[a], polygon[b], polygon[c]))
        for a, b, c in triangles.tolist()
    )
    is_exact = math.isclose(double_area / 2, abs(compute_area(polygon)), rel_tol=1e-6)
    return np.asarray(triangles, np.int32) if is_exact else None


def is_triangulable(polygon: Sequence[Point]) -> bool:
    return _clip_ears(polygon) is not None


def triangulate_polygon(polygon: Sequence[Point]) -> Array:
    """Return (T, 3) vertex indices. Raise InvalidSolidError if `polygon` intersects itself."""
    triangles = _clip_ears(polygon)
    if triangles is None:
        raise InvalidSolidError(SELF_INTERSECTION_MESSAGE)
    return triangles


def clip_to_positive_x(polygon: Sequence[Point]) -> list[Point]:
    """Return the part of a convex polygon with x >= 0."""
    clipped: list[Point] = []
    for a, b in get_edges(polygon):
        if a[0] >= 0:
            clipped.append(a)
        if a[0] * b[0] < 0:
            clipped.append((0.0, a[1] + (b[1] - a[1]) * a[0] / (a[0] - b[0])))
    return clipped


def triangulate_loft(rings: Array, caps: Array | None) -> tuple[Array, Array]:
    """Return the (R * N, 3) vertices and (T, 3) triangles that join each ring to the next.

    Args:
        rings: (R, N, 3) vertices, in mm.
        caps: (C, 3) triangulation of one ring, for the two ends. If None, the last ring joins the
            first.
    """
    ring_count, ring_size = rings.shape[:2]
    indices = np.arange(ring_count * ring_size, dtype=np.int32).reshape(ring_count, ring_size)
    if caps is None:
        indices = np.vstack([indices, indices[:1]])
    next_indices = np.hstack([indices[:, 1:], indices[:, :1]])
    a, b, c, d = indices[:-1], next_indices[:-1], next_indices[1:], indices[1:]
    triangles = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    if caps is not None:
        triangles = np.vstack([triangles, caps[:, ::-1], caps + indices[-1, 0]])
    vertices = rings.reshape(-1, 3)
    # The vertices of a revolved outline that lie on the axis coincide in all rings.
    corners = vertices[triangles]
    is_degenerate = (corners == corners[:, [1, 2, 0]]).all(axis=2).any(axis=1)
    return vertices, triangles[~is_degenerate]
