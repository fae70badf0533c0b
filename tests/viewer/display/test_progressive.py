"""Progressive display, in the real window."""

from contextlib import ExitStack

import numpy as np
import pytest

from rayloupe import engine, viewer
from support.events import save_event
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


@pytest.mark.slow
def test_display_matches_render_after_orbit_and_resize(open_without_panels, backend, egl, tmp_path):
    rng = np.random.default_rng(0)
    event = engine.load_event(
        save_event(
            tmp_path, rng.uniform(-4000, 4000, (900, 4, 4)), rng.uniform(-4000, 4000, (50, 4))
        )
    )
    view = engine.render("demo:small", size=(640, 480), samples=1).view
    with open_window_driver("demo:small", backend, view, event=event) as driver:
        driver.drag(driver.to_screen(0, 0), driver.to_screen(30, -20))
        driver.send("key h")
        driver.resize(501, 333)
        displayed = driver.read_screen()
        view = driver.view
    assert view.size == (501, 333)
    assert (
        displayed == viewer.render("demo:small", view, event=event, backend=backend).rgba[..., :3]
    ).all()
