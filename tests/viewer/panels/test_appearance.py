"""The Appearance panel, in the real window."""

import numpy as np
import pytest
from PIL import Image

from rayloupe import engine
from rayloupe.bookmarks import view_in_picture
from support.window_scene import (
    at_both_pixel_ratios,
    get_initial_view,
)


@pytest.mark.slow
@at_both_pixel_ratios
def test_options_apply_to_the_viewport_and_a_resized_screenshot(
    open_driver, scene_path, backend, pixel_ratio
):
    driver = open_driver(samples=3)
    driver.show_panel("Appearance")
    for label in ("Edges", "Ambient occlusion", "Axis gizmo", "Light background"):
        driver.click(label)
    expected_view = get_initial_view(pixel_ratio).but(
        edges=True, occlusion=True, gizmo=True, background="light"
    )
    assert driver.view == expected_view
    rendered = engine.render(scene_path, expected_view, samples=3, backend=backend).rgba[..., :3]
    assert (driver.read_viewport() == rendered).all()
    driver.click("Depth")
    driver.fill("size", "333")
    driver.fill("file", "custom.png")
    driver.click("Save")
    expected_view = expected_view.but(size=(333, 600 * pixel_ratio), shade="depth")
    assert view_in_picture("custom.png") == expected_view
    expected = engine.render(scene_path, expected_view, samples=3, backend=backend).rgba
    assert (np.asarray(Image.open("custom.png")) == expected).all()
    driver.fill("size", "20000")
    driver.click("Replace")
    assert "16384" in driver.error_text
    assert Image.open("custom.png").size == (333, 600 * pixel_ratio)
