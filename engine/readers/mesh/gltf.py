"""Files that trimesh parses: glTF and GLB, and every mesh format as release 0.2.0 read it."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...geometry.builder import ModelBuilder
from ...geometry.meshes import weld_vertices
from ...geometry.model import Mesh
from ..source_files import SourceFiles
from .formats import MeshPart
from .scene import MeshInstance, MeshScene, NamedMesh, build_mesh


def _load_trimesh_scene(sources: SourceFiles, **options: Any) -> Any:
    import trimesh  # slow to import, and rarely needed

    class RegisteringResolver(trimesh.resolvers.FilePathResolver):
        def get(self, name: str) -> bytes:
            return sources.register_file(sources.main_path.parent / name.strip()).read_bytes()

    logging.getLogger("trimesh").setLevel(logging.CRITICAL)
    path = sources.register_file(sources.main_path)
    try:
        return trimesh.load_scene(
            path,
            path.suffix[1:].lower(),
            RegisteringResolver(str(path)),
            process=False,
            skip_materials=True,
            **options,
        )
    except Exception as error:  # trimesh raises arbitrary exception types for malformed input
        raise InputError(f"{path.name}: not a readable mesh: {error!r}") from error


def _build_version_1_mesh(part: MeshPart, unit: float, _path: Path) -> Mesh | None:
    if not len(part.indices):
        return None
    mesh = Mesh(part.vertices, part.indices.reshape(-1, 3).astype(np.int32))
    if len(mesh.vertices) >= 2 * len(mesh.triangles):
        mesh = weld_vertices(mesh.vertices, mesh.triangles, keep_negative_zero=True)
    return Mesh(unit * mesh.vertices, mesh.triangles)


def read_gltf(sources: SourceFiles, unit: float, builder: ModelBuilder) -> MeshScene:
    """Return the scene in `sources.main_path`, whose length `unit` is in mm."""
    scene = _load_trimesh_scene(sources, merge_primitives=True)
    return _convert_scene(scene, sources.main_path, unit, builder, build_mesh)


def read_version_1_scene(sources: SourceFiles, unit: float, builder: ModelBuilder) -> MeshScene:
    """Return the scene that release 0.2.0 read from a mesh file of any format."""
    scene = _load_trimesh_scene(sources)
    return _convert_scene(scene, sources.main_path, unit, builder, _build_version_1_mesh)


def _convert_scene(
    scene: Any,
    path: Path,
    unit: float,
    builder: ModelBuilder,
    convert_part: Callable[[MeshPart, float, Path], Mesh | None],
) -> MeshScene:
    meshes: list[NamedMesh] = []
    mesh_indices = {}
    for key, body in scene.geometry.items():
        name = path.stem if key == path.name else str(key)
        faces = np.asarray(getattr(body, "faces", ()))
        part = MeshPart(np.asarray(body.vertices), faces.ravel(), np.full(len(faces), 3), name)
        mesh = convert_part(part, unit, path)
        if mesh is None:
            builder.warn(f"{path.name}: '{name}' has no faces, and is omitted")
        else:
            mesh_indices[key] = len(meshes)
            meshes.append(NamedMesh(name, mesh))
    instances = []
    for node in scene.graph.nodes_geometry:
        transform, key = scene.graph[node]
        if key in mesh_indices:
            name = "" if str(node) == key else str(node)
            instances.append(MeshInstance(name, mesh_indices[key], transform))
    return MeshScene(meshes, instances)
