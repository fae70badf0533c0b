"""Docks the panels, and computes the viewport that remains between them."""

from collections.abc import Callable
from functools import partial
from typing import Literal, TypeVar

from imgui_bundle import imgui

from ..app.commands import Command, create_general_commands
from ..app.navigation import Handle, Pixel
from ..app.state import AppState
from ..display.progressive import Display
from ..panels.appearance import AppearancePanel
from ..panels.base import Panel
from ..panels.bookmarks import BookmarksPanel
from ..panels.compare import ComparePanel
from ..panels.confirmation_dialog import ConfirmationDialog
from ..panels.details import DetailsPanel
from ..panels.event import EventPanel
from ..panels.histories import HistoriesPanel
from ..panels.hits import HitsPanel
from ..panels.live import LivePanel
from ..panels.losses import LossesPanel
from ..panels.map import MapPanel
from ..panels.measure import MeasurePanel
from ..panels.open_dialog import OpenDialog
from ..panels.optics import OpticsPanel
from ..panels.overlaps import OverlapsPanel
from ..panels.photon import PhotonPanel
from ..panels.probe import ProbePanel
from ..panels.scan import ScanPanel
from ..panels.sections import SectionsPanel
from ..panels.shortcuts_dialog import ShortcutsDialog
from ..panels.simulate import SimulatePanel
from ..panels.volumes import VolumesPanel
from ..widgets.viewport_overlay import ViewportOverlay, ViewportRect
from . import bars
from .saved_layout import FORMAT, SavedLayout, read_layout, write_layout

P = TypeVar("P", bound=Panel)
Dock = Literal["upper left", "lower left", "upper right", "lower right"]

# Panels that share a dock are tabs, with the first in front.
PANELS: dict[type[Panel], Dock] = {
    VolumesPanel: "upper left",
    SimulatePanel: "upper left",
    HistoriesPanel: "upper left",
    ComparePanel: "upper left",
    BookmarksPanel: "lower left",
    OverlapsPanel: "lower left",
    LivePanel: "lower left",
    LossesPanel: "lower left",
    OpticsPanel: "lower left",
    DetailsPanel: "upper right",
    EventPanel: "upper right",
    PhotonPanel: "upper right",
    HitsPanel: "upper right",
    MapPanel: "upper right",
    ScanPanel: "upper right",
    SectionsPanel: "lower right",
    MeasurePanel: "lower right",
    ProbePanel: "lower right",
    AppearancePanel: "lower right",
}
DIALOGS: tuple[type[Panel], ...] = (OpenDialog, ConfirmationDialog)
DOCK_SPACE_ID = 1
SIDE_POINTS = 310
MAX_SIDE_FRACTION = 0.4  # of the window
UPPER_FRACTIONS = {"left": 0.6, "right": 0.58}


def _notify_geometry_change(panel: Panel, is_reload: bool) -> None:
    panel.on_geometry_changed(is_reload=is_reload)


