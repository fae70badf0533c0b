"""Passes a browser's input messages to imgui and to the InputHandler."""

import string
from collections.abc import Callable

from imgui_bundle import imgui

from ..desktop.input import InputHandler
from .protocol import Blur, Button, Key, Leave, Modifiers, Move, Paste, Text, Wheel

# The names of `Command.key`, by DOM `code`.
KEY_NAMES = {
    **{f"Key{letter}": letter.lower() for letter in string.ascii_uppercase},
    **{f"{prefix}{n}": str(n) for prefix in ("Digit", "Numpad") for n in range(10)},
    **{f"F{n}": f"f{n}" for n in range(1, 13)},
    **{code: code.lower() for code in ("Escape", "Space", "Comma", "Period", "Home")},
}
# The keys that edit text or navigate, by DOM `key`. Printable keys reach imgui as text.
EDITING_KEYS = {
    **{f"Arrow{side}": imgui.Key[f"{side.lower()}_arrow"] for side in "Left Right Up Down".split()},
    **{key: imgui.Key[key.lower()] for key in "Tab Home End Delete Backspace Enter Escape".split()},
    "PageUp": imgui.Key.page_up,
    "PageDown": imgui.Key.page_down,
}
SHORTCUT_KEYS = {letter: imgui.Key[letter] for letter in "acxyz"}  # with Ctrl, in a text field
MODIFIER_KEYS = {
    "ctrl": imgui.Key.mod_ctrl,
    "shift": imgui.Key.mod_shift,
    "alt": imgui.Key.mod_alt,
}
BUTTON_INDICES = {"left": 0, "right": 1, "middle": 2}
NO_MODIFIERS: Modifiers = frozenset()


def _tap_key(key: imgui.Key) -> None:
    """The browser repeats a held key. If imgui did, a late release would repeat it too."""
    for is_down in (True, False):
        imgui.get_io().add_key_event(key, is_down)


class InputDispatcher:
    def __init__(
        self, handler: InputHandler, get_event_times: Callable[[], tuple[float, float]]
    ) -> None:
        self._handler = handler
        self._get_event_times = get_event_times
        self._modifiers = NO_MODIFIERS
        self._held_keys: set[str] = set()
        self._held_buttons: set[str] = set()
        self.pasted_text = ""
        self.input_serial = 0

    def dispatch(
        self, message: Move | Leave | Blur | Button | Wheel | Key | Text | Paste, pixel_ratio: float
    ) -> None:
        io = imgui.get_io()
        match message:
            case Move(x, y, serial):
                self.input_serial = serial
                io.add_mouse_pos_event(x / pixel_ratio, y / pixel_ratio)
                self._handler.move_cursor(x / pixel_ratio - 0.5, y / pixel_ratio - 0.5)
            case Leave():
                io.add_mouse_pos_event(-imgui.FLT_MAX, -imgui.FLT_MAX)
                self._handler.set_cursor_inside(False)
            case Blur():
                self._release_all()
            case Button(button, is_down, modifiers):
                self._set_modifiers(modifiers)
                self._set_button(button, is_down=is_down)
            case Wheel(x, y, is_pinch):
                if not is_pinch:
                    io.add_mouse_wheel_event(x, y)
                self._handler.scroll(y)
            case Key():
                self._handle_key(message)
            case Text(text):
                io.add_input_characters_utf8(text)
            case Paste(text):
                self.pasted_text = text
                modifiers = self._modifiers
                self._set_modifiers(frozenset(["ctrl"]))
                _tap_key(imgui.Key.v)
                self._set_modifiers(modifiers)

    def _set_modifiers(self, modifiers: Modifiers) -> None:
        for name in modifiers ^ self._modifiers:
            imgui.get_io().add_key_event(MODIFIER_KEYS[name], name in modifiers)
        if "shift" in modifiers - self._modifiers:
            self._handler.press_key("shift", "", ())
        elif "shift" in self._modifiers - modifiers:
            self._handler.release_key("shift")
        self._modifiers = modifiers

    def _set_button(self, button: str, *, is_down: bool) -> None:
        imgui.get_io().add_mouse_button_event(BUTTON_INDICES[button], is_down)
        if is_down:
            self._held_buttons.add(button)
            self._handler.press_button(button)
        else:
            self._held_buttons.discard(button)
            self._handler.release_button(button, *self._get_event_times())

    def _handle_key(self, message: Key) -> None:
        self._set_modifiers(message.modifiers)
        name = KEY_NAMES.get(message.code, "")
        if not message.is_down:
            self._held_keys.discard(name)
            self._handler.release_key(name)
            return
        letter = message.key.lower() if len(message.key) == 1 else ""
        shortcut = letter if letter.isascii() else name
        if message.key in EDITING_KEYS:
            _tap_key(EDITING_KEYS[message.key])
        elif "ctrl" in message.modifiers and shortcut in SHORTCUT_KEYS:
            _tap_key(SHORTCUT_KEYS[shortcut])
        if not message.is_repeat:
            self._held_keys.add(name)
            self._handler.press_key(name, letter, message.modifiers)

    def _release_all(self) -> None:
        self._set_modifiers(NO_MODIFIERS)
        while self._held_keys:
            self._handler.release_key(self._held_keys.pop())
        for button in list(self._held_buttons):
            self._set_button(button, is_down=False)
