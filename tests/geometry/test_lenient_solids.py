"""Solids that only Geant4 or only ROOT accepts, against closed forms and equivalent solids."""

import math

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import (
    create_gdml,
    create_single_solid_gdml,
    format_boolean,
    format_box,
    format_physvol,
    format_pose,
    format_volume,
)
from support.rays import list_boundaries, normalize_vectors

SQUARE = [(-20, -20), (-20, 20), (20, 20), (20, -20)]
U_SHAPE = [(0, 0), (30, 0), (30, 30), (20, 30), (20, 10), (10, 10), (10, 30), (0, 30)]


def format_xtru(vertices, sections=((-30, 1), (30, 1)), name="s"):
    children = [format_element("twoDimVertex", x=x, y=y) for x, y in vertices]
    children += [
        format_element("section", zPosition=z, scalingFactor=scale) for z, scale in sections
    ]
    return format_element("xtru", *children, name=name)


def format_revolved(kind, *children, name="s", **attributes):
    return format_element(kind, *children, name=name, **{"deltaphi": "2*pi"} | attributes)


def format_zplanes(*rows):
    return [format_element("zplane", rmin=rmin, rmax=rmax, z=z) for rmin, rmax, z in rows]


def format_ellipsoid(**cuts):
    return format_element("ellipsoid", name="s", ax=20, by=30, cz=40, **cuts)


def format_drilled_box(drill):
    return [format_box("b", 50), drill, format_boolean("subtraction", "s", "b", "drill")]


def get_warnings(geometry):
    return "\n".join(engine.info(geometry)["warnings"])


