"""Quitting, and other actions that could discard an unsaved event or map."""

from pathlib import Path

import pytest

from rayloupe.engine import load_event, simulate
from rayloupe.viewer.app.event_state import REPLACEMENT_NOTE
from support.gdml import create_single_solid_gdml, format_box


@pytest.fixture
def stored_event(driver):
    torch = {"shape": "point", "position": (0, 0, 0), "wavelength": 420, "count": 7}
    simulate(driver.path, torch=torch, output="stored", backend="cpu", threads=1)
    return "stored"


def test_escape_never_quits(driver):
    driver.press(*["escape"] * 5)
    driver.app.update()
    assert not driver.should_exit


def test_quit_is_immediate_with_nothing_unsaved(driver, stored_event):
    driver.app.files.open_files(stored_event)
    driver.wait_for_tasks()
    driver.press("ctrl+q")
    assert driver.should_exit


@pytest.mark.parametrize(("method", "noun"), [("simulate", "event"), ("compute_map", "map")])
def test_quit_asks_about_an_unsaved_result(driver, method, noun):
    getattr(driver, method)()
    driver.press("ctrl+q", "ctrl+q")
    assert f"{noun} is not saved" in driver.app.ui.confirmation.message
    driver.app.ui.close_dialog()
    driver.app.update()
    assert not driver.should_exit
    driver.press("ctrl+q")
    driver.app.ui.accept_confirmation()
    assert driver.should_exit


def test_quit_waits_for_writes_and_then_does_not_ask(driver):
    driver.simulate()
    driver.compute_map()
    driver.app.simulation.save()
    driver.app.maps.save()
    driver.press("p", "ctrl+q")
    assert not driver.should_exit
    driver.wait_until(lambda: driver.should_exit)
    assert load_event("event").summary["photons"] == 50
    assert Path("map.npy").exists() and Path("rayloupe-001.png").exists()


def test_failed_write_cancels_quit(driver):
    driver.app.screenshots.save(path=Path("missing/a.png"))
    driver.press("ctrl+q")
    driver.wait_for_tasks()
    driver.app.update()
    assert not driver.should_exit
    assert "not saved" in driver.app.notifications.error_text


def test_escape_cancels_a_waiting_quit(driver):
    driver.press("p", "ctrl+q", "escape")
    driver.wait_for_tasks()
    assert not driver.should_exit and Path("rayloupe-001.png").exists()


def test_opening_a_geometry_asks_and_keeps_the_event_if_declined(driver, write_file):
    event = driver.simulate()
    driver.app.files.open_files(
        str(write_file(create_single_solid_gdml(format_box("s", 10)), "other.gdml"))
    )
    driver.wait_for_load()
    assert driver.app.ui.confirmation.accept_label == "Discard and open"
    driver.app.ui.close_dialog()
    assert driver.app.events.event is event and driver.app.document.open_count == 0


def test_reload_keeps_unsaved_results_without_asking(driver):
    event = driver.simulate()
    driver.compute_map()
    driver.press("f5")
    driver.wait_for_load()
    assert driver.app.events.event is event and driver.app.maps.has_unsaved_map
    assert driver.app.ui.confirmation is None


def test_replaced_event_is_reported_and_can_be_restored(driver):
    first = driver.simulate()
    driver.simulate(seed=1)
    assert REPLACEMENT_NOTE in driver.status
    driver.app.events.restore_replaced()
    assert driver.app.events.event is first


def test_event_replaced_by_a_file_still_counts_as_unsaved(driver, stored_event):
    driver.simulate()
    driver.app.files.open_files(stored_event)
    driver.wait_for_tasks()
    assert REPLACEMENT_NOTE in driver.status
    assert driver.app.events.has_unsaved_event


def test_reference_event_counts_as_unsaved(driver):
    driver.simulate()
    driver.app.events.use_as_reference()
    driver.app.simulation.update_settings(seed=1)
    driver.app.simulation.save()
    driver.wait_for_tasks()
    assert driver.app.events.has_unsaved_event


def test_new_map_asks_before_it_replaces_an_unsaved_one(driver):
    driver.compute_map()
    driver.app.maps.start(driver.app.simulation.settings)
    assert driver.app.maps.active_task is None
    driver.app.ui.accept_confirmation()
    assert driver.app.maps.active_task is not None


def test_closed_map_stays_unsaved_and_can_be_shown_and_saved(driver):
    maps = driver.app.maps
    driver.compute_map()
    maps.show_grid(None)
    assert maps.has_unsaved_map
    maps.show_computed_map()
    maps.save()
    driver.wait_for_tasks()
    assert not maps.has_unsaved_map
