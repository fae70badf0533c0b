"""The source location of warnings."""

import pytest

from rayloupe import engine
from support.gdml import create_single_solid_gdml, format_box


def test_warning_is_attributed_to_the_calling_file(load_gdml):
    geometry = load_gdml(create_single_solid_gdml(format_box("s", 200)))
    with pytest.warns(UserWarning, match="matches no volume") as records:
        engine.render(geometry, size=(8, 8), hide=["Missing"], backend="cpu")
    assert {record.filename for record in records} == {__file__}
