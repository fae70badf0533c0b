"""Builders of the GDML solids with flat faces.

A small convex solid becomes a list of planes, and any other a mesh. Parameters have GDML's names.
Lengths are in mm and angles in radians.
"""

import math
from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np

from ...core.arrays import Array
from ..model import Mesh
from . import polygons
from .polygons import OPEN_DISTANCE, Point
from .profiles import is_full_turn
from .revolved import build_from_zplanes, normalize_deltaphi
from .shapes import (
    INFINITE_EXTENT,
    Extent,
    Leaf,
    Plane,
    Shape,
    build_half_spaces,
    build_mesh_leaf,
    build_union,
    check_dimensions,
    compute_points_extent,
    create_box_extent,
    normalize_plane,
    require_positive,
)

MAX_PLANES = 24  # with more, a BVH over triangles is faster than testing every plane
MAX_FACETS = 1_000_000  # of a polyhedra or an xtru
MAX_EXTENT_PLANES = 48  # the extent of a convex solid is computed from a sample of this size
PLANARITY_TOLERANCE = 1e-6  # the distance of a trap's corners from a side's plane, as in Geant4


def build_box(x: float, y: float, z: float) -> Shape:
    require_positive(x=x, y=y, z=z)
    half_size = (x / 2, y / 2, z / 2)
    return Leaf("BOX", create_box_extent((-x / 2, -y / 2, -z / 2), half_size), size=half_size)


def compute_face_plane(a: Point, b: Point, c: Point, d: Point) -> Plane | None:
    """Return the mean plane of a face whose corners run anticlockwise as seen from outside.

    Return None if the face has no area.
    """
    ux, uy, uz = c[0] - a[0], c[1] - a[1], c[2] - a[2]
    vx, vy, vz = d[0] - b[0], d[1] - b[1], d[2] - b[2]
    nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
    length = math.hypot(nx, ny, nz)
    if length <= polygons.TOLERANCE * math.hypot(ux, uy, uz):
        return None
    distance = sum(nx * x + ny * y + nz * z for x, y, z in (a, b, c, d)) / 4
    return nx / length, ny / length, nz / length, distance / length


def get_plane_distance(plane: Plane, point: Point) -> float:
    return abs(plane[0] * point[0] + plane[1] * point[1] + plane[2] * point[2] - plane[3])


def get_end_planes(bottom: float, top: float) -> list[Plane]:
    return [(0.0, 0.0, -1.0, -bottom), (0.0, 0.0, 1.0, top)]


def get_side_faces(
    bottom: Sequence[Point], top: Sequence[Point]
) -> list[tuple[Point, Point, Point, Point]]:
    """Return the quadrilaterals between corresponding edges of two rings."""
    edges = zip(polygons.get_edges(bottom), polygons.get_edges(top), strict=True)
    return [(a, b, c, d) for (a, b), (d, c) in edges]


def get_side_planes(bottom: Sequence[Point], top: Sequence[Point]) -> tuple[list[Plane], float]:
    """Return the planes of the sides between two rings, and their maximum non-planarity."""
    planes = []
    max_warp = 0.0
    for face in get_side_faces(bottom, top):
        if plane := compute_face_plane(*face):
            planes.append(plane)
            max_warp = max(max_warp, get_plane_distance(plane, face[0]))
    return planes, max_warp


def build_frustum(bottom: Sequence[Point], top: Sequence[Point]) -> Shape:
    """Return the solid between two convex anticlockwise rings of (x, y, z), each at one z."""
    planes = get_end_planes(bottom[0][2], top[0][2]) + get_side_planes(bottom, top)[0]
    return build_half_spaces(*planes, extent=compute_points_extent([*bottom, *top]))


def get_trapezoid_corners(x_low: float, x_high: float, y: float, alpha: float) -> list[Point]:
    """Return the anticlockwise corners of a trapezoid of height `y`, sheared by `alpha`.

    `x_low` and `x_high` are its full widths at -y / 2 and at +y / 2.
    """
    shear = y / 2 * math.tan(alpha)
    return [
        (-x_low / 2 - shear, -y / 2),
        (x_low / 2 - shear, -y / 2),
        (x_high / 2 + shear, y / 2),
        (-x_high / 2 + shear, y / 2),
    ]


