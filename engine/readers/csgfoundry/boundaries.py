"""Materials and optical surfaces. Each prim has a boundary, which names two of each."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.constants import HC
from ...geometry.builder import ModelBuilder
from ...geometry.model import Material, OpticalSurface, Properties
from .directory import FoundryDirectory
from .spectra import add_scintillation, add_wavelength_shifting

MIN_WAVELENGTH_NM = 60  # the range that bnd.npy samples uniformly
MAX_WAVELENGTH_NM = 820
# For each property: its group and column in bnd.npy, and the value that means it is absent.
MATERIAL_COLUMNS = {
    "RINDEX": (0, 0, None),
    "ABSLENGTH": (0, 1, 1e12),
    "RAYLEIGH": (0, 2, 1e12),
    "REEMISSIONPROB": (0, 3, 0.0),
    "GROUPVEL": (1, 0, None),
    "WLSABSLENGTH": (1, 2, 1e12),  # only in the simphony fork; otherwise the column is zero
}
# Opticks lacks these processes and the constants that they need; only the fork's arrays add WLS.
UNSUPPORTED_LENGTHS = ("MIEHG", "WLSABSLENGTH", "WLSABSLENGTH2")
MATERIAL_INDEX_FILE = "SSim/stree/material/NPFold_index.txt"
MATERIAL_ROLES = (0, 3)  # a boundary's name is "outer material/outer surface/inner surface/inner"


class Boundary(NamedTuple):
    """Indices into the materials and surfaces of the model's description."""

    outer_material: int
    inner_material: int
    outer_surface: int | None  # applies to a photon that enters the prim
    inner_surface: int | None  # applies to a photon that leaves it


def _to_energy_table(values: Array) -> list[list[float]]:
    """Convert samples by wavelength to rows of (MeV, value), without those inside constant runs."""
    energies = HC / np.linspace(MIN_WAVELENGTH_NM, MAX_WAVELENGTH_NM, len(values))
    is_knot = np.ones(len(values), bool)
    is_knot[1:-1] = (values[1:-1] != values[:-2]) | (values[1:-1] != values[2:])
    rows: list[list[float]] = np.column_stack([energies, values])[is_knot][::-1].tolist()
    return rows


def _read_original_properties(foundry: FoundryDirectory, name: str) -> Properties:
    directory = f"SSim/stree/material/{name}"
    properties = {}
    for file in foundry.read_lines(f"{directory}/NPFold_index.txt"):
        if file.endswith(".npy"):
            table = foundry.read_array(f"{directory}/{file}")
            if table.ndim == 2:
                properties[file.removesuffix(".npy")] = table.tolist()
    return properties


def _read_material(foundry: FoundryDirectory, name: str, samples: Array | None) -> Material:
    """Return a material with Geant4's original tables if stored, or else Opticks's `samples`."""
    has_originals = foundry.has_file(MATERIAL_INDEX_FILE)
    properties = _read_original_properties(foundry, name) if has_originals else {}
    for key, (group, column, absent_value) in MATERIAL_COLUMNS.items():
        # Geant4 derives some Rayleigh lengths from constants, which are not among the originals.
        if samples is None or key in properties or (has_originals and key != "RAYLEIGH"):
            continue
        values = samples[group, :, column]
        if values.any() and (values != absent_value).any():
            properties[key] = _to_energy_table(values)
    return Material(name, properties=properties)


def _read_version_1_material(
    foundry: FoundryDirectory, name: str, samples: Array | None
) -> Material:
    """Return the material as release 0.2.0 read it."""
    if foundry.has_file(MATERIAL_INDEX_FILE):
        return Material(name, properties=_read_original_properties(foundry, name))
    properties = {
        key: _to_energy_table(samples[group, :, column])
        for key, (group, column, absent_value) in MATERIAL_COLUMNS.items()
        if samples is not None
        and key != "WLSABSLENGTH"
        and (samples[group, :, column] != absent_value).any()
    }
    return Material(name, properties=properties)


def _create_surface(name: str, samples: Array) -> OpticalSurface:
    """Return a metal surface: those of Opticks detect, absorb or reflect, and never transmit."""
    detect, absorb, specular, diffuse = samples[0].T
    efficiency = detect / np.maximum(detect + absorb, 1e-30)
    properties = {
        "REFLECTIVITY": _to_energy_table(specular + diffuse),
        "EFFICIENCY": _to_energy_table(efficiency),
    }
    finish = "ground" if diffuse.any() else "polished"
    return OpticalSurface(name, "unified", finish, "dielectric_metal", 0.0, properties)


def _add_emission(foundry: FoundryDirectory, prefix: str, builder: ModelBuilder) -> None:
    """Add the spectra in the directory `prefix`, and remove the processes that Opticks lacks."""
    materials = builder.description.materials
    add_scintillation(foundry, prefix, materials)
    shifter_names = add_wavelength_shifting(foundry, prefix, materials)
    for material in materials:
        for key in UNSUPPORTED_LENGTHS:
            is_supported = key == "WLSABSLENGTH" and material.name in shifter_names
            if not is_supported and key in material.properties:
                del material.properties[key]
                location = f"{foundry.path.name}: material '{material.name}'"
                builder.warn(f"{location}: {key} is ignored, as in Opticks")


def read_boundaries(
    foundry: FoundryDirectory, builder: ModelBuilder, *, as_version_1: bool = False
) -> list[Boundary]:
    """Add the materials and surfaces to `builder`, and return the boundaries.

    If the directory names no boundary, add one material, "unknown", and return an empty list.
    With `as_version_1`, the materials have the properties that release 0.2.0 gave them.
    """
    description = builder.description
    prefix = "SSim/stree/standard/"
    if not foundry.has_file(f"{prefix}bnd_names.txt"):
        prefix = ""
    lines = foundry.read_lines(f"{prefix}bnd_names.txt") or foundry.read_lines("bnd_meta.txt")
    boundary_names = [line.split("/") for line in lines if line.count("/") == 3]
    table_file = f"{prefix}bnd.npy"
    table = foundry.read_array(table_file) if foundry.has_file(table_file) else None
    if not boundary_names:
        builder.warn(f"{foundry.path.name}: it names no boundaries, so the materials are unknown")
        description.materials.append(Material("unknown"))
        return []
    count = len(boundary_names)
    if table is not None and table.shape[:3] + table.shape[4:] != (count, 4, 2, 4):
        raise foundry.create_error(
            table_file,
            f"expected shape ({count}, 4, 2, N, 4) for {count} boundaries, got {table.shape}",
        )

    read_material = _read_version_1_material if as_version_1 else _read_material
    materials: dict[str, int] = {}
    surfaces: dict[str, int] = {}
    for index, names in enumerate(boundary_names):
        for role, name in enumerate(names):
            samples = None if table is None else table[index, role]
            if role in MATERIAL_ROLES:
                if name not in materials:
                    materials[name] = len(description.materials)
                    description.materials.append(read_material(foundry, name, samples))
            elif name and name not in surfaces and samples is not None:
                surfaces[name] = len(description.surfaces)
                description.surfaces.append(_create_surface(name, samples))
    if not as_version_1:
        _add_emission(foundry, prefix, builder)
    return [
        Boundary(
            materials[outer_material],
            materials[inner_material],
            surfaces.get(outer_surface),
            surfaces.get(inner_surface),
        )
        for outer_material, outer_surface, inner_surface, inner_material in boundary_names
    ]
