"""The charged particles of a `Track`, by their Geant4 names."""

import re
from dataclasses import dataclass

from ...core.errors import InputError

ATOMIC_MASS_UNIT = 931.494  # MeV
ELEMENT_SYMBOLS = """H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co Ni Cu Zn
Ga Ge As Se Br Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr Nd Pm Sm Eu Gd
Tb Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th Pa U""".split()


@dataclass(frozen=True)
class Particle:
    mass: float  # MeV
    charge: float  # in units of e
    is_nucleus: bool = False


PARTICLES = {
    name + sign: Particle(mass, charge)
    for name, mass in {"mu": 105.6584, "e": 0.510999, "pi": 139.5704, "kaon": 493.677}.items()
    for sign, charge in (("-", -1.0), ("+", 1.0))
} | {
    "proton": Particle(938.272, 1.0),
    "anti_proton": Particle(938.272, -1.0),
    "deuteron": Particle(1875.613, 1.0, is_nucleus=True),
    "triton": Particle(2808.921, 1.0, is_nucleus=True),
    "He3": Particle(2808.391, 2.0, is_nucleus=True),
    "alpha": Particle(3727.379, 2.0, is_nucleus=True),
}


def get_particle(name: str) -> Particle:
    """Return an entry of PARTICLES, or a fully ionized nucleus such as "Ar40", of mass A * u."""
    if isinstance(name, str):
        if name in PARTICLES:
            return PARTICLES[name]
        match = re.fullmatch(r"([A-Z][a-z]?)([1-9][0-9]{0,2})", name)
        if match and match[1] in ELEMENT_SYMBOLS[2:]:
            atomic_number = ELEMENT_SYMBOLS.index(match[1]) + 1.0
            return Particle(int(match[2]) * ATOMIC_MASS_UNIT, atomic_number, is_nucleus=True)
    raise InputError(
        f"particle must be one of {', '.join(PARTICLES)}, or a heavier nucleus such as Ar40, "
        f"got {name!r}"
    )
