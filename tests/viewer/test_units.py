import pytest

from rayloupe.viewer.units import format_length


@pytest.mark.parametrize(
    ("mm", "text"),
    [(0, "0 nm"), (0.005, "5 µm"), (0.9994, "999 µm"), (0.9999, "1 mm"), (12345, "12.3 m")],
)
def test_format_length_selects_the_unit(mm, text):
    assert format_length(mm) == text