DRILLED = format_drilled_box(format_revolved("tube", name="drill", rmax=10, z=99))
TRAP = {"name": "s", "z": 40, "y1": 40, "y2": 40}
# For each case: the solids, ordinary solids of the same shape, and part of the expected warning.
EQUIVALENTS = {
    "huge zcut": (
        [format_ellipsoid(zcut1="-1e300", zcut2=9)],
        [format_ellipsoid(zcut1=-40, zcut2=9)],
        "",
    ),
    "missing zcut": (
        [format_ellipsoid(zcut1=-20)],
        [format_ellipsoid(zcut1=-20, zcut2=0)],
        "zcut2 is missing",
    ),
    "schema zcut": (
        [format_ellipsoid(zcut1=9)],
        [format_ellipsoid(zcut1=9, zcut2=40)],
        "zcut2 is missing",
    ),
    "huge deltaphi": (
        [format_revolved("tube", rmax=30, z=40, deltaphi="1e20")],
        [format_revolved("tube", rmax=30, z=40)],
        "",
    ),
    "huge tube": (
        format_drilled_box(format_revolved("tube", name="drill", rmax=10, z="1e20")),
        DRILLED,
        "unbounded",
    ),
    "huge zplanes": (
        format_drilled_box(
            format_revolved(
                "polycone", *format_zplanes((0, 10, -9e99), (0, 10, 9e99)), name="drill"
            )
        ),
        DRILLED,
        "unbounded",
    ),
    "huge xtru": (
        format_drilled_box(format_xtru(U_SHAPE, ((-1e20, 0.5), (1e20, 0.5)), "drill")),
        format_drilled_box(format_xtru(U_SHAPE, ((-99, 0.5), (99, 0.5)), "drill")),
        "unbounded",
    ),
    "huge polyhedra": (
        *(
            format_drilled_box(
                format_revolved(
                    "polyhedra", *format_zplanes((5, 15, -z), (5, 15, z)), name="drill", numsides=7
                )
            )
            for z in (1e20, 99)
        ),
        "unbounded",
    ),
    "huge rmax": (
        *(
            format_drilled_box(
                format_revolved("tube", name="drill", rmin=20, rmax=r, z=30, deltaphi=2)
            )
            for r in (1e20, 99)
        ),
        "unbounded",
    ),
    "huge sphere": (
        *(
            format_drilled_box(
                format_revolved("sphere", name="drill", rmin=20, rmax=r, deltatheta=1)
            )
            for r in (1e20, 99)
        ),
        "unbounded",
    ),
    "huge eltube": (
        *(
            format_drilled_box(format_element("eltube", name="drill", dx=9, dy=20, dz=dz))
            for dz in (1e20, 99)
        ),
        "unbounded",
    ),
    "huge trd": (
        *(
            format_drilled_box(format_element("trd", name="drill", x1=9, x2=30, y1=y, y2=y, z=40))
            for y in (1e20, 99)
        ),
        "unbounded",
    ),
    "huge slab": (
        format_drilled_box(format_box("drill", 1e30, 1e30, 10)),
        format_drilled_box(format_box("drill", 99, 99, 10)),
        "unbounded",
    ),
    "later operands": (DRILLED[::-1], DRILLED, "defined after it"),
    "displacedSolid": (
        [
            format_box("b", 10, 20, 50),
            format_element(
                "displacedSolid",
                format_element("solidref", ref="b"),
                format_pose((5, 6, 7), (1, 2, 3)),
                name="s",
            ),
        ],
        [
            format_box("b", 10, 20, 50),
            format_box("all", 999),
            format_boolean("intersection", "s", "all", "b", (5, 6, 7), (1, 2, 3)),
        ],
        "",
    ),
    "crossed corner": (
        [format_xtru([*SQUARE[:2], (20.0004, 20), (20, 20.0004), SQUARE[3]])],
        [format_box("s", 40, 40, 60)],
        "crosses itself",
    ),
    "negative scale": (
        [format_xtru(U_SHAPE, ((-30, -1), (30, -1)))],
        [format_xtru([(-x, -y) for x, y in U_SHAPE])],
        "",
    ),
    "xtru step": (
        [format_xtru(SQUARE, ((-40, 1), (0, 1), (0, 2), (30, 2)))],
        [format_xtru(SQUARE, ((-40, 1), (0, 1), (1e-6, 2), (30, 2)))],
        "step",
    ),
    "rounded trap": (
        [format_element("trap", x1=40, x2=40, x3=40, x4=40.0001, **TRAP)],
        [format_box("s", 40)],
        "not flat",
    ),
    "twisted trap": (
        [format_element("trap", x1=40, x2=40, x3=40, x4=20, **TRAP)],
        [
            format_element(
                "arb8",
                name="s",
                dz=20,
                **{
                    f"v{index}{axis}": value
                    for index, point in enumerate(
                        [*SQUARE, (-20, -20), (-10, 20), (10, 20), (20, -20)], 1
                    )
                    for axis, value in zip("xy", point, strict=True)
                },
            )
        ],
        "ruled surface",
    ),
    "collapsed trap": (
        [format_element("trap", x1=40, x2=0, x3=40, x4=0, **TRAP)],
        [format_xtru([(-20, -20), (0, 20), (20, -20)], ((-20, 1), (20, 1)))],
        "x2, x4 = 0",
    ),
    "negative rmin": (
        [format_revolved("cone", rmin1=-10, rmax1=30, rmin2=10, rmax2=30, z=40)],
        [format_revolved("polycone", *format_zplanes((0, 30, -20), (0, 30, 0), (10, 30, 20)))],
        "negative",
    ),
    "rounded rmin": (
        [format_revolved("polycone", *format_zplanes((-1e-9, 30, -20), (30.000001, 30, 20)))],
        [format_revolved("cone", rmax1=30, rmin2=30, rmax2=30, z=40)],
        "clamped",
    ),
    "swapped radii": (
        [format_revolved("polyhedra", *format_zplanes((30, 10, -20), (30, 10, 20)), numsides=5)],
        [format_revolved("polyhedra", *format_zplanes((10, 30, -20), (10, 30, 20)), numsides=5)],
        "",
    ),
    "inverted paraboloid": (
        [format_element("paraboloid", name="s", rlo=30, rhi=10, dz=20)],
        [
            format_element("paraboloid", name="p", rlo=10, rhi=30, dz=20),
            format_element("reflectedSolid", name="s", solid="p", sz=-1),
        ],
        "rlo > rhi",
    ),
    "horn torus": (
        [format_revolved("torus", rmax=20, rtor=20)],
        [format_revolved("torus", rmax=19.99999, rtor=20)],
        "rmax = rtor",
    ),
    "empty operand": (
        format_drilled_box(
            format_revolved("cone", name="drill", rmin1=5, rmax1=5, rmin2=9, rmax2=9, z=9)
        ),
        [format_box("s", 50)],
        "no volume",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float", "double"])
@pytest.mark.parametrize("case", EQUIVALENTS)
def test_solid_matches_its_ordinary_equivalent(case, precision, load_gdml):
    solids, equivalent_solids, warning = EQUIVALENTS[case]
    rng = np.random.default_rng(1)
    origins = rng.uniform(-35, 35, (300, 3))
    directions = normalize_vectors(rng.normal(size=(300, 3)))
    geometry = load_gdml(create_single_solid_gdml(*solids))
    actual = engine.trace(geometry, origins, directions, precision=precision)
    equivalent = load_gdml(create_single_solid_gdml(*equivalent_solids))
    expected = engine.trace(equivalent, origins, directions, precision="double")
    assert (expected.before == "Thing").any()
    assert (actual.before == expected.before).all()
    assert actual.distance == pytest.approx(expected.distance, abs=2e-3, rel=1e-6)
    assert warning in get_warnings(geometry)
    assert bool(warning) == bool(get_warnings(geometry))


@pytest.mark.parametrize("seed", range(12))
def test_self_intersecting_xtru_follows_the_even_odd_rule(seed, load_gdml):
    rng = np.random.default_rng(seed)
    pentagram = [
        (30 * math.cos(0.8 * math.pi * i), 30 * math.sin(0.8 * math.pi * i)) for i in range(5)
    ]
    vertices = rng.uniform(-30, 30, (4 + seed, 2)) if seed else np.array(pentagram)
    if seed % 2:  # on a grid, edges overlap and pass through vertices
        vertices = np.round(vertices, -1)
    points = rng.uniform(-30, 30, (500, 2))
    start, end = vertices[:, None], np.roll(vertices, -1, axis=0)[:, None]
    angles = np.angle(((end - points) @ (1, 1j)) / ((start - points) @ (1, 1j)))
    is_inside = np.rint(angles.sum(axis=0) / math.tau) % 2 == 1
    geometry = load_gdml(create_single_solid_gdml(format_xtru(vertices.tolist())))
    trace = engine.trace(geometry, np.column_stack([points, np.full(500, 50)]), (0, 0, -1))
    assert ((trace.after == "Thing") == is_inside).all()
    assert trace.distance[is_inside] == pytest.approx(20)


def test_xtru_step_has_no_internal_or_stray_boundary(load_gdml):
    geometry = load_gdml(
        create_single_solid_gdml(format_xtru(U_SHAPE, ((-30, 1), (0, 1), (0, 2), (30, 2))))
    )
    assert list_boundaries(geometry, (5, 5, -50), (0, 0, 1)) == [(20, "Thing"), (80, "World")]
    assert list_boundaries(geometry, (25, 25, -50), (0, 0, 1)) == [(20, "Thing"), (50, "World")]
    assert list_boundaries(geometry, (30, 45, -50), (0, 0, 1)) == []


def test_unbounded_world_contains_its_daughters(load_gdml):
    solids = [format_box("s", 10)]
    volumes = [format_volume("Thing", "s")]
    geometry = load_gdml(create_gdml(solids, volumes, [format_physvol("Thing")], world=1e20))
    assert list_boundaries(geometry, (-20, 1, 1), (1, 0, 0)) == [(15, "Thing"), (25, "World")]
    assert (engine.render(geometry, size=(32, 32)).volume == 1).any()


@pytest.mark.parametrize(
    "solid",
    [format_revolved("tube", rmin=5, rmax=5, z=9), format_revolved("cone", rmax1=5, rmax2=5, z=0)],
)
def test_solid_without_volume_opens_with_a_warning(solid, load_gdml):
    geometry = load_gdml(create_single_solid_gdml(solid))
    assert 'name="s">: it has no volume' in get_warnings(geometry)
    assert list_boundaries(geometry, (-20, 0, 0), (1, 0, 0)) == []


def test_distant_unbounded_operand_is_rejected(load_gdml):
    solids = (
        format_box("b", 50),
        format_box("half", 1.9e12),
        format_boolean("subtraction", "s", "b", "half", (0, 0, 0.95e12)),
    )
    with pytest.raises(engine.InputError, match="an unbounded operand"):
        load_gdml(create_single_solid_gdml(*solids))


def test_saved_geometry_reports_each_warning_once(load_gdml, tmp_path):
    geometry = load_gdml(create_single_solid_gdml(*EQUIVALENTS["xtru step"][0]))
    engine.convert(geometry, tmp_path / "saved")
    assert get_warnings(tmp_path / "saved") == get_warnings(geometry)
