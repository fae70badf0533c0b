"""The float32 tables of convex pieces, which cuda/geometry/pieces.h intersects.

Coincident faces of one solid get identical constants, so that they tie exactly. If float32 cannot
order two distinct faces, the kernel checks each ray for near ties. A solid with a piece that is too
thin for float32 gets a proxy, which leaves it to float64.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from ...backends.structs import get_constants, get_dtypes
from ...core.arrays import Array, concatenate_ranges, expand_ranges
from ..tables import GeometryTables
from .piece_shapes import PieceShapes, decompose_solids

RELATIVE_WINDOW = 1e-6  # as in cuda/navigation/float_search.h
COINCIDENCE_DISTANCE_MM = 1e-8  # the tolerance of the float64 solids
NORMAL_DECIMALS = 12  # removes the rounding error of rotations
PARALLEL_DECIMALS = 5
MIN_RADIUS_WINDOWS = 4
WALL_SAMPLES = tuple(product((0.5, 0.1, 0.9), (0.3, 1.9, 3.4, 5.0)))  # fraction of w_range, azimuth


@dataclass(frozen=True)
class PieceTables:
    """The arrays of `struct FloatGeometry` that describe solids."""

    solids: Array  # (S,) of FloatSolid
    pieces: Array
    operations: Array
    transforms: Array
    planes: Array
    faces: Array


def _get_firsts(counts: Array) -> Array:
    return np.asarray(np.cumsum(counts) - counts)


def _round_planes(planes: Array) -> tuple[Array, Array]:
    """Return the float32 normals and distances, which are equal for coincident planes."""
    distances = np.round(planes["distance"] / COINCIDENCE_DISTANCE_MM) * COINCIDENCE_DISTANCE_MM
    normals = np.round(planes["normal"], NORMAL_DECIMALS)
    return normals.astype(np.float32), distances.astype(np.float32)


def _find_near_planes(planes: Array, groups: Array, windows: Array) -> Array:
    """Return the indices of planes that are within their window of another, but do not tie.

    `groups` and `windows` have an entry for each plane. Only planes of one group are compared.
    """
    normals = np.round(planes["normal"], PARALLEL_DECIMALS)
    signs = np.sign(normals @ (1, np.pi, np.pi**2))  # the same for both sides of a plane
    normals = normals * signs[:, None]
    distances = planes["distance"] * signs
    order = np.lexsort((distances, *normals.T, groups))
    rounded = (np.column_stack(_round_planes(planes)) * signs[:, None])[order]
    gaps = np.diff(distances[order])
    is_near = (np.diff(groups[order]) == 0) & ~np.diff(normals[order], axis=0).any(axis=1)
    is_near &= gaps < windows[order[1:]]
    is_tie = (gaps < COINCIDENCE_DISTANCE_MM) & ~np.diff(rounded, axis=0).any(axis=1)
    is_tie &= np.diff(planes["piece"][order]) != 0  # else the piece has no thickness
    return np.asarray(order[1:][is_near & ~is_tie])


def _get_squared_radii(walls: Array, w: Array) -> Array:
    a, b, c = walls["abc"].T
    return np.asarray((a * w + 2 * b) * w + c)


def _sample_walls(walls: Array, fraction: float, azimuth: float) -> Array:
    """Return a point on each wall, in its solid's frame."""
    w = walls["w_range"] @ (1 - fraction, fraction)
    radii = np.sqrt(np.maximum(_get_squared_radii(walls, w), 0))
    points = np.column_stack([radii * np.cos(azimuth), radii * np.sin(azimuth), w])
    return np.linalg.solve(walls["rows"], (points - walls["shift"])[:, :, None])[:, :, 0]


def _get_wall_distances(walls: Array, points: Array) -> Array:
    x, y, w = (np.einsum("nij,nj->ni", walls["rows"], points) + walls["shift"]).T
    a, b, _ = walls["abc"].T
    gradients = np.einsum("ni,nij->nj", np.column_stack([x, y, -(a * w + b)]), walls["rows"])
    distances = np.abs(x * x + y * y - _get_squared_radii(walls, w))
    distances /= np.maximum(2 * np.linalg.norm(gradients, axis=1), 1e-30)
    is_other_nappe = (a > 0) & ((a * w + b) * b < 0)
    return np.where(is_other_nappe, np.inf, distances)


