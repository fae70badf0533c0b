"""Runs the application of a widget in a child process, and calls functions in it.

imgui has one context per process, and a frame loop in the kernel would compete with its cells.
The processes exchange pickled tuples over a private socket pair; app_worker.py is the other end.
"""

import itertools
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

from ...engine import RayloupeError
from .protocol import End, pack_message

START_CALL_ID = 0  # its reply reports that the application has started
EXIT_TIMEOUT_SECONDS = 10.0
CLOSED_MESSAGE = "the widget's application has quit"


class AppProcess:
    def __init__(
        self, launch_options: dict[str, Any], on_packet: Callable[[str, bytes | None], None]
    ) -> None:
        """Wait until the application has started, or raise its error.

        A thread calls `on_packet` with a client's id and each packet for it, and finally None.
        """
        self._on_packet = on_packet
        self._connection, child_connection = Pipe()
        self._send_lock = threading.Lock()
        self._call_ids = itertools.count(START_CALL_ID)
        self._pending_calls: dict[int, Future[Any]] = {}
        self._has_quit = False
        with child_connection:
            descriptor = child_connection.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-m", f"{__package__}.app_worker", str(descriptor)],
                stdin=subprocess.DEVNULL,
                env=os.environ | {"PYTHONSAFEPATH": "1"},
                pass_fds=[descriptor],
                start_new_session=True,  # interrupting the kernel signals its process group
            )
        self._reader = threading.Thread(target=self._read_replies, name="widget", daemon=True)
        self._reader.start()
        try:
            self.call("start", launch_options)
        except BaseException:
            self._process.kill()
            raise

    def call(self, name: str, *arguments: object) -> Any:
        """Return the result of the function `name` of app_worker.py, or raise its exception."""
        call_id = next(self._call_ids)
        future = self._pending_calls[call_id] = Future()
        if self._has_quit:
            raise RayloupeError(CLOSED_MESSAGE)
        self._send("call", call_id, name, arguments)
        return future.result()

    def relay(self, client_id: str, action: str, packet: bytes) -> None:
        """`action` is "open", "packet" or "close"."""
        if not self._has_quit:
            self._send("client", client_id, action, packet)
        elif action == "open":
            self._on_packet(client_id, pack_message(End()))

    def close(self) -> None:
        self._send("quit")
        self._reader.join(EXIT_TIMEOUT_SECONDS)
        self._process.kill()

    def _send(self, *message: object) -> None:
        with self._send_lock, suppress(OSError):  # the reader reports that the process has ended
            self._connection.send(message)

    def _read_replies(self) -> None:
        try:
            with suppress(EOFError, OSError):
                while True:
                    match self._connection.recv():
                        case "packet", client_id, packet:
                            self._on_packet(client_id, packet)
                        case "result", call_id, value:
                            self._pending_calls.pop(call_id).set_result(value)
                        case "error", call_id, error:
                            self._pending_calls.pop(call_id).set_exception(error)
        finally:
            self._has_quit = True
            with self._send_lock:
                self._connection.close()
            while self._pending_calls:
                self._pending_calls.popitem()[1].set_exception(RayloupeError(CLOSED_MESSAGE))
            self._process.wait()
