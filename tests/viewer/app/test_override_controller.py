"""Overrides and scans in the application, without a window."""

import json

import pytest

from rayloupe import engine


def add_edits(driver, overrides):
    driver.app.overrides.add_edits(overrides)
    driver.wait_for_tasks()
    return driver.app.events.event


def test_edit_simulates_again_and_keeps_the_renderer(driver):
    document = driver.app.document
    renderer = document.renderer
    original = driver.simulate()
    add_edits(driver, "Liquid.ABSLENGTH=1 m")
    edited = add_edits(driver, "Liquid.ABSLENGTH=1 mm")
    assert (edited.summary["overrides"], len(edited.hit)) == (["Liquid.ABSLENGTH=1 mm"], 0)
    assert document.renderer is renderer
    command = driver.app.simulation.settings.format_command(document.geometry, document.backend)
    assert "'--set=Liquid.ABSLENGTH=1 mm'" in command

    assert add_edits(driver, "Liquid.ABSLENGHT=1") is edited
    assert "did you mean 'ABSLENGTH'" in driver.app.notifications.error_text
    driver.app.overrides.clear_edits()
    driver.wait_for_tasks()
    assert driver.app.events.event.hit.tobytes() == original.hit.tobytes()


def test_constant_reloads_the_geometry_and_edits_survive(driver, tmp_path):
    text = driver.path.read_text().replace(
        "<define>", '<define><constant name="size" value="300"/>'
    )
    driver.path.write_text(text.replace('"300"', '"size"').replace('value="size"', 'value="300"'))
    driver.wait_for_reload()
    add_edits(driver, "Liquid.ABSLENGTH=1 km")
    event = add_edits(driver, "size=200")
    assert event.summary["overrides"] == ["size=200", "Liquid.ABSLENGTH=1 km"]
    assert abs(event.hit[:, 0, :3]).max() == pytest.approx(100)
    assert driver.app.document.renderer.geometry.overrides == ["size=200"]

    driver.app.overrides.save(tmp_path / "saved.json")
    saved = engine.apply_overrides(driver.path, tmp_path / "saved.json")
    assert saved.overrides == event.summary["overrides"]
    with pytest.raises(engine.InputError, match="already exists"):
        driver.app.overrides.save(tmp_path / "saved.json")


def test_dropped_properties_file_applies_to_maps_and_scans(driver, write_file):
    fields = {"materials": {"Liquid": {"ABSLENGTH": "1 um"}}}
    driver.open_file(write_file(json.dumps(fields), "properties.json"))
    driver.compute_map()
    assert driver.app.maps.has_unsaved_map
    driver.app.scans.update_settings(first_parameter="Liquid.ABSLENGTH=x1,x1e9")
    driver.app.scans.start(driver.app.simulation.settings)
    driver.wait_for_tasks()
    assert driver.app.scans.result["detected"].tolist() == [0, 50]
