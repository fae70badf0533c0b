"""The docking layout and the status bar, in the real window."""

import threading
from dataclasses import replace
from functools import partial

import pytest

from support.window_driver import open_window_driver
from support.window_scene import ON_PLATE, at_both_pixel_ratios, get_initial_view

pytestmark = pytest.mark.slow


@at_both_pixel_ratios
def test_panels_capture_the_mouse_and_resize_the_viewport(open_driver, pixel_ratio):
    driver = open_driver()
    driver.drag((150, 300), driver.to_screen(0, 0))
    driver.click((150, 300), button=4)
    assert driver.view == get_initial_view(pixel_ratio)
    area = driver.window.layout.area
    driver.drag((area.left - 1, 200), (area.left - 1 - 100 * pixel_ratio, 200))
    assert driver.view.size == (360 * pixel_ratio, 600 * pixel_ratio)
    driver.hover(driver.project(ON_PLATE))
    assert driver.has_text("plate%s##x#0\n")
    driver.choose_menu_item("Panels", "Reset the layout")
    assert driver.view == get_initial_view(pixel_ratio)
    driver.resize(90, 30)
    driver.resize(1000 * pixel_ratio, 700 * pixel_ratio)
    assert driver.view.size[0] > 300


def test_layout_persists_between_runs(display, scene_path, backend, tmp_path, monkeypatch):
    layout_path = tmp_path / "state" / "layout-1.json"
    monkeypatch.setattr("rayloupe.viewer.app.preferences._get_path", layout_path.with_name)
    open_test_window = partial(open_window_driver, scene_path, backend, samples=1)

    with open_test_window() as first:
        first.wait_until_settled()
        default_area = first.window.layout.area
        first.drag((default_area.left - 1, 200), (default_area.left - 61, 200))
        first.show_panel("Probe")
        moved_area = first.window.layout.area
        first.window.layout.save()
    assert moved_area.left == default_area.left - 60
    with open_test_window() as second:
        second.wait_until_settled()
        assert second.window.layout.area == replace(default_area, left=moved_area.left)
        assert second.get_panel("Probe").is_visible
        second.choose_menu_item("Panels", "Reset the layout")
        assert second.window.layout.area.left == default_area.left

    layout_path.write_bytes(layout_path.read_bytes()[:100])
    with open_test_window() as third:
        third.wait_until_settled()
        assert third.window.layout.area == default_area


@at_both_pixel_ratios
def test_slow_task_shows_progress_and_can_be_stopped(open_driver):
    driver = open_driver()
    release = threading.Event()
    results = []
    task = driver.app.tasks.start("Slow task", lambda _: release.wait(60), results.append)
    driver.wait_until(lambda: driver.has_text("Slow task"))
    driver.send("mousemove {:.0f} {:.0f} click 1".format(*driver.find_widget("Stop")))
    release.set()
    driver.send("key m")
    assert (task.is_cancelled, results) == (True, [])


def test_layout_with_the_panel_titles_of_0_2_0_is_restored(
    display, scene_path, backend, tmp_path, monkeypatch
):
    layout_path = tmp_path / "layout-1.json"
    monkeypatch.setattr("rayloupe.viewer.app.preferences._get_path", layout_path.with_name)
    with open_window_driver(scene_path, backend, samples=1) as driver:
        left = driver.window.layout.area.left
        driver.drag((left - 1, 200), (left - 61, 200))
        driver.window.layout.save()
    layout_path.write_text(layout_path.read_text().replace("Appearance", "Looks"))
    with open_window_driver(scene_path, backend, samples=1) as driver:
        assert driver.window.layout.area.left == left - 60
        assert not driver.get_panel("Appearance").is_visible  # it is docked behind another tab
