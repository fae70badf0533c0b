"""Decomposition of CSG programs into convex pieces, in float64 and in each solid's frame.

A box or a convex polyhedron is one piece. A revolved profile contains the points that are inside an
odd number of its walls, each clipped to its range of z.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...backends.structs import get_constants, get_dtypes
from ...core.arrays import Array, expand_ranges
from ..tables import GeometryTables

# The half-space dot(normal, point) < distance, with a unit normal.
PLANE = np.dtype([("piece", "i8"), ("normal", "f8", 3), ("distance", "f8")])
# With (x, y, w) = rows @ point + shift, the region x^2 + y^2 < a w^2 + 2 b w + c. `w_range` is the
# part that bounds the piece.
WALL = np.dtype(
    [
        ("piece", "i8"),
        ("rows", "f8", (3, 3)),
        ("shift", "f8", 3),
        ("abc", "f8", 3),
        ("w_range", "f8", 2),
    ]
)
BOX_NORMALS = np.concatenate([np.eye(3), -np.eye(3)])
MAX_PROFILE_ROWS = 256  # a longer profile has too many walls, so its rows are not expanded
PROXY_PADDING = 1e-5  # of a solid's size


@dataclass(frozen=True)
class PieceShapes:
    """The pieces of S solids, in the order of the solids."""

    piece_counts: Array  # (S,)
    planes: Array  # of PLANE
    walls: Array  # of WALL, in the order of their pieces
    operations: Array  # of PieceOperation
    operation_counts: Array  # (S,)
    is_proxy: Array  # (S,) bool: the pieces only enclose the solid


class _Leaves(NamedTuple):
    operations: Array  # of Operation, without the groups
    solids: Array  # the index of each one's solid
    rows: Array  # (N, 3, 3): with `shifts`, the map from the solid's frame to the leaf's
    shifts: Array  # (N, 3)


def _collect_leaves(tables: GeometryTables, solids: Array) -> _Leaves:
    indices, owners = expand_ranges(solids["first"], solids["end"] - solids["first"])
    is_kept = tables.operations["kind"][indices] != get_constants()["GROUP"]
    operations = tables.operations[indices[is_kept]]
    # Index -1 selects the identity.
    rows = np.concatenate([tables.transforms["rows"], [np.eye(3)]])[operations["transform"]]
    shifts = np.concatenate([tables.transforms["shift"], [np.zeros(3)]])[operations["transform"]]
    return _Leaves(operations, owners[is_kept], rows, shifts)


def _find_profile_walls(corners: Array, operations: Array) -> tuple[Array, Array, Array]:
    """Return the start corner, end corner and operation index of each edge that is a wall."""
    is_expanded = operations["kind"] == get_constants()["REVOLVED"]
    is_expanded &= operations["count"] <= MAX_PROFILE_ROWS
    indices, owners = expand_ranges(operations["first"], operations["count"] * is_expanded)
    is_corner = corners["radius2"][indices] >= 0  # the other rows are the headers of runs
    rows, owners = corners[indices[is_corner]], owners[is_corner]
    starts, ends = rows[:-1], rows[1:]
    is_wall = (owners[:-1] == owners[1:]) & (starts["z"] != ends["z"])
    is_wall &= (ends["a"] != 0) | (ends["b"] != 0) | (ends["c"] != 0)
    return starts[is_wall], ends[is_wall], owners[1:][is_wall]


def _is_convex_wall(ends: Array) -> Array:
    a, b, c = ends["a"], ends["b"], ends["c"]
    return np.asarray((a <= 0) | ((a * c <= b * b * (1 + 1e-12)) & (b != 0)))


def _create_planes(
    pieces: Array, normals: Array, distances: Array, rows: Array, shifts: Array
) -> Array:
    """Return PLANE rows for planes in the frames to which `rows` and `shifts` map."""
    planes = np.empty(len(pieces), PLANE)
    solid_normals = np.einsum("ni,nij->nj", normals, rows)
    lengths = np.linalg.norm(solid_normals, axis=1)
    planes["piece"] = pieces
    planes["normal"] = solid_normals / lengths[:, None]
    planes["distance"] = (distances - np.einsum("ni,ni->n", normals, shifts)) / lengths
    return planes


def _create_box_planes(pieces: Array, distances: Array, rows: Array, shifts: Array) -> Array:
    """`distances` is (N, 6), in the order of BOX_NORMALS."""
    normals = np.tile(BOX_NORMALS, (len(pieces), 1))
    pieces, rows, shifts = (np.repeat(array, 6, axis=0) for array in (pieces, rows, shifts))
    return _create_planes(pieces, normals, distances.ravel(), rows, shifts)


def _create_walls(
    pieces: Array, starts: Array, ends: Array, rows: Array, shifts: Array
) -> tuple[Array, list[Array]]:
    """Return the WALL row of each edge, and the planes at its ends."""
    walls = np.empty(len(pieces), WALL)
    walls["piece"] = pieces
    walls["rows"] = rows
    walls["shift"] = shifts - ends["middle"][:, None] * (0, 0, 1)
    walls["abc"] = np.column_stack([ends["a"], ends["b"], ends["c"]])
    walls["w_range"] = np.column_stack([starts["z"], ends["z"]]) - ends["middle"][:, None]
    planes = []
    for corner, other in ((starts, ends), (ends, starts)):
        # A plane tangent to an ellipsoid's pole would only compete with it as the nearest face.
        is_open = (ends["a"] >= 0) | (corner["radius2"] > 1e-24 * np.abs(ends["c"]))
        signs = np.sign(corner["z"] - other["z"])
        normals = signs[:, None] * (0, 0, 1)
        planes.append(_create_planes(pieces, normals, signs * corner["z"], rows, shifts)[is_open])
    return walls, planes


def _create_cylinder_edges(radii: Array, half_heights: Array) -> tuple[Array, Array]:
    starts, ends = np.zeros((2, len(radii)), get_dtypes("double")["ProfileCorner"])
    starts["z"], ends["z"] = -half_heights, half_heights
    starts["radius2"] = ends["radius2"] = ends["c"] = radii**2
    return starts, ends


def _find_unsupported_solids(
    leaves: _Leaves, piece_counts: Array, wall_leaves: Array, wall_ends: Array, solid_count: int
) -> Array:
    constants = get_constants()
    kinds = leaves.operations["kind"]
    is_unsupported = np.zeros(solid_count, bool)
    is_unsupported[leaves.solids[(piece_counts == 0) & (kinds != constants["INTERSECTION"])]] = True
    is_unsupported[leaves.solids[wall_leaves[~_is_convex_wall(wall_ends)]]] = True
    face_counts = np.select(
        [kinds == constants["BOX"], kinds == constants["CONVEX"]],
        [len(BOX_NORMALS), leaves.operations["count"]],
        3 * piece_counts,
    )
    is_unsupported |= np.bincount(leaves.solids, piece_counts) > constants["MAX_PIECES"]
    is_unsupported |= np.bincount(leaves.solids, face_counts) >= constants["NO_FACE"]
    return is_unsupported


def _create_proxies(
    solids: Array, leaves: _Leaves, first_pieces: Array, is_box: Array, is_ring: Array
) -> tuple[Array, list[Array]]:
    """Return the walls and planes of the boxes, and of the rings that enclose whole tori."""
    low, high = (solids["bounds"][side].astype(float) for side in ("low", "high"))
    padding = PROXY_PADDING * np.maximum(-low, high).max(axis=1, keepdims=True)
    distances = (np.hstack([high, -low]) + padding)[is_box]
    identities = np.broadcast_to(np.eye(3), (len(distances), 3, 3))
    boxes = _create_box_planes(first_pieces[is_box], distances, identities, identities[:, 0] * 0)

    rings = np.repeat(np.flatnonzero(is_ring[leaves.solids]), 2)
    is_inner = np.arange(len(rings)) % 2
    major_radii, radii, _ = leaves.operations["size"][rings].T
    radii = radii + PROXY_PADDING * major_radii
    edges = _create_cylinder_edges(major_radii + np.where(is_inner, -radii, radii), radii)
    pieces = first_pieces[leaves.solids[rings]] + is_inner
    walls, planes = _create_walls(pieces, *edges, leaves.rows[rings], leaves.shifts[rings])
    return walls, [boxes, *planes]


def decompose_solids(tables: GeometryTables, solids: Array, needs_proxy: Array) -> PieceShapes:
    """Return the pieces of `solids`, (S,) of Solid.

    A solid gets a proxy if `needs_proxy`, (S,) bool, is set, or if it has no decomposition within
    the kernel's limits.
    """
    constants = get_constants()
    leaves = _collect_leaves(tables, solids)
    operations = leaves.operations
    is_box, is_convex, is_torus = (
        operations["kind"] == constants[kind] for kind in ("BOX", "CONVEX", "TORUS")
    )
    starts, ends, wall_leaves = _find_profile_walls(tables.corners, operations)
    counts = np.bincount(wall_leaves, minlength=len(operations)) + (is_box | is_convex)
    is_proxy = needs_proxy | _find_unsupported_solids(
        leaves, counts, wall_leaves, ends, len(solids)
    )
    first_leaves = np.searchsorted(leaves.solids, np.arange(len(solids)))
    major_radii, radii, _ = operations["size"][first_leaves].T
    is_ring = is_torus[first_leaves] & (np.bincount(leaves.solids) == 1) & (major_radii > 2 * radii)

    # A proxy's pieces belong to the solid's first operation, and its other operations are dropped.
    is_exact = ~is_proxy[leaves.solids]
    counts *= is_exact
    counts[first_leaves[is_proxy]] = 1 + is_ring[is_proxy]
    firsts = np.cumsum(counts) - counts
    program = np.empty(len(operations), get_dtypes("double")["PieceOperation"])
    program["pieces"] = ((1 << counts) - 1) << (firsts - firsts[first_leaves][leaves.solids])
    program["inverted"] = operations["inverted"] * is_exact
    is_kept = is_exact | (counts > 0)

    def get_frames(indices: Array) -> tuple[Array, Array]:
        return leaves.rows[indices], leaves.shifts[indices]

    boxes = np.flatnonzero(is_box & is_exact)
    half_sizes = np.tile(operations["size"][boxes], 2)
    box_planes = _create_box_planes(firsts[boxes], half_sizes, *get_frames(boxes))
    indices, owners = expand_ranges(operations["first"], operations["count"] * is_convex * is_exact)
    rows = tables.planes[indices]
    convex_planes = _create_planes(
        firsts[owners], rows["normal"], rows["distance"], *get_frames(owners)
    )
    starts, ends, wall_leaves = (
        array[is_exact[wall_leaves]] for array in (starts, ends, wall_leaves)
    )
    ordinals = np.arange(len(wall_leaves)) - np.searchsorted(wall_leaves, wall_leaves)
    walls, wall_planes = _create_walls(
        firsts[wall_leaves] + ordinals, starts, ends, *get_frames(wall_leaves)
    )
    proxy_walls, proxy_planes = _create_proxies(
        solids, leaves, firsts[first_leaves], is_proxy & ~is_ring, is_ring
    )
    walls = np.concatenate([walls, proxy_walls])
    return PieceShapes(
        piece_counts=np.bincount(leaves.solids, counts).astype(np.int64),
        planes=np.concatenate([box_planes, convex_planes, *wall_planes, *proxy_planes]),
        walls=walls[np.argsort(walls["piece"])],
        operations=program[is_kept],
        operation_counts=np.bincount(leaves.solids[is_kept]),
        is_proxy=is_proxy,
    )
