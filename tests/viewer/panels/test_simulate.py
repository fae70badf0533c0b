"""The Simulate panel, in the real window."""

import os
import subprocess
import threading

import numpy as np
import pytest
from imgui_bundle import imgui

from rayloupe.engine import load_event, simulate
from rayloupe.engine.optics.sources.charged_track import Track, track_gensteps
from rayloupe.viewer import cli
from support.requirements import skip_or_fail

pytestmark = pytest.mark.slow

SIMULATION_THREAD_NAME = "Simulating"


def get_event_array(driver, name):
    return driver.app.document.backend.to_host(getattr(driver.app.events.event, name))


def get_emission_points(driver):
    return get_event_array(driver, "record")[:, 0, 0, :3]


def get_settings(driver):
    return driver.app.simulation.settings


def configure_simulation(driver, **changes):
    driver.app.simulation.update_settings(**{"count": 2000, "record": 100} | changes)
    driver.show_panel("Simulate")


def split_in_shell(command):
    """Return the arguments into which a real shell splits `command`."""
    script = f'rayloupe() {{ printf "%s\\0" "$@"; }}; {command}'
    return subprocess.check_output(["sh", "-c", script], text=True).split("\0")[:-1]


def assert_copied_command_reproduces_event(driver, event_directory):
    driver.click("Copy the command")
    with pytest.raises(SystemExit) as exit_info:
        cli.main(split_in_shell(imgui.get_clipboard_text()))
    assert exit_info.value.code == 0
    reproduced = load_event(event_directory)
    assert reproduced.summary["fates"] == driver.app.events.event.summary["fates"]
    assert reproduced.summary["fates"]["SD"] > 0
    for name in ("genstep", "hit", "record", "sensor_time"):
        assert getattr(reproduced, name).tobytes() == get_event_array(driver, name).tobytes()


def test_torch_emits_from_the_clicked_point(tank_driver, tmp_path):
    before = tank_driver.read_viewport()
    configure_simulation(tank_driver)
    tank_driver.click("Torch")
    tank_driver.fill("Count", "3e3")
    tank_driver.fill("Seed", str(2**64 - 1))
    tank_driver.click("Place")
    tank_driver.click(tank_driver.project((40, -60, 0)))
    assert get_emission_points(tank_driver) == pytest.approx(
        np.tile((40, -60, 0), (100, 1)), abs=1.5
    )
    assert (tank_driver.app.events.event.summary["seed"], tank_driver.app.ui.tool) == (
        2**64 - 1,
        None,
    )
    assert tank_driver.has_text("3,000 photons")
    assert tank_driver.app.player.is_playing
    assert (tank_driver.read_viewport() != before).any()
    assert_copied_command_reproduces_event(tank_driver, tmp_path / "event")


def test_track_is_placed_with_two_clicks(tank_driver, tmp_path):
    configure_simulation(tank_driver, seed=5, event_number=3)
    tank_driver.send("key ctrl+m")
    tank_driver.click(tank_driver.project((-50, 100, 0)))
    tank_driver.click(tank_driver.project((50, -100, 0)))
    x, y, _ = get_emission_points(tank_driver).T
    assert y == pytest.approx(-2 * x, abs=4) and np.ptp(y) > 150
    assert_copied_command_reproduces_event(tank_driver, tmp_path / "event")


def test_dropped_gensteps_and_photons_are_simulated(tank_driver, tmp_path):
    configure_simulation(tank_driver)
    gensteps = track_gensteps(
        tank_driver.app.document.geometry, Track((0, 0, 0), (0, 0, 90)), count=700
    )
    np.save(tmp_path / "-some steps.npy", gensteps)
    tank_driver.drop(tmp_path / "-some steps.npy")
    assert tank_driver.app.events.event.summary["photons"] == 700
    np.save(tmp_path / "photons.npy", get_event_array(tank_driver, "record")[:40, 0])
    tank_driver.drop(tmp_path / "photons.npy")
    assert tank_driver.app.events.event.summary["photons"] == 40
    assert_copied_command_reproduces_event(tank_driver, tmp_path / "event")


def test_continuous_mode_follows_a_dragged_source(tank_driver):
    configure_simulation(tank_driver, source="Torch")
    tank_driver.click("Continuous")
    tank_driver.hover(tank_driver.project((0, 0, 0)))
    tank_driver.send("mousedown 1")
    for x in (30, -50):
        tank_driver.hover(tank_driver.project((x, 20, 0)))
        assert get_emission_points(tank_driver)[0] == pytest.approx((x, 20, 0), abs=2)
    tank_driver.send("mouseup 1")


