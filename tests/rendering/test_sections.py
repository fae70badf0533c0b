"""Boxes, wedges and slices, and the overlaps painted on them, compared with closed forms."""

import itertools

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine import Box, Style, Wedge
from rayloupe.engine.inspection.edits import get_copy_glob
from rayloupe.engine.readers.demo.markup import format_element
from rayloupe.engine.rendering.palette import OVERLAP_COLOUR
from support.gdml import (
    create_gdml,
    create_single_solid_gdml,
    format_box,
    format_physvol,
    format_volume,
)
from support.top_view import TOP_VIEW, X, Y

# Three ways to expose the plane z = 0.
SECTIONS = [{"slice": True}, {"cuts": [(0, 0, 1, 0)]}, {"box": ((-1e6, -1e6, 0), (1e6,) * 3, True)}]
IN_CAN = np.maximum(abs(X), abs(Y)) < 40
# Of `create_overlapping_hall`: where two daughters overlap, and where the third protrudes.
IN_OVERLAP = (X > -15) & (X < -10) & (Y > -5) & (Y < 10)
IN_PROTRUSION = (X > 40) & (X < 45) & (abs(Y + 20) < 10)


def get_overlap_mask(image):
    return (image.rgba[..., :3] == tuple(bytes.fromhex(OVERLAP_COLOUR[1:]))).all(axis=2)


def create_overlapping_hall(daughter_names, material):
    """Return GDML for an 80 mm cube with three 20 mm daughter cubes."""
    positions = (-20, 0, 0), (-5, 5, 0), (35, -20, 0)
    daughters = map(format_physvol, daughter_names, positions)
    volumes = [format_volume(name, "block") for name in dict.fromkeys(daughter_names)]
    volumes.append(format_volume("Hall", "hall", *daughters, material=material))
    solids = [format_box("block", 20), format_box("hall", 80)]
    return create_gdml(solids, volumes, [format_physvol("Hall")])


@pytest.fixture
def can(load_gdml):
    """An 80 mm iron cube (id 1) around a copper sphere of radius 20 mm (id 2)."""
    solids = [format_box("can", 80), format_element("orb", name="core", r=20)]
    volumes = [
        format_volume("Core", "core", material="G4_Cu"),
        format_volume("Can", "can", format_physvol("Core")),
    ]
    return load_gdml(create_gdml(solids, volumes, [format_physvol("Can")]))


def test_box_keeps_or_removes_its_inside(can, backend):
    in_box = (X > -30) & (X < 10) & (Y > -10) & (Y < 25)
    keeping_box = Box((-30, -10, -100), (10, 25, 12))
    inside = engine.render(can, TOP_VIEW, box=keeping_box, samples=1, backend=backend)
    assert (inside.volume == np.where(in_box, 1 + (X**2 + Y**2 < 16**2), -1)).all()
    assert inside.depth[in_box] == pytest.approx(488)

    removing_box = Box((-30, -10, 12), (10, 25, 100), remove=True)
    outside = engine.render(can, TOP_VIEW, box=removing_box, samples=1, backend=backend)
    assert (outside.volume[in_box] == inside.volume[in_box]).all()
    assert outside.depth[IN_CAN] == pytest.approx(np.where(in_box, 488, 460)[IN_CAN])


@pytest.mark.parametrize("span", [40, 180, 250])
def test_wedge_removes_its_phi_range(can, backend, span):
    wedge = Wedge(20, span, centre=(5, -3, 0))
    image = engine.render(can, TOP_VIEW, wedge=wedge, samples=1, backend=backend)
    is_removed = (np.degrees(np.arctan2(Y + 3, X - 5)) - 20) % 360 < span
    assert ((image.volume == 1) == (~is_removed & IN_CAN)).all()


def test_union_of_wedge_and_box_is_capped(can, backend):
    """About y, phi starts at z, so the wedge's faces are z = |x|. The box deepens the centre."""
    box = Box((-5, -99, -30), (5, 99, 10), remove=True)
    view = TOP_VIEW.but(wedge=Wedge(-45, 90, "y"), box=box)
    image = engine.render(can, view, samples=1, backend=backend)
    cap_z = np.where(abs(X) < 5, -30, abs(X))
    assert image.depth[IN_CAN] == pytest.approx(500 - cap_z[IN_CAN])
    assert ((image.volume == 2) == (X**2 + Y**2 + cap_z**2 < 400)).all()


def test_slice_colours_hidden_volumes_and_draws_boundaries(can, backend):
    view = TOP_VIEW.but(look=(0, 0, 12), slice=True, hide="*", styles=[("Core", "#102030")])
    image = engine.render(can, view, samples=1, backend=backend)
    assert (image.volume == IN_CAN * (1 + (X**2 + Y**2 < 16**2))).all()
    assert image.rgba[50, 50].tolist() == [0x10, 0x20, 0x30, 255]
    blue = image.rgba[50, :, 2].astype(int)
    assert blue[89] < blue[88] / 2
    assert blue[65] < blue[64] / 2


def test_slice_is_framed_and_annotated(can):
    image = engine.render(can, size=(320, 200), slice=True, samples=1)
    assert image.view.ortho == pytest.approx(80 / 0.78)
    without_axes = engine.render(can, image.view, axes=False, samples=1)
    is_annotated = (without_axes.rgba != image.rgba).any(axis=2)
    assert is_annotated[-30:].all()  # bottom axis
    assert is_annotated[:, :30].all()  # left axis
    assert is_annotated[10:20, -20:-10].all()  # legend
    assert not is_annotated[80:120, 60:240].any()


def test_resolved_slice_view_reproduces_its_image(can):
    image = engine.render(can, size=(320, 200), slice=True, samples=1)
    repeated = engine.render(can, image.view, samples=1)
    assert repeated.view == image.view
    assert (repeated.rgba == image.rgba).all()


