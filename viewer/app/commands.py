"""Commands with a key or a menu entry. The menus and the shortcuts dialog list the same table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import get_args

import numpy as np

from ...engine import PlacedVolume
from ...engine.rendering.camera import Camera
from ...engine.rendering.view import Shade
from . import navigation, sections, videos
from .event_state import RESTORE_COMMAND
from .selection import VolumeActions
from .state import AppState
from .view_controller import ViewController


@dataclass(frozen=True)
class Command:
    menu: str  # empty for a command that is not listed
    title: str
    key: str  # such as "f", "f5" or "ctrl+shift+z"; it may be empty
    action: Callable[[], object]


def _cycle_shading(viewport: ViewController) -> None:
    shades = get_args(Shade)
    viewport.update_view(shade=shades[(shades.index(viewport.view.shade) + 1) % len(shades)])


def _toggle_projection(viewport: ViewController) -> None:
    viewport.set_view(navigation.toggle_projection(viewport.view))


def _handle_escape(app: AppState) -> None:
    """Cancel a quit, dismiss errors, deactivate the tool or deselect: the first that applies."""
    if app.quit_controller.is_waiting:
        app.quit_controller.cancel()
    elif app.notifications.errors:
        app.notifications.dismiss_errors()
    elif app.ui.tool:
        app.ui.deactivate_tool()
    else:
        app.viewport.update_view(selected=None)


def create_general_commands(app: AppState) -> list[Command]:
    viewport = app.viewport
    removed_cuts = app.viewport.view.cuts

    def toggle_cuts() -> None:
        nonlocal removed_cuts
        view = viewport.view
        if view.cuts:
            removed_cuts = view.cuts
            viewport.update_view(cuts=())
        else:
            facing_cut = sections.create_plane(-Camera.from_view(view).forward, np.array(view.look))
            viewport.update_view(cuts=removed_cuts or (facing_cut,))

    return [
        Command("File", "Save a screenshot", "p", app.screenshots.save),
        Command("File", "Save a video of the event", "", partial(videos.save_event_video, app)),
        Command("File", "Save a video of the bookmarks", "", partial(videos.save_tour_video, app)),
        Command("File", RESTORE_COMMAND, "", app.events.restore_replaced),
        Command("File", "Reload", "f5", app.files.reload),
        Command("File", "Quit", "ctrl+q", app.quit_controller.request),
        Command("", "", "escape", partial(_handle_escape, app)),
        Command("View", "Undo", "ctrl+z", viewport.undo),
        Command("View", "Redo", "ctrl+y", viewport.redo),
        Command("", "", "ctrl+shift+z", viewport.redo),
        Command("View", "Reset the view", "f", viewport.go_home),
        Command("", "", "home", viewport.go_home),
        Command(
            "View", "Toggle orthographic projection", "o", partial(_toggle_projection, viewport)
        ),
        Command("View", "Next shading mode", "m", partial(_cycle_shading, viewport)),
        Command("View", "Show or hide the event", "t", app.events.toggle_visible),
        Command("View", "Toggle the cuts", "c", toggle_cuts),
        Command("Panels", "Hide or show all panels", "h", app.ui.toggle_panels),
    ]


def create_selection_commands(app: AppState) -> list[Command]:
    actions = VolumeActions(app.document, app.viewport)

    def apply_to_selection(action: Callable[[PlacedVolume], None]) -> None:
        if selection := app.viewport.selection:
            action(selection)
        else:
            app.notifications.show_status("Select a volume first, in the viewport or the tree")

    entries = (
        ("Go to the selection", "g", actions.go_to_volume),
        ("Cut through the selection", "j", actions.cut_through_volume),
        ("Slice through the selection", "", actions.slice_through_volume),
        ("Isolate the selection", "i", actions.isolate_volume),
        ("Hide the selection", "x", actions.hide_volume),
    )
    return [
        *(
            Command("Volume", title, key, partial(apply_to_selection, action))
            for title, key, action in entries
        ),
        Command("Volume", "Show all hidden volumes", "u", actions.show_all_volumes),
        Command(
            "Volume", "Clear the selection", "", partial(app.viewport.update_view, selected=None)
        ),
    ]
