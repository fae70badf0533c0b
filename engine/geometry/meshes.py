"""Mesh operations that scale to tens of millions of triangles. Lengths are in mm."""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array, Vector, to_vector
from .model import Mesh

_HASH_MULTIPLIERS = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], np.uint64
)


def _hash_rows(rows: Array) -> Array:
    """Return an (N,) uint64 hash of the (N, 3) `rows`, whose elements have 64 bits."""
    hashes = np.zeros(len(rows), np.uint64)
    for column, multiplier in zip(rows.view(np.uint64).T, _HASH_MULTIPLIERS, strict=True):
        hashes ^= column
        hashes ^= hashes >> np.uint64(32)
        hashes *= multiplier
        hashes ^= hashes >> np.uint64(29)
    return hashes


def get_mesh_bounds(mesh: Mesh) -> tuple[Vector, Vector]:
    """Return the low and high corners of the bounding box of `mesh`."""
    columns = mesh.vertices.T
    return to_vector(x.min() for x in columns), to_vector(x.max() for x in columns)


def extract_triangles(vertices: Array, triangles: Array) -> Mesh:
    """Return the mesh of `triangles` (T, 3), with only those of `vertices` (V, 3) that it uses."""
    if triangles.size < len(vertices):  # a small part of a large file must not cost O(V)
        used_vertices, indices = np.unique(triangles, return_inverse=True)
        return Mesh(vertices[used_vertices], indices.reshape(-1, 3).astype(np.int32))
    is_used = np.zeros(len(vertices), bool)
    is_used[triangles] = True
    if is_used.all():
        return Mesh(vertices, triangles.astype(np.int32, copy=False))
    return Mesh(vertices[is_used], (np.cumsum(is_used, dtype=np.int32) - 1)[triangles])


def concatenate_meshes(meshes: Sequence[Mesh]) -> Mesh:
    """Return one mesh with the triangles of all `meshes`, which must not be empty."""
    offsets = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])], dtype=np.int32)
    triangles = [mesh.triangles + offset for mesh, offset in zip(meshes, offsets, strict=True)]
    return Mesh(np.concatenate([mesh.vertices for mesh in meshes]), np.concatenate(triangles))


def weld_vertices(vertices: Array, triangles: Array, *, keep_negative_zero: bool = False) -> Mesh:
    """Return the mesh of (V, 3) `vertices` and (T, 3) `triangles`, with equal vertices merged.

    An STL file repeats a vertex for every triangle, about six times. With `keep_negative_zero`,
    -0.0 is hashed differently from 0.0, as in release 0.2.0.
    """
    zero = -0.0 if keep_negative_zero else 0.0  # adding 0.0 removes -0.0
    order = np.argsort(_hash_rows(np.add(vertices, zero, order="C")))
    sorted_vertices = vertices.take(order, axis=0)
    x, y, z = (sorted_vertices[1:] != sorted_vertices[:-1]).T
    is_new = np.concatenate([[True], x | y | z])
    new_indices = np.empty(len(vertices), np.int32)
    new_indices[order] = np.cumsum(is_new, dtype=np.int32) - 1
    return Mesh(sorted_vertices[is_new], new_indices[triangles])


def has_negative_volume(corners: Array) -> bool:
    """Return whether the triangles (T, 3, 3) of a closed surface face inwards."""
    a, b, c = (corners - corners[0, 0]).transpose(1, 0, 2)
    return bool(np.einsum("ij,ij->", np.cross(a, b), c) < 0)


def is_closed(mesh: Mesh) -> bool:
    """Return whether every edge belongs to an even number of triangles.

    The edges' hashes then cancel under XOR, so no sort is needed.
    """
    keys = _hash_rows(np.ascontiguousarray(np.round(mesh.vertices * 1e6), np.int64)) | np.uint64(1)
    a, b, c = (keys[mesh.triangles[:, corner]] for corner in range(3))
    edge_hashes = ((start * end) * (start != end) for start, end in ((a, b), (b, c), (c, a)))
    return not np.bitwise_xor.reduce([np.bitwise_xor.reduce(hashes) for hashes in edge_hashes])
