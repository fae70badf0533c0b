"""The file dialog, in the real window."""

import pytest

from support.gdml import create_single_solid_gdml, format_box
from support.window_scene import at_both_pixel_ratios


@pytest.mark.slow
@at_both_pixel_ratios
def test_geometry_opens_by_dialog_drop_and_recent_files(open_driver, scene_path, write_file):
    other = write_file(create_single_solid_gdml(format_box("s", 10)), "sub/other ü.gdml")
    driver = open_driver()
    driver.send("key ctrl+o")
    driver.click("\uf07b  sub", times=2)
    driver.click("\uf15b  other ü.gdml", times=2)
    assert driver.app.document.geometry.name == str(other)
    assert driver.app.document.bookmarks.path.parent == other.parent
    assert max(map(abs, driver.view.eye)) < 100
    driver.drop(scene_path)
    assert driver.app.document.geometry.placed_volumes == 6
    driver.choose_menu_item("File", "Open recent", str(other))
    assert driver.app.document.geometry.placed_volumes == 2
    driver.send("key ctrl+o")
    driver.type("nothing.gdml\n")
    assert driver.has_text("no such file")
    driver.send("key ctrl+a")
    driver.type("../scene.gdml\n")
    assert driver.app.document.geometry.placed_volumes == 6
    driver.drop(write_file("not XML", "bad.gdml"))
    assert driver.has_text("bad.gdml was not opened")
    driver.click("Dismiss")
    assert (driver.error_text, driver.app.document.geometry.placed_volumes) == ("", 6)