class Layout:
    def __init__(self, app: AppState, display: Display) -> None:
        self.app = app
        self.display = display
        self.area = ViewportRect(0, 0, *app.viewport.view.size)
        self.has_popup = False
        self._has_tabs = False  # a tab can be focused only from the second frame on
        self.panels = [panel_type(app, display) for panel_type in PANELS]
        self.dialogs = [panel_type(app, display) for panel_type in DIALOGS]
        self.commands = [
            *(command for panel in self.dialogs + self.panels for command in panel.get_commands()),
            *create_general_commands(app),
            Command("Panels", "Reset the layout", "", self._reset),
        ]
        shortcuts = ShortcutsDialog(app, display, self.commands)
        self.dialogs.append(shortcuts)
        self.commands += shortcuts.get_commands()
        self._titles = [panel.title for panel in self.panels]
        self._docked_width = 0  # of the side docks when they were built
        self._margins: tuple[int, int] | None = None  # of the last frame
        if saved := read_layout(self._titles, imgui.get_style().font_scale_dpi):
            imgui.load_ini_settings_from_memory(saved.settings)
            self._docked_width = self._get_side_width()
            self._margins = saved.margins
        for panel in self.panels + self.dialogs:
            app.add_geometry_listener(partial(_notify_geometry_change, panel))

    def get_panel(self, panel_type: type[P]) -> P:
        return next(panel for panel in self.panels if isinstance(panel, panel_type))

    def insert_command(self, command: Command, before_key: str) -> None:
        """Add a menu entry without a key, above the command that has `before_key`."""
        self.commands.insert([other.key for other in self.commands].index(before_key), command)

    def get_margins(self) -> tuple[int, int]:
        """Return the total width and height of the panels and bars, in imgui's units."""
        if not self.app.ui.are_panels_visible:
            return 0, 0
        gap = int(imgui.get_style().docking_separator_size)
        return self._margins or (2 * (self._get_side_width() + gap), 2 * bars.get_bar_height())

    def save(self) -> None:
        """Store the layout, unless the window has never been wide enough for the side docks."""
        imgui.get_io().want_save_ini_settings = False
        if self._has_tabs and self._margins and self._docked_width >= self._get_side_width():
            scale = imgui.get_style().font_scale_dpi
            settings = imgui.save_ini_settings_to_memory()
            write_layout(SavedLayout(FORMAT, self._titles, scale, self._margins, settings))

    def _get_side_width(self) -> int:
        return int(SIDE_POINTS * imgui.get_style().font_scale_dpi)

    def _reset(self) -> None:
        self._docked_width = 0
        self.app.ui.show_panels()

    def _build_docks(self, dock_space_id: int, side_width: int) -> None:
        builder = imgui.internal
        size = imgui.get_window_size()
        builder.dock_builder_remove_node(dock_space_id)
        builder.dock_builder_add_node(dock_space_id, builder.DockNodeFlagsPrivate_.dock_space)
        builder.dock_builder_set_node_size(dock_space_id, size)
        remainder = dock_space_id
        docks = {}
        for name, upper_fraction in UPPER_FRACTIONS.items():
            _, column, remainder = builder.dock_builder_split_node_py(
                remainder, imgui.Dir[name], 0.25
            )
            builder.dock_builder_set_node_size(column, (side_width, size.y))
            _, *halves = builder.dock_builder_split_node_py(column, imgui.Dir.up, upper_fraction)
            docks[f"upper {name}"], docks[f"lower {name}"] = halves
        for panel in self.panels:
            builder.dock_builder_dock_window(panel.title, docks[PANELS[type(panel)]])
        builder.dock_builder_finish(dock_space_id)
        self._docked_width = side_width

    def _draw_with_recovery(self, draw: Callable[[], object]) -> None:
        """Call `draw`. If it raises, show the error and unwind imgui's stacks."""
        state = imgui.internal.ErrorRecoveryState()
        imgui.internal.error_recovery_store_state(state)
        try:
            draw()
        except Exception as error:
            imgui.internal.error_recovery_try_to_recover_state(state)
            self.app.notifications.show_exception(error)

    def draw(self, window_size: tuple[int, int]) -> None:
        app = self.app
        if app.ui.are_panels_visible:
            self._draw_with_recovery(lambda: bars.draw_menus(app, self.commands, self._titles))
            self._draw_with_recovery(lambda: bars.draw_status(app, self.display))
            self.area = self._draw_docks()
            self._draw_panels()
            if imgui.get_io().want_save_ini_settings:
                self.save()
        else:
            imgui.dock_space(DOCK_SPACE_ID, None, imgui.DockNodeFlags_.keep_alive_only)
            self.area = ViewportRect(0, 0, *window_size)
        self._draw_with_recovery(lambda: bars.draw_error_banner(app.notifications, self.area))
        self._draw_dialog()

    def _draw_docks(self) -> ViewportRect:
        """Draw the dock space, and return the viewport."""
        io = imgui.get_io()
        bar_height = bars.get_bar_height()
        flags = imgui.DockNodeFlags_
        bars.begin_strip(
            "docks",
            bar_height,
            io.display_size.y - 2 * bar_height,
            imgui.WindowFlags_.no_background,
        )
        side_width = int(min(self._get_side_width(), MAX_SIDE_FRACTION * io.display_size.x)) or 1
        if side_width > self._docked_width:  # initially, or once a narrow window has grown
            self._build_docks(DOCK_SPACE_ID, side_width)
        central_flags = flags.passthru_central_node | flags.no_docking_over_central_node
        imgui.dock_space(DOCK_SPACE_ID, None, central_flags)
        imgui.end()
        centre = imgui.internal.dock_builder_get_central_node(DOCK_SPACE_ID)
        self._margins = (
            round(io.display_size.x - centre.size.x),
            round(io.display_size.y - centre.size.y),
        )
        scale = io.display_framebuffer_scale.x
        left, top, width, height = (round(scale * length) for length in (*centre.pos, *centre.size))
        return ViewportRect(left, top, max(width, 1), max(height, 1))

    def _draw_panels(self) -> None:
        requested_title = self.app.ui.pop_requested_panel() if self._has_tabs else None
        self._has_tabs = True
        for panel in self.panels:
            if panel.title == requested_title:
                imgui.set_next_window_focus()
            panel.is_visible, _ = imgui.begin(
                panel.title, None, imgui.WindowFlags_.no_focus_on_appearing
            )
            if panel.is_visible:
                self._draw_with_recovery(panel.draw)
            imgui.end()

    def _draw_dialog(self) -> None:
        app = self.app
        flags = imgui.WindowFlags_
        if self.has_popup and imgui.is_key_pressed(imgui.Key.escape):
            app.ui.close_dialog()
            imgui.internal.close_popups_except_modals()
        for dialog in self.dialogs:
            if app.ui.dialog_title == dialog.title and not imgui.is_popup_open(dialog.title):
                imgui.open_popup(dialog.title)
            if not imgui.is_popup_open(dialog.title):
                continue
            centre = imgui.get_main_viewport().get_center()
            imgui.set_next_window_pos(centre, imgui.Cond_.always, (0.5, 0.5))
            is_shown, is_open = imgui.begin_popup_modal(
                dialog.title, True, flags.always_auto_resize
            )
            if is_shown:
                self._draw_with_recovery(dialog.draw)
                if app.ui.dialog_title != dialog.title:
                    imgui.close_current_popup()
                imgui.end_popup()
            if not is_open:
                app.ui.close_dialog()
        self.has_popup = imgui.is_popup_open("", imgui.PopupFlags_.any_popup)

    def draw_overlays(self, cursor: Pixel | None, *, dragging: bool) -> list[Handle]:
        """Draw the panels' viewport overlays, and return their handles."""
        if not self.app.ui.are_panels_visible:
            return []
        overlay = ViewportOverlay(self.app.viewport.view, self.area, None if dragging else cursor)
        overlay.draw_list.push_clip_rect(
            (overlay.left, overlay.top), (overlay.right, overlay.bottom)
        )
        for panel in self.panels:
            with self.app.notifications.catch_errors():
                panel.draw_overlay(overlay)
        overlay.draw_list.pop_clip_rect()
        return overlay.handles
