"""The displayed event, the event that it is compared with, and whether they are saved."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from ...engine.events.event import Event, EventLike, load_event
from .notifications import Notifications, Source
from .ui_state import EVENT_PANEL, UiState

RESTORE_COMMAND = "Restore the replaced event"
REPLACEMENT_NOTE = f"An unsaved event was replaced (File > {RESTORE_COMMAND})"


@dataclass(frozen=True, eq=False)
class EventEntry:
    event: Event
    directory: str | None = None  # where it is stored
    is_unsaved: bool = False  # it was simulated in the window, and has no other copy
    inputs: object = None  # of a simulation in the window; equal inputs give equal events


def load_event_entry(event: EventLike) -> EventEntry:
    is_path = isinstance(event, str | PathLike)
    directory = str(Path(str(event)).expanduser().absolute()) if is_path else None
    return EventEntry(load_event(event), directory)


class EventState:
    def __init__(
        self, notifications: Notifications, ui: UiState, initial: EventEntry | None = None
    ) -> None:
        self._notifications = notifications
        self._ui = ui
        self._current = initial
        self._reference: EventEntry | None = None
        self._replaced: EventEntry | None = None  # the last unsaved event that was replaced
        self.is_visible = True

    @property
    def event(self) -> Event | None:
        return self._current.event if self._current else None

    @property
    def visible_event(self) -> Event | None:
        return self.event if self.is_visible else None

    @property
    def directory(self) -> str | None:
        return self._current.directory if self._current else None

    @property
    def reference_event(self) -> Event | None:
        """Event B of the Compare panel."""
        return self._reference.event if self._reference else None

    @property
    def has_unsaved_event(self) -> bool:
        entries = self._current, self._reference, self._replaced
        return any(entry and entry.is_unsaved for entry in entries)

    def set_visible(self, is_visible: bool) -> None:
        self.is_visible = is_visible

    def toggle_visible(self) -> None:
        self.is_visible = not self.is_visible

    def show_event(self, entry: EventEntry, status: str = "") -> None:
        """Display `entry`, and show `status` with a note if it replaces an unsaved event."""
        previous = self._current
        self._current = entry
        if previous is None:
            self.is_visible = True
            self._ui.suggest_panel(EVENT_PANEL)
        note = self._retain_if_unsaved(previous, entry)
        text = ". ".join(filter(None, (status, note)))
        if entry.inputs is None:
            self._notifications.show_status(text)
        else:
            self._notifications.show_result(text, Source.SIMULATION)

    def remove_event(self) -> None:
        """Display no event. An unsaved one is kept for `restore_replaced`."""
        if self._current and self._current.is_unsaved:
            self._replaced = self._current
        self._current = None

    def set_reference(self, entry: EventEntry) -> None:
        previous = self._reference
        self._reference = entry
        if note := self._retain_if_unsaved(previous, entry):
            self._notifications.show_status(note)

    def use_as_reference(self) -> None:
        if self._current:
            self.set_reference(self._current)

    def swap_with_reference(self) -> None:
        if self._reference:
            self._current, self._reference = self._reference, self._current

    def restore_replaced(self) -> None:
        entry = self._replaced
        self._replaced = None
        if entry is None:
            self._notifications.show_status("No unsaved event has been replaced")
            return
        self.show_event(replace(entry, is_unsaved=True, inputs=None), "Restored the event")
        self.is_visible = True

    def clear(self) -> None:
        self._current = self._reference = self._replaced = None

    def _retain_if_unsaved(self, previous: EventEntry | None, successor: EventEntry) -> str:
        """Keep an unsaved `previous` for `restore_replaced`, and return the note for the user."""
        if not (previous and previous.is_unsaved):
            return ""
        if successor.directory and successor.inputs and successor.inputs == previous.inputs:
            if self._reference is previous:
                self._reference = successor
            return ""
        if previous in (self._current, self._reference):
            return ""
        # An event that the user superseded with another simulation does not block quitting.
        self._replaced = replace(previous, is_unsaved=successor.inputs is None)
        return REPLACEMENT_NOTE
