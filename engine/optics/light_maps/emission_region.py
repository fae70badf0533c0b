"""The volumes in which a light map emits photons, and their scintillation components."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array
from ...core.errors import InputError
from ...core.weak_cache import host_cache
from ...geometry.geometry import Geometry
from ...geometry.match_graph import find_unmatched_globs
from ...geometry.model import Material
from ...geometry.selection import VolumeSelection
from ..materials import SPECTRA, create_property_reader, get_scintillation_fractions
from ..sources.genstep_source import format_material


@dataclass(frozen=True)
class EmissionRegion:
    selection: VolumeSelection
    component_fractions: Array  # (materials, 3): each scintillation component's part of the yield
    material_names: tuple[str, ...]  # of the selected volumes
    warnings: tuple[str, ...]


def get_emission_region(
    geometry: Geometry, globs: tuple[str, ...], *, has_wavelength: bool
) -> EmissionRegion:
    """Return the cached region that `globs` select.

    Without globs, the region is every scintillator or, if the map has a fixed wavelength, every
    material with a refractive index.
    """
    return host_cache.get(
        geometry,
        (EmissionRegion, globs, has_wavelength),
        lambda: _create_emission_region(geometry, globs, has_wavelength),
    )


def _has_any_property(materials: Sequence[Material], keys: Sequence[str]) -> Array:
    """Return (materials,) bool: whether each declares any of `keys`, even with an invalid value."""
    return np.array(
        [
            any(key in material.properties or key in material.property_errors for key in keys)
            for material in materials
        ]
    )


def _create_emission_region(
    geometry: Geometry, globs: tuple[str, ...], has_wavelength: bool
) -> EmissionRegion:
    if unmatched_globs := find_unmatched_globs(geometry, globs):
        raise InputError(f"born_in glob '{unmatched_globs[0]}' matches no volume, material or path")
    materials = geometry.model.description.materials
    volume_materials = np.array([volume.material for volume in geometry.volumes])
    has_rindex = _has_any_property(materials, ["RINDEX"])
    scintillates = _has_any_property(materials, [key for keys in SPECTRA for key in keys])
    default = None if globs else (has_rindex if has_wavelength else scintillates)[volume_materials]
    selection = VolumeSelection.from_globs(geometry, globs, default=default)
    requested_materials = volume_materials[selection.volume_indices]

    # Only the requested materials are read, because reading an invalid one raises its error.
    fractions = np.zeros((len(materials), len(SPECTRA)))
    opaque_problems = []
    for index in np.unique(requested_materials):
        reader = create_property_reader(materials[index])
        reader.read_curve("RINDEX", positive=True)
        if not has_wavelength:
            fractions[index] = get_scintillation_fractions(reader, "ELECTRON")
        if not has_rindex[index]:
            opaque_problems.append(f"{format_material(geometry, index)} has no RINDEX")
    can_emit = has_rindex if has_wavelength else has_rindex & fractions.any(axis=1)

    without_spectrum = requested_materials[(has_rindex & ~can_emit)[requested_materials]]
    if globs and without_spectrum.size:
        raise InputError(
            f"material '{materials[without_spectrum[0]].name}' has no scintillation spectrum: "
            "give a wavelength, or exclude it from born_in"
        )
    selection = selection.restrict(can_emit[volume_materials])
    if not selection.node_mask.any():
        reason = "has a refractive index (RINDEX)"
        if not (has_wavelength or globs) and has_rindex[volume_materials].any():
            reason = "scintillates: give a wavelength"
        subject = "material in born_in" if globs else "material"
        problem = f"no light can be born, because no {subject} {reason}"
        raise InputError("; ".join([problem, *opaque_problems[:1]]))
    emitting_materials = np.unique(volume_materials[selection.volume_indices])
    return EmissionRegion(
        selection,
        fractions,
        tuple(materials[index].name for index in emitting_materials),
        tuple(f"{problem}, so no light is born in it" for problem in opaque_problems),
    )
