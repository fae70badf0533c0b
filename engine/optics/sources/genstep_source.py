"""The conversion of validated gensteps to kernel structs, and the source that holds them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...backends import Backend, KernelArguments
from ...backends.structs import get_constants, get_dtypes
from ...core.arrays import Array
from ...core.errors import InputError
from ...events.event import TORCH_TYPE
from ...events.origins import get_origin
from ...geometry.geometry import Geometry
from ...navigation.device_geometry import get_device_geometry
from ...navigation.ray_step import step_rays
from ...transport.paths import find_initial_paths
from ...transport.source import Source
from ..model import OpticalModel
from .components import RETIRED_SCINTILLATION_TYPE, resolve_components
from .gensteps import KIND_BY_TYPE

NO_MATERIAL = -1  # a torch, or a point outside the world
# A genstep in a material that cannot emit its light has this minus the material's index.
NON_EMITTING_OFFSET = -2
# The chord of a curved step can leave its material, so its ends are tried after its midpoint.
MIDPOINT = 0.5
STEP_FRACTIONS = (MIDPOINT, 1e-3, 1 - 1e-3)
OBLIQUE_DIRECTION = (0.48, 0.6, 0.64)  # decides the side of a point on an axis-aligned face


def find_materials(geometry: Geometry, backend: Backend, points: Array) -> Array:
    """Return the material index at each of `points` (N, 3), or NO_MATERIAL."""
    results = step_rays(
        get_device_geometry(geometry, backend, "double"),
        backend.to_device(points, np.float64),
        backend.to_device(np.array([OBLIQUE_DIRECTION])),
    )
    volumes = backend.to_host(results["before"]) // 2
    return np.take([*(volume.material for volume in geometry.volumes), NO_MATERIAL], volumes)


def _assign_materials(
    gensteps: Array, geometry: Geometry, optics: OpticalModel, backend: Backend
) -> None:
    """Set `material` from each position, since Opticks's own indices are specific to Opticks."""
    constants = get_constants()
    # Indexed by kind and material. The last column is for NO_MATERIAL.
    can_emit = np.zeros((len(KIND_BY_TYPE), len(optics.materials) + 1), bool)
    can_emit[constants["CERENKOV"], :-1] = optics.materials["has_rindex"]
    has_spectrum = optics.materials["scintillation"]["energy"]["guide"][:, 0] >= 0
    can_emit[constants["SCINTILLATION"], :-1] = has_spectrum

    gensteps["material"] = NO_MATERIAL
    rows = np.flatnonzero(gensteps["kind"] != constants["TORCH"])
    for fraction in STEP_FRACTIONS:
        if not rows.size:
            return
        points = gensteps["position"][rows] + fraction * gensteps["step"][rows].astype(float)
        materials = find_materials(geometry, backend, points)
        emits = can_emit[gensteps["kind"][rows], materials]
        optics.check_source_materials(materials[~emits])
        gensteps["material"][rows[emits]] = materials[emits]
        rows = rows[~emits]
        if fraction == MIDPOINT:
            gensteps["material"][rows] = NON_EMITTING_OFFSET - materials[~emits]


