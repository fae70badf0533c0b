"""Seeded random input for the real window: keys, mouse, widgets, reloads and live events."""

import logging
import random
import shutil
import tempfile
from collections import Counter
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np

from rayloupe import engine
from rayloupe.engine.live.client import Client
from rayloupe.engine.live.event_stream import EventStream
from rayloupe.viewer.desktop.glfw_window import wake_event_loop
from support.events import save_event
from support.gdml import format_physvol
from support.live_events import create_cerenkov_gensteps, create_point_gensteps
from support.optics import OpticalGeometryBuilder
from support.usage import measure_resource_usage
from support.window_driver import open_window_driver

VIEW = engine.View(
    eye=(200, 300, 700), look=(0, 0, 0), up=(0, 1, 0), cuts=((0, 0, 1, 0),), size=(200, 560)
)
INPUT_TEXTS = "0 1 2 -1 7 40 300 0.5 1e-9 1e30 nan 1,2,3 0,0,0 * Bead* a%s##b *SD shot.png".split()
# These would end the run, access files outside its directory, or start another program.
EXCLUDED_CONTROLS = ("Quit", "Stop##stream", "Open...", "Geant4", "ctrl+q", "ctrl+o")
KEY_SYMBOLS = {"home": "Home", "escape": "Escape"} | {f"f{n}": f"F{n}" for n in range(1, 13)}
EVENT_HISTORY_LENGTH = 3
ACTION_WEIGHTS = {
    "press_key": 20,
    "click_widget": 24,
    "fill_widget": 6,
    "drag_widget": 3,
    "show_panel": 8,
    "click_viewport": 6,
    "drag_viewport": 6,
    "scroll": 4,
    "move_camera": 2,
    "resize_window": 2,
    "edit_file": 4,
    "truncate_file": 1,
    "drop_file": 4,
    "send_event": 5,
    "write_event": 2,
    "paint_window": 3,
}


def create_tank_gdml(bead_count):
    """Return a water tank with detecting walls, and a row of overlapping glass beads."""
    builder = OpticalGeometryBuilder()
    water = builder.add_material("Liquid", RINDEX=[(600, 1.33), (300, 1.36)], ABSLENGTH=1000)
    bead = builder.add_block("Bead", builder.add_material("Glass", RINDEX=1.5), 22)
    row = (
        format_physvol(bead, (20 * n - 100, 60, -40), name=f"bead{n}") for n in range(bead_count)
    )
    return builder.create_detector_gdml(water, 300, *row)


class _ErrorLogHandler(logging.Handler):
    def __init__(self):
        super().__init__(logging.ERROR)
        self.messages = []

    def emit(self, record):
        self.messages.append(self.format(record))


