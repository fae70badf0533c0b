"""The mean scintillation yield of a material, by the rules of G4Scintillation and G4EmSaturation.

`Track` and the Geant4 collector use it. Energies are in MeV, lengths in mm and times in ns.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from ...core.errors import InputError
from ...geometry.model import Description, Material
from ...readers.gdml.scope import strip_pointer_suffix
from ..materials import SPECTRA, create_property_reader, get_scintillation_fractions
from ..properties import PropertyReader, WarningCallback

# Prefixes of the per-particle properties, in order of mass.
PARTICLE_TYPES = ("ELECTRON", "PROTON", "DEUTERON", "TRITON", "ALPHA", "ION")
# In mm/MeV. Geant4 applies these by material name.
BUILT_IN_BIRKS_CONSTANTS = {
    "G4_POLYSTYRENE": 0.07943,
    "G4_BGO": 0.008415,
    "G4_lAr": 0.032,
    "G4_PbWO4": 0.0333333,
}
LEGACY_DECAY_KEYS = ("FASTTIMECONSTANT", "SLOWTIMECONSTANT", "")


def get_particle_type(particle: str, *, is_nucleus: bool) -> str:
    """Return the member of PARTICLE_TYPES that applies to the particle with this Geant4 name."""
    if particle in ("proton", "deuteron", "triton", "alpha"):
        return particle.upper()
    return "ION" if is_nucleus or particle == "neutron" else "ELECTRON"


def apply_birks_law(energy: float, length: float, birks_constant: float) -> float:
    """Return the visible part of `energy` deposited over `length`."""
    return energy / (1 + birks_constant * energy / length) if length > 0 else energy


class LightCurve:
    """The total photon count of a particle that stops, against its initial kinetic energy."""

    def __init__(self, rows: list[list[float]]) -> None:
        self._energies = [energy for energy, _ in rows]
        self._counts = [count for _, count in rows]

    def _interpolate(self, energy: float) -> float:
        if energy <= self._energies[0]:
            return self._counts[0]
        row = bisect_left(self._energies, energy)
        return self._counts[row] - (self._energies[row] - energy) * self.compute_slope(energy)

    def compute_slope(self, energy: float) -> float:
        """Return photons per MeV just below `energy`. Above the table, Geant4 uses the mean."""
        energies, counts = self._energies, self._counts
        if energy > energies[-1]:
            return counts[-1] / energies[-1]
        row = bisect_left(energies, energy)
        if row == 0:
            return 0.0
        return (counts[row] - counts[row - 1]) / (energies[row] - energies[row - 1])

    def compute_photons(self, energy: float, deposit: float) -> float:
        """Return the mean photon count of a step that starts with kinetic `energy`."""
        if energy > self._energies[-1]:
            return self.compute_slope(energy) * deposit
        return self._interpolate(energy) - self._interpolate(energy - deposit)


@dataclass(frozen=True)
class Component:
    index: int  # from 0
    fraction: float
    decay_time: float


@dataclass(frozen=True)
class ScintillationYield:
    """The yield of one material for one particle type.

    A `light_curve` overrides `photons_per_mev` and `birks_constant`.
    """

    components: tuple[Component, ...]
    light_curve: LightCurve | None = None
    photons_per_mev: float = 0.0
    birks_constant: float = 0.0  # mm/MeV

    def compute_photons_per_mm(self, kinetic_energy: float, deposit_per_mm: float) -> float:
        """Return the mean yield of a charged particle whose energy loss is all ionizing."""
        if self.light_curve:
            return max(self.light_curve.compute_slope(kinetic_energy), 0) * deposit_per_mm
        return self.photons_per_mev * apply_birks_law(deposit_per_mm, 1, self.birks_constant)


def _has_property(material: Material, key: str) -> bool:
    if key in material.property_errors:
        raise InputError(material.property_errors[key])
    return key in material.properties


def _read_light_curve(reader: PropertyReader, key: str) -> LightCurve:
    rows = np.array(reader.properties[key], float)
    is_table = rows.ndim == 2 and rows.shape[1] == 2
    if not (is_table and np.isfinite(rows).all() and rows.min() >= 0 and rows[-1, 0] > 0):
        raise reader.create_error(
            key,
            "must have two columns, kinetic energy and total photon count, with finite values "
            "that are not negative and a last energy above 0",
        )
    return LightCurve(rows.tolist())


def _resolve_particle_constants(
    material: Material, particle_type: str, reader: PropertyReader
) -> Material:
    """Return `material` with the constants of `particle_type` in place of the common ones."""
    properties = dict(material.properties)
    for number in (1, 2, 3):
        # Geant4 falls back to the common time constants, but not to the common fractions.
        fraction_key = f"SCINTILLATIONYIELD{number}"
        fraction = reader.read_constant(particle_type + fraction_key, float(number == 1))
        properties[fraction_key] = [[fraction]]
        decay_key = f"SCINTILLATIONTIMECONSTANT{number}"
        if _has_property(material, particle_type + decay_key):
            properties[decay_key] = [[reader.read_constant(particle_type + decay_key)]]
    return replace(material, properties=properties)


def _read_components(reader: PropertyReader) -> tuple[Component, ...]:
    components = []
    for index, fraction in enumerate(get_scintillation_fractions(reader).tolist()):
        if fraction:
            legacy_key = LEGACY_DECAY_KEYS[index]
            default = reader.read_constant(legacy_key) if legacy_key in reader.properties else None
            decay_time = reader.read_constant(f"SCINTILLATIONTIMECONSTANT{index + 1}", default)
            components.append(Component(index, fraction, decay_time))
    return tuple(components)


def _read_birks_constant(
    material: Material, reader: PropertyReader, warn: WarningCallback
) -> float:
    """Return Birks's constant in mm/MeV.

    GDML has no element for it; the property BIRKSCONSTANT is the convention of remage and edep-sim.
    """
    if constant := reader.read_constant("BIRKSCONSTANT", 0.0):
        return constant
    for key in material.properties:
        if key != "BIRKSCONSTANT" and key.upper().startswith("BIRKS"):
            warn(
                f"material '{material.name}': {key} is ignored, because its unit depends on the "
                "application; give BIRKSCONSTANT in mm/MeV"
            )
    return BUILT_IN_BIRKS_CONSTANTS.get(strip_pointer_suffix(material.name), 0.0)


def read_scintillation_yield(
    material: Material,
    particle_type: str,
    warn: WarningCallback,
    description: Description | None = None,
) -> ScintillationYield | None:
    """Return the yield for a member of PARTICLE_TYPES, or None if `material` does not scintillate.

    The table of `particle_type` has priority, then SCINTILLATIONYIELD, then a lighter type's table.
    """
    reader = create_property_reader(material, warn, description)
    if all(reader.read_spectrum(*keys) is None for keys in SPECTRA):
        return None
    tabulated_types = [
        prefix
        for prefix in PARTICLE_TYPES
        if _has_property(material, f"{prefix}SCINTILLATIONYIELD")
    ]
    if particle_type not in tabulated_types and _has_property(material, "SCINTILLATIONYIELD"):
        photons_per_mev = reader.read_constant("SCINTILLATIONYIELD")
        if not photons_per_mev:
            return None
        return ScintillationYield(
            _read_components(reader),
            photons_per_mev=photons_per_mev,
            birks_constant=_read_birks_constant(material, reader, warn),
        )
    message = (
        f"material '{material.name}' has neither "
        f"SCINTILLATIONYIELD nor {particle_type}SCINTILLATIONYIELD"
    )
    if not tabulated_types:
        warn(f"{message}, so it emits no scintillation light")
        return None
    eligible_types = PARTICLE_TYPES[: PARTICLE_TYPES.index(particle_type) + 1]
    candidates = [prefix for prefix in tabulated_types if prefix in eligible_types]
    if not candidates:
        raise InputError(message)
    key = f"{candidates[-1]}SCINTILLATIONYIELD"
    if candidates[-1] != particle_type:
        warn(f"{message}; {key} is used instead")
    resolved_material = _resolve_particle_constants(material, candidates[-1], reader)
    components = _read_components(create_property_reader(resolved_material, warn, description))
    return ScintillationYield(components, _read_light_curve(reader, key))
