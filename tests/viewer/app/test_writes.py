"""A task that writes a file ends with the file, or with a message."""

import threading
from pathlib import Path

import pytest

from rayloupe.bookmarks import view_in_picture
from rayloupe.engine import InputError, load_event, load_grid
from rayloupe.engine.grids.light_map import LightMap
from support.gdml import create_single_solid_gdml, format_box


@pytest.fixture(params=["reload", "open"])
def replace_geometry(request, driver, write_file):
    def replace_geometry():
        revision = driver.app.document.revision
        if request.param == "reload":
            driver.press("f5")
        else:
            driver.app.files.open_files(
                str(write_file(create_single_solid_gdml(format_box("s", 10)), "other.gdml"))
            )
        driver.wait_for_load()
        driver.app.ui.accept_confirmation()
        assert driver.app.document.revision == revision + 1

    return replace_geometry


def test_screenshot_survives_geometry_change(driver, replace_geometry):
    view = driver.app.viewport.view
    driver.can_render = False
    driver.press("p")
    replace_geometry()
    driver.can_render = True
    driver.wait_for_tasks()
    assert view_in_picture("rayloupe-001.png") == view


def test_repeated_screenshots_each_write_their_own_view(driver):
    driver.can_render = False
    driver.press("p", "m", "p", "m", "p")
    driver.can_render = True
    driver.wait_for_tasks()
    shades = [view_in_picture(f"rayloupe-00{number}.png").shade for number in (1, 2, 3)]
    assert shades == ["material", "normal", "depth"]


def test_screenshot_does_not_replace_the_geometry(driver):
    Path("link.png").symlink_to(driver.path)
    with pytest.raises(InputError, match="input"):
        driver.app.screenshots.save(path=Path("link.png"))


def test_event_save_survives_geometry_change(driver, simulation_gate, replace_geometry):
    driver.app.simulation.save()
    replace_geometry()
    simulation_gate.set()
    driver.wait_for_tasks()
    assert load_event("event").summary["photons"] == 50
    assert "Saved in" in driver.status
    assert (driver.app.events.event is None) == bool(driver.app.document.open_count)


def test_event_save_survives_later_saves_and_runs(driver, simulation_gate):
    simulation = driver.app.simulation
    simulation.save()
    simulation.update_settings(count=60, output="second")
    simulation.save()
    simulation.run()
    simulation_gate.set()
    driver.wait_for_tasks()
    assert [load_event(name).summary["photons"] for name in ("event", "second")] == [50, 60]


def test_map_save_survives_geometry_change_and_second_save(driver, replace_geometry, monkeypatch):
    gate = threading.Event()
    save = LightMap.save
    monkeypatch.setattr(LightMap, "save", lambda *a, **k: gate.wait(120) and save(*a, **k))
    driver.compute_map()
    for output in ("a.npy", "b.npy"):
        driver.app.maps.update_settings(output=output)
        driver.app.maps.save()
    replace_geometry()
    gate.set()
    driver.wait_for_tasks()
    assert load_grid("a.npy").shape == load_grid("b.npy").shape == (2, 1, 1)


def test_failed_write_stays_reported_after_reload_and_other_errors(driver):
    driver.app.screenshots.save(path=Path("missing/a.png"))
    driver.wait_for_tasks()
    driver.app.notifications.show_error("unrelated")
    driver.press("f5")
    driver.wait_for_tasks()
    assert driver.app.notifications.error_text.startswith("The screenshot was not saved")
    assert "unrelated" not in driver.app.notifications.error_text


def test_stopped_save_is_reported_and_writes_nothing(driver, simulation_gate):
    driver.app.simulation.save()
    driver.app.simulation.active_task.cancel()
    simulation_gate.set()
    driver.wait_for_tasks()
    assert "stopped, not written" in driver.status
    assert not Path("event").exists()


def test_reload_reports_a_stopped_simulation(driver, simulation_gate):
    driver.app.simulation.run()
    driver.press("f5")
    driver.wait_for_load()
    assert "Stopped: Simulating" in driver.status


def test_shutdown_logs_an_interrupted_write(driver, caplog):
    driver.can_render = False
    driver.press("p")
    driver.app.tasks.cancel_all()
    assert "screenshot: interrupted" in caplog.text
