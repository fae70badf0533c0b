"""The interface between the layout and a panel."""

from abc import ABC, abstractmethod

from ..app.commands import Command
from ..app.state import AppState
from ..display.progressive import Display
from ..widgets.viewport_overlay import ViewportOverlay


class Panel(ABC):
    """A panel owns only the state of its widgets, and changes `app` by calling its methods."""

    title: str

    def __init__(self, app: AppState, display: Display) -> None:
        self.app = app
        self.display = display
        self.document = app.document
        self.viewport = app.viewport
        self.is_visible = False  # False while it is behind another tab

    @abstractmethod
    def draw(self) -> None:
        """Draw the panel's contents. Called in each frame in which it is visible."""

    def get_commands(self) -> list[Command]:
        """Return the commands that the panel adds to the keys and menus."""
        return []

    def request_focus(self) -> None:
        self.app.ui.request_panel(self.title)

    def open_dialog(self) -> None:
        self.app.ui.open_dialog(self.title)

    def draw_overlay(self, overlay: ViewportOverlay) -> None:  # noqa: B027
        """Draw over the viewport. Called in every frame, even while the panel is not visible."""

    def on_geometry_changed(self, *, is_reload: bool) -> None:  # noqa: B027
        """Called after the geometry is replaced, and all tasks that write no file are cancelled."""
