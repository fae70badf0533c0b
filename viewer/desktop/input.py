"""Passes a window's events to the controls, unless imgui has captured the mouse or keyboard."""

import time
from collections.abc import Collection

from imgui_bundle import imgui

from ..app.controls import Controls
from ..app.state import AppState
from .layout import Layout


class InputHandler:
    """Positions are in the units of imgui's coordinates, from the window's top left corner."""

    def __init__(self, layout: Layout, controls: Controls, app: AppState) -> None:
        self._layout = layout
        self._controls = controls
        self._app = app
        self._cursor = 0.0, 0.0  # in pixels
        self._is_in_window = False

    @property
    def _is_over_viewport(self) -> bool:
        # imgui's capture flag is for the cursor position of the last frame, which may be stale.
        io = imgui.get_io()
        area = self._layout.area
        is_covered = io.want_capture_mouse and area.contains(*_to_pixel_centre(*io.mouse_pos))
        return area.contains(*self._cursor) and not (is_covered or self._layout.has_popup)

    def update_hover(self) -> None:
        is_hovering = self._is_in_window and self._is_over_viewport
        self._controls.cursor = self._layout.area.to_pixel(*self._cursor) if is_hovering else None

    def press_key(self, name: str, letter: str, modifiers: Collection[str]) -> None:
        """Handle a key press.

        `name` is the key's physical position as in `Command.key`, or empty for a key without
        commands. `letter` is its character in the keyboard layout, if it has one. `modifiers` are
        those held among "ctrl", "shift" and "alt".
        """
        self._app.viewport.begin_undo_step()
        is_captured = imgui.get_io().want_text_input or self._layout.has_popup
        if not name or is_captured or "alt" in modifiers:
            return
        if "ctrl" in modifiers and name != "shift":
            # Shortcuts follow the keyboard layout; flight keys follow the physical position.
            prefix = "ctrl+shift+" if "shift" in modifiers else "ctrl+"
            name = prefix + (letter if letter and letter.isascii() else name)
        self._controls.press_key(name, time.perf_counter())

    def release_key(self, name: str) -> None:
        self._controls.release_key(name, time.perf_counter())

    def press_button(self, button: str) -> None:
        """`button` is "left", "right", "middle", or empty for any other."""
        self._app.viewport.begin_undo_step()
        if button and self._is_over_viewport:
            self._controls.press_button(button, self._layout.area.to_pixel(*self._cursor))

    def release_button(self, button: str, earliest: float, latest: float) -> None:
        self._controls.release_button(button, earliest, latest)

    def set_cursor(self, x: float, y: float) -> None:
        """Set the cursor's position without an event."""
        self._cursor = _to_pixel_centre(x, y)

    def move_cursor(self, x: float, y: float) -> None:
        self.set_cursor(x, y)
        self._is_in_window = True
        self._controls.move_cursor(self._layout.area.to_pixel(*self._cursor))

    def set_cursor_inside(self, is_inside: bool) -> None:
        self._is_in_window = is_inside

    def scroll(self, notches: float) -> None:
        if notches and self._is_over_viewport:
            pixel = self._layout.area.to_pixel(*self._cursor)
            self._controls.scroll(notches, pixel, time.perf_counter())

    def drop_files(self, paths: list[str]) -> None:
        self._app.viewport.begin_undo_step()
        self._app.files.open_files(*paths)


def _to_pixel_centre(x: float, y: float) -> tuple[float, float]:
    scale = imgui.get_io().display_framebuffer_scale.x
    return (x + 0.5) * scale, (y + 0.5) * scale