def get_axis_slopes(theta: float, phi: float) -> tuple[float, float]:
    """Return dx/dz and dy/dz of an axis with polar angle `theta` and azimuth `phi`."""
    return math.tan(theta) * math.cos(phi), math.tan(theta) * math.sin(phi)


def get_slanted_rings(
    bottom: list[Point], top: list[Point], z: float, theta: float, phi: float
) -> list[list[Point]]:
    """Return the (x, y, z) corners of two ends that are `z` apart, on the axis (`theta`, `phi`)."""
    x_slope, y_slope = get_axis_slopes(theta, phi)
    return [
        [(x + x_slope * height, y + y_slope * height, height) for x, y in ring]
        for ring, height in ((bottom, -z / 2), (top, z / 2))
    ]


def build_para(x: float, y: float, z: float, alpha: float, theta: float, phi: float) -> Shape:
    require_positive(x=x, y=y, z=z)
    corners = get_trapezoid_corners(x, x, y, alpha)
    return build_frustum(*get_slanted_rings(corners, corners, z, theta, phi))


def build_trd(x1: float, x2: float, y1: float, y2: float, z: float) -> Shape:
    check_dimensions(min(x1, x2, y1, y2) >= 0, "x1, x2, y1 and y2 must not be negative")
    require_positive(z=z, **{"x1 or x2": max(x1, x2), "y1 or y2": max(y1, y2)})
    bottom = get_trapezoid_corners(x1, x1, y1, 0.0)
    top = get_trapezoid_corners(x2, x2, y2, 0.0)
    return build_frustum(*get_slanted_rings(bottom, top, z, 0.0, 0.0))


def build_tet(rows: Sequence[Point]) -> Shape:
    """Return the tetrahedron whose four (x, y, z) vertices are `rows`."""
    planes = []
    for index, apex in enumerate(rows):
        a, b, c = (*rows[:index], *rows[index + 1 :])
        plane = compute_face_plane(a, b, c, c) or (0.0, 0.0, 0.0, 0.0)
        height = sum(n * x for n, x in zip(plane, apex, strict=False)) - plane[3]
        check_dimensions(abs(height) > polygons.TOLERANCE, "its four vertices lie in one plane")
        planes.append(tuple(-math.copysign(1, height) * value for value in plane))
    return build_half_spaces(*planes, extent=compute_points_extent(rows))


