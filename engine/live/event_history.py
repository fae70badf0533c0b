"""A bounded, thread-safe history of received events, with a selection."""

import threading
from collections import deque
from dataclasses import dataclass

from ..core.validation import validate_integer
from ..events.event import Event

MAX_HISTORY_LENGTH = 100_000
MAX_HISTORY_BYTES = 1 << 30


@dataclass(eq=False)
class ReceivedEvent:
    number: int  # from 1, in order of arrival
    name: str
    event: Event
    was_shown: bool = False

    @property
    def nbytes(self) -> int:
        return sum(int(array.nbytes) for array in self.event.get_arrays().values())


class EventHistory:
    """The latest `max_length` events, and the one selected for display. Any thread may add events.

    Attributes:
        is_following: Whether `poll` selects the newest event.
        current: The selected event. It stays selected after it is evicted from the history.
    """

    def __init__(self, max_length: int) -> None:
        self.max_length = validate_integer("history", max_length, 1, MAX_HISTORY_LENGTH)
        self.is_following = True
        self.current: ReceivedEvent | None = None
        self.received_count = 0
        self._events: deque[ReceivedEvent] = deque()
        self._byte_count = 0
        self._shown_count = 0
        self._max_shown_number = 0
        self._last_polled: ReceivedEvent | None = None
        self._lock = threading.RLock()

    def add_event(self, name: str, event: Event | None) -> None:
        """Append `event`. None counts an event that was skipped without being read."""
        with self._lock:
            self.received_count += 1
            if event is not None:
                self._events.append(ReceivedEvent(self.received_count, name, event))
                self._byte_count += self._events[-1].nbytes
            while len(self._events) > 1 and self._is_over_capacity():
                self._byte_count -= self._events.popleft().nbytes

    def _is_over_capacity(self) -> bool:
        return len(self._events) > self.max_length or self._byte_count > MAX_HISTORY_BYTES

    @property
    def events(self) -> list[ReceivedEvent]:
        """The stored events, oldest first."""
        with self._lock:
            return list(self._events)

    @property
    def skipped_count(self) -> int:
        """The number of events never shown that are older than a shown event, or were evicted."""
        with self._lock:
            pending_count = sum(event.number > self._max_shown_number for event in self._events)
            return self.received_count - self._shown_count - pending_count

    @property
    def previous_event(self) -> ReceivedEvent | None:
        number = self.current.number if self.current else 0
        return next((event for event in reversed(self.events) if event.number < number), None)

    @property
    def next_event(self) -> ReceivedEvent | None:
        number = self.current.number if self.current else 0
        return next((event for event in self.events if event.number > number), None)

    def select(self, event: ReceivedEvent | None) -> None:
        """Stop following new events, and select `event`. None keeps the current selection."""
        self.is_following = False
        self.current = event or self.current

    def select_previous(self) -> None:
        self.select(self.previous_event)

    def select_next(self) -> None:
        self.select(self.next_event)

    def poll(self) -> ReceivedEvent | None:
        """Return the event to show and mark it as shown, or None if the selection is unchanged."""
        with self._lock:
            if self.is_following and self._events:
                self.current = self._events[-1]
            if self.current is None or self.current is self._last_polled:
                return None
            if not self.current.was_shown:
                self.current.was_shown = True
                self._shown_count += 1
            self._max_shown_number = max(self._max_shown_number, self.current.number)
            self._last_polled = self.current
            return self.current
