"""The names, units and values of overridden optical properties."""

import re
from pathlib import Path

from ...core.errors import InputError
from ...core.suggestions import suggest_name
from ...geometry.model import Material, OpticalSurface
from ...readers import quantities
from ...readers.curves import is_table, parse_rows, read_curve
from ...readers.gdml.surfaces import CHOICES
from ..materials import LENGTH_PROPERTIES
from ..property_checks import ENERGY_TABLES, PROBABILITIES

Owner = Material | OpticalSurface
Rows = list[list[float]]

# MeV: 1.5 to 6.2 eV, or about 200 to 800 nm. Beyond a table, its end values apply.
DEFAULT_ENERGIES = (1.5 * 1e-6, 6.2 * 1e-6)
SURFACE_CHOICES = CHOICES | {"type": [*CHOICES["type"], "coated"]}  # GDML cannot name the last
SURFACE_FIELDS = (*SURFACE_CHOICES, "value")
SCALE_FACTOR = re.compile(r"[x*\N{MULTIPLICATION SIGN}]\s*([\d.].*)")


def is_energy_table(name: str) -> bool:
    """Return whether the property `name` is a table by photon energy."""
    return name in ENERGY_TABLES or name.endswith("RINDEX")


def get_dimension(name: str) -> quantities.Dimension | None:
    """Return the units that the values of the property `name` may have; None for any."""
    if name in LENGTH_PROPERTIES or name.endswith(("THICKNESS", "ROUGHNESS")):
        return quantities.LENGTHS
    if "TIME" in name:
        return quantities.TIMES
    return quantities.DIMENSIONLESS if is_energy_table(name) and name != "GROUPVEL" else None


def parse_surface_field(field: str, text: str) -> str | float:
    """Return the value of one of SURFACE_FIELDS."""
    if field == "value":  # the polish, or sigma alpha in radians
        value = quantities.parse_quantity(text, quantities.ANGLES)
        if value < 0:
            raise InputError(f"value must not be negative, got {value:g}")
        return value
    if text not in SURFACE_CHOICES[field]:
        raise InputError(f"unknown {field} '{text}'; {suggest_name(text, SURFACE_CHOICES[field])}")
    return text


def _get_energies(owner: Owner, name: str) -> list[float]:
    """Return the energies of a constant table: those of `name`, or else the ends of another."""
    tables = {
        key: [row[0] for row in rows]
        for key, rows in owner.properties.items()
        if is_energy_table(key) and len(rows[0]) == 2
    }
    if name in tables:
        return tables[name]
    energies = tables.get("RINDEX") or next(iter(tables.values()), DEFAULT_ENERGIES)
    return [energies[0], energies[-1]] if len(energies) > 1 else list(DEFAULT_ENERGIES)


def _parse_rows(owner: Owner, name: str, text: str) -> Rows:
    dimension = get_dimension(name)
    if scale := SCALE_FACTOR.fullmatch(text):
        if name not in owner.properties:
            raise InputError(f"'{owner.name}' has no {name} to scale")
        factor = quantities.parse_quantity(scale[1], quantities.DIMENSIONLESS)
        return [[*row[:-1], factor * row[-1]] for row in owner.properties[name]]
    if not is_table(text):
        value = quantities.parse_quantity(text, dimension)
        if is_energy_table(name):
            return [[energy, value] for energy in _get_energies(owner, name)]
        return [[value]]
    if is_energy_table(name):
        curve = read_curve(text, Path(), dimension)
        if curve.is_by_wavelength and "COMPONENT" in name:
            # Geant4's spectra are densities in energy, and d(wavelength) / dE is as 1 / E^2.
            curve.rows[:, 1] *= (curve.rows[0, 0] / curve.rows[:, 0]) ** 2
        return list(curve.rows.tolist())
    if not name.endswith("SCINTILLATIONYIELD") or name == "SCINTILLATIONYIELD":
        raise InputError(f"{name} must be one number, not a table")
    return list(parse_rows(text, "MeV", dimension).tolist())  # by the particle's energy


def set_property(owner: Owner, name: str, text: str) -> None:
    """Set a property of `owner` to a number, a table, or a multiple of its value such as "x2"."""
    rows = owner.properties[name] = _parse_rows(owner, name, text)
    values = [row[-1] for row in rows]
    if name in PROBABILITIES and max(values) > 1:
        raise InputError(f"{name} is a probability from 0 to 1, got {max(values):g}")
    if min(values) < 0 and not name.startswith("MIEHG_"):
        raise InputError(f"{name} must not be negative, got {min(values):g}")
    if name.endswith(("RINDEX", "GROUPVEL")) and "IMAGINARY" not in name and not min(values):
        raise InputError(f"{name} must be positive, got 0")
