"""Gensteps from Geant4's steps, by the rules of G4Cerenkov, G4Scintillation and G4EmSaturation.

rayloupe.h reads the photon counts from those processes. geant4-pybind does not expose them, so
the counts are sampled here. docs/formats.md specifies the genstep layouts.
"""

import math
import struct
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, TypeAlias

import geant4_pybind as g4
import numpy as np

from ..core.constants import EV_PER_MEV
from ..events.event import CERENKOV_TYPE, SCINTILLATION_TYPE
from ..geometry.model import Material, Properties
from ..optics.properties import WarningCallback
from ..optics.sources.cerenkov import CerenkovYield
from ..optics.sources.scintillation import (
    ScintillationYield,
    apply_birks_law,
    get_particle_type,
    read_scintillation_yield,
)
from .protocol import Geant4Reply

SCINTILLATION_GENSTEP = struct.Struct("<4I12fI7f")
CERENKOV_GENSTEP = struct.Struct("<4I20f")
ORIGIN = struct.Struct("<4d")
MAX_POISSON_MEAN = 10  # above this mean photon count, Geant4 samples a Gaussian
GAMMA_PDG_CODE = 22


class Step:
    """The quantities of a G4Step that both emitters use. Units are mm, ns and MeV."""

    def __init__(self, step: Any, pre_point: Any, material_index: int) -> None:
        track = step.GetTrack()
        self.geant4_step = step
        self.pre_point = pre_point
        self.post_point = step.GetPostStepPoint()
        self.track_id = track.GetTrackID()
        self.material_index = material_index
        self.particle = track.GetDefinition()
        self.charge: float = self.particle.GetPDGCharge()
        self.length: float = step.GetStepLength()
        self.deposit: float = step.GetTotalEnergyDeposit()

    def get_origin(self) -> tuple[float, ...]:
        start = self.pre_point.GetPosition()
        return start.x, start.y, start.z, self.pre_point.GetGlobalTime()

    def get_genstep_words(self, genstep_type: int, count: int, speed: float) -> tuple[float, ...]:
        """Return words 0 to 15 of a genstep with `count` photons."""
        displacement = self.geant4_step.GetDeltaPosition()
        return (
            *(genstep_type, self.track_id, self.material_index, count),
            *self.get_origin(),
            *(displacement.x, displacement.y, displacement.z, self.length),
            *(0, self.charge, 1, speed),
        )


class CerenkovEmitter:
    """The Cerenkov light of one material. `rindex` has rows of energy (MeV) and index."""

    def __init__(self, rindex: list[list[float]]) -> None:
        self._yield = CerenkovYield(np.multiply(rindex, (EV_PER_MEV, 1)))

    def sample_gensteps(self, step: Step, rng: np.random.Generator) -> Iterator[bytes]:
        start_beta = step.pre_point.GetBeta()
        end_beta = step.post_point.GetBeta()
        beta = (start_beta + end_beta) / 2
        mean = self._yield.compute_photons_per_mm(step.charge, beta) * step.length
        if mean <= 0:
            return
        start_yield = self._yield.compute_photons_per_mm(step.charge, start_beta)
        end_yield = self._yield.compute_photons_per_mm(step.charge, end_beta)
        count = rng.poisson(mean)
        if count and max(start_yield, end_yield) > 0:
            yield CERENKOV_GENSTEP.pack(
                *step.get_genstep_words(CERENKOV_TYPE, count, step.pre_point.GetVelocity()),
                *self._yield.get_genstep_words(
                    beta, start_yield, end_yield, step.post_point.GetVelocity()
                ),
            )


class BirksSaturation:
    """Birks's law for one G4Material, including deposits by untracked particles."""

    def __init__(self, material: Any) -> None:
        self._material = material
        self._calculator = g4.G4EmCalculator()

    @cached_property
    def _recoil_factors(self) -> tuple[float, float]:
        """The factors on energy and stopping power that scale a proton's range to a recoil's."""
        material = self._material
        nist = g4.G4NistManager.Instance()
        elements = [material.GetElement(i) for i in range(material.GetNumberOfElements())]
        molar_masses = [element.GetA() for element in elements]
        atom_fractions = np.divide(list(material.GetFractionVector()), molar_masses)
        atomic_numbers = [element.GetZasInt() for element in elements]
        mass_ratios = [g4.proton_mass_c2 / nist.GetAtomicMassAmu(z) for z in atomic_numbers]
        mass_factor, charge_squared = np.average(
            [mass_ratios, np.square(atomic_numbers)], axis=1, weights=atom_fractions
        )
        return mass_factor, charge_squared

    def _compute_range(self, particle: Any, energy: float) -> float:
        return float(self._calculator.GetRange(energy, particle, self._material))

    def compute_visible_energy(self, step: Step, birks_constant: float) -> float:
        if not birks_constant or step.length <= 0:
            return step.deposit
        if (
            step.particle.GetPDGEncoding() == GAMMA_PDG_CODE
        ):  # a gamma deposits through untracked electrons
            electron_range = self._compute_range(g4.G4Electron.Definition(), step.deposit)
            return apply_birks_law(step.deposit, electron_range, birks_constant)
        non_ionizing = max(step.geant4_step.GetNonIonizingEnergyDeposit(), 0)
        if not step.charge or non_ionizing > step.deposit:
            non_ionizing = step.deposit
        visible = apply_birks_law(step.deposit - non_ionizing, step.length, birks_constant)
        if non_ionizing > 0:
            mass_factor, charge_squared = self._recoil_factors
            proton_range = self._compute_range(g4.G4Proton.Definition(), non_ionizing * mass_factor)
            visible += apply_birks_law(non_ionizing, proton_range / charge_squared, birks_constant)
        return visible


