"""A small geometry with known dimensions, and the fixtures that open it in the window."""

from contextlib import ExitStack

import pytest

from rayloupe.engine import View
from support.gdml import create_gdml, format_boolean, format_box, format_physvol, format_volume
from support.window_driver import open_window_driver

VIEW = View(eye=(0, 0, 1500), look=(0, 0, 0), up=(0, 1, 0), cuts=(), size=(260, 600))
GAP = 12.345  # between the block's top and the lowest plate
BLOCK = "World_PV/block"
CORE = "World_PV/block/core"
PLATES = [f"World_PV/plate%s##x#{index}" for index in range(3)]  # imgui syntax in a name
ON_BLOCK = (-100, -120, 200)
ON_PLATE = (-100, 220 + GAP, 100)
GLASS = """<material name="Glass" Z="10"><property name="RINDEX" ref="index"/>
    <D value="2.5"/><atom value="20"/></material>"""


def create_scene_gdml(block=400):
    """An iron block with a copper core, under three drilled glass plates."""
    solids = [
        format_box("outer", block),
        format_box("inner", 100),
        format_box("slab", 300, 40, 200),
        format_box("hole", 50),
    ]
    plates = [
        format_physvol(
            "Plate", (0, 220 + GAP + 60 * index, 0), name="plate%s##x", copynumber=7 + index
        )
        for index in range(3)
    ]
    volumes = [
        format_volume("Core", "inner", material="G4_Cu"),
        format_volume("Block", "outer", format_physvol("Core", name="core")),
        format_volume("Plate", "drilled", material="Glass"),
    ]
    return create_gdml(
        [*solids, format_boolean("subtraction", "drilled", "slab", "hole", (100, 0, 0))],
        volumes,
        [format_physvol("Block", name="block"), *plates],
        define='<matrix name="index" coldim="2" values="2*eV 1.4 3*eV 1.5 4*eV 1.7"/>',
        materials=GLASS,
        world=4000,
    )


@pytest.fixture
def scene_path(write_file):
    return write_file(create_scene_gdml(), "scene.gdml")


def get_initial_view(pixel_ratio):
    """Return VIEW with the size that it has in a window at `pixel_ratio`."""
    return VIEW.but(size=(260 * pixel_ratio, 600 * pixel_ratio))


@pytest.fixture
def pixel_ratio():
    """Pixels per point, unless a test is decorated with `at_both_pixel_ratios`."""
    return 1


@pytest.fixture
def open_driver(display, backend, scene_path, pixel_ratio, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def open_driver(geometry=scene_path, *, pixel_ratio=pixel_ratio, samples=1, **changes):
            context = open_window_driver(
                geometry, backend, VIEW.but(**changes), pixel_ratio=pixel_ratio, samples=samples
            )
            return stack.enter_context(context)

        yield open_driver


at_both_pixel_ratios = pytest.mark.parametrize("pixel_ratio", [1, 2])
