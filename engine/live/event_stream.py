"""Reception of live events in background threads, for a viewer that must not block."""

from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ..core.errors import InputError
from ..events.event import Event
from ..geometry.geometry import Geometry
from .access import DirectoryLike
from .directory_watcher import DirectoryWatcher, create_request, read_event
from .event_history import EventHistory
from .simulator import BatchSimulator, MessageCallback

if TYPE_CHECKING:
    from .server import Server

MAX_MESSAGE_COUNT = 200


class DirectoryEventSource(DirectoryWatcher):
    """Adds each event of `directory` to `history`, after simulating one that has only gensteps."""

    def __init__(
        self,
        geometry: Geometry,
        directory: DirectoryLike,
        history: EventHistory,
        report: MessageCallback,
        **options: Any,
    ) -> None:
        super().__init__(geometry, directory, report, **options)
        self._history = history

    def _process_event(self, directory: Path, backlog_count: int) -> None:
        if backlog_count >= self._history.max_length:  # the backlog would evict it
            self._history.add_event(directory.name, None)
            return
        event = read_event(directory)
        if len(event.genstep) and not (len(event.hit) or len(event.record)):
            event = self._simulate_request(create_request(directory, event))
        self._history.add_event(directory.name, event)


class EventStream(EventHistory):
    """A history that a socket, a watched directory or both fill until `close`.

    Args:
        geometry: The geometry in which events are simulated.
        listen: The address to listen on. Clients receive their hits, as from `serve`.
        keys: The directory of CURVE keys for `listen`.
        watch: The directory to watch.
        record: The maximum number of photon tracks to record for each event.
        history: The maximum number of events to store.
        wake: Called from a background thread after each new event or message.
        **options: Further keywords of `BatchSimulator`.
    """

    def __init__(
        self,
        geometry: Geometry,
        *,
        listen: str | None = None,
        keys: DirectoryLike | None = None,
        watch: DirectoryLike | None = None,
        record: int = 1000,
        history: int = 100,
        wake: Callable[[], object] = lambda: None,
        **options: Any,
    ) -> None:
        if listen is None and watch is None:
            raise InputError("pass listen (an address), watch (a directory) or both")
        if listen is None and keys is not None:
            raise InputError(f"keys={keys} applies only to a socket, so it requires listen")
        super().__init__(history)
        self._wake = wake
        self._messages: deque[str] = deque(maxlen=MAX_MESSAGE_COUNT)
        self._options: dict[str, Any] = options | {"record": record, "report": self._add_message}
        self.sources: list[Server | DirectoryWatcher] = []
        if watch is not None:
            self.sources.append(DirectoryEventSource(geometry, watch, self, **self._options))
        if listen is not None:
            from . import server  # requires the `live` extra

            self.sources.append(
                server.Server(
                    geometry, listen, keys=keys, on_event=self._add_served_event, **self._options
                )
            )
        for source in self.sources:
            source.start()

    def add_event(self, name: str, event: Event | None) -> None:
        super().add_event(name, event)
        self._wake()

    def _add_served_event(self, event: Event) -> None:
        self.add_event(f"event {event.summary['event']}", event)

    def _add_message(self, message: str) -> None:
        with self._lock:
            self._messages.append(message)
        self._wake()

    @property
    def messages(self) -> list[str]:
        """The latest warnings, rejections and disconnections, oldest first."""
        with self._lock:
            return list(self._messages)

    @property
    def rejected_count(self) -> int:
        return sum(source.refused for source in self.sources)

    def set_geometry(self, geometry: Geometry) -> None:
        """Simulate subsequent events in `geometry`."""
        for source in self.sources:
            source.simulator = BatchSimulator(geometry, **self._options)

    def close(self) -> None:
        """Stop all sources. An event in progress is cancelled, and its client gets a rejection."""
        for source in self.sources:
            source.simulator.cancel()
            source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
