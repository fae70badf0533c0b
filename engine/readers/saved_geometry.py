"""The saved geometry format: a directory that `convert` writes and that the cache also uses.

The model has a format version and stays readable in later releases. The tables only save time: if
different code built them, they are rebuilt from the model.
"""

from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np
import xxhash

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.source_digest import get_source_digest
from ..geometry.geometry import Geometry
from ..geometry.model import Description, Mesh, Model
from ..geometry.tables import GeometryTables, build_tables
from ..storage.input_files import read_npy
from ..storage.outputs import DirectoryFormat
from ..storage.versions import check_format_version
from .source_files import compute_file_digest

FORMAT_NAME = "rayloupe-geometry"
FORMAT_VERSION = 2
MANIFEST_FILE = "manifest.json"
DESCRIPTION_FILE = "description.json"
TABLE_PREFIX = "table_"


class _Header(msgspec.Struct):
    format: str
    version: int


class Manifest(_Header):
    digests: dict[str, str]  # of the directory's other files, by file name
    sources: dict[str, str]  # digests of the files that the geometry was read from
    code: str  # digest of the code that built the tables
    capacities: dict[str, int]
    features: dict[str, int]
    checksum: str = msgspec.field(default="", name="seal")  # digest of all other fields


def _compute_checksum(manifest: Manifest) -> str:
    fields = msgspec.structs.replace(manifest, checksum="")
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode(fields))


def _pack_model_arrays(model: Model) -> dict[str, Array]:
    arrays = {"placements": model.placements}
    if model.meshes:
        sizes = [(len(mesh.vertices), len(mesh.triangles)) for mesh in model.meshes]
        arrays["mesh_sizes"] = np.array(sizes, np.int64)
        arrays["mesh_vertices"] = np.concatenate([mesh.vertices for mesh in model.meshes])
        arrays["mesh_triangles"] = np.concatenate([mesh.triangles for mesh in model.meshes])
    return arrays


def _unpack_meshes(arrays: dict[str, Array]) -> list[Mesh]:
    if "mesh_sizes" not in arrays:
        return []
    ends = np.cumsum(arrays["mesh_sizes"], axis=0)[:-1]
    vertices = np.split(arrays["mesh_vertices"], ends[:, 0])
    triangles = np.split(arrays["mesh_triangles"], ends[:, 1])
    return list(map(Mesh, vertices, triangles))


def write_saved_geometry(
    geometry: Geometry, directory: Path, source_digests: dict[str, str]
) -> None:
    """Write the files of a saved geometry into the empty `directory`."""
    tables = geometry.tables
    arrays = _pack_model_arrays(geometry.model)
    arrays |= {TABLE_PREFIX + name: array for name, array in tables.to_arrays().items()}
    (directory / DESCRIPTION_FILE).write_bytes(msgspec.json.encode(geometry.model.description))
    for name, array in arrays.items():
        with (directory / f"{name}.npy").open("wb") as file:
            # With a real file object, NumPy's error does not report a full disk as the cause.
            np.save(SimpleNamespace(write=file.write), array, allow_pickle=False)
    digests = {path.name: compute_file_digest(path) for path in sorted(directory.iterdir())}
    manifest = Manifest(
        FORMAT_NAME,
        FORMAT_VERSION,
        digests,
        source_digests,
        get_source_digest(),
        tables.capacities,
        tables.features,
    )
    manifest.checksum = _compute_checksum(manifest)
    (directory / MANIFEST_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))


def is_saved_geometry(path: Path) -> bool:
    return (path / MANIFEST_FILE).is_file()


def _list_owned_files(directory: Path) -> set[str]:
    if not is_saved_geometry(directory):
        return set()
    return {MANIFEST_FILE, *read_manifest(directory).digests}


SAVED_GEOMETRY = DirectoryFormat("saved geometry", _list_owned_files)


def read_manifest(directory: Path) -> Manifest:
    """Return the verified manifest of the saved geometry in `directory`, or raise InputError."""
    path = directory / MANIFEST_FILE
    try:
        text = path.read_bytes()
        header = msgspec.json.decode(text, type=_Header)
        if header.format == FORMAT_NAME:
            check_format_version(path, "geometry", header.version, FORMAT_VERSION)
        manifest = msgspec.json.decode(text, type=Manifest)
    except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: not the manifest of a saved geometry: {error}") from error
    if manifest.checksum != _compute_checksum(manifest):
        raise InputError(
            f"{path}: the file is damaged (checksum mismatch). Convert the geometry again"
        )
    return manifest


def _is_version_1_foundry(description: Description) -> bool:
    """Infer `is_foundry`, which format version 1 does not store.

    GDML volumes have line numbers, and a mesh file has two fixed materials.
    """
    material_names = [material.name for material in description.materials]
    return description.volumes[-1].source[1] == 0 and material_names != ["vacuum", "mesh"]


def read_saved_geometry(directory: Path, manifest: Manifest, name: str) -> Geometry:
    """Return the geometry in `directory`, with memory-mapped arrays, after verifying each file."""
    has_current_tables = manifest.code == get_source_digest()
    files = [
        file for file in manifest.digests if has_current_tables or not file.startswith(TABLE_PREFIX)
    ]
    for file in files:
        if compute_file_digest(directory / file) != manifest.digests[file]:
            state = "damaged" if (directory / file).exists() else "missing"
            raise InputError(f"{directory / file}: the file is {state}. Convert the geometry again")
    arrays = {
        file.removesuffix(".npy"): read_npy(directory / file)
        for file in files
        if file.endswith(".npy")
    }
    description = msgspec.json.decode((directory / DESCRIPTION_FILE).read_bytes(), type=Description)
    if manifest.version == 1:
        description.is_foundry = _is_version_1_foundry(description)
    model = Model(description, arrays["placements"], _unpack_meshes(arrays))
    if not has_current_tables:
        return Geometry(name, model, build_tables(model))
    table_arrays = {
        key.removeprefix(TABLE_PREFIX): array
        for key, array in arrays.items()
        if key.startswith(TABLE_PREFIX)
    }
    tables = GeometryTables.from_arrays(table_arrays, manifest.capacities, manifest.features)
    return Geometry(name, model, tables)
