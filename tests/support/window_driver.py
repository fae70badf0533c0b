"""Drives the real window with X input events, and finds its widgets by their labels."""

import shutil
import subprocess
import tempfile
import time
import warnings
from contextlib import contextmanager

import numpy as np
import pytest

from rayloupe.engine import View
from rayloupe.engine.rendering.camera import Camera
from rayloupe.engine.rendering.image_api import get_renderer
from rayloupe.engine.rendering.view_resolution import resolve_view
from rayloupe.viewer.app.document import GeometryDocument
from rayloupe.viewer.app.event_state import EventEntry
from rayloupe.viewer.display.refinement import Refinement
from support.imgui_recorder import ImguiRecorder
from support.requirements import skip_or_fail

TIMEOUT_SECONDS = 90  # enough for the first kernel compilation


class WindowDriver(ImguiRecorder):
    """Positions are screen pixels. The window lies at the screen's top left corner."""

    def __init__(self, window, patch):
        super().__init__(patch)
        self.window = window
        self.app = window.app
        # Software rasterisation would dominate a test's time, so only `read_screen` paints.
        self._paint = window.paint
        self._swap_buffers = window.platform_window.swap_buffers
        window.paint = window.platform_window.swap_buffers = lambda: None
        self.send("mousemove 1 1")

    @property
    def view(self):
        return self.app.viewport.view

    @property
    def error_text(self):
        return self.app.notifications.error_text

    def get_panel(self, title):
        return next(panel for panel in self.window.layout.panels if panel.title == title)

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.error_text
            self.window.step()

    def wait_until_settled(self):
        self.wait_until(lambda: self.window.is_settled)

    def wait_for_reload(self):
        """Wait until the window has detected a changed file, and has finished reloading it."""
        self.wait_until(lambda: self.app.files.is_loading)
        self.wait_until_settled()

    def send(self, command, *extra_arguments, settle=True):
        subprocess.run(["xdotool", *command.split(), *extra_arguments], check=True)
        self.window.platform_window.poll_events(timeout=0.02)
        self.window.platform_window.needs_redraw = True
        self.window.step()
        if settle:
            self.wait_until_settled()

    def type(self, text):
        if line := text.removesuffix("\n"):
            self.send("type --delay 1 --", line)
        if line != text:
            self.send("key Return")

    def to_screen(self, x, y):
        """Convert an offset from the viewport's centre, with y upwards, to a screen position."""
        area = self.window.layout.area
        return area.left + area.width / 2 + x, area.top + area.height / 2 - y

    def project(self, point):
        camera = Camera.from_view(self.view)
        offset = np.subtract(point, camera.eye)
        size = camera.get_pixel_size(offset @ camera.forward)
        return self.to_screen(offset @ camera.right / size, offset @ camera.up / size)

    def hover(self, target, index=0):
        x, y = self.find_widget(target, index) if isinstance(target, str) else target
        self.send(f"mousemove {int(x)} {int(y)}")

    def click(self, target, index=0, *, button=1, times=1):
        """Click `target`, which is a label or a position."""
        self.hover(target, index)
        self._reset_double_click()
        self.send(f"click --repeat {times} --delay 1 {button}")

    def _reset_double_click(self):
        """Prevent two clicks in quick succession from counting as a double click."""
        from imgui_bundle import imgui

        imgui.get_io().mouse_clicked_time[:] = -1e9
        self.window.controls._last_click = -np.inf, (0, 0)

    def drag(self, start, end):
        self.hover(start)
        self._reset_double_click()
        self.send("mousedown 1")
        self.hover(tuple(np.add(start, end) / 2))
        self.hover(end)
        self.send("mouseup 1")

    def fill(self, label, text, index=0):
        self.click(label, index)
        self.send("key ctrl+a")
        self.type(f"{text}\n")

    def show_panel(self, title):
        self.click(title)

    def request_panel(self, title):
        """Bring a panel to the front even if its tab is scrolled out of view."""
        self.app.ui.request_panel(title)
        self.send("mousemove 2 2")

    def drop(self, *paths):
        """Call the drop callback directly, because xdotool cannot drag a file."""
        with self.app.notifications.catch_errors():
            self.window.input.drop_files([str(path) for path in paths])
        self.send("mousemove 1 1")

    def choose_menu_item(self, menu, *entries):
        for label in (menu, *entries):
            self.click(label)

    def resize(self, width, height):
        self.send(f"search --name rayloupe: windowsize {width} {height}")

    def read_screen(self):
        """Return the whole window, including the panels, as (H, W, 3) uint8."""
        from rayloupe.viewer.gl.objects import read_pixels

        self.window.draw()
        self._swap_buffers()  # resizes the framebuffer to the window
        self._paint()
        return read_pixels(self.window.platform_window.size)[..., :3]

    def read_viewport(self):
        area = self.window.layout.area
        rows = slice(area.top, area.top + area.height)
        columns = slice(area.left, area.left + area.width)
        return self.read_screen()[rows, columns]


@contextmanager
def _set_pixel_ratio(pixel_ratio):
    if pixel_ratio == 1:
        yield
        return
    if not shutil.which("xprop"):
        skip_or_fail("setting the pixel ratio needs xprop")
    resource = ["xprop", "-root", "-f", "RESOURCE_MANAGER", "8s"]
    subprocess.run(
        [*resource, "-set", "RESOURCE_MANAGER", f"Xft.dpi: {96 * pixel_ratio}"], check=True
    )
    try:
        yield
    finally:
        subprocess.run([*resource, "-remove", "RESOURCE_MANAGER"], check=True)


@contextmanager
def open_window_driver(
    geometry, backend, view=None, *, event=None, pixel_ratio=1, samples=8, **options
):
    """Yield a WindowDriver. It needs the `display` fixture, and fails on an internal error."""
    from rayloupe.viewer.desktop.window import open_window

    # No local variable references the renderer, so tests can check that the window releases it.
    document = GeometryDocument(get_renderer(geometry, backend, None))
    view = resolve_view(document.renderer, view or View(size=(320, 640)))
    with (
        tempfile.TemporaryDirectory() as directory,
        pytest.MonkeyPatch.context() as patch,
        _set_pixel_ratio(pixel_ratio),
        warnings.catch_warnings(),
    ):
        warnings.showwarning = lambda *_: None  # tests read them from the status bar
        patch.setenv("XDG_STATE_HOME", directory)
        patch.setenv("XDG_DATA_HOME", directory)
        options |= {"is_size_in_pixels": pixel_ratio == 1, "vsync": False}
        entry = event and EventEntry(event)
        with open_window(document, view, Refinement(samples), event=entry, **options) as window:
            driver = WindowDriver(window, patch)
            yield driver
            assert "internal error in rayloupe" not in driver.error_text
