"""The base class of the socket server and the directory watchers: a loop in a daemon thread."""

import logging
import threading
from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import Self

from .simulator import MessageCallback

POLL_INTERVAL_SECONDS = 0.1  # maximum latency of an idle loop, except for socket messages


def log_warning(message: str) -> None:
    logging.getLogger("rayloupe").warning("%s", message)


class BackgroundLoop(ABC):
    """A loop that runs from `start`, or from entering a `with` block, until `close`."""

    def __init__(self, report: MessageCallback) -> None:
        self.answered = 0  # events simulated
        self.refused = 0  # events rejected
        self._report = report
        self._resources = ExitStack()  # released by the loop's thread when it exits
        self._stop_requested = threading.Event()
        self._stopped = threading.Event()
        self._thread = threading.Thread(
            target=self._run_loop, name=type(self).__name__, daemon=True
        )
        self._error: Exception | None = None

    @abstractmethod
    def _run_iteration(self) -> None:
        """Process the pending events, or wait for about POLL_INTERVAL_SECONDS if there are none."""

    def _run_loop(self) -> None:
        try:
            with self._resources:
                while not self._stop_requested.is_set():
                    self._run_iteration()
        except Exception as error:
            self._error = error
            self._report(f"stopped accepting events after an error: {error}")
        finally:
            self._stopped.set()

    def start(self) -> Self:
        if self._thread.ident is None:
            self._thread.start()
        return self

    def wait(self) -> None:
        """Block until the loop stops, and raise the exception that stopped it, if any."""
        self._stopped.wait()
        if self._error:
            raise self._error

    def close(self) -> None:
        """Stop the loop after the events in progress, and release its resources."""
        self._stop_requested.set()
        self.start()  # only the thread releases the resources
        self._thread.join()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close()
