"""Which panels, dialog and tool are active, independent of how they are drawn."""

from collections.abc import Callable
from dataclasses import dataclass

from .navigation import Pixel

# Titles of the panels and dialogs that application logic opens.
BOOKMARKS_PANEL = "Bookmarks"
EVENT_PANEL = "Event"
MAP_PANEL = "Map"
OPTICS_PANEL = "Optics"
SCAN_PANEL = "Scan"
SIMULATE_PANEL = "Simulate"
CONFIRMATION_DIALOG = "Unsaved results"


@dataclass(frozen=True)
class Tool:
    """While a tool is active, it receives the clicks in the viewport."""

    name: str
    hint: str
    on_click: Callable[[Pixel], None]


@dataclass(frozen=True)
class Confirmation:
    message: str
    accept_label: str
    on_accept: Callable[[], None]


class UiState:
    def __init__(self, *, are_panels_visible: bool = True) -> None:
        self.are_panels_visible = are_panels_visible
        self.tool: Tool | None = None
        self.dialog_title: str | None = None
        self.confirmation: Confirmation | None = None
        self._requested_panel: str | None = None

    def show_panels(self) -> None:
        self.are_panels_visible = True

    def toggle_panels(self) -> None:
        self.are_panels_visible = not self.are_panels_visible

    def request_panel(self, title: str) -> None:
        """Show the panels, and bring the one with `title` to the front."""
        self.are_panels_visible = True
        self._requested_panel = title

    def suggest_panel(self, title: str) -> None:
        """Request the panel, unless the panels are hidden or another has been requested."""
        if self.are_panels_visible and self._requested_panel is None:
            self._requested_panel = title

    def pop_requested_panel(self) -> str | None:
        title = self._requested_panel
        self._requested_panel = None
        return title

    def activate_tool(self, tool: Tool) -> None:
        self.tool = tool

    def deactivate_tool(self) -> None:
        self.tool = None

    def is_tool_active(self, name: str) -> bool:
        return self.tool is not None and self.tool.name == name

    def open_dialog(self, title: str) -> None:
        self.dialog_title = title
        self.confirmation = None

    def close_dialog(self) -> None:
        """Close any dialog. A pending confirmation is declined."""
        self.dialog_title = self.confirmation = None

    def ask_confirmation(self, confirmation: Confirmation) -> None:
        self.dialog_title = CONFIRMATION_DIALOG
        self.confirmation = confirmation

    def accept_confirmation(self) -> None:
        if confirmation := self.confirmation:
            self.close_dialog()
            confirmation.on_accept()
