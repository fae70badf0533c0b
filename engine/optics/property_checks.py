"""Warnings for optical properties that Geant4 accepts silently, but that are clearly mistakes."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache

import numpy as np

from ..core.constants import EV_PER_MEV
from ..geometry.model import Material, OpticalSurface
from .materials import LENGTH_PROPERTIES, SPECTRA
from .properties import PropertyReader
from .surfaces import FRUSTRATED_TRANSMISSION, UNIFIED_PROBABILITIES

OPTICAL_RANGE_EV = (0.1, 50.0)  # 12 um to 25 nm
MIN_UNITLESS_EV = 1e5  # an energy in eV whose unit is missing is read as MeV, so it exceeds this
SUM_TOLERANCE = 1e-3  # for tables that were rounded
# The limits within which an unknown name counts as a misspelling of a known one.
MAX_EDIT_COUNT = 2
MIN_SIMILARITY = 0.8

PARTICLE_PREFIXES = ("", "ELECTRON", "PROTON", "DEUTERON", "TRITON", "ALPHA", "ION")
PROBABILITIES = {
    "REFLECTIVITY", "TRANSMITTANCE", "EFFICIENCY", "QUANTUMEFFICIENCY", "REEMISSIONPROB",
    *UNIFIED_PROBABILITIES,
}  # fmt: skip
# Tables by photon energy. Yields by particle type are tables by the particle's energy.
ENERGY_TABLES = {
    "RINDEX", "REALRINDEX", "IMAGINARYRINDEX", "GROUPVEL", "WLSCOMPONENT", "WLSCOMPONENT2",
    "COATEDRINDEX", *LENGTH_PROPERTIES, *PROBABILITIES,
    *(name for names in SPECTRA for name in names),
}  # fmt: skip
COATING_NAMES = ("COATEDRINDEX", "COATEDTHICKNESS", FRUSTRATED_TRANSMISSION)
SURFACE_NAMES = PROBABILITIES - {"REEMISSIONPROB"} | {"SURFACEROUGHNESS", *COATING_NAMES}
# The surface types whose own model decides between reflection and transmission.
IGNORED_NAMES_BY_TYPE = {
    "coated": ("REFLECTIVITY", "TRANSMITTANCE"),
    "dielectric_LUTDAVIS": ("REFLECTIVITY", "TRANSMITTANCE"),
    "dielectric_dichroic": ("REFLECTIVITY", "TRANSMITTANCE", "EFFICIENCY"),
}
# Geant4 adds GROUPVEL to every property table with a RINDEX, and exports it.
SHARED_NAMES = {"RINDEX", "REALRINDEX", "IMAGINARYRINDEX", "GROUPVEL"}
MATERIAL_NAMES = ENERGY_TABLES - SURFACE_NAMES - SHARED_NAMES | {
    "ISOTHERMAL_COMPRESSIBILITY", "RS_SCALE_FACTOR", "RESOLUTIONSCALE", "BIRKSCONSTANT",
    "MIEHG_FORWARD", "MIEHG_BACKWARD", "MIEHG_FORWARD_RATIO", "REEMISSIONTIMECONSTANT",
    "WLSTIMECONSTANT", "WLSTIMECONSTANT2", "WLSMEANNUMBERPHOTONS", "WLSMEANNUMBERPHOTONS2",
    "FASTTIMECONSTANT", "SLOWTIMECONSTANT", "YIELDRATIO",
    *(f"SCINTILLATIONRISETIME{i}" for i in "123"),
    *(f"{particle}SCINTILLATIONTIMECONSTANT{i}" for particle in PARTICLE_PREFIXES for i in "123"),
    *(f"{particle}SCINTILLATIONYIELD{i}" for particle in PARTICLE_PREFIXES for i in ("", *"123")),
}  # fmt: skip
FILM_NAMES = {
    f"FILM{layer}_{name}"
    for layer in range(1, 100)
    for name in ("REALRINDEX", "IMAGINARYRINDEX", "THICKNESS")
}
KNOWN_NAMES = MATERIAL_NAMES | SURFACE_NAMES | SHARED_NAMES | FILM_NAMES
EXPERIMENT_NAMES = {"KINDEX", "REEMISSION_PROB", "THICKNESS"}  # JUNO's and RAT-PAC's
SYNONYMS = {
    "ABSORPTIONLENGTH": "ABSLENGTH",
    "REFLECTANCE": "REFLECTIVITY",
    "REFRACTIVEINDEX": "RINDEX",
}


def _count_edits(first: str, second: str) -> int:
    opcodes = SequenceMatcher(None, first, second).get_opcodes()
    return sum(max(i2 - i1, j2 - j1) for tag, i1, i2, j1, j2 in opcodes if tag != "equal")


@lru_cache(1024)
def _suggest_name(name: str) -> str | None:
    """Return the known name of which `name` is a misspelling, if any."""
    upper = name.strip().upper()
    letters = re.sub(r"[\W_]", "", upper)
    if letters in SYNONYMS:
        return SYNONYMS[letters]
    # Of equally close names, such as those that end in 1, 2 and 3, the first is the likeliest.
    matches = sorted(get_close_matches(upper, KNOWN_NAMES, 10, MIN_SIMILARITY))
    closest_name = min(matches, key=lambda match: _count_edits(upper, match), default=None)
    if closest_name is None or _count_edits(upper, closest_name) > MAX_EDIT_COUNT:
        return None
    is_prefixed = upper[2:].endswith(closest_name)  # an experiment's variant, such as GdABSLENGTH
    return None if is_prefixed else closest_name


def _check_names(reader: PropertyReader) -> None:
    for name in reader.properties:
        if name in KNOWN_NAMES or name in EXPERIMENT_NAMES:
            continue
        suggestion = _suggest_name(name)
        if suggestion and suggestion not in reader.properties:
            reader.warn(
                name, f"is not a known property, so it is ignored; did you mean {suggestion}?"
            )


def _check_owner(reader: PropertyReader, others: Iterable[Material | OpticalSurface]) -> None:
    """Warn of surface properties on a material, and of material properties on a surface.

    `others` are the owners of the opposite kind. Applications often attach one property table to
    both kinds, so a property that one of `others` also has is accepted.
    """
    if isinstance(reader.owner, Material):
        invalid_names = SURFACE_NAMES | FILM_NAMES
        expected_owner = "an optical surface"
    else:
        invalid_names = MATERIAL_NAMES
        expected_owner = "a material"
    for name, rows in reader.properties.items():
        if name in invalid_names and not any(
            other.properties.get(name) == rows for other in others
        ):
            reader.warn(
                name, f"is ignored here, as in Geant4: it is a property of {expected_owner}"
            )


def _check_table(reader: PropertyReader, name: str, rows: list[list[float]]) -> None:
    min_ev, max_ev = OPTICAL_RANGE_EV
    values = [row[1] for row in rows]
    first_ev = rows[0][0] * EV_PER_MEV
    last_ev = rows[-1][0] * EV_PER_MEV
    energy_range = f"has energies from {first_ev:g} to {last_ev:g} eV"
    rule = "The first column is a photon energy, not a wavelength, and is in MeV without *eV"
    is_constant = min(values) == max(values)
    if (first_ev > max_ev or last_ev < min_ev) and (last_ev or not is_constant):
        reader.warn(
            name, f"{energy_range}, outside optical energies, so its end value is used. {rule}"
        )
    elif last_ev > MIN_UNITLESS_EV and not is_constant:
        reader.warn(name, f"{energy_range}, partly far outside optical energies. {rule}")
    if name in PROBABILITIES and max(values) > 1:
        reader.warn(name, f"is a probability, but reaches {max(values):g}; it must be from 0 to 1")


def _check_sum(reader: PropertyReader, tables: dict[str, list[list[float]]]) -> None:
    curves = [np.array(rows).T for rows in tables.values()]
    if len(curves) < 2 or any(values.max() > 1 for _, values in curves):  # already reported
        return
    energies = np.concatenate([curve[0] for curve in curves])
    total = np.sum([np.interp(energies, *curve) for curve in curves], axis=0).max()
    if total > 1 + SUM_TOLERANCE:
        *others, last = tables
        reader.warn(
            last,
            f"and {' and '.join(others)} are exclusive probabilities, but their sum reaches "
            f"{total:g}; the excess over 1 has no effect",
        )


def _check_surface_probabilities(
    reader: PropertyReader, surface: OpticalSurface, tables: dict[str, list[list[float]]]
) -> None:
    ignored_names = IGNORED_NAMES_BY_TYPE.get(surface.type, ())
    for name in (*ignored_names, *(() if surface.type == "coated" else COATING_NAMES[:1])):
        if name in tables:
            reader.warn(name, f"has no effect with type {surface.type}, as in Geant4")
    exclusive_groups: list[tuple[str, ...]] = [("REFLECTIVITY", "TRANSMITTANCE")]
    if surface.model == "unified":
        exclusive_groups.append(UNIFIED_PROBABILITIES)
    for names in exclusive_groups:
        _check_sum(reader, {name: tables[name] for name in names if name in tables})
    if surface.is_film or ignored_names or "REFLECTIVITY" in tables or "REALRINDEX" in tables:
        return
    for name in ("TRANSMITTANCE", "EFFICIENCY"):
        if any(row[1] > 0 for row in tables.get(name, ())):
            reader.warn(name, "has no effect, as in Geant4: REFLECTIVITY is missing, so it is 1")


def _check_values(reader: PropertyReader) -> None:
    tables = {
        name: rows
        for name, rows in reader.properties.items()
        if len(rows[0]) == 2 and (name in ENERGY_TABLES or name in FILM_NAMES)
    }
    for name, rows in tables.items():
        _check_table(reader, name, rows)
    if isinstance(reader.owner, OpticalSurface):
        _check_surface_probabilities(reader, reader.owner, tables)


def check_properties(reader: PropertyReader, others: Iterable[Material | OpticalSurface]) -> None:
    """Warn of each mistake in a material or surface. `others` are those of the opposite kind."""
    _check_names(reader)
    _check_owner(reader, others)
    _check_values(reader)
