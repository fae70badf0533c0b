"""Seeded random replicas, divisions and parameterised volumes.

Each `add_*` function adds elements to a RandomSolidGenerator, and returns the mother's name.
"""

import math
import re

from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import format_physvol, format_pose
from support.random_gdml import RandomSolidGenerator

CARTESIAN_AXES = ("kXAxis", "kYAxis", "kZAxis")
# Not kPhi: Geant4 11.4 adds each copy's angle to one matrix that all divisions share, so its
# results then depend on the preceding rays.
CYLINDRICAL_AXES = ("kRho", "kZAxis")
DIVISIONS = [
    *((kind, axis) for kind in ("box", "trd", "para") for axis in CARTESIAN_AXES),
    *(
        (kind, axis)
        for kind in ("tube", "cone", "polycone", "polyhedra")
        for axis in CYLINDRICAL_AXES
    ),
]
PARAMETERISED = "box trd trap tube cone sphere torus ellipsoid polycone polyhedra".split()
# The attributes whose names in <KIND_dimensions> differ from those in <KIND>.
DIMENSION_ATTRIBUTES = {
    "tube": {
        "rmin": "InR",
        "rmax": "OutR",
        "z": "hz",
        "startphi": "StartPhi",
        "deltaphi": "DeltaPhi",
    },
    "polycone": {"startphi": "startPhi", "deltaphi": "openPhi"},
    "polyhedra": {"startphi": "startPhi", "deltaphi": "openPhi", "numsides": "numSide"},
}


def _add_divisible_solid(generator, kind):
    uniform = generator.uniform
    if kind in ("polycone", "polyhedra"):
        planes = [
            format_element("zplane", z=z, rmin=uniform(5, 25), rmax=uniform(50, 90))
            for z in (-60, -10, 30, 70)
        ]
        sides = {"numsides": 5} if kind == "polyhedra" else {}
        return generator.add_solid(kind, *planes, **sides, **generator.sample_phi_range())
    if kind in ("tube", "cone"):
        suffixes = ("",) if kind == "tube" else ("1", "2")
        radii = {f"rmin{suffix}": uniform(5, 25) for suffix in suffixes}
        radii |= {f"rmax{suffix}": uniform(50, 90) for suffix in suffixes}
        return generator.add_solid(
            kind, **radii, z=uniform(60, 100), **generator.sample_phi_range()
        )
    return generator.add_random_solid(kind)


def add_division(generator, kind, axis):
    mother_solid = _add_divisible_solid(generator, kind)
    daughter_kind = "trap" if kind == "trd" and axis != "kZAxis" else kind
    daughter = generator.add_volume(_add_divisible_solid(generator, daughter_kind))
    width = generator.uniform(3, 5)
    offset = generator.rng.choice([0, width / 2])
    # Geant4 11.4 rejects a division that gives only a width.
    attribute_sets = [
        {"number": 3},
        {"number": 3, "offset": offset},
        {"number": 3, "width": width, "offset": offset},
    ]
    division = format_element(
        "divisionvol",
        format_element("volumeref", ref=daughter),
        axis=axis,
        unit="rad" if axis == "kRho" else "mm",
        **generator.rng.choice(attribute_sets),
    )
    return generator.add_volume(mother_solid, division)


def format_replica(logical, axis, count, width, offset=0):
    along_axis = format_element(
        "replicate_along_axis",
        format_element("direction", **{axis: 1}),
        format_element("width", value=repr(width), unit="mm"),
        format_element("offset", value=offset, unit="mm"),
    )
    reference = format_element("volumeref", ref=logical)
    return format_element("replicavol", reference, along_axis, number=count)


def add_replicated_box(generator):
    """Add three levels of replicas, one for each axis, with a sphere in every cell."""
    size = {"x": 20, "y": 24, "z": 28}
    cell_solid = generator.add_solid("box", **size)
    sphere = generator.add_volume(generator.add_solid("orb", r=6))
    logical = generator.add_volume(cell_solid, format_physvol(sphere, generator.sample_vector(3)))
    for axis in generator.rng.sample("xyz", 3):
        count = generator.rng.randint(2, 4)
        replica = format_replica(logical, axis, count, size[axis])
        size[axis] *= count
        logical = generator.add_volume(generator.add_solid("box", **size), replica)
    return logical


def add_replicated_tube(generator):
    """Add three levels of replicas: along z, phi and rho."""
    start, delta = generator.rng.choice([(0, math.tau), (round(generator.uniform(0, 2), 3), 3.0)])

    def add_tube(z, startphi, deltaphi, *daughters):
        solid = generator.add_solid(
            "tube", rmin=20, rmax=80, z=z, startphi=repr(startphi), deltaphi=repr(deltaphi)
        )
        return generator.add_volume(solid, *daughters)

    ring = add_tube(30, -delta / 10, delta / 5)
    wedge = add_tube(30, -delta / 10, delta / 5, format_replica(ring, "rho", 3, 20, 20))
    disc = add_tube(30, start, delta, format_replica(wedge, "phi", 5, delta / 5, start))
    return add_tube(120, start, delta, format_replica(disc, "z", 4, 30))


def _add_parameterisable_solid(generator, kind):
    if kind.startswith("poly"):
        return _add_divisible_solid(generator, kind)
    return generator.add_random_solid(kind)


def _sample_dimensions(generator, kind):
    """Return a <KIND_dimensions> element, converted from a random solid."""
    _add_parameterisable_solid(generator, kind)
    text = generator.solids.pop()
    text = text.replace(f"<{kind} ", f'<{kind}_dimensions numRZ="4" ')
    text = text.replace(f"</{kind}>", f"</{kind}_dimensions>")
    for old, new in DIMENSION_ATTRIBUTES.get(kind, {}).items():
        text = re.sub(f" {old}=", f" {new}=", text, count=1)
    return text


def add_parameterised_volume(generator, kind):
    logical = generator.add_volume(_add_parameterisable_solid(generator, kind))
    copies = []
    for number, signs in enumerate([(1, 1, 1), (-1, -1, 1), (1, -1, -1)], 1):
        dimensions = _sample_dimensions(generator, kind)
        pose = format_pose([0.55 * 215 * sign for sign in signs], generator.sample_vector(3))
        copies.append(format_element("parameters", pose, dimensions, number=number))
    parameterisation = format_element(
        "paramvol",
        format_element("volumeref", ref=logical),
        format_element("parameterised_position_size", *copies),
        ncopies=3,
    )
    return generator.add_volume(generator.add_solid("orb", r=440), parameterisation)


def generate_random_repeats(seed):
    """Return a GDML file with every kind of division, replica and parameterised volume."""
    generator = RandomSolidGenerator(seed)
    logicals = [add_division(generator, kind, axis) for kind, axis in DIVISIONS]
    logicals += [add_replicated_box(generator), add_replicated_tube(generator)]
    logicals += [add_parameterised_volume(generator, kind) for kind in PARAMETERISED]
    return generator.create_gdml(logicals, allow_mirroring=False)