class SoakRunner:
    """`internal_errors` lists the tracebacks that the window has logged."""

    def __init__(self, driver, client, seed, internal_errors):
        self.driver = driver
        self.app = driver.app
        self.internal_errors = internal_errors
        self.action_counts = Counter()
        self._client = client
        self._random = random.Random(seed)
        self._geometry_path = Path(self.app.document.geometry.name)
        self._initial_size = driver.window.platform_window.size
        self._initial_paths = set(Path().iterdir())

    def run_action(self):
        (action,) = self._random.choices(list(ACTION_WEIGHTS), ACTION_WEIGHTS.values())
        self.action_counts[action] += 1
        if self.app.ui.dialog_title:
            self._send("key Escape")
        getattr(self, action)()
        for _ in range(self._random.randrange(1, 4)):
            self.driver.window.platform_window.needs_redraw = True
            wake_event_loop()
            self.driver.window.step()

    def measure_usage(self):
        """Restore the initial file, events and view, so that only a leak changes the usage."""
        driver = self.driver
        app = self.app
        self._send("key Escape key Escape mousemove 1 1")
        self._geometry_path.write_text(create_tank_gdml(4))
        app.tasks.cancel_all()
        driver.drop(self._geometry_path)
        driver.wait_until(lambda: app.events.event is None or not app.files.is_loading)
        app.ui.accept_confirmation()
        driver.wait_until_settled()
        app.tasks.join_threads(60)
        for path in set(Path().iterdir()) - self._initial_paths:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        for bookmark in app.document.bookmarks.read():
            app.document.bookmarks.remove(bookmark.name)
        app.live.stream.is_following = True
        app.events.set_visible(True)
        for _ in range(EVENT_HISTORY_LENGTH):
            self._client.simulate(gensteps=create_point_gensteps(300))
        next(
            command
            for command in driver.window.layout.commands
            if command.title == "Reset the layout"
        ).action()
        driver.resize(*self._initial_size)
        app.viewport.restore_view(VIEW)
        app.player.pause()
        driver.wait_until_settled()
        driver.read_screen()
        return measure_resource_usage()

    def _send(self, command, *extra_arguments):
        self.driver.send(command, *extra_arguments, settle=False)

    def _format_viewport_move(self):
        width, height = self.app.viewport.view.size
        x, y = (self._random.uniform(-side / 2, side / 2) for side in (width, height))
        return "mousemove {:.0f} {:.0f}".format(*np.maximum(self.driver.to_screen(x, y), 0))

    def _format_widget_move(self):
        titles = {panel.title for panel in self.driver.window.layout.panels}
        excluded_positions = [
            position
            for label, position in self.driver.widgets
            if label.startswith(EXCLUDED_CONTROLS)
        ]
        positions = [
            position
            for label, position in self.driver.widgets
            if label not in titles
            and min(position) >= 0
            and all(np.abs(np.subtract(position, other)).max() > 12 for other in excluded_positions)
        ]
        return "mousemove {:.0f} {:.0f}".format(*self._random.choice(positions or [(1, 1)]))

    def press_key(self):
        keys = [
            command.key
            for command in self.driver.window.layout.commands
            if command.key not in ("", *EXCLUDED_CONTROLS)
        ]
        key = self._random.choice(keys)
        self._send(f"key {KEY_SYMBOLS.get(key, key)}")

    def click_widget(self):
        self._send(self._format_widget_move())
        self._send("click --delay 0 1")

    def fill_widget(self):
        self.click_widget()
        self.driver.window.draw()
        self._send("key ctrl+a type --delay 0 --", self._random.choice(INPUT_TEXTS))
        self._send("key Return")

    def drag_widget(self):
        self._send(self._format_widget_move())
        self._send("mousedown 1")
        self._send(f"mousemove_relative -- {self._random.randrange(-80, 80)} 0")
        self._send("mouseup 1")

    def show_panel(self):
        self._random.choice(self.driver.window.layout.panels).request_focus()

    def click_viewport(self):
        self._send(self._format_viewport_move())
        self._send(f"click --repeat {self._random.choice((1, 1, 2))} --delay 1 1")

    def drag_viewport(self):
        button = self._random.choice((1, 1, 2, 3))
        self._send(self._format_viewport_move())
        self._send(f"mousedown {button} {self._format_viewport_move()}")
        self._send(f"{self._format_viewport_move()} mouseup {button}")

    def scroll(self):
        notches = self._random.randrange(1, 12)
        button = self._random.choice((4, 5))
        self._send(f"{self._format_viewport_move()} click --repeat {notches} --delay 1 {button}")

    def move_camera(self):
        key = self._random.choice("wasdqe")
        self._send(f"keydown {key}")
        self._send(f"keyup {key}")

    def resize_window(self):
        width, height = (
            round(side * self._random.uniform(0.7, 1.1)) for side in self._initial_size
        )
        self._send(f"search --name rayloupe: windowsize {width} {height}")

    def edit_file(self):
        self._geometry_path.write_text(create_tank_gdml(self._random.randrange(10)))

    def truncate_file(self):
        self._geometry_path.write_text(create_tank_gdml(3)[: self._random.randrange(1500)])

    def drop_file(self):
        paths = [path for path in sorted(Path().iterdir()) if path.name[0] != "."]
        with self.app.notifications.catch_errors():
            self.app.files.open_files(str(self._random.choice(paths)))

    def send_event(self):
        count = self._random.randrange(1, 2000)
        gensteps = self._random.choice((create_point_gensteps, create_cerenkov_gensteps))(count)
        self._client.simulate(gensteps=gensteps, seed=count)

    def write_event(self):
        rng = np.random.default_rng(self._random.randrange(1 << 30))
        tracks, hits = rng.uniform(-150, 150, (2, rng.integers(1, 300), 4, 4))
        for directory in (f"incoming/{rng.integers(EVENT_HISTORY_LENGTH)}", "saved"):
            shutil.rmtree(directory, ignore_errors=True)
            save_event(Path(directory), tracks, hits[:, 0])

    def paint_window(self):
        self.driver.read_screen()


@contextmanager
def open_soak(backend, seed):
    """Yield a SoakRunner that works in a temporary directory. It needs a display."""
    handler = _ErrorLogHandler()
    log = logging.getLogger("rayloupe")
    log.addHandler(handler)
    try:
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            geometry_path = Path(directory, "tank.gdml")
            geometry_path.write_text(create_tank_gdml(4))
            Path("other.gdml").write_text(create_tank_gdml(9))
            Path("incoming").mkdir()
            np.save("light.npy", create_point_gensteps(500))
            geometry = engine.load(geometry_path)
            address = f"ipc://{directory}/.socket"
            sources = {"listen": address, "watch": "incoming", "history": EVENT_HISTORY_LENGTH}
            stream = EventStream(
                geometry, **sources, record=200, wake=wake_event_loop, backend=backend
            )
            with (
                stream,
                Client(address) as client,
                open_window_driver(geometry, backend, VIEW, samples=2, stream=stream) as driver,
            ):
                yield SoakRunner(driver, client, seed, handler.messages)
    finally:
        log.removeHandler(handler)