class ScintillationEmitter:
    """The scintillation light of one material."""

    def __init__(self, geant4_material: Any, material: Material, warn: WarningCallback) -> None:
        self._material = material
        self._warn = warn
        self._saturation = BirksSaturation(geant4_material)
        self._resolution_scale = material.properties.get("RESOLUTIONSCALE", [[1.0]])[0][0]
        self._has_three_components = "SCINTILLATIONCOMPONENT3" in material.properties
        self._yields: dict[str, ScintillationYield | None] = {}

    def _get_yield(self, particle: Any) -> ScintillationYield | None:
        name = particle.GetParticleName()
        if name not in self._yields:
            particle_type = get_particle_type(
                name, is_nucleus=particle.GetParticleType() == "nucleus"
            )
            self._yields[name] = read_scintillation_yield(self._material, particle_type, self._warn)
        return self._yields[name]

    def sample_gensteps(self, step: Step, rng: np.random.Generator) -> Iterator[bytes]:
        scintillation = self._get_yield(step.particle) if step.deposit > 0 else None
        if scintillation is None:
            return
        if scintillation.light_curve:
            mean = scintillation.light_curve.compute_photons(
                step.pre_point.GetKineticEnergy(), step.deposit
            )
        else:
            visible_energy = self._saturation.compute_visible_energy(
                step, scintillation.birks_constant
            )
            mean = scintillation.photons_per_mev * visible_energy
        if mean > MAX_POISSON_MEAN:
            photon_count = int(rng.normal(mean, self._resolution_scale * math.sqrt(mean)) + 0.5)
        else:
            photon_count = rng.poisson(max(mean, 0))
        counts = [int(component.fraction * photon_count) for component in scintillation.components]
        if not self._has_three_components:  # with three, Geant4 rounds every count down
            counts[-1] = photon_count - sum(counts[:-1])
        speed = (step.pre_point.GetVelocity() + step.post_point.GetVelocity()) / 2
        for component, count in zip(scintillation.components, counts, strict=True):
            if count > 0:
                yield SCINTILLATION_GENSTEP.pack(
                    *step.get_genstep_words(SCINTILLATION_TYPE, count, speed),
                    *(component.index + 1, component.index + 1, 0, 0),
                    *(component.decay_time, 0, 0, 0),
                )


Emitter: TypeAlias = CerenkovEmitter | ScintillationEmitter


def _read_properties(table: Any) -> Properties:
    properties = {
        str(name): [[table.GetConstProperty(name)]]
        for name in table.GetMaterialConstPropertyNames()
        if table.ConstPropertyExists(name)
    }
    for name in table.GetMaterialPropertyNames():
        vector = table.GetProperty(name)
        if vector is not None:
            rows = range(vector.GetVectorLength())
            properties[str(name)] = [[vector.Energy(row), vector[row]] for row in rows]
    return properties


def _create_emitters(geant4_material: Any, warn: WarningCallback) -> list[Emitter]:
    table = geant4_material.GetMaterialPropertiesTable()
    if table is None:
        return []
    material = Material(str(geant4_material.GetName()), properties=_read_properties(table))
    emitters: list[Emitter] = []
    rindex = material.properties.get("RINDEX", [])
    if len(rindex) > 1:
        emitters.append(CerenkovEmitter(rindex))
    if any(f"SCINTILLATIONCOMPONENT{number}" in material.properties for number in (1, 2, 3)):
        emitters.append(ScintillationEmitter(geant4_material, material, warn))
    return emitters


class GenstepCollector:
    """Accumulates the gensteps of the G4Steps that are passed to `add_step`."""

    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        self._emitters: dict[int, list[Emitter]] = {}
        self._gensteps = bytearray()
        self._origins = bytearray()
        self._warnings: list[str] = []
        self._warn = cache(self._warnings.append)  # so that each message is reported once

    def add_step(self, geant4_step: Any) -> None:
        pre_point = geant4_step.GetPreStepPoint()
        material = pre_point.GetMaterial()
        index = material.GetIndex()
        if index not in self._emitters:
            self._emitters[index] = _create_emitters(material, self._warn)
        if emitters := self._emitters[index]:
            step = Step(geant4_step, pre_point, index)
            for emitter in emitters:
                for genstep in emitter.sample_gensteps(step, self.rng):
                    self._gensteps += genstep
                    self._origins += ORIGIN.pack(*step.get_origin())

    def take_reply(self, *, is_last: bool = False) -> Geant4Reply:
        """Return and clear the gensteps and warnings collected since the last call."""
        reply = Geant4Reply(
            bytes(self._gensteps), bytes(self._origins), is_last, tuple(self._warnings)
        )
        self._gensteps.clear()
        self._origins.clear()
        self._warnings.clear()
        return reply
