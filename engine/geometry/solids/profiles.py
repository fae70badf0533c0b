"""REVOLVED leaves: closed (r, z) profiles revolved about the z axis, and their phi sectors.

Lengths are in mm and angles in radians.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from . import polygons
from .polygons import Point
from .shapes import (
    Extent,
    Leaf,
    Shape,
    build_difference,
    build_half_spaces,
    build_intersection,
    check_dimensions,
    create_cylinder_extent,
)

ANGLE_TOLERANCE = 1e-9  # as in Geant4
EDGE_GROUP_COUNT = 4  # the number of groups into which the edges of a long profile are split
MAX_FLAT_SLOPE = 1e-9  # an edge with a smaller |dz / dr| is a flat annulus
# Of a cone's squared radii at its two ends. Near the apex, its equation alone is too imprecise.
MIN_CONE_RADIUS2_RATIO = 1e-3

# The fields of ProfileCorner in cuda/geometry/records.h: (z, radius2, middle, a, b, c).
CornerRow: TypeAlias = tuple[float, ...]
_NO_EDGE = (0.0, 0.0, 0.0, 0.0)


class ProfileVertex(NamedTuple):
    """A vertex of a profile. If the edge that ends here is curved, r^2 = a z^2 + 2 b z + c."""

    r: float
    z: float
    curve: tuple[float, float, float] | None = None  # (a, b, c)


def _get_cone_coefficients(
    start: ProfileVertex, end: ProfileVertex
) -> tuple[float, float, float, float]:
    """Return (z0, a, b, c) such that r^2 = a (z - z0)^2 + 2 b (z - z0) + c along the edge."""
    slope = (end.r - start.r) / (end.z - start.z)
    z = (start.z + end.z) / 2
    r = (start.r + end.r) / 2
    if max(abs(z), r) > polygons.OPEN_DISTANCE:  # only the part near the origin needs precision
        r, z, _ = min(start, end, key=lambda vertex: math.hypot(vertex.r, vertex.z))
    return z, slope**2, slope * r, r**2


def build_profile_leaf(vertices: Sequence[ProfileVertex], *, max_radius: float = 0.0) -> Leaf:
    """Return the solid of revolution of the closed profile through `vertices`.

    `max_radius` is needed only if a curved edge extends beyond the radius of every vertex.
    """
    vertices = list(vertices)
    # No ray crosses an edge on the axis, so the path starts after such an edge and omits it.
    axis_edge_ends = [
        index
        for index, vertex in enumerate(vertices)
        if not (vertex.r or vertices[index - 1].r or vertex.curve)
    ]
    if axis_edge_ends:
        path = vertices[axis_edge_ends[0] :] + vertices[: axis_edge_ends[0]]
    else:
        path = [vertices[-1], *vertices]

    z = path[0].z
    rows: list[CornerRow] = [(z, path[0].r ** 2, *_NO_EDGE)]
    for start, end in pairwise(path):
        if end.curve:
            rows.append((end.z, end.r**2, 0.0, *end.curve))
        elif abs(end.z - z) > MAX_FLAT_SLOPE * abs(end.r - start.r):
            rows.append((end.z, end.r**2, *_get_cone_coefficients(ProfileVertex(start.r, z), end)))
        elif end.r != start.r:
            rows.append((z, end.r**2, *_NO_EDGE))
        z = rows[-1][0]
    if not axis_edge_ends:
        rows[0] = (*rows[-1][:2], *_NO_EDGE)  # the first and last corners must be bit-identical

    heights = [vertex.z for vertex in vertices]
    radius = max(max_radius, *(vertex.r for vertex in vertices))
    return Leaf("REVOLVED", create_cylinder_extent(radius, min(heights), max(heights)), rows)


def add_edge_groups(rows: Sequence[CornerRow]) -> Sequence[CornerRow]:
    """Return a long profile's `rows` with nested group headers, so that kernels can skip edges.

    Only polygonal profiles are long, so the corners of a group bound it.
    """
    if len(rows) <= 3 * EDGE_GROUP_COUNT:
        return rows
    grouped_rows = [rows[0]]
    edges_per_group = -(-(len(rows) - 1) // EDGE_GROUP_COUNT)
    for first in range(0, len(rows) - 1, edges_per_group):
        group = rows[first : first + edges_per_group + 1]
        heights = [row[0] for row in group]
        radii = [math.sqrt(row[1]) for row in group]
        members = add_edge_groups(group)[1:]
        header = (min(heights), -1.0, max(heights), min(radii), max(radii), len(members))
        grouped_rows += [header, *members]
    return grouped_rows


def find_convex_wall_row(leaf: Leaf) -> int:
    """Return the row of the only non-flat edge of a convex REVOLVED leaf; 0 for any other leaf."""
    rows = leaf.rows
    if leaf.kind != "REVOLVED" or len(rows) > 4 or rows[0][1] or rows[-1][1]:
        return 0
    walls = [index for index in range(1, len(rows)) if rows[index][0] != rows[index - 1][0]]
    if len(walls) != 1:
        return 0
    (wall,) = walls
    min_radius2, max_radius2 = sorted((rows[wall - 1][1], rows[wall][1]))
    a, b, c = rows[wall][3:]
    is_cone = a * c <= b * b * (1 + 1e-12)
    is_truncated = min_radius2 > MIN_CONE_RADIUS2_RATIO * max_radius2
    return wall if a <= 0 or (is_cone and is_truncated) else 0


def is_full_turn(deltaphi: float) -> bool:
    return deltaphi >= math.tau - ANGLE_TOLERANCE / 2


def _build_wedge(start: float, end: float) -> Leaf:
    """Return the wedge of at most pi that runs anticlockwise from phi = `start` to `end`."""
    return build_half_spaces(
        (math.sin(start), -math.cos(start), 0.0, 0.0), (-math.sin(end), math.cos(end), 0.0, 0.0)
    )


def _compute_sector_extent(extent: Extent, min_radius: float, start: float, end: float) -> Extent:
    quadrants = range(math.ceil(start / (math.pi / 2)), math.floor(end / (math.pi / 2)) + 1)
    extremes = [(r, phi) for r in (min_radius, extent.radius) for phi in (start, end)]
    extremes += [(extent.radius, quadrant * math.pi / 2) for quadrant in quadrants]
    x = [r * math.cos(phi) for r, phi in extremes]
    y = [r * math.sin(phi) for r, phi in extremes]
    return Extent((min(x), min(y), extent.low[2]), (max(x), max(y), extent.high[2]), extent.radius)


def build_phi_sector(
    shape: Shape, extent: Extent, min_radius: float, startphi: float, deltaphi: float
) -> Shape:
    """Return the part of `shape` from `startphi` to `startphi + deltaphi`.

    `shape` must lie within `extent`, and at least `min_radius` from the z axis.
    """
    if is_full_turn(deltaphi):
        return shape
    check_dimensions(deltaphi > 0, f"deltaphi must be positive, not {deltaphi:g} rad")
    endphi = startphi + deltaphi
    sector_extent = _compute_sector_extent(extent, min_radius, startphi, endphi)
    if abs(deltaphi - math.pi) < 1e-12:
        half_space = build_half_spaces(_build_wedge(startphi, endphi).rows[0])
        return build_intersection(shape, half_space, extent=sector_extent)
    if deltaphi < math.pi:
        return build_intersection(shape, _build_wedge(startphi, endphi), extent=sector_extent)
    return build_difference(shape, _build_wedge(endphi, startphi), extent=sector_extent)


def revolve_polygon(points: Sequence[Point], startphi: float, deltaphi: float) -> Shape:
    """Return the solid that a polygon of (r, z) `points` sweeps over a range of phi."""
    min_radius = min(r for r, _ in points)
    check_dimensions(min_radius >= 0, f"a radius is negative ({min_radius:g} mm)")
    leaf = build_profile_leaf([ProfileVertex(r, z) for r, z in polygons.simplify_polygon(points)])
    return build_phi_sector(leaf, leaf.extent, min_radius, startphi, deltaphi)
