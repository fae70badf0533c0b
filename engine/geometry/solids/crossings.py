"""Decomposition of a self-intersecting polygon into simple polygons, by the even-odd rule."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from ...core.arrays import Array
from . import polygons
from .polygons import TOLERANCE, Point
from .shapes import InvalidSolidError, check_dimensions

MAX_DENSE_VERTICES = 1024  # up to this count, all edge pairs are tested in one array
MAX_SPLIT_VERTICES = 20_000


def _get_offsets(starts: Array, vectors: Array, points: Array) -> Array:
    """Return the signed distances (E, P) in mm of `points` from the lines of E edges."""
    relative = points[None] - starts[:, None]
    cross = vectors[:, :1] * relative[..., 1] - vectors[:, 1:] * relative[..., 0]
    return np.asarray(cross / np.hypot(*vectors.T)[:, None])


def is_self_intersecting(polygon: Sequence[Point]) -> bool:
    if len(polygon) > MAX_DENSE_VERTICES:
        return not polygons.is_triangulable(polygon)
    points = np.array(polygon)
    offsets = _get_offsets(points, np.roll(points, -1, axis=0) - points, points)
    sides = np.sign(offsets) * (np.abs(offsets) > TOLERANCE)
    straddles = sides * np.roll(sides, -1, axis=1) < 0
    return bool((straddles & straddles.T).any()) or not polygons.is_triangulable(polygon)


def _build_graph(polygon: Sequence[Point]) -> dict[Point, list[Point]]:
    """Return each node's neighbours in anticlockwise order. Intersections become nodes."""
    points = np.array(polygon)
    vectors = np.roll(points, -1, axis=0) - points
    nodes = [{start, end} for start, end in polygons.get_edges(polygon)]
    for index, (start, vector) in enumerate(zip(points, vectors, strict=True)):
        offsets = _get_offsets(start[None], vector[None], points)[0]
        offsets[np.abs(offsets) <= TOLERANCE] = 0
        length = math.hypot(*vector)
        positions = (points - start) @ vector / length
        for other in np.flatnonzero((offsets == 0) & (positions > 0) & (positions < length)):
            nodes[index].add(polygon[int(other)])
        next_offsets = np.roll(offsets, -1)
        for other in np.flatnonzero(offsets * next_offsets < 0):
            fraction = offsets[other] / (offsets[other] - next_offsets[other])
            point = points[other] + fraction * vectors[other]
            position = (point - start) @ vector / length
            if other > index and TOLERANCE < position < length - TOLERANCE:
                # Rounding merges the intersections of several edges at one point.
                node = tuple(np.round(point, 10).tolist())
                nodes[index].add(node)
                nodes[other].add(node)
    neighbours = defaultdict(set)
    for start, edge_nodes in zip(polygon, nodes, strict=True):
        nodes_by_distance = sorted((math.dist(start, node), node) for node in edge_nodes)
        for (_, a), (_, b) in pairwise(nodes_by_distance):
            neighbours[a].add(b)
            neighbours[b].add(a)
    return {
        a: [b for _, b in sorted((math.atan2(b[1] - a[1], b[0] - a[0]), b) for b in adjacent)]
        for a, adjacent in neighbours.items()
    }


def _trace_faces(graph: dict[Point, list[Point]]) -> Iterator[list[Point]]:
    """Yield the bounded faces of a connected planar graph, anticlockwise."""
    visited = set()
    for edge in ((a, b) for a, adjacent in graph.items() for b in adjacent):
        a, b = edge
        face = []
        while (a, b) not in visited:
            visited.add((a, b))
            face.append(a)
            a, b = b, graph[b][graph[b].index(a) - 1]
        if face and polygons.compute_area(face) > 0:
            with suppress(InvalidSolidError):  # a face thinner than TOLERANCE
                yield polygons.simplify_polygon(face)


def _is_interior(face: Sequence[Point], polygon: Sequence[Point]) -> bool:
    """Return whether a ray from a point in `face` crosses `polygon` an odd number of times."""
    triangles = [[face[i] for i in corners] for corners in polygons.triangulate_polygon(face)]
    largest = max(triangles, key=lambda corners: abs(polygons.compute_orientation(*corners)))
    x, y = np.mean(largest, axis=0)
    crossing_count = sum(
        (a[1] > y) != (b[1] > y) and (polygons.compute_orientation(a, b, (x, y)) > 0) == (b[1] > y)
        for a, b in polygons.get_edges(polygon)
    )
    return bool(crossing_count % 2)


def split_polygon(polygon: Sequence[Point]) -> list[list[Point]]:
    """Return disjoint simple polygons that cover the points with an odd winding number."""
    message = polygons.SELF_INTERSECTION_MESSAGE
    check_dimensions(
        len(polygon) <= MAX_SPLIT_VERTICES, f"{message} and has {len(polygon):,} vertices"
    )
    faces = [face for face in _trace_faces(_build_graph(polygon)) if _is_interior(face, polygon)]
    check_dimensions(bool(faces), f"{message} and encloses no area")
    return faces
