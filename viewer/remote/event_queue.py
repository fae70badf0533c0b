"""Spaces out input events that arrive together, so that each acts on a current frame."""

from collections import deque

from .protocol import Button, Key, Move, Paste, Text
from .session import SessionEvent

FOCUS_FRAME_COUNT = 3  # until imgui reports that a click or a shortcut has focused a text field


def _can_move_focus(event: SessionEvent) -> bool:
    if isinstance(event, Key):
        return event.is_down and (
            "ctrl" in event.modifiers or event.key in ("Enter", "Escape", "Tab")
        )
    return isinstance(event, Button)


class EventQueue:
    """A press waits until imgui knows what is under the cursor. A key waits until imgui knows
    whether a text field has the focus, because otherwise typed letters would act as shortcuts."""

    def __init__(self) -> None:
        self._events: deque[SessionEvent] = deque()
        self._cursor = self._drawn_cursor = 0.0, 0.0
        self._focus_frame_count = 0

    def __len__(self) -> int:
        return len(self._events)

    def extend(self, events: list[SessionEvent]) -> None:
        self._events += events

    def pop(self, *, is_drawing: bool) -> SessionEvent | None:
        """Return the next event, unless it must wait for a frame and frames are being drawn."""
        if not self._events or (is_drawing and self._needs_frame(self._events[0])):
            return None
        event = self._events.popleft()
        if isinstance(event, Move):
            self._cursor = event.x, event.y
        elif _can_move_focus(event):
            self._focus_frame_count = FOCUS_FRAME_COUNT
        return event

    def record_frame(self) -> None:
        """Record a frame after which imgui has no unprocessed input."""
        self._drawn_cursor = self._cursor
        self._focus_frame_count = max(self._focus_frame_count - 1, 0)

    def _needs_frame(self, event: SessionEvent) -> bool:
        if isinstance(event, Button):
            return event.is_down and self._cursor != self._drawn_cursor
        return isinstance(event, Key | Text | Paste) and self._focus_frame_count > 0