def _compute_planes_extent(planes: list[Plane]) -> Extent:
    """Return the extent of the intersection of half-spaces, which is infinite if it is open."""
    # Each vertex is where three planes meet. An open solid has vertices on a distant box.
    distant_box = [(*(sign * axis), OPEN_DISTANCE) for axis in np.eye(3) for sign in (1, -1)]
    stride = -(-len(planes) // MAX_EXTENT_PLANES)
    bounding = np.array([*planes[::stride], *distant_box])
    triples = bounding[list(combinations(range(len(bounding)), 3))]
    triples = triples[np.abs(np.linalg.det(triples[:, :, :3])) > 1e-9]
    points = np.linalg.solve(triples[:, :, :3], triples[:, :, 3:])[:, :, 0]
    is_inside = points @ bounding[:, :3].T <= bounding[:, 3] + PLANARITY_TOLERANCE
    vertices = points[is_inside.all(axis=1)]
    is_closed = len(vertices) and np.abs(vertices).max() < OPEN_DISTANCE / 2
    return compute_points_extent(vertices.tolist()) if is_closed else INFINITE_EXTENT


def build_convex(rows: Sequence[Plane]) -> Shape:
    """Return the intersection of the half-spaces `rows`. If it is open, a boolean must bound it."""
    check_dimensions(
        all(any(row[:3]) and all(map(math.isfinite, row)) for row in rows), "a plane has no normal"
    )
    planes = [normalize_plane(row) for row in rows]
    return build_half_spaces(*planes, extent=_compute_planes_extent(planes))


def _create_convex_cell(first: list[Point], second: list[Point]) -> Leaf:
    """Return the convex solid between two triangles whose corresponding edges are coplanar."""
    faces = get_side_faces(first, second) + [(a, b, c, c) for a, b, c in (first, second)]
    centre = np.mean([*first, *second], axis=0)
    planes = []
    for face in faces:
        if plane := compute_face_plane(*face):
            sign = math.copysign(1, plane[3] - centre @ plane[:3])
            planes.append(tuple(sign * value for value in plane))
    return build_half_spaces(*planes, extent=compute_points_extent([*first, *second]))


def loft_rings(rings: Array, outline: Sequence[Point], *, is_loop: bool = False) -> Shape:
    """Return the solid through the (R, N, 3) `rings`, which are affine images of `outline`.

    If `is_loop` is true, the last ring joins the first.
    """
    if np.abs(rings).max() < OPEN_DISTANCE:
        caps = None if is_loop else polygons.triangulate_polygon(outline)
        return build_mesh_leaf(Mesh(*polygons.triangulate_loft(rings, caps)))
    # In float32, a triangle with a vertex that far away is imprecise everywhere; a plane is not.
    sections = rings[:, polygons.triangulate_polygon(outline)].tolist()
    if is_loop:
        sections.append(sections[0])
    cells = [
        _create_convex_cell(first, second)
        for section, next_section in pairwise(sections)
        for first, second in zip(section, next_section, strict=True)
    ]
    return build_union(*cells)


def build_swept_mesh(
    outline: Sequence[Point], startphi: float, deltaphi: float, side_count: int
) -> Shape:
    """Return the solid that joins copies of the (r, z) `outline` at equal steps of phi."""
    is_loop = is_full_turn(deltaphi)
    ring_count = side_count if is_loop else side_count + 1
    phi = startphi + deltaphi * np.arange(ring_count)[:, None] / side_count
    r, z = np.array(outline).T
    rings = np.stack(np.broadcast_arrays(r * np.cos(phi), r * np.sin(phi), z), axis=-1)
    return loft_rings(rings, outline, is_loop=is_loop)


def _validate_side_count(numsides: float, deltaphi: float, row_count: int) -> int:
    check_dimensions(
        numsides == int(numsides) > 0, f"numsides must be a positive integer, not {numsides:g}"
    )
    check_dimensions(
        deltaphi / numsides < math.pi, f"{numsides:g} sides cannot span {deltaphi:g} rad"
    )
    check_dimensions(2 * numsides * row_count <= MAX_FACETS, f"it has over {MAX_FACETS:,} facets")
    return int(numsides)


def build_generic_polyhedra(
    rows: Sequence[Point], startphi: float, deltaphi: float, numsides: float
) -> Shape:
    """Return the polyhedra with (r, z) `rows`, where r is measured to the corners."""
    deltaphi = normalize_deltaphi(deltaphi)
    side_count = _validate_side_count(numsides, deltaphi, len(rows))
    check_dimensions(len(rows) >= 3, "it needs at least three rzpoints")
    check_dimensions(min(r for r, _ in rows) >= 0, "a radius is negative")
    outline = polygons.simplify_polygon(rows)
    off_axis = sorted((z, r) for r, z in outline if r)
    heights = sorted({z for _, z in outline})
    is_frustum = len(outline) == 4 and len(heights) == 2 and [z for z, _ in off_axis] == heights
    if is_frustum and is_full_turn(deltaphi) and side_count <= MAX_PLANES:
        angles = [startphi + deltaphi * side / side_count for side in range(side_count)]
        bottom, top = (
            [(r * math.cos(phi), r * math.sin(phi), z) for phi in angles] for z, r in off_axis
        )
        return build_frustum(bottom, top)
    return build_swept_mesh(outline, startphi, deltaphi, side_count)


def build_polyhedra(
    rows: Sequence[Point], startphi: float, deltaphi: float, numsides: float
) -> Shape:
    """Return the polyhedra with (rmin, rmax, z) `rows`, whose radii are measured to the sides."""
    deltaphi = normalize_deltaphi(deltaphi)
    side_count = _validate_side_count(numsides, deltaphi, len(rows))
    corner_radius_factor = 1 / math.cos(deltaphi / side_count / 2)
    if all(rmin >= rmax for rmin, rmax, _ in rows):  # Geant4 reverses such an outline
        rows = [(rmax, rmin, z) for rmin, rmax, z in rows]

    def build_shape(outline: Sequence[Point]) -> Shape:
        corners = [(r * corner_radius_factor, z) for r, z in outline]
        return build_generic_polyhedra(corners, startphi, deltaphi, numsides)

    return build_from_zplanes(rows, build_shape)
