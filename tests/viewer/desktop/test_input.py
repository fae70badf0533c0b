"""Keyboard and mouse input, in the real window."""

from contextlib import ExitStack

import numpy as np
import pytest
from PIL import Image

from rayloupe import engine
from rayloupe.engine.rendering.camera import Camera
from support.gdml import create_single_solid_gdml, format_box
from support.window_driver import open_window_driver

pytestmark = pytest.mark.usefixtures("display")
VIEW = engine.View(eye=(0, 0, 1000), look=(0, 0, 0), up=(0, 1, 0), cuts=(), size=(640, 480))


@pytest.fixture
def open_without_panels(backend):
    with ExitStack() as stack:

        def open_without_panels(geometry, **options):
            driver = stack.enter_context(
                open_window_driver(geometry, backend, VIEW, panels=False, **options)
            )
            driver.send("mousemove 400 300")
            return driver

        yield open_without_panels


@pytest.fixture
def cube(load_gdml):
    return load_gdml(create_single_solid_gdml(format_box("s", 400)))


@pytest.mark.slow
def test_drag_orbits_about_the_point_under_the_cursor(open_without_panels, cube):
    driver = open_without_panels(cube)
    pivot = Camera.from_view(VIEW).unproject_pixel(80.5, -60.5, 800)
    driver.send("mousedown 1 mousemove 480 300 mouseup 1")
    camera = Camera.from_view(driver.view)
    assert camera.forward == pytest.approx([0.5, 0, -np.sqrt(0.75)])
    assert camera.unproject_pixel(80.5, -60.5, 800) == pytest.approx(pivot, abs=0.01)


@pytest.mark.slow
def test_right_drag_pans_and_f_resets_the_view(open_without_panels, cube):
    driver = open_without_panels(cube)
    driver.send("mousedown 3 mousemove 450 280 mouseup 3")
    pixel = Camera.from_view(VIEW).get_pixel_size(800)
    assert driver.view.eye == pytest.approx((-50 * pixel, -20 * pixel, 1000))
    driver.send("key f")
    assert driver.view == VIEW


@pytest.mark.slow
def test_scroll_zooms_to_the_cursor_and_stops_at_the_surface(open_without_panels, cube):
    driver = open_without_panels(cube)
    driver.send("click --repeat 60 --delay 1 4")
    assert driver.view.eye == pytest.approx(
        Camera.from_view(VIEW).unproject_pixel(80.5, -60.5, 800), abs=0.01
    )
    assert 200 < driver.view.eye[2] < 200.01


@pytest.mark.slow
def test_keys_move_the_camera_and_run_commands(open_without_panels, cube, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    driver = open_without_panels(cube)
    driver.send("keydown w keydown d", settle=False)
    driver.send("keyup w keyup d")
    x, y, z = driver.view.eye
    assert (x > 0, y, z < 1000) == (True, 0, True)
    driver.send("key f")
    driver.send("key o c m p")
    assert (driver.view.shade, driver.view.cuts) == ("normal", ((0, 0, 1, 0),))
    assert driver.view.ortho == pytest.approx(2000 * np.tan(np.radians(22.5)))
    assert Image.open("rayloupe-001.png").size == VIEW.size
    driver.send("key Escape Escape Escape")
    assert not driver.window.should_exit
    driver.send("key ctrl+q")
    assert driver.window.should_exit


@pytest.mark.slow
def test_no_frame_is_drawn_without_input(open_without_panels, cube):
    window = open_without_panels(cube).window
    frames = []
    window.draw = lambda: frames.append(1)
    window.step()
    window.step()
    assert not frames
