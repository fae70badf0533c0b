"""Displays events that arrive in a directory or on a socket."""

from collections.abc import Callable
from typing import Any

from ...engine import Geometry
from ...engine.backends import Backend
from ...engine.live.event_stream import EventStream
from .document import GeometryDocument, check_no_omitted_volumes
from .event_state import EventEntry, EventState
from .notifications import Notifications
from .tasks import TaskRunner, TaskSlot

CPU_RECORD_COUNT = 2_000
GPU_RECORD_COUNT = 10_000


def create_event_stream(
    geometry: Geometry, backend: Backend, wake: Callable[[], None], **sources: Any
) -> EventStream:
    check_no_omitted_volumes(geometry)
    record = GPU_RECORD_COUNT if backend.on_gpu else CPU_RECORD_COUNT
    return EventStream(geometry, record=record, wake=wake, backend=backend, **sources)


class LiveController:
    def __init__(
        self,
        document: GeometryDocument,
        events: EventState,
        tasks: TaskRunner,
        notifications: Notifications,
        wake: Callable[[], None],
        stream: EventStream | None = None,
    ) -> None:
        self._document = document
        self._events = events
        self._notifications = notifications
        self._close_slot = TaskSlot(tasks, "Closing the live stream")
        self._wake = wake
        self._polled_state: tuple[object, ...] = ()
        self._last_message = ""
        self.stream = stream

    @property
    def is_closing(self) -> bool:
        return self._close_slot.is_active

    def start(self, **sources: Any) -> None:
        """Open a stream. `sources` are the `watch`, `listen` and `keys` arguments of `view`."""
        document = self._document
        self.stream = create_event_stream(
            document.geometry, document.backend, self._wake, **sources
        )

    def stop(self) -> None:
        if stream := self.stream:
            self.stream = None
            self._close_slot.start(lambda _: stream.close())

    def show_previous(self) -> None:
        if self.stream:
            self.stream.select_previous()

    def show_next(self) -> None:
        if self.stream:
            self.stream.select_next()

    def toggle_following(self) -> None:
        if self.stream:
            self.stream.is_following = not self.stream.is_following

    def on_geometry_changed(self) -> None:
        if self.stream and self._document.omitted_volumes:
            self.stop()  # senders would receive the hits of an incomplete detector
            self._notifications.show_error("The live stream was stopped: volumes are omitted")
        elif self.stream:
            self.stream.set_geometry(self._document.geometry)

    def poll(self) -> bool:
        """Display any new event or message, and return whether the stream's state has changed."""
        if not (stream := self.stream):
            return False
        if received := stream.poll():
            status = f"{received.name}: {len(received.event.hit):,} hits"
            self._events.show_event(EventEntry(received.event), status)
        messages = stream.messages
        if messages and messages[-1] is not self._last_message:
            self._last_message = messages[-1]
            self._notifications.show_status(f"Live: {messages[-1]}")
        previous_state = self._polled_state
        self._polled_state = stream.current, stream.received_count, stream.rejected_count, messages
        return previous_state != self._polled_state
