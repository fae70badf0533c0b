"""The messages between the parent process and the Geant4 subprocess."""

import math
import re
from collections.abc import Sequence
from typing import Self

import msgspec

from ..core.errors import InputError
from ..geometry.model import Properties
from ..readers.gdml.units import UNITS

ENERGY_UNITS = ("eV", "keV", "MeV", "GeV", "TeV")
MAX_ENERGY = 100 * UNITS["TeV"]  # the upper limit of Geant4's physics tables
MAX_COMPONENT = 1e30


def _parse_energy(energy: str | float) -> float:
    """Return `energy` in MeV, which is the default unit."""
    match = re.fullmatch(rf"(.+?)[\s*]*({'|'.join(ENERGY_UNITS)})?", str(energy).strip())
    try:
        energy_mev = float(match[1]) * UNITS[match[2] or "MeV"] if match else math.nan
    except ValueError:
        energy_mev = math.nan
    if not 0 < energy_mev <= MAX_ENERGY:
        raise InputError(
            "energy must be above 0 and at most 100 TeV, as a number with an optional unit "
            f"({', '.join(ENERGY_UNITS)}), got '{energy}'"
        )
    return energy_mev


def _validate_finite_vector(name: str, values: Sequence[float]) -> tuple[float, ...]:
    if len(values) != 3 or not all(abs(value) < MAX_COMPONENT for value in values):
        raise InputError(f"{name} must be three finite numbers, got {values}")
    return tuple(map(float, values))


class ParticleGun(msgspec.Struct, frozen=True):
    particle: str
    energy: float  # kinetic, in MeV
    position: tuple[float, ...]  # mm
    direction: tuple[float, ...]  # a unit vector

    @classmethod
    def from_arguments(
        cls,
        particle: str,
        energy: str | float,
        position: Sequence[float],
        direction: Sequence[float],
    ) -> Self:
        if particle == "opticalphoton":
            raise InputError("particle='opticalphoton' is not supported; use `simulate`")
        direction = _validate_finite_vector("direction", direction)
        length = math.hypot(*direction)
        if not length:
            raise InputError(f"direction must not be zero, got {direction}")
        return cls(
            particle=particle,
            energy=_parse_energy(energy),
            position=_validate_finite_vector("position", position),
            direction=tuple(value / length for value in direction),
        )


class Geant4Request(msgspec.Struct, frozen=True):
    gun: ParticleGun
    physics: str
    seed: int
    first_event_number: int
    event_count: int
    materials: dict[str, Properties] = {}  # by name: property tables that replace the file's


class Geant4Reply(msgspec.Struct, frozen=True):
    """A part of one event's gensteps, or an error message. A long event has several parts."""

    gensteps: bytes = b""
    origins: bytes = b""  # float64 x, y, z and time of each genstep
    is_last: bool = False  # whether this part completes the event
    warnings: tuple[str, ...] = ()
    error: str = ""
