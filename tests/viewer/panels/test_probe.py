"""The Probe panel, in the real window."""

from itertools import pairwise

import pytest

from support.window_scene import CORE, at_both_pixel_ratios


@pytest.mark.slow
@at_both_pixel_ratios
def test_line_of_sight_lists_thicknesses_and_selects_a_volume(open_driver):
    driver = open_driver()
    driver.send("key l")
    driver.click(driver.to_screen(0, 0))
    thicknesses = [
        float(thickness)
        for thickness, material in pairwise(driver.texts)
        if material.startswith("G4_") and thickness[0].isdigit()
    ]
    assert thicknesses[:5] == pytest.approx([1300, 150, 100, 150, 1800], abs=0.01)
    driver.click(next(text for text in driver.texts if text.startswith("100.00")))
    assert driver.view.selected == CORE
