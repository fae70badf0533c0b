"""Triangulation of the polygonal faces of a mesh, convex or not."""

import numpy as np
from mapbox_earcut import triangulate_float64

from ..core.arrays import Array


def _triangulate_concave_face(points: Array, normal: Array) -> Array:
    """Return (N - 2, 3) indices into `points` (N, 3), with the orientation of the face."""
    axis = int(np.abs(normal).argmax())
    count = len(points)
    projected = np.ascontiguousarray(points[:, [(axis + 1) % 3, (axis + 2) % 3]])
    triangles = np.sort(triangulate_float64(projected, np.array([count], np.uint32)).reshape(-1, 3))
    # Ear clipping omits collinear vertices. A zero-area triangle for each keeps the mesh closed.
    used_indices = np.unique(triangles).tolist() or [0]
    degenerate = [
        (start, index % count, (index + 1) % count)
        for start, end in zip(
            used_indices, [*used_indices[1:], used_indices[0] + count], strict=True
        )
        for index in range(start + 1, end)
    ]
    return np.vstack([triangles, np.reshape(degenerate, (-1, 3))]).astype(np.int32)


def _triangulate_same_size_faces(vertices: Array, faces: Array) -> list[Array]:
    """Triangulate `faces` (F, N): as a fan wherever no triangle of the fan is reversed."""
    fan = [(0, index, index + 1) for index in range(1, faces.shape[1] - 1)]
    diagonals = vertices[faces[:, 1:]] - vertices[faces[:, :1]]
    areas = np.cross(diagonals[:, :-1], diagonals[:, 1:])
    normals = areas.sum(axis=1)
    is_concave = (np.einsum("fti,fi->ft", areas, normals) < 0).any(axis=1)
    parts = [faces[~is_concave][:, fan].reshape(-1, 3)]
    if faces.shape[1] == 4:  # the other diagonal is inside
        return [*parts, faces[is_concave][:, [(1, 2, 3), (1, 3, 0)]].reshape(-1, 3)]
    return parts + [
        face[_triangulate_concave_face(vertices[face], normal)]
        for face, normal in zip(faces[is_concave], normals[is_concave], strict=True)
    ]


def triangulate_faces(vertices: Array, indices: Array, counts: Array) -> Array:
    """Return triangles (T, 3) int32 that cover each face exactly.

    `vertices` is (V, 3). `indices` holds the vertex indices of all faces end to end, and `counts`
    (F,) the number in each face. A face with fewer than three has no area and no triangles.
    """
    if (counts == 3).all():
        return indices.reshape(-1, 3).astype(np.int32, copy=False)
    starts = np.cumsum(counts) - counts
    parts = [np.empty((0, 3), np.int32)]
    for count in np.unique(counts[counts >= 3]):
        faces = indices[starts[counts == count, None] + np.arange(count)]
        parts += [faces] if count == 3 else _triangulate_same_size_faces(vertices, faces)
    return np.concatenate(parts).astype(np.int32, copy=False)
