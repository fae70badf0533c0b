"""The Measure panel, in the real window."""

import numpy as np
import pytest

from support.window_scene import GAP, ON_BLOCK, ON_PLATE, at_both_pixel_ratios


@pytest.mark.slow
@at_both_pixel_ratios
def test_gap_in_a_slice_is_measured_to_a_micrometre(open_driver):
    driver = open_driver()
    driver.send("key v n")
    driver.click(driver.project((-60, 200 + GAP / 2, 0)))
    assert driver.app.document.measurements[0].length == pytest.approx(GAP, abs=1e-4)
    assert "12.3450 mm" in driver.texts
    driver.send("key b Escape")
    assert driver.app.document.bookmarks.get("view").note == "12.3450 mm: Gap of G4_Galactic"
    assert (driver.app.ui.tool, driver.window.should_exit) == (None, False)
    driver.drag(driver.to_screen(0, 0), driver.to_screen(40, 0))
    assert (driver.view.look[0] < 0, driver.view.look[1:]) == (True, (0, 0))  # a drag pans


@at_both_pixel_ratios
def test_distance_is_measured_between_two_clicks(open_driver):
    driver = open_driver()
    driver.show_panel("Measure")
    driver.click("Distance")
    driver.click(driver.project(ON_BLOCK))
    driver.click(driver.project(ON_PLATE))
    displacement = driver.app.document.measurements[0].displacement
    assert displacement[2] == pytest.approx(-100, abs=1e-4)
    assert displacement == pytest.approx(np.subtract(ON_PLATE, ON_BLOCK), abs=4)
