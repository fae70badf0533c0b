"""The file dialog. It is drawn with imgui, because cluster nodes seldom have a native one."""

import os
from pathlib import Path

from imgui_bundle import imgui

from ...engine.grids import hdf5
from ...engine.readers.demo import DEMO_SCALES
from ...engine.readers.mesh.reader import MESH_SUFFIXES
from ..app.commands import Command
from ..app.recent_files import read_recent_files
from ..app.state import AppState
from ..display.progressive import Display
from ..widgets.basic import (
    draw_hint,
    draw_row,
    draw_tooltip,
    em,
    is_double_clicked,
    iterate_visible_rows,
    sanitize_text,
)
from .base import Panel

SUFFIXES = (".gdml", ".gdml.gz", ".xml", ".png", ".json", ".npy", *hdf5.SUFFIXES, *MESH_SUFFIXES)
DIRECTORY_ICON = "\uf07b"
FILE_ICON = "\uf15b"


def _list_entries(directory: Path) -> list[tuple[bool, str]]:
    """Return (is_file, name) for the subdirectories, followed by the files that can be opened."""
    with os.scandir(directory) as listing:
        entries = [
            (not entry.is_dir(), entry.name)
            for entry in listing
            if entry.name[0] != "." and (entry.is_dir() or entry.name.lower().endswith(SUFFIXES))
        ]
    return [(False, ".."), *sorted(entries, key=lambda entry: (entry[0], entry[1].lower()))]


class OpenDialog(Panel):
    title = "Open a geometry, an event or a saved image"

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._directory = Path()
        self._path_text = ""
        self._error_text = ""
        self._entries: list[tuple[bool, str]] = []
        self._recent_names: list[str] = []

    def get_commands(self) -> list[Command]:
        return [Command("File", "Open...", "ctrl+o", self._show_dialog)]

    def _show_dialog(self) -> None:
        geometry_path = Path(self.document.geometry.name).expanduser()
        self._recent_names = [*read_recent_files(), *DEMO_SCALES]
        self._enter_directory(geometry_path.parent if geometry_path.exists() else Path())
        self.open_dialog()

    def _enter_directory(self, directory: Path) -> None:
        try:
            self._entries = _list_entries(directory)
            self._directory = directory.resolve()
            self._path_text = self._error_text = ""
        except OSError as error:
            self._error_text = f"{directory}: {error.strerror}"

    def _open_path(self, name: str, *, enter_directory: bool = True) -> None:
        path = self._directory / Path(name).expanduser()
        if enter_directory and path.is_dir():
            self._enter_directory(path)
        elif path.exists() or name in DEMO_SCALES:
            self.app.ui.close_dialog()
            self.app.files.open_files(name if name in DEMO_SCALES else str(path))
        else:
            self._error_text = f"{path}: no such file or directory"

    def _draw_recent_files(self) -> None:
        imgui.separator_text("Recent")
        for index, name in enumerate(self._recent_names):
            if draw_row(index, Path(name).name):
                self._open_path(name, enter_directory=False)
            draw_tooltip(name)

    def _draw_directory(self) -> None:
        entries = self._entries
        for index in iterate_visible_rows(len(entries)):
            is_file, name = entries[index]
            if draw_row(
                index,
                f"{FILE_ICON if is_file else DIRECTORY_ICON}  {name}",
                name == self._path_text,
            ):
                self._path_text = name if entries is self._entries and is_file else ""
            if is_double_clicked():
                self._open_path(name)

    def draw(self) -> None:
        draw_hint(str(self._directory))
        for width, draw_column in ((13, self._draw_recent_files), (28, self._draw_directory)):
            imgui.begin_child(draw_column.__name__, (em(width), em(18)), imgui.ChildFlags_.borders)
            draw_column()
            imgui.end_child()
            imgui.same_line()
        imgui.new_line()
        if imgui.is_window_appearing():
            imgui.set_keyboard_focus_here()
        imgui.set_next_item_width(em(41.4))
        _, path_text = imgui.input_text_with_hint(
            "##path", "Or type a path", sanitize_text(self._path_text)
        )
        if path_text != sanitize_text(self._path_text):  # otherwise, keep a name that is not UTF-8
            self._path_text = path_text
        is_entered = imgui.is_item_deactivated() and imgui.is_key_pressed(imgui.Key.enter)
        if is_entered:
            imgui.set_keyboard_focus_here(-1)
        if (imgui.button("Open") or is_entered) and self._path_text:
            self._open_path(self._path_text.strip())
        imgui.same_line()
        if imgui.button("Open this directory"):
            self._open_path(".", enter_directory=False)
        draw_tooltip("A converted geometry, a CSGFoundry, an event or a grid")
        imgui.same_line()
        if imgui.button("Cancel"):
            self.app.ui.close_dialog()
        if self._error_text:
            draw_hint(self._error_text)
