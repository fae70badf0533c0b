"""The Sections panel and its handles, in the real window."""

import numpy as np
import pytest

from support.window_scene import at_both_pixel_ratios

pytestmark = pytest.mark.slow

OBLIQUE = {"eye": (900, 700, 1200), "size": (420, 600)}


def get_handle_position(driver, index):
    return driver.to_screen(*driver.window.controls.handles[index].pixel)


@at_both_pixel_ratios
def test_box_face_follows_its_handle_as_one_undo_step(open_driver):
    driver = open_driver(box=((-150, -150, -150), (150, 150, 150)), **OBLIQUE)
    initial_view = driver.view
    driver.drag(driver.project((150, 0, 0)), driver.project((30, 0, 0)))
    assert driver.view.box.high == pytest.approx((30, 150, 150), abs=6)
    assert driver.view.but(box=initial_view.box) == initial_view
    driver.send("key ctrl+z")
    assert driver.view == initial_view
    driver.send("key ctrl+y")
    assert driver.view.box.high[0] < 40


@at_both_pixel_ratios
def test_planes_are_added_edited_dragged_and_removed(open_driver, pixel_ratio):
    driver = open_driver(**OBLIQUE)
    driver.click("Add z")
    assert driver.view.cuts == ((0, 0, 1, 0),)
    driver.fill("offset", "30000.001")
    assert driver.view.cuts == ((0, 0, 1, 30000.001),)
    driver.send("key ctrl+z")
    height = 0.3 * 2 * np.tan(np.radians(22.5)) * np.linalg.norm(OBLIQUE["eye"])
    start = get_handle_position(driver, 0)
    driver.drag(start, tuple(np.add(start, (-20 * pixel_ratio, 10 * pixel_ratio))))
    assert driver.view.cuts[0][:3] == (0, 0, 1)
    assert 0.1 * height < driver.view.cuts[0][3] < 0.4 * height
    start = get_handle_position(driver, 1)
    driver.drag(start, tuple(np.add(start, (0, -20 * pixel_ratio))))
    assert driver.view.cuts[0][1] > 0.1
    tilted = driver.view.cuts[0]
    driver.click("Flip")
    assert driver.view.cuts[0] == pytest.approx(np.negative(tilted))
    driver.click("remove")
    driver.click("Box")
    assert (driver.view.cuts, driver.view.box.low[0] < 0) == ((), True)


@at_both_pixel_ratios
def test_wedge_faces_the_camera_and_follows_its_handle(open_driver):
    driver = open_driver(**OBLIQUE)
    driver.click("Wedge")
    driver.hover(driver.project((20, 20, 0)))
    assert "core\nG4_Cu" in driver.texts
    driver.drag(get_handle_position(driver, 1), driver.project((200, 0, 200)))
    assert (driver.view.wedge.start, driver.view.wedge.span) == pytest.approx((0, 45), abs=1.5)
    driver.fill("Span, degrees", "400")
    assert "between 0 and 360" in driver.error_text
    assert driver.view.wedge.span < 50


@at_both_pixel_ratios
def test_slice_changes_axis_position_and_annotations(open_driver):
    driver = open_driver()
    driver.click("2D slice")
    driver.click("Across x")
    driver.fill("Position, mm", "49")
    driver.hover(driver.to_screen(0, 0))
    assert "core\nG4_Cu" in driver.texts
    driver.fill("Position, mm", "51")
    driver.hover(driver.to_screen(0, 0))
    assert "block\nG4_Fe" in driver.texts
    annotated = driver.read_viewport()
    driver.click("Axes, scale and legend")
    assert (annotated != driver.read_viewport()).any(axis=2).sum() > 1000
