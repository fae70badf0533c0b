"""The dialog that lists all keyboard shortcuts and mouse gestures."""

from collections.abc import Mapping

from imgui_bundle import imgui

from ..app.commands import Command
from ..app.controls import GESTURES
from ..app.state import AppState
from ..display.progressive import Display
from ..widgets.basic import WARNING_COLOUR, draw_text, em, use_text_colour
from .base import Panel

COLUMNS = (("Mouse and flight", "File", "Panels"), ("View", "Volume", "Tools"))


def _draw_section(title: str, descriptions: Mapping[str, str]) -> None:
    imgui.separator_text(title)
    for key, description in descriptions.items():
        start = imgui.get_cursor_pos_x()
        with use_text_colour(WARNING_COLOUR):
            draw_text(key)
        imgui.same_line()
        imgui.set_cursor_pos_x(start + em(7))
        draw_text(description)


class ShortcutsDialog(Panel):
    title = "Shortcuts"

    def __init__(self, app: AppState, display: Display, commands: list[Command]) -> None:
        super().__init__(app, display)
        self._sections = {"Mouse and flight": GESTURES}
        for command in commands:
            if command.key:
                self._sections.setdefault(command.menu, {})[command.key.title()] = command.title

    def get_commands(self) -> list[Command]:
        return [Command("Help", "Shortcuts", "f1", self.open_dialog)]

    def draw(self) -> None:
        if imgui.begin_table(
            "keys", len(COLUMNS), imgui.TableFlags_.sizing_stretch_same, (em(50), 0)
        ):
            for titles in COLUMNS:
                imgui.table_next_column()
                for title in titles:
                    _draw_section(title, self._sections.get(title, {}))
            imgui.end_table()
