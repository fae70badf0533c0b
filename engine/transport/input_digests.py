"""Digests that identify a run's inputs. Checkpoints store them, so their values must not change."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import xxhash

from ..core.arrays import get_byte_view, to_host_array
from ..core.errors import InputError
from ..core.weak_cache import host_cache
from ..geometry.geometry import Geometry
from ..geometry.model import Model
from ..readers.demo import DEMO_SCALES
from ..readers.registry import find_reader
from ..readers.saved_geometry import read_manifest, read_saved_geometry
from ..readers.source_files import ABSENT, SourceFiles, compute_file_digest
from ..storage.files import get_cache_directory
from ..storage.outputs import list_input_paths

ROWS_PER_CHUNK = 1 << 18
PLACEMENT_FIELDS = ("volume", "physvol", "copy", "matrix")


@dataclass(frozen=True)
class _Schema:
    """The fields of a struct that are hashed, in order, and the schemas of its lists of structs."""

    fields: str
    children: dict[str, "_Schema"] | None = None

    def select_fields(self, value: dict[str, Any] | list[Any]) -> Any:
        names = self.fields.split()
        children = self.children or {}
        if not isinstance(value, dict):  # an array_like struct
            return value[: len(names)]
        selected = {name: value[name] for name in names if name in value}
        for name in children.keys() & selected.keys():
            selected[name] = list(map(children[name].select_fields, selected[name]))
        return selected


# The Description as release 0.2.0 had it, and `sensor_globs`, which is omitted while it is empty.
# The other fields added since then locate or report input errors, or record overrides.
_DESCRIPTION_SCHEMA = _Schema(
    "files solids materials volumes physvol_names physvol_lines surfaces skins borders auxiliary "
    "sensor_globs",
    {
        "solids": _Schema("name kind parameters rows sections operands mesh steps source"),
        "materials": _Schema("name density state properties temperature"),
        "volumes": _Schema("name logical solid material first count colour auxiliary source"),
        "surfaces": _Schema("name model finish type value properties"),
        "skins": _Schema("name surface logical"),
        "borders": _Schema("name surface leaving entering"),
    },
)


def compute_array_digest(*arrays: Any) -> str:
    """Hash the dtypes, shapes and contents of `arrays`, which may be in host or GPU memory."""
    digest = xxhash.xxh3_128()
    for array in arrays:
        digest.update(f"{array.dtype} {array.shape}".encode())
        for start in range(0, len(array), ROWS_PER_CHUNK):
            digest.update(get_byte_view(to_host_array(array[start : start + ROWS_PER_CHUNK])))
    return digest.hexdigest()


def _hash_model(model: Model) -> str:
    fields = msgspec.to_builtins(model.description) | {"files": []}
    return compute_array_digest(
        np.frombuffer(msgspec.json.encode(_DESCRIPTION_SCHEMA.select_fields(fields)), np.uint8),
        *(model.placements[field] for field in PLACEMENT_FIELDS),
        *(array for mesh in model.meshes for array in (mesh.vertices, mesh.triangles)),
    )


def compute_geometry_digest(geometry: Geometry) -> str:
    """Hash the geometry's model. Moving or converting its files does not change the digest."""
    return host_cache.get(geometry, compute_geometry_digest, lambda: _hash_model(geometry.model))


def has_version_1_digest(geometry: Geometry, model_digest: str) -> bool:
    """Return whether release 0.2.0 translated the files of `geometry` into a model with
    `model_digest`, and with as many placements, so that stored volume indices remain valid."""
    if not geometry.source_paths:
        return False
    path = geometry.source_paths[0]
    with suppress(InputError, OSError):
        reader = find_reader(str(path))
        if reader.restore_version_1:
            sources = SourceFiles(reader.find_main_file(path))
            model = reader.restore_version_1(sources, geometry.model)
            has_same_count = len(model.placements) == len(geometry.model.placements)
            return has_same_count and _hash_model(model) == model_digest
    return False


def _hash_each_file(geometry: Geometry) -> set[str]:
    return set(map(compute_file_digest, list_input_paths(geometry))) - {ABSENT}


def _get_load_options(geometry: Geometry) -> tuple[object, ...]:
    """Return what may differ between two geometries that were read from the same files."""
    tessellated = sorted(solid.name for solid in geometry.model.description.solids if solid.steps)
    return geometry.volumes[-1].name, geometry.placed_volumes, tessellated, *geometry.overrides


def hash_geometry_files(geometry: Geometry) -> str | None:
    """Hash the source files and the load options, which identify a geometry even after its reader
    has changed. Return None if the files are unknown."""
    digests = sorted(_hash_each_file(geometry))
    if not digests and geometry.name not in DEMO_SCALES:
        return None
    identity = [digests or geometry.name, *_get_load_options(geometry)]
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode(identity))


def has_cached_translation(geometry: Geometry, release: str, model_digest: str) -> bool:
    """Return whether the geometry cache shows that the code with the digest `release` translated
    the files of `geometry` into a model with `model_digest`."""
    file_digests = _hash_each_file(geometry)
    for entry in get_cache_directory("geometry").iterdir():
        with suppress(InputError, OSError):
            manifest = read_manifest(entry)
            sources = set(manifest.sources.values()) - {ABSENT}
            if manifest.code == release and sources and sources <= file_digests:
                cached = read_saved_geometry(entry, manifest, geometry.name)
                has_same_options = _get_load_options(cached) == _get_load_options(geometry)
                if has_same_options and compute_geometry_digest(cached) == model_digest:
                    return True
    return False


def hash_inputs(inputs: dict[str, str]) -> str:
    """Hash a run's `inputs`, independently of their order."""
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode(inputs, order="sorted"))
