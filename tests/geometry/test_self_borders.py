"""A border surface from a placement to itself."""

import pytest

from rayloupe.engine.geometry.borders import check_borders
from support.gdml import create_gdml, format_box, format_physvol, format_volume

BORDER = (
    '<bordersurface name="self" surfaceproperty="mirror">'
    '<physvolref ref="cell"/><physvolref ref="cell"/></bordersurface></structure>'
)


@pytest.mark.parametrize(("offsets", "warning_count"), [([0], 1), ([0, 30], 1), ([0, 10], 0)])
def test_border_needs_two_touching_copies(load_gdml, offsets, warning_count):
    text = create_gdml(
        [format_box("cube", 10), '<opticalsurface name="mirror"/>'],
        [
            format_volume("Cell", "cube"),
            format_volume("Module", "cube", format_physvol("Cell", name="cell")),
        ],
        [format_physvol("Module", (offset, 0, 0)) for offset in offsets],
    )
    geometry = load_gdml(text.replace("</structure>", BORDER))
    assert len(check_borders(geometry)) == warning_count
