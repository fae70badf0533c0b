"""The frame loop, in the real window."""

import pytest

from support.window_scene import (
    BLOCK,
    CORE,
    ON_BLOCK,
    PLATES,
    at_both_pixel_ratios,
    create_scene_gdml,
)

pytestmark = pytest.mark.slow


def get_block_side(driver):
    geometry = driver.app.document.geometry
    return 2 * geometry.get_world_bounds(geometry.find(BLOCK))[1][0]


@at_both_pixel_ratios
def test_edit_reloads_and_invalid_edit_keeps_the_old_geometry(open_driver, scene_path):
    driver = open_driver(selected=CORE)
    driver.drag(driver.to_screen(0, 0), driver.to_screen(30, 0))
    view = driver.view
    before = driver.read_viewport()
    scene_path.write_text(create_scene_gdml().replace('ref="inner"', 'ref="typo"'))
    driver.wait_for_reload()
    assert driver.has_text("scene.gdml:") and driver.has_text("typo")
    assert get_block_side(driver) == pytest.approx(400, abs=0.1)
    scene_path.write_text(create_scene_gdml(block=300))
    driver.wait_for_reload()
    assert (driver.error_text, driver.view) == ("", view)
    assert get_block_side(driver) == pytest.approx(300, abs=0.1)
    assert (driver.read_viewport() != before).any()
    scene_path.write_text(create_scene_gdml().replace('name="core"', 'name="heart"'))
    driver.wait_for_reload()
    assert (CORE in driver.app.notifications.status.text, driver.error_text) == (True, "")


@at_both_pixel_ratios
def test_errors_do_not_close_the_window(open_driver, monkeypatch):
    from imgui_bundle import imgui

    def draw_failing_panel():
        imgui.begin_child("left open")
        imgui.push_id(3)
        raise ZeroDivisionError

    driver = open_driver()
    with monkeypatch.context() as patch:
        patch.setattr(driver.get_panel("Details"), "draw", draw_failing_panel)
        driver.send("key m")
        assert driver.has_text("ZeroDivisionError")
    with monkeypatch.context() as patch:
        patch.setattr(driver.app.document.renderer, "draw", lambda *_, **__: bytearray(1 << 62))
        driver.send("key m")
        assert driver.has_text("too little memory")
    assert driver.view.shade == "normal"
    driver.click("Dismiss")
    driver.send("key m")
    assert (driver.view.shade, driver.error_text) == ("depth", "")


@at_both_pixel_ratios
def test_focused_text_field_causes_no_redraw(open_driver):
    driver = open_driver(selected=PLATES[0])
    frames = []
    driver.send("key ctrl+f")
    driver.hover(driver.project(ON_BLOCK))
    driver.window.draw = lambda: frames.append(1)
    for _ in range(3):
        driver.window.step()
    assert not frames


@at_both_pixel_ratios
def test_tooltip_appears_while_the_cursor_is_still(open_driver):
    driver = open_driver()
    driver.hover("block")
    driver.wait_until(lambda: driver.has_text("daughters: 1"))
    driver.wait_until_settled()
    assert driver.has_text(BLOCK)
