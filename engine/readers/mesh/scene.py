"""The named meshes of a file and their instances, and their construction from parsed faces."""

from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.errors import InputError
from ...geometry.faces import triangulate_faces
from ...geometry.meshes import concatenate_meshes, extract_triangles, is_closed, weld_vertices
from ...geometry.model import Mesh
from ...geometry.solids.catalogue import MAX_LENGTH
from .formats import MeshPart

MAX_TRIANGLES = 100_000_000


class NamedMesh(NamedTuple):
    name: str
    mesh: Mesh  # in mm


class MeshInstance(NamedTuple):
    name: str  # of the placement; empty for the default name
    mesh_index: int
    transform: Array  # (4, 4), with the translation in the file's length unit


class MeshScene(NamedTuple):
    meshes: list[NamedMesh]
    instances: list[MeshInstance]


def build_mesh(part: MeshPart, unit: float, path: Path) -> Mesh | None:
    """Return the triangles of `part` scaled by `unit` to mm, or None if it has none."""
    name = part.group_name or part.object_name or path.stem
    indices = part.indices
    if len(indices) > 3 * MAX_TRIANGLES:
        raise InputError(f"{path.name}: '{name}' exceeds the limit of {MAX_TRIANGLES:,} triangles")
    if len(indices) and (indices.min() < 0 or indices.max() >= len(part.vertices)):
        raise InputError(
            f"{path.name}: a face of '{name}' has a vertex index that is out of range: there are "
            f"{len(part.vertices):,} vertices"
        )
    with np.errstate(all="ignore"):  # invalid coordinates are reported below
        triangles = triangulate_faces(part.vertices, indices, part.counts)
    if not len(triangles):
        return None
    mesh = extract_triangles(part.vertices, triangles)
    max_coordinate = MAX_LENGTH / unit
    if not -max_coordinate <= mesh.vertices.min() <= mesh.vertices.max() <= max_coordinate:
        raise InputError(
            f"{path.name}: each vertex coordinate of '{name}' must be finite and at most "
            f"{max_coordinate:g} in magnitude, got {np.abs(mesh.vertices).max():g}"
        )
    if len(mesh.vertices) >= 2 * len(triangles):  # a mesh with shared vertices has about half
        mesh = weld_vertices(mesh.vertices, mesh.triangles)
    return Mesh(unit * mesh.vertices, mesh.triangles)


def _merge_patches(meshes: list[NamedMesh], name: str, *, only_if_closed: bool) -> list[NamedMesh]:
    """Merge the open meshes, which are patches of one surface, into a mesh called `name`."""
    if len(meshes) < 2:
        return meshes
    closed_meshes = []
    patches = []
    for named_mesh in meshes:
        if is_closed(named_mesh.mesh):
            closed_meshes.append(named_mesh)
        else:
            patches.append(named_mesh.mesh)
    if len(patches) < 2:
        return meshes
    merged = concatenate_meshes(patches)
    if only_if_closed and not is_closed(merged):
        return meshes
    return [*closed_meshes, NamedMesh(name, merged)]


def build_scene(parts: list[MeshPart], unit: float, path: Path) -> MeshScene:
    """Return the scene of a file without transforms, in which each mesh has one instance."""
    meshes: list[NamedMesh] = []
    objects = groupby(parts, lambda part: (part.object_index, part.object_name))
    for (_, object_name), object_parts in objects:
        object_name = object_name or path.stem
        groups = list(object_parts)
        uses_group_names = len(groups) > 1 or object_name == path.stem
        group_meshes = []
        for group in groups:
            if mesh := build_mesh(group, unit, path):
                name = group.group_name if uses_group_names else ""
                group_meshes.append(NamedMesh(name or object_name, mesh))
        meshes += _merge_patches(group_meshes, object_name, only_if_closed=False)
    meshes = _merge_patches(meshes, path.stem, only_if_closed=True)
    return MeshScene(meshes, [MeshInstance("", index, np.eye(4)) for index in range(len(meshes))])
