"""The Bookmarks panel, in the real window."""

import numpy as np
import pytest
from PIL import Image

from rayloupe.bookmarks import Bookmark, bookmarks_for
from support.window_scene import BLOCK, VIEW, at_both_pixel_ratios

pytestmark = pytest.mark.slow


def read_names(geometry_path):
    return [bookmark.name for bookmark in bookmarks_for(geometry_path).read()]


@at_both_pixel_ratios
def test_bookmark_restores_the_same_pixels_as_render(
    open_driver, scene_path, run_cli, backend, pixel_ratio
):
    styles = [("material:Glass", "#ff8800", 0.5)]
    driver = open_driver(samples=3 - pixel_ratio, styles=styles, gizmo=True, selected=BLOCK)
    driver.drag(driver.to_screen(0, 0), driver.to_screen(60, -40))
    driver.send("key c b")
    saved_view = driver.view
    eye_positions = []
    driver.send("key f")
    driver.send("key 1", settle=False)
    driver.wait_until(lambda: eye_positions.append(driver.view.eye) or driver.window.is_idle)
    assert driver.view == saved_view
    assert len(set(eye_positions)) >= 2
    driver.show_panel("Appearance")  # hides the section handles
    run_cli("render", scene_path, "--bookmark", "block", "-o", "b.png", "--backend", backend.name)
    assert (driver.read_viewport() == np.asarray(Image.open("b.png"))[..., :3]).all()
    assert bookmarks_for(scene_path).get("block").decode_thumbnail().shape == (160, 69, 4)


@at_both_pixel_ratios
def test_edit_reorder_delete_and_undo(open_driver, scene_path):
    driver = open_driver()
    driver.click("Add this view")
    bookmarks_for(scene_path).add(Bookmark("external", VIEW.but(selected="gone", shade="depth")))
    driver.click("edit 0")
    driver.type("50% ##name")
    driver.click("Note")
    driver.type("look here")
    driver.click("Apply")
    assert bookmarks_for(scene_path).get("50% ##name").note == "look here"
    assert {"1  50% ##name", "look here", "Refers to a missing volume\n"} <= set(driver.texts)
    driver.click("2  external")
    assert (driver.view.shade, driver.has_text("'gone'")) == ("depth", True)
    driver.click("edit 0")
    driver.click("Move down")
    assert read_names(scene_path) == ["external", "50% ##name"]
    driver.click("Delete")
    assert read_names(scene_path) == ["external"]
    driver.click("Undo")
    assert read_names(scene_path) == ["external", "50% ##name"]


@at_both_pixel_ratios
def test_corrupt_bookmark_file_is_reported_and_not_overwritten(open_driver, scene_path):
    (path := bookmarks_for(scene_path).path).write_text("{ not JSON")
    driver = open_driver()
    driver.send("key b")
    assert path.name in driver.error_text
    assert path.read_text() == "{ not JSON"
