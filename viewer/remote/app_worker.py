"""The child process of a widget. app_process.py is the other end of its connection."""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from ...engine import RayloupeError, View
from ...engine.core.errors import format_user_error
from ...engine.events.event import EventLike
from ...engine.rendering.view_resolution import resolve_view
from ..app.event_state import load_event_entry
from ..app.map_controller import embed_computed_map
from ..app.state import AppState
from ..desktop import launch
from .app_process import START_CALL_ID


def _set_view(app: AppState, view: View) -> None:
    view = resolve_view(app.document.renderer, view.but(size=app.viewport.view.size))
    app.viewport.begin_undo_step()
    app.viewport.set_view(view)


def _set_selection(app: AppState, path: str | None) -> None:
    app.viewport.begin_undo_step()
    app.viewport.update_view(selected=path and app.document.geometry.find(path).path)


def _set_event(app: AppState, event: EventLike | None) -> None:
    if event is None:
        app.events.remove_event()
    else:
        app.events.show_event(load_event_entry(event))
        app.events.set_visible(True)


FUNCTIONS: dict[str, Callable[..., object]] = {
    "get_view": lambda app: embed_computed_map(app.viewport.view),
    "set_view": _set_view,
    "get_selection": lambda app: app.viewport.selection,
    "set_selection": _set_selection,
    "get_event": lambda app: app.events.event,
    "set_event": _set_event,
}


class _Parent:
    """The connection to the kernel. Its methods are thread-safe."""

    def __init__(self, descriptor: int) -> None:
        self.connection = Connection(descriptor)
        self._lock = threading.Lock()

    def send(self, *message: object) -> None:
        with self._lock, suppress(OSError):  # the reader ends the process if the kernel has gone
            self.connection.send(message)

    def send_error(self, call_id: int, error: Exception) -> None:
        if not isinstance(error, RayloupeError | OSError):  # it may not be picklable
            message = format_user_error(error)
            error = RayloupeError(message) if message else RuntimeError(repr(error))
        self.send("error", call_id, error)


class _CommTransport:
    def __init__(self, parent: _Parent, client_id: str) -> None:
        self.send = partial(parent.send, "packet", client_id)
        self.close = partial(self.send, None)


def _run_application(parent: _Parent, launch_options: dict[str, Any]) -> None:
    from .remote_window import open_remote_window
    from .session import Client, Session

    session = Session()
    clients: dict[str, Client] = {}

    def call_function(call_id: int, name: str, arguments: tuple[object, ...]) -> None:
        assert window.layout
        try:
            parent.send("result", call_id, FUNCTIONS[name](window.layout.app, *arguments))
        except Exception as error:
            parent.send_error(call_id, error)

    def relay_packet(client_id: str, action: str, packet: bytes) -> None:
        if action == "packet" and client_id in clients:
            session.receive(clients[client_id], packet)
        elif action == "close" and client_id in clients:
            session.disconnect(clients.pop(client_id))
        elif action == "open" and client_id not in clients:
            transport = _CommTransport(parent, client_id)
            if client := session.connect(transport, can_control=True):
                clients[client_id] = client
            else:
                transport.close()

    def read_requests() -> None:
        try:
            with suppress(EOFError, OSError):
                while (request := parent.connection.recv()) != ("quit",):
                    if request[0] == "call":
                        session.post(partial(call_function, *request[1:]))
                    else:
                        relay_packet(*request[1:])
        finally:
            session.post(_exit_frame_loop)

    with open_remote_window(session, partial(parent.send, "result", START_CALL_ID, None)) as window:
        threading.Thread(target=read_requests, name="kernel reader", daemon=True).start()
        launch.view(**launch_options, platform_window=window)


def _exit_frame_loop() -> None:
    raise SystemExit


def main() -> None:
    parent = _Parent(int(sys.argv[1]))
    try:
        *_, (launch_options,) = parent.connection.recv()
        _run_application(parent, launch_options)
    except Exception as error:
        parent.send_error(START_CALL_ID, error)
        if format_user_error(error) is None:
            raise


if __name__ == "__main__":
    main()
