"""Polling of a directory for new event directories."""

import os
import stat
import time
import zlib
from abc import abstractmethod
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ..core.errors import InputError, RayloupeError, format_user_error
from ..core.validation import validate_event_number, validate_seed
from ..events.event import Event, load_event
from ..optics.sources.gensteps import to_float32_gensteps
from ..readers.loader import GeometryLike
from .access import DirectoryLike
from .background_loop import POLL_INTERVAL_SECONDS, BackgroundLoop
from .protocol import MessageKind, Request, normalize_wls_delay
from .simulator import BatchSimulator, MessageCallback

DEBOUNCE_SECONDS = 0.5  # an event directory is read after it is unchanged for this long
IDLE_TO_SCAN_RATIO = 4  # limits the CPU time spent on scanning a large directory

FileListing: TypeAlias = list[tuple[str, int, int]]  # name, size in bytes, mtime in ns


class DirectorySignature(NamedTuple):
    inode: int
    mtime_ns: int


@dataclass
class DirectorySnapshot:
    files: FileListing
    timestamp: float  # time.monotonic() when `files` was first observed
    has_failed: bool = False


def _list_files(directory: Path) -> FileListing:
    listing = []
    for path in sorted([directory, *directory.glob("*"), *directory.glob("*/*")]):
        status = path.stat()
        listing.append((path.name, status.st_size, status.st_mtime_ns))
    return listing


def read_event(directory: Path) -> Event:
    """Load an event into memory: truncating a memory-mapped file would crash this process."""
    return deepcopy(load_event(directory))


def create_request(directory: Path, event: Event) -> Request:
    """Return the request that simulates the gensteps of `event`, which was read from `directory`.

    The default event number is the CRC-32 of the directory name, so that events are independent.
    """
    event_number = event.summary.get("event", zlib.crc32(os.fsencode(directory.name)))
    wls_delay = event.summary.get("wls_delay")
    return Request(
        MessageKind.GENSTEPS,
        to_float32_gensteps(event.genstep, event.genstep_origin),
        validate_seed(event.summary.get("seed", 0), "'seed' in summary.json"),
        validate_event_number(event_number, "'event' in summary.json"),
        None if wls_delay is None else normalize_wls_delay(wls_delay),
    )


class DirectoryWatcher(BackgroundLoop):
    """Calls `_process_event` for each new subdirectory, and retries a failed one when it changes.

    It polls, because network file systems send no change notifications. `options` are the keywords
    of `BatchSimulator`.
    """

    def __init__(
        self,
        geometry: GeometryLike,
        directory: DirectoryLike,
        report: MessageCallback,
        **options: Any,
    ) -> None:
        super().__init__(report)
        self.directory = Path(directory).expanduser()
        if not self.directory.is_dir():
            raise InputError(f"{directory}: no such directory to watch")
        self.address = str(self.directory)
        self.simulator = BatchSimulator(geometry, report=report, **options)
        self._processed: dict[str, DirectorySignature] = {}
        self._snapshots: dict[str, DirectorySnapshot] = {}  # of the unprocessed subdirectories
        self._is_unreadable = False

    @abstractmethod
    def _process_event(self, directory: Path, backlog_count: int) -> None:
        """Process one event directory. `backlog_count` more are queued after it."""

    def _simulate_request(self, request: Request) -> Event:
        (result,) = self.simulator.simulate_requests([request])
        if isinstance(result, str):
            raise InputError(result)
        return result

    def _scan_subdirectories(self) -> dict[str, DirectorySignature]:
        signatures = {}
        try:
            for path in self.directory.iterdir():
                if path.name.startswith("."):
                    continue
                with suppress(FileNotFoundError):
                    status = path.stat()
                    if stat.S_ISDIR(status.st_mode):
                        signatures[path.name] = DirectorySignature(
                            status.st_ino, status.st_mtime_ns
                        )
        except OSError as error:
            if not self._is_unreadable:
                self._report(f"{self.directory}: {error.strerror}; polling continues")
            self._is_unreadable = True
            return dict(self._processed)
        self._is_unreadable = False
        return signatures

    def _update_snapshot(self, name: str) -> DirectorySnapshot:
        try:
            files = _list_files(self.directory / name)
        except OSError:  # a file was removed during the listing
            files = []
        if name not in self._snapshots or self._snapshots[name].files != files:
            self._snapshots[name] = DirectorySnapshot(files, time.monotonic())
        return self._snapshots[name]

    def _find_ready_events(self, signatures: dict[str, DirectorySignature]) -> list[str]:
        """Return the names of the unprocessed subdirectories that are stable, oldest first."""
        self._processed = {
            name: signature
            for name, signature in self._processed.items()
            if signatures.get(name) == signature
        }
        self._snapshots = {
            name: snapshot for name, snapshot in self._snapshots.items() if name in signatures
        }
        names = []
        for name in signatures.keys() - self._processed.keys():
            snapshot = self._update_snapshot(name)
            is_stable = time.monotonic() - snapshot.timestamp >= DEBOUNCE_SECONDS
            if is_stable and not snapshot.has_failed:
                names.append(name)
        return sorted(names, key=lambda name: (signatures[name].mtime_ns, name))

    def _run_iteration(self) -> None:
        start_time = time.monotonic()
        signatures = self._scan_subdirectories()
        names = self._find_ready_events(signatures)
        scan_seconds = time.monotonic() - start_time
        for position, name in enumerate(names, 1):
            if self._stop_requested.is_set():
                return
            try:
                self._process_event(self.directory / name, len(names) - position)
            except (RayloupeError, OSError, MemoryError) as error:
                self._snapshots[name].has_failed = True
                self.refused += 1
                self._report(f"skipped {name} until it changes: {format_user_error(error)}")
            else:
                self._processed[name] = signatures[name]
                del self._snapshots[name]
        self._stop_requested.wait(max(POLL_INTERVAL_SECONDS, IDLE_TO_SCAN_RATIO * scan_seconds))
