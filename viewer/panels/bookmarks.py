"""The Bookmarks panel: lists, adds, edits and restores saved views."""

from functools import partial
from pathlib import Path
from typing import Any

from imgui_bundle import imgui

from ...bookmarks import Bookmark, encode_thumbnail
from ...engine import Geometry, InputError
from ...engine.inspection.edits import missing
from ...engine.rendering.grid_reference import is_saved_grid
from ...engine.rendering.renderer import DEFAULT_SAMPLES
from ..app.commands import Command
from ..app.state import AppState
from ..app.ui_state import BOOKMARKS_PANEL
from ..display.progressive import Display
from ..gl.objects import RGBA8_FORMAT, Texture
from ..widgets.basic import (
    WARNING_COLOUR,
    draw_buttons,
    draw_hint,
    draw_tooltip,
    draw_wrapped_text,
    em,
    iterate_visible_rows,
    sanitize_text,
    use_text_colour,
)
from .base import Panel

NUMBER_KEY_COUNT = 9
ROW_HEIGHT, THUMBNAIL_WIDTH = 3.4, 4.6  # em


class _RowData:
    """The missing volumes and the thumbnail texture of a visible row."""

    def __init__(self, bookmark: Bookmark, geometry: Geometry) -> None:
        self.missing_paths = missing(geometry, bookmark.view)
        self.texture: Texture | None = None
        if (pixels := bookmark.decode_thumbnail()) is not None:
            self.texture = Texture((pixels.shape[1], pixels.shape[0]), RGBA8_FORMAT)
            self.texture.fill(self.texture.size, pixels)


