"""Suspension of other threads' launches while one thread draws a frame.

A GPU switches between CUDA and OpenGL only every few milliseconds while both have work, and a frame
switches several times. A stream priority does not apply across that boundary.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

MAX_CLOSED_SECONDS = 0.012  # so that other threads make progress during slow frames


class LaunchGate:
    def __init__(self) -> None:
        self._closure: tuple[int, float, threading.Event] | None = None  # thread, deadline, end

    @contextmanager
    def close(self, max_seconds: float = MAX_CLOSED_SECONDS) -> Iterator[None]:
        """Make `wait` block in other threads until the block ends, or for up to `max_seconds`."""
        has_ended = threading.Event()
        self._closure = threading.get_ident(), time.monotonic() + max_seconds, has_ended
        try:
            yield
        finally:
            self._closure = None
            has_ended.set()

    def wait(self) -> None:
        if closure := self._closure:
            thread_id, deadline, has_ended = closure
            if thread_id != threading.get_ident():
                has_ended.wait(max(deadline - time.monotonic(), 0))
