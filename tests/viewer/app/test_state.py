import shlex

import numpy as np
import pytest

from rayloupe.engine import simulate
from rayloupe.engine.optics.sources.charged_track import Track
from support.gdml import create_gdml, format_box, format_physvol, format_volume


def test_changes_within_one_step_undo_together(driver):
    viewport = driver.app.viewport
    initial = driver.app.viewport.view
    viewport.update_view(edges=True)
    viewport.update_view(fov=30)
    viewport.begin_undo_step()
    viewport.update_view(shade="depth")
    viewport.undo()
    assert viewport.view == initial.but(edges=True, fov=30)
    viewport.undo()
    assert viewport.view == initial


def test_continuous_mode_runs_once_per_change(driver):
    driver.app.simulation.set_continuous(True)
    driver.wait_until(lambda: driver.app.events.event)
    driver.wait_for_tasks()
    driver.app.update()
    assert driver.app.simulation.active_task is None
    driver.app.simulation.update_settings(count=70)
    driver.wait_until(lambda: driver.app.events.event.summary["photons"] == 70)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_invalid_solid_is_omitted_and_blocks_only_calculations(driver, write_file):
    solids = [format_box("good", 10), '<orb name="bad" r="no_such_constant"/>']
    volumes = [format_volume("Good", "good"), format_volume("Bad", "bad")]
    path = write_file(
        create_gdml(solids, volumes, [format_physvol("Good"), format_physvol("Bad", (50, 0, 0))]),
        "bad.gdml",
    )
    driver.app.files.open_files(str(path))
    driver.wait_for_load()
    assert [item.name for item in driver.app.document.omitted_volumes] == ["Bad"]
    assert "Omitted volumes: 1" in driver.status
    assert driver.simulate(source="Torch", count=10) is None
    assert "Bad" in driver.app.notifications.error_text


@pytest.mark.filterwarnings("ignore:hit times reach")
def test_copied_command_keeps_float64_times_and_reemission(driver):
    track = Track((0, 0, 0), (0, 0, 90), time=1e12 + 0.125)
    event = driver.simulate(source="Track", track=track, reemission=True)
    document = driver.app.document
    settings = driver.app.simulation.settings
    arguments = shlex.split(settings.format_command(document.geometry, document.backend))
    assert "--reemission" in arguments
    (path,) = (text.partition("=")[2] for text in arguments if text.startswith("--gensteps="))
    repeated = simulate(driver.path, gensteps=path, backend="cpu", threads=1)
    assert len(event.hit) and np.array_equal(repeated.hit_time, event.hit_time)


def test_track_takes_the_charge_of_a_new_particle(driver):
    driver.app.simulation.update_track(beta=0.5)
    driver.app.simulation.update_track(particle="alpha", kinetic_energy=5.0)
    track = driver.app.simulation.settings.track
    assert (track.charge, track.beta, track.kinetic_energy) == (2, 1, 5)
