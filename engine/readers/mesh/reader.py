"""The translation of a mesh file into a model: one volume for each body, in a generated world."""

from collections import Counter
from pathlib import Path

import numpy as np

from ...core.arrays import Array
from ...core.errors import InputError
from ...geometry.affine import Affine
from ...geometry.builder import Daughter, ModelBuilder
from ...geometry.meshes import get_mesh_bounds
from ...geometry.model import Material, Model, Operand, Solid, Volume
from ..base import Reader
from ..source_files import SourceFiles
from .formats import PARSERS
from .gltf import read_gltf, read_version_1_scene
from .scene import MeshScene, NamedMesh, build_scene
from .shells import split_bodies

# By suffix: the file's length unit in mm. Only glTF specifies one.
MESH_SUFFIXES = {
    ".stl": 1.0,
    ".obj": 1.0,
    ".ply": 1.0,
    ".off": 1.0,
    ".gltf": 1000.0,
    ".glb": 1000.0,
}
WORLD_MATERIAL = 0
MESH_MATERIAL = 1
MIN_DETERMINANT = 1e-27
ORTHOGONALITY_TOLERANCE = 1e-13


def _read_scene(sources: SourceFiles, unit: float, builder: ModelBuilder) -> MeshScene:
    path = sources.main_path
    parse_file = PARSERS.get(path.suffix.lower())
    if parse_file is None:
        return read_gltf(sources, unit, builder)
    try:
        parts = parse_file(sources.register_file(path).read_bytes())
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path.name}: not a readable mesh: {str(error)[:200]}") from error
    return build_scene(parts, unit, path)


def _to_affine(linear: Array, translation: Array) -> Affine:
    return tuple(np.column_stack([linear, translation]).ravel().tolist())


def _add_bodies(
    builder: ModelBuilder, meshes: list[NamedMesh], *, should_split: bool
) -> list[list[int]]:
    """Add a logical volume for each body, and return the volumes' indices for each mesh."""
    name_counts = Counter[str]()
    mesh_volumes = []
    for name, mesh in meshes:
        volumes = []
        for body in split_bodies(mesh) if should_split else [mesh]:
            unique_name = f"{name}_{name_counts[name]}" if name in name_counts else name
            name_counts[name] += 1
            solid = builder.add_mesh(Solid(unique_name, "tessellated"), body)
            volumes.append(builder.add_logical(Volume(unique_name, -1, solid, MESH_MATERIAL)))
        mesh_volumes.append(volumes)
    return mesh_volumes


def _separate_scaling(builder: ModelBuilder, logical: int, linear: Array) -> tuple[int, Array]:
    """Return a volume and an orthogonal matrix that are equivalent to `logical` under `linear`."""
    if np.allclose(linear @ linear.T, np.eye(3), rtol=0, atol=ORTHOGONALITY_TOLERANCE):
        return logical, linear
    volume = builder.logicals[logical].volume
    operand = Operand(volume.solid, _to_affine(linear, np.zeros(3)))
    solid = builder.add_solid(Solid(volume.name, "displaced", operands=[operand]))
    return builder.add_logical(Volume(volume.name, -1, solid, MESH_MATERIAL)), np.eye(3)


def read_mesh_file(sources: SourceFiles, *, as_version_1: bool = False) -> Model:
    """Return the model of `sources.main_path`, whose suffix is a key of MESH_SUFFIXES.

    With `as_version_1`, return the model that release 0.2.0 read.
    """
    path = sources.main_path
    unit = MESH_SUFFIXES[path.suffix.lower()]
    builder = ModelBuilder()
    builder.add_file(path.name)
    builder.description.materials += [Material("vacuum", 0.0, "gas"), Material("mesh")]
    read_scene = read_version_1_scene if as_version_1 else _read_scene
    scene = read_scene(sources, unit, builder)
    mesh_volumes = _add_bodies(builder, scene.meshes, should_split=not as_version_1)

    daughters: list[Daughter] = []
    max_coordinate = 0.0
    for instance_name, mesh_index, transform in scene.instances:
        mesh_name, mesh = scene.meshes[mesh_index]
        linear = transform[:3, :3]
        translation = unit * transform[:3, 3]
        if not (np.isfinite(transform).all() and abs(np.linalg.det(linear)) > MIN_DETERMINANT):
            raise InputError(
                f"{path.name}: the transform of '{instance_name or mesh_name}' must be finite and "
                "invertible"
            )
        local_corner = np.abs(get_mesh_bounds(mesh)).max(axis=0)
        world_corner = np.abs(linear) @ local_corner + np.abs(translation)
        max_coordinate = max(max_coordinate, float(world_corner.max()))
        for body_volume in mesh_volumes[mesh_index]:
            logical, rotation = _separate_scaling(builder, body_volume, linear)
            volume_name = builder.logicals[logical].volume.name
            physvol = builder.add_physvol(instance_name or f"{volume_name}_PV")
            matrix = _to_affine(rotation, translation)
            daughters.append(Daughter(logical, physvol, len(daughters), matrix))
    if not daughters:
        raise InputError(f"{path.name}: the file contains no triangles")

    world_size = 4 * max_coordinate or 1.0
    world_solid = builder.add_solid(Solid("world", "box", dict.fromkeys("xyz", world_size)))
    world = builder.add_logical(Volume("world", -1, world_solid, WORLD_MATERIAL))
    builder.logicals[world].daughters = daughters
    return builder.build_model(world)


def _is_mesh_file(path: Path) -> bool:
    return path.suffix.lower() in MESH_SUFFIXES and path.exists() and not path.is_dir()


MESH_READER = Reader(
    "mesh file",
    can_read=_is_mesh_file,
    read=lambda sources, _options: read_mesh_file(sources),
    restore_version_1=lambda sources, _model: read_mesh_file(sources, as_version_1=True),
)
