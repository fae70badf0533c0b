"""Visibility by glob, colours, translucency, edges, occlusion and the selection outline."""

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine import Style
from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import (
    create_gdml,
    create_single_solid_gdml,
    format_box,
    format_physvol,
    format_volume,
)
from support.top_view import TOP_VIEW


@pytest.fixture
def rack(load_gdml):
    """Two shelves of air, each with an iron block and a copper block."""
    blocks = [
        format_physvol("Iron0x7f3a", (-20, 0, 0), name="left"),
        format_physvol("Copper", (20, 0, 0), name="right"),
    ]
    volumes = [
        format_volume("Iron0x7f3a", "block"),
        format_volume("Copper", "block", material="G4_Cu"),
        format_volume("Shelf", "shelf", *blocks, material="G4_AIR"),
    ]
    shelves = [
        format_physvol("Shelf", (0, 20, 0), name="top"),
        format_physvol("Shelf", (0, -20, 0), name="bottom"),
    ]
    solids = [format_box("block", 10), format_box("shelf", 80, 30, 30)]
    return load_gdml(create_gdml(solids, volumes, shelves))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "top/left top/right bottom/left bottom/right"),
        ({"hide": "Iron"}, "top/right bottom/right"),
        ({"hide": "Iron0x7f3a"}, "top/right bottom/right"),
        ({"hide": "G4_C?"}, "top/left bottom/left"),
        ({"hide": "right"}, "top/left bottom/left"),
        ({"hide": "World_PV/top/left"}, "top/right bottom/left bottom/right"),
        ({"hide": "/top/*"}, "bottom/left bottom/right"),
        ({"hide": "*/left"}, "top/right bottom/right"),
        ({"hide": "*/[b]ot*t"}, "top/left top/right"),
        ({"show": "top"}, "top bottom/left bottom/right"),
        ({"hide": "*", "show": "bottom/right"}, "bottom/right"),
        ({"show": "*", "hide": ["World", "Shelf"]}, "top/left top/right bottom/left bottom/right"),
    ],
)
def test_globs_select_the_visible_volumes(rack, changes, expected):
    ids = np.unique(engine.render(rack, TOP_VIEW, samples=1, **changes).volume)
    paths = [rack.placed(id).path.removeprefix("World_PV/") for id in ids.tolist() if id >= 0]
    assert paths == expected.split()


def test_unmatched_glob_warns(rack):
    with pytest.warns(UserWarning, match="'Irn' matches no"):
        engine.render(rack, TOP_VIEW, hide="Irn", samples=1)


def test_default_colour_depends_on_material(rack):
    rgba = engine.render(rack, TOP_VIEW).rgba
    assert (rgba[30, 30] == rgba[70, 30]).all()
    assert (rgba[30, 30] != rgba[30, 70]).any()


def test_colour_in_the_file_overrides_material_colour(load_gdml):
    auxiliary = format_element("auxiliary", auxtype="rmg_color", auxvalue="0,1,0,1")
    volumes = [format_volume("Thing", "s", auxiliary)]
    geometry = load_gdml(create_gdml([format_box("s", 50)], volumes, [format_physvol("Thing")]))
    red, green, blue, _ = engine.render(geometry, TOP_VIEW).rgba[50, 50].tolist()
    assert green > 3 * max(red, blue)


@pytest.mark.parametrize("pitch", [10, 30], ids=["touching", "separated"])
def test_translucent_layers_blend_in_depth_order(load_gdml, backend, pitch):
    placements = [  # not in depth order
        format_physvol("B"),
        format_physvol("C", (0, 0, -pitch)),
        format_physvol("A", (0, 0, pitch)),
    ]
    volumes = [format_volume(name, "s") for name in "ABC"]
    geometry = load_gdml(create_gdml([format_box("s", 50, 50, 10)], volumes, placements))
    colours = [Style("A", "#ff0000"), Style("B", "#00ff00"), Style("C", "#0000ff")]
    view = TOP_VIEW.but(size=(4, 4), styles=colours, background="light")

    def render_centre(**changes):
        return engine.render(geometry, view, samples=1, backend=backend, **changes).rgba[2, 2, :3]

    a, b, c = (render_centre(isolate=name) for name in "ABC")
    styles = [*colours, Style("A", opacity=0.2), Style("B", opacity=0.6)]
    expected = 0.2 * a + 0.8 * (0.6 * b + 0.4 * c)
    assert render_centre(styles=styles) == pytest.approx(expected, abs=1)
    expected = 0.2 * a + 0.8 * (0.6 * b + 0.4 * 255)
    assert render_centre(styles=styles, hide="C") == pytest.approx(expected, abs=1)

    image = engine.render(geometry, view, styles=styles, backend=backend)
    assert image.volume[2, 2] == 3
    assert image.depth[2, 2] == pytest.approx(495 - pitch)


def test_edges_are_drawn_only_on_silhouettes_and_creases(load_gdml, backend):
    geometry = load_gdml(create_single_solid_gdml(format_box("s", 40), rotation=(0, np.pi / 4, 0)))
    view = TOP_VIEW.but(background="light")
    plain = engine.render(geometry, view, samples=1, backend=backend).rgba
    with_edges = engine.render(geometry, view, edges=True, samples=1, backend=backend).rgba
    is_edge = with_edges[..., 1] < plain[..., 1] / 2
    assert np.flatnonzero(is_edge[50]).tolist() == [21, 49, 50, 77]
    assert np.flatnonzero(is_edge[:, 35]).tolist() == [29, 69]
    assert np.abs(with_edges.astype(int) - plain)[~is_edge].max() <= 1


def test_occlusion_beside_a_wall_matches_its_view_factor(load_gdml, backend):
    """A long wall occludes a circular segment of the sky within the occlusion radius of 12 mm."""
    solids = [format_box("floor", 900, 900, 10), format_box("wall", 100, 900, 200)]
    volumes = [format_volume("Floor", "floor"), format_volume("Wall", "wall")]
    placements = [format_physvol("Floor", (0, 0, -5)), format_physvol("Wall", (50, 0, 100))]
    geometry = load_gdml(create_gdml(solids, volumes, placements))
    view = TOP_VIEW.but(size=(40, 100))

    def render_floor(occlusion):
        image = engine.render(geometry, view, occlusion=occlusion, samples=16, backend=backend)
        return image.rgba[:, :19, 1]

    attenuation = ((render_floor(True) / render_floor(False)) ** 2).mean(axis=0)
    ratio = np.minimum((19.5 - np.arange(19)) / 12, 1)
    view_factor = (np.arccos(ratio) - ratio * np.sqrt(1 - ratio**2)) / np.pi
    assert attenuation == pytest.approx(1 - 0.95 * 15 / 16 * view_factor, abs=0.015)


def test_selection_is_outlined(two_blocks, backend):
    image = engine.render(two_blocks, TOP_VIEW, selected="right", samples=1, backend=backend)
    expected = np.zeros((100, 100), bool)
    expected[39:61, 49:71] = True
    expected[41:59, 51:69] = False
    assert ((image.rgba == (0x00, 0xD9, 0xFF, 255)).all(axis=2) == expected).all()


def test_missing_selection_warns_and_draws_no_outline(two_blocks, backend):
    with pytest.warns(UserWarning, match="'missing' matches no"):
        image = engine.render(two_blocks, TOP_VIEW, selected="missing", backend=backend)
    assert (image.rgba == engine.render(two_blocks, TOP_VIEW, backend=backend).rgba).all()