def test_window_stays_responsive_and_cancel_stops_the_run(tank_driver):
    configure_simulation(tank_driver, source="Torch", count=10**12, hits="counts")
    tank_driver.send("key ctrl+g", settle=False)
    task = tank_driver.app.simulation.active_task
    tank_driver.wait_until(
        lambda: task.progress and any(name == "Cancel" for name, _ in tank_driver.widgets)
    )
    x, y = map(int, tank_driver.find_widget("Cancel"))
    tank_driver.send(f"mousemove {x} {y}", settle=False)
    tank_driver.send("click 1")
    tank_driver.wait_until(
        lambda: all(thread.name != SIMULATION_THREAD_NAME for thread in threading.enumerate())
    )
    assert (tank_driver.app.events.event, tank_driver.error_text) == (None, "")


def test_volume_torch_with_a_spectrum_reaches_the_command(tank_driver, write_file, tmp_path):
    table_path = write_file("nm,intensity\n440,1\n450,2\n", "led.csv")
    configure_simulation(tank_driver, source="Torch")
    tank_driver.click("Volume", index=-1)  # not the menu
    tank_driver.fill("Volumes", "Tank", index=-1)
    tank_driver.fill("Spectrum", str(table_path))
    tank_driver.click("Run")
    assert np.ptp(get_emission_points(tank_driver), axis=0) == pytest.approx(300, rel=0.1)
    assert get_event_array(tank_driver, "hit")[:, 2, 3] == pytest.approx(445, abs=5)
    assert_copied_command_reproduces_event(tank_driver, tmp_path / "event")


def test_invalid_settings_are_reported_and_keep_the_event(tank_driver, tmp_path):
    configure_simulation(tank_driver, source="Torch")
    tank_driver.click("Save")
    event = tank_driver.app.events.event
    assert tank_driver.app.events.directory == str(tmp_path / "event")
    tank_driver.click("Save")
    assert "holds an earlier event" in tank_driver.error_text
    tank_driver.click("Dismiss")
    tank_driver.fill("Count", "1.5%s")
    assert "'1.5%s'" in tank_driver.error_text and get_settings(tank_driver).count == 2000
    tank_driver.fill("Min wavelength, nm", "-4")
    tank_driver.click("Run")
    assert "must be positive" in tank_driver.error_text and tank_driver.app.events.event is event
    tank_driver.fill("Min wavelength, nm", "400")
    configure_simulation(tank_driver, count=10**11, record=10**11)
    tank_driver.click("Run")
    assert "memory to record" in tank_driver.error_text and tank_driver.app.events.event is event
    configure_simulation(tank_driver)
    tank_driver.click("Run")
    assert tank_driver.error_text == "" and tank_driver.app.events.event is not event


def test_more_options_reach_the_simulation_and_the_command(tank_driver, tmp_path):
    configure_simulation(tank_driver, source="Photons", file="photons.npy", record=10)
    torch = {"shape": "point", "position": (0, 0, 0), "wavelength": 420, "count": 500}
    np.save(
        "photons.npy",
        simulate(tank_driver.app.document.geometry, torch=torch, record=500).record[:, 0],
    )
    tank_driver.click("More options")
    field_texts = {
        "Event number": "4",
        "Sensors": "Wall*; W?lls",
        "Max steps": "50",
        "Slice": "200",
    }
    for label, text in field_texts.items():
        tank_driver.fill(label, text)
    tank_driver.click("Slice", button=5, times=20)  # scrolls to the end
    for label in ("Count histories", "Counts", "Delta"):
        tank_driver.click(label)
    tank_driver.fill("Time bins", "7")
    tank_driver.click("Run")
    assert tank_driver.app.events.event.sensor_time.shape[1] == 9
    assert_copied_command_reproduces_event(tank_driver, tmp_path / "event")


def test_geant4_source_simulates_the_particle(tank_driver, tmp_path):
    if not (prefix := os.environ.get("RAYLOUPE_TEST_GEANT4")):
        skip_or_fail(
            "set RAYLOUPE_TEST_GEANT4 to the prefix of Geant4, such as .ci/geant4 installs"
        )
    configure_simulation(tank_driver, data=prefix)
    tank_driver.click("Geant4")
    tank_driver.fill("Particle", "e-")
    tank_driver.fill("Energy", "5 MeV")
    tank_driver.click("Run")
    assert tank_driver.error_text == ""
    assert tank_driver.app.events.event.summary["geant4"]["particle"] == "e-"
    assert_copied_command_reproduces_event(tank_driver, tmp_path / "event")