class BookmarksPanel(Panel):
    title = BOOKMARKS_PANEL

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._row_data: dict[Bookmark, _RowData] = {}
        self._visible_bookmarks: set[Bookmark] = set()
        self._edited_name = ""  # the bookmark that the popup edits
        self._name_text = self._note_text = ""
        self._should_scroll_to_end = False

    def get_commands(self) -> list[Command]:
        number_commands = [
            Command("", "", str(index + 1), partial(self._restore_at_index, index))
            for index in range(NUMBER_KEY_COUNT)
        ]
        return [Command("View", "Add a bookmark", "b", self._add_bookmark), *number_commands]

    def on_geometry_changed(self, *, is_reload: bool) -> None:
        self._visible_bookmarks = set()

    def _capture_fields(self) -> dict[str, Any]:
        """Return the Bookmark fields that describe the current state of the viewport."""
        samples = self.display.refinement.samples
        return {
            "view": self.viewport.view,
            "thumbnail": encode_thumbnail(self.display.compositor.read_pixels()),
            "event": self.app.events.directory if self.app.events.is_visible else None,
            "samples": None if samples == DEFAULT_SAMPLES else samples,
        }

    def _add_bookmark(self) -> None:
        bookmarks = self.document.bookmarks
        view = self.viewport.view
        name = bookmarks.get_unused_name((view.selected or "view").rpartition("/")[2])
        note = "\n".join(map(str, self.document.measurements))
        bookmarks.add(Bookmark(name, note=note, **self._capture_fields()))
        status = f"Bookmarked as '{name}' in {bookmarks.path}"
        if view.grid is not None and not is_saved_grid(view.grid):
            status += ". The grid is not included, because it has not been saved"
        self.app.notifications.show_status(status)
        self._should_scroll_to_end = True
        if self.app.ui.are_panels_visible:
            self.request_focus()

    def _restore_at_index(self, index: int) -> None:
        bookmarks = self.document.bookmarks.read()
        if index >= len(bookmarks):
            self.app.notifications.show_status(
                f"Bookmark {index + 1} does not exist. Key B adds one"
            )
            return
        self.restore_bookmark(bookmarks[index])

    def restore_bookmark(self, bookmark: Bookmark) -> None:
        self.app.notifications.show_status(
            ": ".join(filter(None, (bookmark.name, bookmark.note.partition("\n")[0])))
        )
        self.viewport.resolve_and_fly_to(bookmark.view)
        if bookmark.samples:
            self.display.set_sample_count(bookmark.samples)
        if bookmark.event:
            self.app.open_event(Path(bookmark.event))

    def draw(self) -> None:
        bookmark_file = self.document.bookmarks
        if imgui.button("Add this view"):
            self._add_bookmark()
        draw_tooltip(f"Key B. Bookmarks are stored in {bookmark_file.path}")
        imgui.same_line()
        imgui.begin_disabled(not bookmark_file.can_undo)
        if imgui.button("Undo"):
            self.app.notifications.show_status(bookmark_file.undo())
        imgui.end_disabled()
        for bookmark in self._row_data.keys() - self._visible_bookmarks:
            if texture := self._row_data.pop(bookmark).texture:
                texture.delete()
        self._visible_bookmarks = set()
        try:
            bookmarks = bookmark_file.read()
        except (InputError, OSError) as error:
            with use_text_colour(WARNING_COLOUR):
                draw_wrapped_text(str(error))
            return
        if not bookmarks:
            draw_hint("No bookmarks yet. The keys 1 to 9 restore the first nine.")
        imgui.begin_child("list")
        for index in iterate_visible_rows(len(bookmarks)):
            self._draw_row(index, bookmarks[index])
        if self._should_scroll_to_end:
            self._should_scroll_to_end = False
            imgui.set_scroll_here_y(1.0)
        names = [bookmark.name for bookmark in bookmarks]
        if imgui.begin_popup("edit"):
            if self._edited_name not in names or self._draw_editor(names.index(self._edited_name)):
                imgui.close_current_popup()
            imgui.end_popup()
        imgui.end_child()

    def _draw_row(self, index: int, bookmark: Bookmark) -> None:
        if bookmark not in self._row_data:
            self._row_data[bookmark] = _RowData(bookmark, self.document.geometry)
        self._visible_bookmarks.add(bookmark)
        row_data = self._row_data[bookmark]
        left, top = imgui.get_cursor_screen_pos()
        width, height = max(imgui.get_content_region_avail().x - em(2.2), 1), em(ROW_HEIGHT)
        if imgui.selectable(f"##{index}", False, 0, (width, height))[0]:
            self._restore_at_index(index)
        warnings = [f"{path} is not in this geometry" for path in row_data.missing_paths]
        draw_tooltip("\n".join(filter(None, (bookmark.name, bookmark.note, *warnings))))
        draw_list = imgui.get_window_draw_list()
        draw_list.push_clip_rect((left, top), (left + width, top + height), True)
        if texture := row_data.texture:
            scale = min(em(THUMBNAIL_WIDTH) / texture.size[0], height / texture.size[1])
            corner = left + scale * texture.size[0], top + scale * texture.size[1]
            draw_list.add_image(imgui.ImTextureRef(int(texture.name)), (left, top), corner)
        left += em(THUMBNAIL_WIDTH + 0.3)
        title = (f"{index + 1}  " if index < NUMBER_KEY_COUNT else "") + bookmark.name.partition(
            "\n"
        )[0]
        draw_list.add_text((left, top), imgui.get_color_u32(imgui.Col_.text), sanitize_text(title))
        colour = (
            imgui.get_color_u32(imgui.ImVec4(*WARNING_COLOUR))
            if warnings
            else imgui.get_color_u32(imgui.Col_.text_disabled)
        )
        note = f"Refers to a missing volume\n{bookmark.note}" if warnings else bookmark.note
        draw_list.add_text((left, top + em(1.2)), colour, sanitize_text(note[:300]))
        draw_list.pop_clip_rect()
        imgui.same_line()
        if imgui.button(f"\uf304##edit {index}"):
            self._edited_name = bookmark.name
            self._name_text = bookmark.name
            self._note_text = bookmark.note
            imgui.open_popup("edit")
        draw_tooltip("Rename, annotate, move or delete")

    def _draw_editor(self, index: int) -> bool:
        """Draw the contents of the edit popup, and return whether to close it."""
        bookmark_file = self.document.bookmarks
        name = self._edited_name
        flags = imgui.InputTextFlags_
        if imgui.is_window_appearing():
            imgui.set_keyboard_focus_here()
        imgui.set_next_item_width(em(22))
        input_flags = flags.enter_returns_true | flags.auto_select_all
        is_entered, self._name_text = imgui.input_text("Name", self._name_text, input_flags)
        _, self._note_text = imgui.input_text_multiline("Note", self._note_text, (em(22), em(5)))
        if imgui.button("Apply") or is_entered:
            bookmark_file.edit(name, name=self._name_text, note=self._note_text)
            return True
        imgui.same_line()
        actions = {
            "Use this view": lambda: bookmark_file.edit(name, **self._capture_fields()),
            "Move up": lambda: bookmark_file.move(name, index - 1),
            "Move down": lambda: bookmark_file.move(name, index + 1),
            "Delete": lambda: bookmark_file.remove(name),
        }
        if action := draw_buttons(actions):
            action()
        return False
