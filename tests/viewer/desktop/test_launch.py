"""`view` and the `rayloupe view` command, in the real window."""

import gc
import queue
import tempfile
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rayloupe import engine, viewer
from rayloupe.engine import Grid
from rayloupe.viewer import cli
from support.window_driver import TIMEOUT_SECONDS

pytestmark = pytest.mark.usefixtures("display")
LOW = (-100, -100, -100)
HIGH = (100, 100, 100)


@pytest.fixture
def socket_path():
    with tempfile.TemporaryDirectory() as directory:  # a socket's path must be short
        yield Path(directory, "socket")


@pytest.mark.slow
def test_screenshot_after_frames_matches_render(run_cli, tmp_path, backend):
    flags = "--size", "200x150", "--frames", 8, "--backend", backend.name, "--screenshot"
    status, _, errors = run_cli("demo:small", *flags, tmp_path / "a.png")
    assert (status, backend.name in errors) == (0, True)
    expected = engine.render("demo:small", size=(200, 150), backend=backend).rgba
    assert (np.asarray(Image.open(tmp_path / "a.png")) == expected).all()
    run_cli(*flags, tmp_path / "muon.png")  # with no geometry, there is an event too
    assert (np.asarray(Image.open(tmp_path / "muon.png")) != expected).any(axis=2).mean() > 0.05


def test_view_closes_its_socket(display, backend, tank_path, socket_path, caplog):
    caplog.set_level("INFO", "rayloupe")
    viewer.view(tank_path, listen=f"ipc://{socket_path}", frames=2, size=(32, 32), backend=backend)
    assert f"taking events from ipc://{socket_path}" in caplog.text and not socket_path.exists()


def test_view_command_draws_a_grid_as_render_does(display, run_cli, tank_path, backend, tmp_path):
    Grid(np.arange(8.0).reshape(2, 2, 2), LOW, HIGH).save(grid := tmp_path / "grid")
    flags = f"--grid-as volume --hide * --size 200x170 --samples 1 --backend {backend.name}"
    common = tank_path, "--grid", grid, *flags.split()
    window_path = tmp_path / "seen.png"
    render_path = tmp_path / "rendered.png"
    assert run_cli("view", *common, "--frames", 1, "--screenshot", window_path)[0] == 0
    assert run_cli("render", *common, "-o", render_path)[0] == 0
    assert (np.asarray(Image.open(window_path)) == np.asarray(Image.open(render_path))).all()


@pytest.mark.slow
def test_default_command_plays_a_muon(display, backend, monkeypatch):
    from rayloupe.viewer.desktop.window import Window

    step = Window.step
    times = set()

    def step_and_check(window):
        step(window)
        if window.app.player.is_playing:
            times.add(window.app.viewport.view.time)
            assert window.app.events.event.summary["fates"]["SD"] > 0
        assert not window.app.notifications.error_text
        if len(times) > 2:
            window.app.quit_controller.request()
            window.app.ui.accept_confirmation()

    monkeypatch.setattr(Window, "step", step_and_check)
    with pytest.raises(SystemExit) as exit_info:
        cli.main(["--size=64x64", f"--backend={backend.name}"])
    assert (exit_info.value.code, len(times)) == (0, 3)


@pytest.fixture
def on_loading_frame(monkeypatch):
    """Return a function that sets a callback(platform_window, stage) for each loading frame."""
    from rayloupe.viewer.desktop import loading_screen

    draw = loading_screen.draw_loading_screen

    def set_callback(callback):
        def draw_and_call(platform_window, stage, seconds):
            draw(platform_window, stage, seconds)
            callback(platform_window, stage)

        monkeypatch.setattr(loading_screen, "draw_loading_screen", draw_and_call)

    return set_callback


@pytest.mark.slow
def test_window_is_drawn_during_the_load_and_releases_a_replaced_geometry(
    tank_path, on_loading_frame, monkeypatch
):
    from rayloupe.viewer.desktop.window import Window

    stages = queue.SimpleQueue()
    on_loading_frame(lambda _, stage: stages.put(stage))
    references = []

    def load_geometry():
        assert references or stages.get(timeout=TIMEOUT_SECONDS) == "Loading the geometry"
        geometry = engine.load(tank_path)
        references.append(weakref.ref(geometry))
        return geometry

    step = Window.step
    are_alive = []

    def reload_and_quit(window):
        window.app.files.reload()
        while not (window.app.document.revision and window.is_idle):
            step(window)
        gc.collect()
        are_alive.extend(reference() is not None for reference in references)
        window.app.quit_controller.request()

    monkeypatch.setattr(Window, "step", reload_and_quit)
    viewer.view(load_geometry, size=(32, 32), backend="cpu")
    assert are_alive == [False, True]


def test_closing_the_window_during_the_load_returns_at_once(tank_path, on_loading_frame):
    from rayloupe.viewer.desktop.glfw_window import glfw

    on_loading_frame(lambda window, _: glfw.set_window_should_close(window.handle, True))
    has_returned = threading.Event()

    def load_geometry():
        has_returned.wait(TIMEOUT_SECONDS)
        return engine.load(tank_path)

    assert viewer.view(load_geometry, size=(32, 32)).eye is None
    has_returned.set()
