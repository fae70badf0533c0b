"""Confirmation before an action discards an unsaved event or map."""

from collections.abc import Callable

from .event_state import EventState
from .map_controller import MapController
from .ui_state import Confirmation, UiState


class UnsavedResultsGuard:
    def __init__(self, ui: UiState, events: EventState, maps: MapController) -> None:
        self._ui = ui
        self._events = events
        self._maps = maps

    def confirm(self, verb: str, action: Callable[[], None]) -> None:
        """Run `action` now if nothing is unsaved, or else once the user accepts."""
        results = {
            "A simulated event is not saved (Simulate > Save).": self._events.has_unsaved_event,
            "The map is not saved (Map > Save).": self._maps.has_unsaved_map,
        }
        if message := "\n".join(text for text, is_unsaved in results.items() if is_unsaved):
            self._ui.ask_confirmation(Confirmation(message, f"Discard and {verb}", action))
        else:
            action()