def create_device_gensteps(
    events: Sequence[Array], geometry: Geometry, optics: OpticalModel, backend: Backend
) -> Array:
    """Return a host array of Genstep structs for the (G, 6, 4) gensteps of each of `events`.

    Gensteps without photons are omitted, except those that hold a torch's text.
    """
    all_rows = np.concatenate(events)
    words = np.asarray(all_rows)
    origin = get_origin(all_rows)
    gensteps = np.zeros(len(words), get_dtypes("double")["Genstep"])
    gensteps["kind"] = words.view(np.uint32)[:, 0, 0]  # Opticks's type, converted below
    gensteps["photon_count"] = words.view(np.uint32)[:, 0, 3]
    gensteps["event_index"] = np.repeat(np.arange(len(events)), [len(event) for event in events])
    gensteps["position"] = origin[:, :3]
    gensteps["time"] = origin[:, 3]
    gensteps["step"] = words[:, 2, :3]
    gensteps["length"] = words[:, 2, 3]
    gensteps["words"] = words[:, 3:]
    if not gensteps["photon_count"].all():
        is_text = words.view(np.uint32)[:, 5, 3] == get_constants()["TORCH_TEXT"]
        is_text &= gensteps["kind"] == TORCH_TYPE
        gensteps = gensteps[(gensteps["photon_count"] > 0) | is_text]

    is_retired = gensteps["kind"] == RETIRED_SCINTILLATION_TYPE
    kind_table = np.zeros(max(KIND_BY_TYPE) + 1, np.int32)
    kind_table[list(KIND_BY_TYPE)] = [get_constants()[kind] for kind in KIND_BY_TYPE.values()]
    gensteps["kind"] = kind_table[gensteps["kind"]]

    is_torch = gensteps["kind"] == get_constants()["TORCH"]  # its `step` is a direction
    norms = np.linalg.norm(gensteps["step"][is_torch].astype(float), axis=1, keepdims=True)
    gensteps["step"][is_torch] /= np.where(norms > 0, norms, 1)
    _assign_materials(gensteps, geometry, optics, backend)
    resolve_components(gensteps, is_retired, geometry)
    return gensteps


def format_material(geometry: Geometry, material_index: int) -> str:
    """Return the material's name, after its file and line if they are known."""
    description = geometry.model.description
    material = description.materials[material_index]
    location = f"{description.format_source(material.source)}: " if material.source else ""
    return f"{location}material '{material.name}'"


def check_genstep_materials(gensteps: Array, geometry: Geometry) -> dict[int, str]:
    """Return a warning, by event index, for each event with Genstep structs that cannot emit.

    Raises:
        InputError: None of an event's gensteps can emit.
    """
    cannot_emit = (gensteps["material"] < 0) & (gensteps["kind"] != get_constants()["TORCH"])
    warnings = {}
    for event_index in np.unique(gensteps["event_index"][cannot_emit]).tolist():
        is_in_event = gensteps["event_index"] == event_index
        invalid = gensteps[cannot_emit & is_in_event]
        position = ", ".join(f"{x:g}" for x in invalid["position"][0])
        problem = (
            f"{len(invalid):,} genstep(s), the first at ({position}), lie outside the world or in "
            "a material with no RINDEX for Cerenkov light, or no spectrum for scintillation"
        )
        material_index = NON_EMITTING_OFFSET - int(invalid["material"][0])
        if material_index >= 0:
            problem += f" (the first is in {format_material(geometry, material_index)})"
        if len(invalid) == is_in_event.sum():
            raise InputError(problem)
        warnings[event_index] = f"{problem}. Their photons are counted as INVALID"
    return warnings


def upload_gensteps(backend: Backend, gensteps: Array) -> KernelArguments:
    """Return a GenstepSource struct, without initial paths, for a host array of Genstep."""
    photon_counts = gensteps["photon_count"]
    return KernelArguments(
        "GenstepSource",
        gensteps=backend.to_device(gensteps),
        first_primaries=backend.to_device(np.cumsum(photon_counts, dtype=np.int64) - photon_counts),
        genstep_count=len(gensteps),
    )


class GenstepSource(Source):
    """Generates photons from torch, Cerenkov and scintillation gensteps."""

    def __init__(self, geometry: Geometry, backend: Backend, gensteps: Array) -> None:
        """`gensteps` is the result of `create_device_gensteps`."""
        source = upload_gensteps(backend, gensteps)
        source["initial_paths"] = find_initial_paths(geometry, backend, gensteps["position"])
        self._arguments = KernelArguments("Sources", genstep=source)

    def create_arguments(self, inputs: Any) -> KernelArguments:
        return self._arguments