def _compare_walls(walls: Array, solid_indices: Array, windows: Array) -> tuple[Array, Array]:
    """Return the first wall that coincides with each, and the solids with near ties."""
    indices = np.arange(len(walls))
    earlier_counts = indices - np.searchsorted(solid_indices, solid_indices)
    later = np.repeat(indices, earlier_counts)
    earlier = later - 1 - concatenate_ranges(earlier_counts)
    distances = np.zeros(len(later))
    for fraction, azimuth in WALL_SAMPLES:
        points = _sample_walls(walls[later], fraction, azimuth)
        distances = np.maximum(distances, _get_wall_distances(walls[earlier], points))
        is_near = distances < windows[solid_indices[later]]
        earlier, later, distances = earlier[is_near], later[is_near], distances[is_near]
    is_coincident = distances < COINCIDENCE_DISTANCE_MM
    np.minimum.at(indices, later[is_coincident], earlier[is_coincident])
    return indices, solid_indices[later[~is_coincident]]


def _find_thin_pieces(shapes: PieceShapes, piece_windows: Array) -> Array:
    planes, walls = shapes.planes, shapes.walls
    near_planes = _find_near_planes(planes, planes["piece"], piece_windows[planes["piece"]])
    diameters = _sample_walls(walls, 0.5, 0) - _sample_walls(walls, 0.5, np.pi)
    min_diameters = 2 * MIN_RADIUS_WINDOWS * piece_windows[walls["piece"]]
    is_narrow = np.linalg.norm(diameters, axis=1) < min_diameters
    return np.concatenate([planes["piece"][near_planes], walls["piece"][is_narrow]])


def _set_walls(pieces: Array, walls: Array, representatives: Array) -> Array:
    """Set the wall fields of `pieces`, and return the PieceTransform rows that they refer to."""
    targets = walls["piece"]
    walls = walls[representatives]
    rows = walls["rows"]
    # A wall about the z axis needs no transform: any scaling moves into its coefficients.
    metrics = np.einsum("nki,nkj->nij", rows[:, :2], rows[:, :2])
    scales2, z_scales = metrics[:, 0, 0], rows[:, 2, 2]
    errors = np.abs(metrics - scales2[:, None, None] * np.diag([1, 1, 0])).max((1, 2), initial=0)
    is_aligned = errors < 1e-14 * scales2
    is_aligned &= np.abs(rows[:, 2, :2]).max(axis=1, initial=0) < 1e-14 * np.abs(z_scales)
    factors = np.column_stack([z_scales**2, z_scales, np.ones(len(walls))])[is_aligned]
    coefficients = walls["abc"].copy()
    coefficients[is_aligned] *= factors / scales2[is_aligned, None]

    pieces["flags"][targets] |= get_constants()["HAS_WALL"]
    pieces["wall"][targets] = coefficients
    pieces["centre"][targets] = _get_wall_centres(walls)
    pieces["transform"][targets[~is_aligned]] = np.arange(np.count_nonzero(~is_aligned))
    transforms = np.empty(np.count_nonzero(~is_aligned), get_dtypes("double")["PieceTransform"])
    transforms["rows"], transforms["shift"] = rows[~is_aligned], walls["shift"][~is_aligned]
    return transforms


def _get_wall_centres(walls: Array) -> Array:
    return np.asarray(-np.linalg.solve(walls["rows"], walls["shift"][:, :, None])[:, :, 0])


def _set_planes(pieces: Array, planes: Array) -> tuple[Array, Array]:
    """Set the plane fields of `pieces`, and return a PiecePlane and an ExactFace for each face."""
    constants, dtypes = get_constants(), get_dtypes("double")
    normals, distances = _round_planes(planes)
    is_oblique = np.count_nonzero(normals, axis=1) > 1
    owners = planes["piece"]
    pieces["low"], pieces["high"] = -np.inf, np.inf
    axes = np.abs(normals).argmax(axis=1)
    for side, sign, tighten in (("low", -1, np.maximum), ("high", 1, np.minimum)):
        is_side = ~is_oblique & (normals.sum(axis=1) == sign)
        tighten.at(pieces[side], (owners[is_side], axes[is_side]), sign * distances[is_side])
    pieces["flags"][owners[~is_oblique & (axes < 2)]] |= constants["HAS_X_OR_Y_PLANES"]

    plane_counts = np.bincount(owners, minlength=len(pieces))
    face_counts = plane_counts + (pieces["flags"] & constants["HAS_WALL"] > 0)
    pieces["counts"] = np.bincount(owners[is_oblique], minlength=len(pieces)) + 256 * plane_counts
    pieces["first_face"] = _get_firsts(face_counts)
    order = np.lexsort((~is_oblique, owners))
    rows, _ = expand_ranges(pieces["first_face"], plane_counts)
    float_planes = np.zeros(face_counts.sum(), dtypes["PiecePlane"])
    float_planes["normal"][rows], float_planes["distance"][rows] = normals[order], distances[order]
    faces = np.zeros(len(float_planes), dtypes["ExactFace"])
    faces["linear"][rows] = planes["normal"][order]
    faces["constant"][rows] = -planes["distance"][order]
    return float_planes, faces


