"""The containment and convexity proofs made at load time must never change a result."""

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.backends.structs import get_constants
from rayloupe.engine.geometry import tables
from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import create_gdml, format_box, format_physvol, format_volume
from support.random_gdml import COMPOSITES, PRIMITIVES, RandomSolidGenerator
from support.rays import list_boundaries, normalize_vectors, trace_all_boundaries

OUTER_SPHERE = format_element("orb", name="outer", r=100)
VIEW_OPTIONS = {"size": (48, 48), "samples": 1, "show": ["*"], "hide": ["World"], "up": (0, 1, 0)}


def create_nested_gdml(solids, outer_solid="outer", position=None, rotation=None, define=""):
    """Return a world with the solid "inner" placed inside `outer_solid`."""
    volumes = [
        format_volume("Inner", "inner"),
        format_volume("Outer", outer_solid, format_physvol("Inner", position, rotation)),
    ]
    return create_gdml(solids, volumes, [format_physvol("Outer")], define=define)


def has_containment_flag(geometry, name):
    index = [volume.name for volume in geometry.volumes].index(name)
    return bool(geometry.tables.volumes["flags"][index] & get_constants()["CONTAINS_DAUGHTERS"])


@pytest.mark.parametrize(
    ("inner_solid", "position", "expected"),
    [
        (format_element("orb", name="inner", r=99), None, True),
        (format_element("orb", name="inner", r=100), None, False),
        (format_element("orb", name="inner", r=50), (0, 0, 49), True),
        (format_element("orb", name="inner", r=50), (0, 0, 50), False),
        (format_element("orb", name="inner", r=50), (-50, 0, 0), False),
        (format_box("inner", 110), None, True),
        (format_box("inner", 200 / 3**0.5), None, False),
        (format_element("ellipsoid", name="inner", ax=50, by=100.01, cz=50), None, False),
    ],
)
def test_containment_flag_requires_strict_containment(load_gdml, inner_solid, position, expected):
    geometry = load_gdml(create_nested_gdml([OUTER_SPHERE, inner_solid], position=position))
    assert has_containment_flag(geometry, "Outer") == expected


def test_protruding_granddaughter_is_drawn(load_gdml, backend):
    solids = [
        OUTER_SPHERE,
        format_element("orb", name="inner", r=50),
        format_box("spike", 10, 10, 220),
    ]
    volumes = [
        format_volume("Spike", "spike"),
        format_volume("Inner", "inner", format_physvol("Spike")),
        format_volume("Outer", "outer", format_physvol("Inner")),
    ]
    geometry = load_gdml(create_gdml(solids, volumes, [format_physvol("Outer")]))
    assert has_containment_flag(geometry, "Outer")
    image = engine.render(
        geometry, eye=(0, 0, 500), look=(0, 0, 0), backend=backend, **VIEW_OPTIONS
    )
    assert image.depth[24, 24] == pytest.approx(390)


@pytest.mark.parametrize("slope", [0, 1e-17, 1e-12, 1e-7])
def test_ray_along_thin_wire_reaches_its_end(load_gdml, backend, slope):
    wire = format_element("tube", name="s", rmax=0.01, z=20_000, deltaphi=7)
    geometry = load_gdml(
        create_gdml([wire], [format_volume("Wire", "s")], [format_physvol("Wire")])
    )
    boundaries = list_boundaries(geometry, (0.002, 0, -11_000), (slope, 0, 1), backend=backend)
    assert boundaries == [(1000, "Wire"), (21_000, "World")]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*PRIMITIVES, *COMPOSITES])
def test_containment_flags_change_no_step_or_pixel(load_gdml, kind, backend, monkeypatch):
    """A small box is placed inside a random solid, across its surface, or outside it."""
    generator = RandomSolidGenerator(2)
    outer_solid = generator.add_random_solid(kind)

    def create_text(box_size, position, rotation=None):
        solids = [*generator.solids, format_box("inner", box_size)]
        define = "".join(generator.defines)
        return create_nested_gdml(solids, outer_solid, position, rotation, define)

    rng = np.random.default_rng(2)
    points = rng.normal(0, 30, (2000, 3))
    is_inside = (
        engine.trace(load_gdml(create_text(1, (900, 0, 0))), points, [(0, 0, 1)]).before_id == 1
    )
    for position in [*points[is_inside][:3], points[0]]:
        text = create_text(3, position, (1, 2, 3))
        with_flags = load_gdml(text)
        with monkeypatch.context() as patch:
            patch.setattr(tables, "compute_containment_flags", lambda *arguments: 0)
            without_flags = load_gdml(text)

        directions = normalize_vectors(rng.normal(size=(200, 3)))
        origins = position + rng.normal(0, 1, (200, 3)) - 600 * directions
        actual = trace_all_boundaries(with_flags, origins, directions, 1200, backend=backend)
        expected = trace_all_boundaries(without_flags, origins, directions, 1200, backend=backend)
        assert all(map(np.array_equal, actual, expected))

        camera = {"eye": position + np.array([0, 0, 600]), "look": position, "fov": 2}
        actual_image = engine.render(with_flags, backend=backend, **camera, **VIEW_OPTIONS)
        expected_image = engine.render(without_flags, backend=backend, **camera, **VIEW_OPTIONS)
        assert np.array_equal(actual_image.volume, expected_image.volume)
