"""The Details panel, in the real window."""

import numpy as np
import pytest

from rayloupe.engine.rendering.camera import Camera
from support.window_scene import (
    BLOCK,
    CORE,
    GAP,
    ON_BLOCK,
    ON_PLATE,
    PLATES,
    at_both_pixel_ratios,
    get_initial_view,
)

pytestmark = pytest.mark.slow


def get_appearances(driver, *paths):
    app = driver.app
    return [
        app.document.renderer.get_appearance(app.viewport.view, app.document.geometry.find(path).id)
        for path in paths
    ]


def get_drawn_flags(driver):
    return [appearance.drawn for appearance in get_appearances(driver, BLOCK, CORE, *PLATES)]


@at_both_pixel_ratios
def test_hover_labels_click_selects_and_double_click_frames(open_driver, pixel_ratio, monkeypatch):
    from imgui_bundle import implot

    plotted = []
    plot = implot.plot_line
    monkeypatch.setattr(
        implot, "plot_line", lambda *arguments, spec: plot(*arguments) or plotted.append(arguments)
    )
    driver = open_driver()
    assert driver.view.size == (260 * pixel_ratio, 600 * pixel_ratio)
    driver.hover(driver.project(ON_BLOCK))
    assert "block\nG4_Fe" in driver.texts

    driver.click(driver.project(ON_PLATE))
    assert driver.view == get_initial_view(pixel_ratio).but(selected=PLATES[0])
    assert {PLATES[0], "7", "Glass, 2.5 g/cm³"} <= set(driver.texts)
    assert driver.has_text("scene.gdml:")
    _, wavelengths, values = plotted[-1]
    assert wavelengths == pytest.approx(1239.842 / np.array([4, 3, 2]))
    assert list(values) == [1.7, 1.5, 1.4]

    driver.click(driver.project(ON_PLATE), times=2)
    assert driver.view.look == pytest.approx((0, 220 + GAP, 0))
    assert Camera.from_view(driver.view).forward == pytest.approx([0, 0, -1])
    driver.click(driver.to_screen(0, 290 * pixel_ratio))
    assert driver.view.selected is None


def test_boolean_solid_expands_to_its_operands(open_driver):
    driver = open_driver(selected=PLATES[1], size=(260, 1100))
    driver.click("Optical properties")
    driver.click("Operand 2: box")
    assert {"drilled (subtraction)", "hole (box)", "100,  0,  0 mm"} <= set(driver.texts)
    assert f"0,  {280 + GAP},  0 mm" in driver.texts


@at_both_pixel_ratios
def test_style_applies_to_one_copy_or_a_material(open_driver, pixel_ratio):
    driver = open_driver(selected=PLATES[0])
    driver.click("Opacity")
    assert [appearance.opacity < 0.2 for appearance in get_appearances(driver, *PLATES)] == [
        True,
        False,
        False,
    ]
    driver.click("Apply to")
    x, y = driver.find_widget("Apply to")
    driver.click((x, y + 80 * pixel_ratio))
    before = get_appearances(driver, BLOCK, *PLATES)
    driver.click("colour")
    driver.click(tuple(np.add(driver.find_widget("colour"), (30 * pixel_ratio, 100 * pixel_ratio))))
    driver.send("key Escape")
    block, *plates = get_appearances(driver, BLOCK, *PLATES)
    assert block == before[0]
    assert len({appearance.colour for appearance in plates} - {before[1].colour}) == 1
    driver.click("Hide")
    assert get_drawn_flags(driver) == [True, True, False, False, False]
    driver.send("key u i")
    assert get_drawn_flags(driver) == [False, False, True, False, False]
    assert not driver.window.should_exit
