"""The precision of `pick`, `probe` and `gap`, 40 m from the origin."""

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine import gap, pick, probe
from rayloupe.engine.readers.demo.markup import format_element
from rayloupe.engine.rendering.image_api import get_renderer
from support.gdml import create_gdml, format_box, format_physvol, format_volume

CENTRE = np.array([40_000.0, 0, 0])
VIEW = engine.View(eye=(40_000, 0, 30_000), look=CENTRE, up=(0, 1, 0), ortho=100, size=(100, 100))


@pytest.fixture
def spheres(load_gdml):
    """Concentric spheres with ids 1 to 4: iron, air, an envelope of air, and copper."""
    radii = {"Ball": 20, "Envelope": 21, "Air": 23.0042, "Shell": 30}
    solids = [format_element("orb", name=f"{name}_s", r=radius) for name, radius in radii.items()]
    volumes = [
        format_volume("Ball", "Ball_s", material="G4_Cu"),
        format_volume("Envelope", "Envelope_s", format_physvol("Ball"), material="G4_AIR"),
        format_volume("Air", "Air_s", format_physvol("Envelope"), material="G4_AIR"),
        format_volume("Shell", "Shell_s", format_physvol("Air")),
    ]
    return load_gdml(
        create_gdml(solids, volumes, [format_physvol("Shell", CENTRE, (0.1, 0.2, 0.3))])
    )


@pytest.fixture
def pick_at(spheres, backend):
    renderer = get_renderer(spheres, backend, None)
    return lambda x, y, **changes: pick(renderer, VIEW.but(**changes), x, y)


@pytest.mark.parametrize(("changes", "id", "radius"), [({}, 1, 30), ({"hide": "Shell"}, 4, 20)])
def test_pick_is_exact_on_the_first_drawn_surface(pick_at, changes, id, radius):
    picked = pick_at(56, 42, **changes)
    offset = np.array([6, 8, np.sqrt(radius**2 - 100)])
    assert (picked.id, picked.on_section) == (id, False)
    assert picked.point - CENTRE == pytest.approx(offset, abs=1e-8)
    assert picked.normal == pytest.approx(offset / radius, abs=1e-6)


def test_pick_hits_caps_and_slices(pick_at):
    cap = pick_at(56, 42, cuts=[(0, 0, 1, 2)])
    assert (cap.id, cap.on_section) == (4, True)
    assert cap.point[2] == pytest.approx(2, abs=1e-8)
    assert pick_at(72, 50, slice=True).id == 2


def test_pick_on_background_is_none(pick_at):
    assert pick_at(1, 1) is None


def test_pick_on_a_geometry_resolves_the_view(spheres, backend):
    assert pick(spheres, engine.View(cuts=()), 640, 360, backend=backend).id == 1


@pytest.mark.parametrize("changes", [{}, {"wedge": (100, 120)}, {"slice": True}])
def test_picks_agree_with_the_image(backend, changes):
    geometry = engine.load("demo:small")
    image = engine.render(geometry, size=(16, 12), samples=1, backend=backend, **changes)
    renderer = get_renderer(geometry, backend, None)
    for (row, column), id in np.ndenumerate(image.volume):
        picked = pick(renderer, image.view, column + 0.5, row + 0.5)
        assert (picked.id if picked else -1) == id


def test_probe_lists_every_segment(spheres, backend):
    segments = probe(spheres, (40_000, 12, -60_000), (40_000, 12, 0), backend=backend)
    names = [segment.volume for segment in segments]
    assert names == ["", "World", "Shell", "Air", "Envelope", "Ball"]
    assert segments[-1].material == "G4_Cu"
    boundaries = [60_000, 50_000, *np.sqrt(np.array([30, 23.0042, 21, 20]) ** 2 - 144), 0]
    thicknesses = [segment.thickness for segment in segments]
    assert thicknesses == pytest.approx(-np.diff(boundaries), abs=1e-8)


def test_probe_of_zero_length_is_rejected(spheres):
    with pytest.raises(engine.InputError, match="two different"):
        probe(spheres, CENTRE, CENTRE)


def test_probe_resolves_1500_touching_foils(load_gdml, backend):
    foils = [format_physvol("Foil", (40_000 + 0.001 * index, 0, 0)) for index in range(1500)]
    solids = [format_box("s", 0.001, 9, 9)]
    geometry = load_gdml(create_gdml(solids, [format_volume("Foil", "s")], foils))
    segments = probe(geometry, (0, 0, 0), (45_000, 0, 0), backend=backend)[1:-1]
    assert [segment.id for segment in segments] == list(range(1, 1501))
    assert [segment.thickness for segment in segments] == pytest.approx([0.001] * 1500, abs=1e-8)


def test_gap_from_a_face_ends_at_the_next_material(spheres, pick_at, backend):
    result = gap(spheres, pick_at(56, 42, hide="Shell"), backend=backend)
    assert (result.material, result.beyond) == ("G4_AIR", 1)
    assert result.length == pytest.approx(3.0042, abs=1e-6)


def test_gap_from_the_outermost_face_is_none(spheres, pick_at, backend):
    assert gap(spheres, pick_at(56, 42), backend=backend) is None


def test_gap_on_a_cap_is_the_wall_thickness(spheres, pick_at, backend):
    result = gap(spheres, pick_at(69, 31, cuts=[(0, 0, 1, 0)]), backend=backend)
    assert result.length == pytest.approx(6.9958, abs=1e-6)


def test_gap_on_a_slice_ignores_the_face_of_an_envelope(spheres, pick_at, backend):
    for x in (70.3, 70.9, 71.2, 72.9):
        result = gap(spheres, pick_at(x, 50.5, slice=True), backend=backend)
        assert result.length == pytest.approx(3.0042, abs=1e-6)
