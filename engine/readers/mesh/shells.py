"""Splitting a mesh into bodies, where its closed shells intersect.

The inside of a mesh follows the even-odd rule. That correctly makes a nested shell a cavity, but it
also makes the intersection of two shells a cavity, which would hide an overlap.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ...core.arrays import Array
from ...geometry.meshes import extract_triangles, has_negative_volume, is_closed, weld_vertices
from ...geometry.model import Mesh

Boxes: TypeAlias = Array  # (N, 2, 3): the min and max corner of each
MAX_DENSE_PAIRS = 1 << 14  # up to this many pairs of boxes are compared without subdivision
MIN_BATCH_PAIRS = 1 << 14  # amortizes NumPy's call overhead in the tests of triangle pairs
SAMPLE_COUNT = 3
TOLERANCE = 1e-9  # relative to the size of a triangle
# Arbitrary, so that a ray along the last axis is unlikely to hit an edge of a regular mesh.
SAMPLE_WEIGHTS = np.array([0.2763932, 0.3183099, 0.4052969])


def _label_shells(mesh: Mesh) -> Array:
    """Return the index of each triangle's connected component."""
    from scipy.sparse import coo_array, csgraph  # slow to import

    starts = np.repeat(mesh.triangles[:, 0], 2)
    ends = mesh.triangles[:, 1:].ravel()
    graph = coo_array((np.ones(len(ends), bool), (starts, ends)), (len(mesh.vertices),) * 2)
    _, vertex_labels = csgraph.connected_components(graph, directed=False)
    return np.asarray(vertex_labels[mesh.triangles[:, 0]])


def _group_indices(labels: Array) -> list[Array]:
    """Return the indices that have each label, in order of first occurrence."""
    order = np.argsort(labels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    return sorted(groups, key=lambda indices: int(indices[0]))


def _get_boxes(corners: Array) -> Boxes:
    a, b, c = corners.transpose(1, 0, 2)
    return np.stack([np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)], axis=1)


def _merge_boxes(boxes: Boxes) -> Array:
    return np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])


def _is_overlapping(a: Boxes, b: Boxes) -> Array:
    # Broadcasting one axis at a time avoids inner loops of length 3.
    x, y, z = (
        (a[..., 0, axis] <= b[..., 1, axis]) & (b[..., 0, axis] <= a[..., 1, axis])
        for axis in range(3)
    )
    return np.asarray(x & y & z)


def _split_at_median(boxes: Boxes, indices: Array) -> list[Array]:
    """Return the two halves of `indices`, along the axis on which their boxes spread the most."""
    centres = boxes[indices].sum(axis=1)
    order = np.argsort(centres[:, np.ptp(centres, axis=0).argmax()])
    return np.array_split(indices[order], 2)


def _find_box_pairs(a: Boxes, b: Boxes) -> Iterator[tuple[Array, Array]]:
    """Yield batches of indices into `a` and `b` of the boxes that overlap or touch."""
    pending = [(np.arange(len(a)), np.arange(len(b)))]
    while pending:
        i, j = pending.pop()
        i = i[_is_overlapping(a[i], _merge_boxes(b[j]))]
        if not len(i):
            continue
        j = j[_is_overlapping(b[j], _merge_boxes(a[i]))]
        if not len(j):
            continue
        if len(i) * len(j) <= MAX_DENSE_PAIRS:
            rows, columns = np.nonzero(_is_overlapping(a[i, None], b[None, j]))
            yield i[rows], j[columns]
            continue
        if len(i) > len(j):
            pending += [(half, j) for half in _split_at_median(a, i)]
        else:
            pending += [(i, half) for half in _split_at_median(b, j)]


def _merge_batches(batches: Iterator[tuple[Array, Array]]) -> Iterator[Array]:
    """Yield the index pairs of `batches` as (2, N) arrays of about MIN_BATCH_PAIRS pairs."""
    pending = []
    pair_count = 0
    for batch in batches:
        pending.append(batch)
        pair_count += len(batch[0])
        if pair_count >= MIN_BATCH_PAIRS:
            yield np.concatenate(pending, axis=1)
            pending = []
            pair_count = 0
    if pair_count:
        yield np.concatenate(pending, axis=1)


def _count_piercings(starts: Array, ends: Array, triangles: Array) -> int:
    """Return how many segments (N, 3) pass through their triangle (N, 3, 3)."""
    corners = triangles - starts[:, None]
    a, b, c = corners.transpose(1, 0, 2)
    directions = np.broadcast_to(ends - starts, a.shape)
    normals = np.cross(b - a, c - a)
    # The signed distances of the plane from the start, and of the end from the plane, times |n|.
    start_heights = np.vecdot(normals, a)
    total_heights = np.vecdot(normals, directions)
    end_heights = total_heights - start_heights
    margins = TOLERANCE * np.vecdot(normals, normals) ** 0.75
    crosses_plane = start_heights * end_heights > 0
    crosses_plane &= np.minimum(abs(start_heights), abs(end_heights)) > margins

    a, b, c = corners[crosses_plane].transpose(1, 0, 2)
    directions = directions[crosses_plane]
    total_heights = total_heights[crosses_plane]
    weights = np.array([np.vecdot(np.cross(p, q), directions) for p, q in ((a, b), (b, c), (c, a))])
    is_inside = weights * np.sign(total_heights) >= -TOLERANCE * abs(total_heights)
    return int(is_inside.all(axis=0).sum())


