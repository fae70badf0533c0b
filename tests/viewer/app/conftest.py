import threading
import time

import numpy as np
import pytest

from rayloupe.engine import View
from rayloupe.engine.rendering.image_api import get_renderer
from rayloupe.engine.rendering.view_resolution import resolve_view
from rayloupe.viewer.app import simulation_settings
from rayloupe.viewer.app.commands import create_general_commands, create_selection_commands
from rayloupe.viewer.app.controls import Controls
from rayloupe.viewer.app.document import GeometryDocument
from rayloupe.viewer.app.state import AppState

TIMEOUT_SECONDS = 120
VIEW = View(eye=(0, 0, 700), look=(0, 0, 0), up=(0, 1, 0), cuts=(), size=(16, 12))


class AppDriver:
    """Runs an AppState without a window. Screenshots yield until `can_render` is set."""

    def __init__(self, path):
        self.path = path
        self.can_render = True
        renderer = get_renderer(path, "cpu", 1)
        self.app = AppState(
            GeometryDocument(renderer), resolve_view(renderer, VIEW), self._render_image
        )
        self.app.simulation.update_settings(source="Torch", count=50, record=5)
        self.app.maps.update_settings(
            box=((-9, -9, -9), (9, 9, 9)),
            covers_everything=False,
            voxels=(2, 1, 1),
            photons=10,
            wavelength=420,
        )
        self._controls = Controls(
            self.app, [*create_general_commands(self.app), *create_selection_commands(self.app)]
        )

    def _render_image(self, renderer, view, event):
        while not self.can_render:
            yield 0.5
        return np.full((view.size[1], view.size[0], 4), 255, np.uint8)

    @property
    def status(self):
        return self.app.notifications.status.text

    @property
    def should_exit(self):
        return self.app.quit_controller.should_exit

    def press(self, *keys):
        for key in keys:
            self._controls.press_key(key, 0.0)

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.app.notifications.error_text
            time.sleep(0.002)
            self.app.update()

    def wait_for_tasks(self):
        self.wait_until(lambda: not self.app.tasks.active_tasks)

    def wait_for_load(self):
        self.wait_until(lambda: not self.app.files.is_loading)

    def wait_for_reload(self):
        self.wait_until(lambda: self.app.files.is_loading)
        self.wait_for_tasks()

    def finish_flight(self):
        """Complete any camera flight, without waiting for its real duration."""
        self.wait_for_tasks()
        for now in (1.0, 1000.0):
            self.app.viewport.advance_flight(now)

    def open_file(self, path):
        with self.app.notifications.catch_errors():
            self.app.files.open_files(str(path))
        self.finish_flight()

    def simulate(self, **changes):
        self.app.simulation.update_settings(**changes)
        self.app.simulation.run()
        self.wait_for_tasks()
        return self.app.events.event

    def compute_map(self):
        self.app.maps.start(self.app.simulation.settings)
        self.wait_for_tasks()


@pytest.fixture
def driver(tank_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    driver = AppDriver(tank_path)
    yield driver
    driver.app.close()
    driver.app.tasks.join_threads(TIMEOUT_SECONDS)
    assert "internal error" not in driver.app.notifications.error_text


@pytest.fixture
def simulation_gate(driver, monkeypatch):
    """An event that every simulation waits for before it starts."""
    gate = threading.Event()
    simulate = simulation_settings.simulate

    def simulate_after_gate(*arguments, **options):
        gate.wait(TIMEOUT_SECONDS)
        return simulate(*arguments, **options)

    monkeypatch.setattr(simulation_settings, "simulate", simulate_after_gate)
    yield gate
    gate.set()
