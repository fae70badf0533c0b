"""Proofs that a placement touches neither its mother nor a sibling."""

import numpy as np
import pytest

from rayloupe.engine.geometry.isolation import find_isolated_placements
from support.gdml import create_gdml, format_box, format_physvol, format_volume


@pytest.mark.parametrize(
    ("second_x", "expected"),
    [(30, [0, 1]), (20, []), (10, []), (90, [0]), (95, [0])],
    ids=["separate", "touching", "overlapping", "flush", "protruding"],
)
def test_only_separate_boxes_are_isolated(second_x, expected, load_gdml):
    volumes = [format_volume("Box", "box")]
    placements = [format_physvol("Box", (x, 0, 0)) for x in (0, second_x)]
    tables = load_gdml(create_gdml([format_box("box", 20)], volumes, placements, world=200)).tables
    isolated = find_isolated_placements(tables, np.ones(len(tables.volumes)))
    assert sorted(isolated) == expected