def _has_intersection(a: Array, b: Array) -> bool:
    """Return whether the surfaces of two sets of triangles (N, 3, 3) cross."""
    return any(
        _count_piercings(edges[:, corner - 1], edges[:, corner], faces)
        for i, j in _merge_batches(_find_box_pairs(_get_boxes(a), _get_boxes(b)))
        for edges, faces in ((a[i], b[j]), (b[j], a[i]))
        for corner in range(3)
    )


class _Shell:
    """A closed, connected surface."""

    def __init__(self, corners: Array) -> None:
        self.corners = corners  # (N, 3, 3)
        self.boxes = np.asfortranarray(_get_boxes(corners))  # contiguous in each coordinate
        self.bounds = _merge_boxes(self.boxes)

    @cached_property
    def is_inverted(self) -> bool:
        return has_negative_volume(self.corners)

    def contains_point(self, point: Array) -> bool:
        end = np.array([*point[:2], 2 * self.bounds[1, 2] - self.bounds[0, 2]])
        faces = self.corners[_is_overlapping(self.boxes, np.array([point, end]))]
        return _count_piercings(point[None], end[None], faces) % 2 == 1

    def contains_shell(self, inner: "_Shell") -> bool:
        # Opposite orientations declare a cavity, so the costly test for crossings is not needed.
        if inner.is_inverted == self.is_inverted:
            nearby_corners = self.corners[_is_overlapping(self.boxes, inner.bounds)]
            if len(nearby_corners) and _has_intersection(inner.corners, nearby_corners):
                return False
        # A sample on a face that both shells share is ambiguous, so the majority decides.
        indices = np.linspace(0, len(inner.corners) - 1, SAMPLE_COUNT, dtype=int)
        samples = SAMPLE_WEIGHTS @ inner.corners[indices]
        return sum(map(self.contains_point, samples)) > SAMPLE_COUNT / 2


def _find_outermost_shells(shells: list[_Shell], inner: Array, outer: Array) -> Array:
    """Return the index of the outermost shell around each shell, which may be the shell itself.

    `inner` and `outer` index all ordered pairs of shells whose bounds overlap.
    """
    bounds = np.array([shell.bounds for shell in shells])
    sizes = np.ptp(bounds, axis=1).prod(axis=1)
    is_within = (bounds[outer, 0] <= bounds[inner, 0]) & (bounds[inner, 1] <= bounds[outer, 1])
    is_nested = (sizes[inner] < sizes[outer]) & is_within.all(axis=1)
    nested_pairs = zip(inner[is_nested].tolist(), outer[is_nested].tolist(), strict=True)
    parents: dict[int, int] = {}  # the smallest shell that encloses each
    for child, candidate in sorted(nested_pairs, key=lambda pair: sizes[pair[1]]):
        if child not in parents and shells[candidate].contains_shell(shells[child]):
            parents[child] = candidate
    roots = np.arange(len(shells))
    for child in sorted(parents, key=lambda shell: -sizes[shell]):
        roots[child] = roots[parents[child]]
    return roots


def split_bodies(mesh: Mesh) -> list[Mesh]:
    """Return a mesh for each outer shell with its cavities, or `[mesh]` if no two can intersect."""
    labels = _label_shells(mesh)
    if labels.min() == labels.max() or not is_closed(mesh):
        return [mesh]
    welded = weld_vertices(mesh.vertices, mesh.triangles)
    if len(welded.vertices) < len(mesh.vertices):
        mesh = welded
        labels = _label_shells(welded)
    shell_triangles = _group_indices(labels)
    shells = [_Shell(mesh.vertices[mesh.triangles[indices]]) for indices in shell_triangles]
    bounds = np.array([shell.bounds for shell in shells])
    batches = [np.array(batch) for batch in _find_box_pairs(bounds, bounds)]
    inner, outer = np.concatenate(batches, axis=1)
    roots = _find_outermost_shells(shells, inner, outer)
    if (roots[inner] == roots[outer]).all():
        return [mesh]
    bodies = []
    for shell_indices in _group_indices(roots):
        indices = np.concatenate([shell_triangles[index] for index in shell_indices])
        bodies.append(extract_triangles(mesh.vertices, mesh.triangles[indices]))
    # Patches whose shared vertices differ by rounding are closed only together.
    return bodies if all(map(is_closed, bodies)) else [mesh]
