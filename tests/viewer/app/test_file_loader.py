"""Opening and reloading files."""

import pytest
from PIL import Image

from support.gdml import create_single_solid_gdml, format_box
from support.window_scene import CORE


@pytest.mark.slow
def test_edit_of_an_included_file_reloads(driver, write_file):
    included_path = write_file(format_box("s", 400), "parts/solids.xml")
    entity = '<!DOCTYPE gdml [<!ENTITY solids SYSTEM "parts/solids.xml">]>\n<gdml>'
    driver.open_file(write_file(create_single_solid_gdml("&solids;").replace("<gdml>", entity)))
    included_path.write_text(format_box("s", 100))
    driver.wait_for_reload()
    assert driver.app.document.geometry.model.description.solids[0].parameters["x"] == 100


def test_screenshot_restores_its_view(driver, scene_path):
    viewport = driver.app.viewport
    driver.open_file(scene_path)
    viewport.update_view(selected=CORE)
    driver.press("j")
    driver.finish_flight()
    saved_view = viewport.view
    driver.press("p", "f")
    driver.wait_for_tasks()
    driver.open_file("rayloupe-001.png")
    assert viewport.view == saved_view != viewport.home_view


def test_image_without_a_view_is_reported(driver):
    view = driver.app.viewport.view
    Image.new("RGB", (4, 4)).save("no_metadata.png")
    driver.open_file("no_metadata.png")
    assert "no_metadata.png" in driver.app.notifications.error_text
    assert driver.app.viewport.view == view


def test_replaced_geometry_releases_its_device_resources(driver, scene_path):
    geometry = driver.app.document.geometry
    cache = driver.app.document.backend.cache
    cache.get(geometry, "resource", object)
    driver.open_file(scene_path)
    assert not cache.contains(geometry, "resource")