def test_legend_lists_visible_materials_by_decreasing_area(can, backend, recorded_legends):
    for z in (0, 30):
        engine.render(can, TOP_VIEW, look=(0, 0, z), slice=True, samples=2, backend=backend)
    assert recorded_legends == [["G4_Fe", "G4_Galactic", "G4_Cu"], ["G4_Fe", "G4_Galactic"]]


@pytest.mark.parametrize("section", SECTIONS)
def test_overlaps_and_protrusions_are_painted(load_gdml, backend, section):
    geometry = load_gdml(create_overlapping_hall(["Block"] * 3, "G4_AIR"))

    def render_overlap_mask(**changes):
        view = TOP_VIEW.but(**section, **changes)
        return get_overlap_mask(engine.render(geometry, view, samples=1, backend=backend))

    assert (render_overlap_mask() == IN_OVERLAP | IN_PROTRUSION).all()
    assert not render_overlap_mask(overlaps=False).any()
    overlapping_pair = [get_copy_glob(geometry.placed(id).path) for id in (2, 3)]
    assert (render_overlap_mask(isolate=overlapping_pair) == IN_OVERLAP).all()


@pytest.mark.parametrize("section", SECTIONS)
def test_overlaps_are_painted_in_the_cavity_of_a_hidden_daughter(load_gdml, backend, section):
    geometry = load_gdml(create_overlapping_hall(["Block", "Gas", "Gas"], "G4_Fe"))
    view = TOP_VIEW.but(show="Hall", hide="Gas", **section)
    image = engine.render(geometry, view, samples=1, backend=backend)
    unpainted = engine.render(geometry, view, overlaps=False, samples=1, backend=backend)
    expected_mask = IN_OVERLAP | IN_PROTRUSION
    assert (get_overlap_mask(image) == expected_mask).all()
    assert image.depth == pytest.approx(np.where(expected_mask, 500, unpainted.depth))


@pytest.mark.parametrize("section", SECTIONS)
@pytest.mark.parametrize("neighbour", ["sibling", "world"])
def test_5_um_overlap_is_resolved_50_m_from_the_origin(load_gdml, backend, section, neighbour):
    placements = [format_physvol("Block", (49_500.005, 0, 0))]
    if neighbour == "sibling":
        placements.append(format_physvol("Block", (50_500, 0, 0)))
    world_size = 2e5 if neighbour == "sibling" else 1e5
    volumes = [format_volume("Block", "s")]
    geometry = load_gdml(
        create_gdml([format_box("s", 1000)], volumes, placements, world=world_size)
    )
    view = TOP_VIEW.but(eye=(50_000, 0, 1), look=(50_000, 0, 0), ortho=0.05, **section)
    image = engine.render(geometry, view, samples=1, backend=backend)
    assert (get_overlap_mask(image) == ((X > 0) & (X < 10))).all()


@pytest.mark.parametrize("section", SECTIONS)
@pytest.mark.parametrize("angle", [0, 0.3])
@pytest.mark.parametrize("height", [1e-4, 101])
def test_touching_faces_are_not_painted(load_gdml, backend, section, angle, height):
    """Eight cubes fill their mother. The section and the central pixels lie in their faces."""
    positions = itertools.product((-10.1, 10.1), repeat=3)
    cubes = [format_physvol("Cube", position) for position in positions]
    solids = [format_box("cube", 20.2), format_box("crate", 40.4)]
    volumes = [format_volume("Cube", "cube"), format_volume("Crate", "crate", *cubes)]
    placements = [format_physvol("Crate", (40_000, 0, 0), (0, 0, angle))]
    geometry = load_gdml(create_gdml(solids, volumes, placements))
    view = TOP_VIEW.but(eye=(40_000, 0, 50), look=(40_000, 0, 0), ortho=height, size=(101, 101))
    image = engine.render(geometry, view, samples=1, backend=backend, **section)
    assert len(np.unique(image.volume[image.volume > 1])) == 4
    assert not get_overlap_mask(image).any()


@pytest.fixture
def cube_path(write_file):
    return write_file(create_single_solid_gdml(format_box("s", 80)), "cube.gdml")


def test_flags_give_the_same_image_as_keywords(run_cli, cube_path, tmp_path):
    flags = "--wedge 10,80 --wedge-axis y --remove-box 0,0,0,50,50,50 --colour Thing=teal"
    flags += " --opacity Thing=0.5 --isolate Thing --select Thing_PV --edges --occlusion --gizmo"
    flags += " --background light --no-overlaps --size 170x160 --samples 2"
    outputs = "-o", tmp_path / "a.png", "--buffers", tmp_path / "a.npz"
    assert run_cli("render", cube_path, *flags.split(), *outputs)[0] == 0
    view = engine.View(
        wedge=Wedge(10, 80, "y"),
        box=Box((0, 0, 0), (50, 50, 50), remove=True),
        styles=(Style("Thing", "#008080", 0.5),),
        isolate="Thing",
        selected="Thing_PV",
        edges=True,
        occlusion=True,
        gizmo=True,
        background="light",
        overlaps=False,
        size=(170, 160),
    )
    expected = engine.render(cube_path, view, samples=2).rgba
    assert (np.load(tmp_path / "a.npz")["rgba"] == expected).all()


@pytest.mark.parametrize(
    "flags", ["--opacity Thing=2", "--colour Thing", "--wedge-axis x", "--box 1,1,1,0,0,0"]
)
def test_invalid_flags_are_rejected(run_cli, cube_path, tmp_path, flags):
    assert run_cli("render", cube_path, *flags.split(), "-o", tmp_path / "a.png")[0] == 2
