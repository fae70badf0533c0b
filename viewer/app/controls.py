"""Maps key and mouse events to camera movements, commands and clicks."""

import math
from dataclasses import dataclass

import numpy as np

from ...engine.core.arrays import Array
from . import navigation
from .commands import Command
from .navigation import Handle, Pixel
from .selection import VolumeActions
from .state import AppState

ZOOM_PER_NOTCH = 1.25
MAX_NOTCHES = 20  # per scroll event
RADIANS_PER_HEIGHT = math.pi  # for a drag across the viewport's height
FAST_SPEED_FACTOR = 4.0  # with shift held
DRAG_THRESHOLD = 3.0  # points that the cursor may move during a click
DOUBLE_CLICK_SECONDS = 0.4
WHEEL_PAUSE_SECONDS = 0.6  # after which scrolling begins a new undo step
MAX_FLIGHT_STEP_SECONDS = 5.0
FLIGHT_DIRECTIONS = {  # (right, up, forward)
    "d": (1, 0, 0),
    "a": (-1, 0, 0),
    "e": (0, 1, 0),
    "q": (0, -1, 0),
    "w": (0, 0, 1),
    "s": (0, 0, -1),
}
GESTURES = {
    "Drag": "Orbit; steer in flight",
    "Right drag": "Pan",
    "Wheel": "Zoom to the cursor",
    "Click": "Select, or place a measuring point",
    "Double click": "Fly to a volume",
    "W A S D Q E": "Fly; faster with shift",
    "1 to 9": "Fly to a bookmark",
    "Esc": "Leave a dialog, a tool or the selection",
}


@dataclass
class _Drag:
    button: str
    is_pan: bool
    start_pixel: Pixel
    last_pixel: Pixel
    handle: Handle | None
    anchor: Array | None = None  # the world point under `start_pixel`, once past DRAG_THRESHOLD


class Controls:
    """Receives input events that imgui has not captured. Times are in seconds."""

    def __init__(self, app: AppState, commands: list[Command]) -> None:
        self._document = app.document
        self._viewport = app.viewport
        self._ui = app.ui
        self._picker = app.picker
        self.cursor: Pixel | None = None  # while it is over the viewport
        self.handles: list[Handle] = []
        self.pixel_ratio = 1.0  # pixels per point
        self._commands = {command.key: command for command in commands}
        self._held_keys: set[str] = set()
        self._last_flight_time = self._last_scroll_time = 0.0
        self._drag: _Drag | None = None
        self._last_click: tuple[float, Pixel] = -math.inf, (0, 0)

    @property
    def is_flying(self) -> bool:
        return not self._held_keys.isdisjoint(FLIGHT_DIRECTIONS)

    @property
    def is_dragging(self) -> bool:
        return self._drag is not None

    def advance_flight(self, now: float) -> None:
        """Move the camera for the time that the flight keys have been held."""
        seconds = min(now - self._last_flight_time, MAX_FLIGHT_STEP_SECONDS)
        self._last_flight_time = now
        if self.is_flying:
            keys = self._held_keys & FLIGHT_DIRECTIONS.keys()
            heading = np.sum([FLIGHT_DIRECTIONS[key] for key in keys], axis=0)
            speed = FAST_SPEED_FACTOR if "shift" in self._held_keys else 1.0
            view = navigation.fly_view(self._viewport.view, speed * heading, seconds)
            self._viewport.set_view(view)

    def press_key(self, key: str, now: float) -> None:
        self.advance_flight(now)
        if key in self._commands:
            self._commands[key].action()
        else:
            self._held_keys.add(key)

    def release_key(self, key: str, now: float) -> None:
        self.advance_flight(now)
        self._held_keys.discard(key)

    def press_button(self, button: str, pixel: Pixel) -> None:
        is_pan = button != "left" or "shift" in self._held_keys
        handle = None if is_pan else self._find_handle(pixel)
        self._drag = _Drag(button, is_pan, pixel, pixel, handle)

    def move_cursor(self, pixel: Pixel) -> None:
        if (drag := self._drag) is None:
            return
        if drag.handle:
            x, y = np.add(drag.handle.pixel, pixel) - drag.start_pixel
            drag.handle.on_drag((x, y))
            return
        view = self._viewport.view
        if drag.anchor is None:
            if self._is_near(pixel, drag.start_pixel):
                return
            drag.anchor = navigation.find_point_under(
                self._document.renderer, view, drag.start_pixel
            )
            view = navigation.focus_view(view, drag.anchor)
        right, up = pixel[0] - drag.last_pixel[0], pixel[1] - drag.last_pixel[1]
        drag.last_pixel = pixel
        if drag.is_pan or view.slice:
            self._viewport.set_view(navigation.pan_view(view, drag.anchor, right, up))
            return
        rate = RADIANS_PER_HEIGHT / view.size[1]
        pivot = np.array(view.eye) if self.is_flying else drag.anchor  # in flight, a drag steers
        self._viewport.set_view(navigation.orbit_view(view, pivot, -rate * right, rate * up))

    def release_button(self, button: str, earliest: float, latest: float) -> None:
        """End a drag, or handle a click.

        The time of the release is known only to lie between `earliest` and `latest`. Using both
        bounds prevents a slow frame from splitting a double click into two clicks.
        """
        drag = self._drag
        if drag is None or drag.button != button:
            return
        self._drag = None
        if drag.is_pan or drag.handle or drag.anchor is not None:
            return
        last_time, last_pixel = self._last_click
        pixel = drag.start_pixel
        is_double = earliest - last_time < DOUBLE_CLICK_SECONDS and self._is_near(last_pixel, pixel)
        click_time = -math.inf if is_double else latest  # a third click starts a new sequence
        self._last_click = click_time, pixel
        if self._ui.tool:
            self._ui.tool.on_click(pixel)
        else:
            self._select_volume(pixel, frame=is_double)

    def scroll(self, notches: float, pixel: Pixel, now: float) -> None:
        if now - self._last_scroll_time > WHEEL_PAUSE_SECONDS:
            self._viewport.begin_undo_step()
        self._last_scroll_time = now
        view = self._viewport.view
        factor = ZOOM_PER_NOTCH ** min(max(notches, -MAX_NOTCHES), MAX_NOTCHES)
        point = navigation.find_point_under(self._document.renderer, view, pixel)
        self._viewport.set_view(navigation.zoom_view(view, point, factor))

    def _find_handle(self, pixel: Pixel) -> Handle | None:
        return next((handle for handle in self.handles if handle.contains(pixel)), None)

    def _is_near(self, a: Pixel, b: Pixel) -> bool:
        return math.dist(a, b) <= DRAG_THRESHOLD * self.pixel_ratio

    def _select_volume(self, pixel: Pixel, *, frame: bool) -> None:
        hit = self._picker.pick_volume(pixel)
        self._viewport.update_view(selected=hit and self._document.geometry.placed(hit.id).path)
        if frame and (selection := self._viewport.selection):
            VolumeActions(self._document, self._viewport).frame_volume(selection)
