"""The ticks of slice axes, and the colour scale and colour bar of a grid."""

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.rendering.annotations.colour_bar import get_ticks
from rayloupe.engine.rendering.annotations.slice_axes import create_ruler
from rayloupe.engine.rendering.camera import Camera
from rayloupe.engine.rendering.grids import ColourScale
from support.top_view import GRID_HIGH, GRID_LOW, TOP_VIEW


@pytest.mark.parametrize("height", [0.02, 70, 9e4])
def test_ruler_ticks_are_at_their_labelled_coordinates(height):
    look = (50_000.001, -7, 3)
    view = TOP_VIEW.but(eye=(look[0], -7, -9), look=look, ortho=height, size=(800, 600))
    camera = Camera.from_view(view)
    ruler = create_ruler(camera, camera.right, 800, 12)
    assert ruler.title == "x (mm)"
    assert len(ruler.ticks) >= 3
    for offset, label in ruler.ticks:
        assert float(label) == pytest.approx(look[0] - offset * height / 600, abs=1e-6 * height)


@pytest.mark.parametrize(
    ("low", "high", "is_logarithmic"),
    [
        (-3, 7, False),
        (1000.001, 1000.002, False),
        (0, 3e-9, False),
        (2, 9, True),
        (3e-4, 3e-3, True),
        (3e-4, 0.2, True),
        (3e-4, 1e20, True),
    ],
)
def test_colour_bar_labels_equal_their_values(low, high, is_logarithmic):
    values, labels = zip(*get_ticks(ColourScale(low, high, is_logarithmic, ""), 6), strict=True)
    assert 2 <= len(values) <= 7
    assert [float(label) for label in labels] == pytest.approx(values, rel=1e-12)
    assert low - 1e-9 * abs(low) <= values[0] < values[-1] <= high * (1 + 1e-9)


def test_colour_scale_ignores_undersampled_voxels_of_a_light_map():
    born = np.reshape([1000, 1000, 900, 1, 0], (5, 1, 1))
    detected = np.reshape([100, 200, 180, 1, 0], (5, 1, 1))
    counts = {"born": born, "detected": detected, "hits": detected, "squares": detected}
    values = detected / np.where(born, born, np.nan)
    light_map = engine.LightMap(values, GRID_LOW, GRID_HIGH, arrays=counts)
    scale = ColourScale.from_view(engine.View(grid=light_map))
    assert (scale.bottom, scale.top) == pytest.approx((0.1, 0.2))
    assert scale.exceeded == (False, True)