def _create_wall_faces(walls: Array) -> Array:
    rows, shifts = walls["rows"], walls["shift"]
    a, b, _ = walls["abc"].T
    weights = np.column_stack([np.ones((len(walls), 2)), -a])
    faces = np.zeros(len(walls), get_dtypes("double")["ExactFace"])
    faces["quadratic"] = np.einsum("nki,nk,nkj->nij", rows, weights, rows)
    faces["linear"] = 2 * np.einsum("nk,nki->ni", weights * shifts - b[:, None] * (0, 0, 1), rows)
    faces["constant"] = (shifts[:, :2] ** 2).sum(axis=1) - _get_squared_radii(walls, shifts[:, 2])
    faces["is_curved"] = True
    return faces


@cache
def _compute_truth_table(program: tuple[tuple[int, int], ...]) -> int:
    """Return the result of the PieceOperation rows in `program` for each of 32 sets of pieces."""
    stack: list[int] = []
    for pieces, is_inverted in program:
        if pieces:
            value = sum(((bits & pieces).bit_count() & 1) << bits for bits in range(32))
        else:
            value = stack.pop() & stack.pop()
        stack.append(value ^ (0xFFFFFFFF * is_inverted))
    return stack[0]


def _create_solids(shapes: PieceShapes, pieces: Array, solids: Array, windows: Array) -> Array:
    constants = get_constants()
    rows = np.zeros(len(solids), get_dtypes("double")["FloatSolid"])
    rows["piece_count"] = shapes.piece_counts
    rows["first_piece"] = _get_firsts(shapes.piece_counts)
    rows["operation_count"] = shapes.operation_counts
    rows["first_operation"] = _get_firsts(shapes.operation_counts)
    rows["first_face"] = pieces["first_face"][rows["first_piece"]]
    rows["bounds"] = solids["bounds"]
    rows["window"] = windows
    rows["function"] = -1
    program = shapes.operations.tolist()
    has_table = shapes.piece_counts <= constants["MAX_TRUTH_TABLE_PIECES"]
    rows["truth_table"][has_table] = [
        _compute_truth_table(tuple(program[first : first + count]))
        for first, count in rows[["first_operation", "operation_count"]][has_table].tolist()
    ]
    is_convex = (shapes.piece_counts == 1) & (rows["truth_table"] & 3 == 2)
    rows["flags"] = is_convex * constants["IS_CONVEX"] + shapes.is_proxy * constants["IS_PROXY"]
    return rows


def build_piece_tables(tables: GeometryTables, solids: Array) -> PieceTables:
    """Return the float32 form of `solids`, (S,) of Solid."""
    sizes = np.maximum(-solids["bounds"]["low"], solids["bounds"]["high"]).max(axis=1)
    is_unresolved = np.zeros(len(solids), bool)
    while True:
        shapes = decompose_solids(tables, solids, is_unresolved)
        piece_solids = np.repeat(np.arange(len(solids)), shapes.piece_counts)
        wall_solids = piece_solids[shapes.walls["piece"]]
        # The error of a wall grows with the distance to its centre, even outside the solid.
        windows = RELATIVE_WINDOW * sizes.astype(float)
        centre_distances = np.linalg.norm(_get_wall_centres(shapes.walls), axis=1)
        np.maximum.at(windows, wall_solids, RELATIVE_WINDOW * centre_distances)
        is_unresolved[piece_solids[_find_thin_pieces(shapes, windows[piece_solids])]] = True
        if not (is_unresolved & ~shapes.is_proxy).any():
            break

    representatives, near_wall_solids = _compare_walls(shapes.walls, wall_solids, windows)
    plane_solids = piece_solids[shapes.planes["piece"]]
    near_planes = _find_near_planes(shapes.planes, plane_solids, windows[plane_solids])
    pieces = np.zeros(len(piece_solids), get_dtypes("double")["Piece"])
    pieces["transform"] = -1
    transforms = _set_walls(pieces, shapes.walls, representatives)
    planes, faces = _set_planes(pieces, shapes.planes)
    walled = pieces[shapes.walls["piece"]]
    faces[walled["first_face"] + (walled["counts"] >> 8)] = _create_wall_faces(shapes.walls)
    float_solids = _create_solids(shapes, pieces, solids, windows)
    near_tie_solids = np.concatenate([near_wall_solids, plane_solids[near_planes]])
    float_solids["flags"][near_tie_solids] |= get_constants()["HAS_NEAR_TIES"]
    return PieceTables(float_solids, pieces, shapes.operations, transforms, planes, faces)
