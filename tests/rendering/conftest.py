import pytest

from rayloupe.engine.rendering import renderer
from support.gdml import create_gdml, format_box, format_physvol, format_volume


@pytest.fixture
def plate(load_gdml):
    """An iron plate from x = 15 to 45, y = -15 to 15 and z = 5 to 7."""
    solids = [format_box("plate", 30, 30, 2)]
    volumes = [format_volume("Plate", "plate")]
    return load_gdml(create_gdml(solids, volumes, [format_physvol("Plate", (30, 0, 6))]))


@pytest.fixture
def two_blocks(load_gdml):
    """Touching 20 mm cubes named "left" and "right"."""
    placements = [
        format_physvol("Block", (-10, 0, 0), name="left"),
        format_physvol("Block", (10, 0, 0), name="right"),
    ]
    return load_gdml(create_gdml([format_box("s", 20)], [format_volume("Block", "s")], placements))


@pytest.fixture
def recorded_legends(monkeypatch):
    """The material names in the legend of each rendered image. No annotations are drawn."""
    legends = []

    def record_legend(view, legend):
        legends.append([name for _, name in legend])
        return ()

    monkeypatch.setattr(renderer, "create_annotations", record_legend)
    return legends
