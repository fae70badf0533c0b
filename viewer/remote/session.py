"""The clients of one application, and the queue from their threads to the frame loop."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from ...engine import InputError
from ...engine.core.errors import format_user_error
from . import protocol
from .client_stream import ClientStream, Download, Transport
from .encoder import Frame
from .protocol import Blur, InputMessage, Move, ProtocolError, Resize, Status
from .uploads import MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES, Upload

log = logging.getLogger("rayloupe")

MAX_CLIENTS = 16  # of each kind, so that watchers cannot lock the owner out
MAX_QUEUED_EVENTS = 100_000
CLOSE_TIMEOUT_SECONDS = 1.0


@dataclass(frozen=True)
class Drop:
    paths: list[str]


SessionEvent = InputMessage | Drop | Callable[[], None]  # a function is called in the frame loop


@dataclass(eq=False)
class Client:
    stream: ClientStream
    can_control: bool
    canvas: Resize | None = None  # None while it is not visible
    upload: Upload = field(default_factory=Upload)
    upload_error: str = ""


class Session:
    """Independent of the transport. All methods are thread-safe.

    The *active* client is the controlling one that last connected or sent input. It determines the
    size of the window, and receives the clipboard and the downloads.
    """

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._clients: list[Client] = []  # the most recently active is last
        self._events: deque[SessionEvent] = deque()
        self._is_woken = self._needs_frame = False
        self._status = Status()
        self._undelivered_downloads: list[Download] = []

    def connect(self, transport: Transport, *, can_control: bool) -> Client | None:
        """Add a client, or return None if there are too many."""
        with self._condition:
            if sum(client.can_control == can_control for client in self._clients) >= MAX_CLIENTS:
                return None
            client: Client = Client(
                ClientStream(transport, lambda: self.disconnect(client)), can_control
            )
            self._clients.append(client)
            hello = protocol.Hello(can_control, MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES)
            client.stream.send_message(hello)
            client.stream.send_message(self._status)
            self._deliver_downloads()
            return client

    def disconnect(self, client: Client) -> None:
        with self._condition:
            if client not in self._clients:
                return
            if client is self._get_active_client():
                self._events.append(Blur())
            self._clients.remove(client)
            self._undelivered_downloads += client.stream.close()
            self._deliver_downloads()
            self.wake()
        client.upload.discard()

    def receive(self, client: Client, packet: bytes) -> None:
        """Handle a packet. If it is malformed, disconnect `client`."""
        try:
            self._handle_message(client, *protocol.unpack_client_message(packet))
        except ProtocolError as error:
            log.warning("disconnected a client that sent a malformed message: %.200r", str(error))
            self.disconnect(client)

    def _handle_message(
        self, client: Client, message: protocol.ClientMessage, payload: bytes
    ) -> None:
        if client not in self._clients:
            return
        if isinstance(message, protocol.Ack):
            client.stream.acknowledge(message.sequence)
        elif isinstance(message, Resize):
            self._resize_canvas(client, message)
        elif not client.can_control:
            return
        elif isinstance(message, protocol.UploadChunk):
            self._append_upload(client, message.path, payload)
        elif isinstance(message, protocol.UploadEnd):
            if message.is_complete and not client.upload_error:
                self.post(Drop(client.upload.get_top_paths()))
            else:
                client.upload.discard()
            client.upload, client.upload_error = Upload(), ""
        elif len(self._events) > MAX_QUEUED_EVENTS:
            raise ProtocolError(f"more than {MAX_QUEUED_EVENTS} input events are queued")
        else:
            with self._condition:
                if not isinstance(message, protocol.Leave | Blur):
                    self._clients.sort(key=lambda other: other is client)
                if client is self._get_active_client():
                    self.post(message)

    def _resize_canvas(self, client: Client, canvas: Resize) -> None:
        with self._condition:
            client.canvas = canvas if canvas.width and canvas.height else None
            self._needs_frame = True
            self.wake()

    def _append_upload(self, client: Client, path: str, data: bytes) -> None:
        try:
            if not client.upload_error:
                client.upload.append(path, data)
        except (InputError, OSError) as error:
            client.upload.discard()
            client.upload_error = f"Nothing was uploaded: {format_user_error(error)}"
        client.stream.send_message(protocol.UploadAck(client.upload_error))

    def _get_active_client(self) -> Client | None:
        controllers = [client for client in self._clients if client.can_control]
        visible_controllers = [client for client in controllers if client.canvas]
        return next(reversed(visible_controllers or controllers), None)

    def get_canvas(self, previous: Resize) -> Resize | None:
        """Return the canvas to draw for: `previous` for watchers alone, or None for nobody."""
        with self._condition:
            if (client := self._get_active_client()) and client.canvas:
                return client.canvas
            return previous if any(client.canvas for client in self._clients) else None

    def pop_frame_request(self) -> bool:
        """Return whether a client's canvas has appeared or changed since the last call."""
        with self._condition:
            needs_frame, self._needs_frame = self._needs_frame, False
            return needs_frame

    def post(self, event: SessionEvent) -> None:
        """Queue `event` for the frame loop. Consecutive movements are merged."""
        with self._condition:
            if isinstance(event, Move) and self._events and isinstance(self._events[-1], Move):
                self._events.pop()
            self._events.append(event)
            self.wake()

    def wake(self) -> None:
        with self._condition:
            self._is_woken = True
            self._condition.notify()

    def wait_for_events(self, timeout: float) -> list[SessionEvent]:
        """Wait up to `timeout` seconds for `wake`, and return the queued events."""
        with self._condition:
            self._condition.wait_for(lambda: self._is_woken, timeout)
            self._is_woken = False
            events = list(self._events)
            self._events.clear()
            return events

    def publish_frame(self, frame: Frame, status: Status) -> None:
        with self._condition:
            for client in self._clients:
                if client.canvas:
                    client.stream.send_frame(frame)
                if status != self._status:
                    client.stream.send_message(status)
            self._status = status

    def send_clipboard(self, text: str) -> None:
        with self._condition:
            if client := self._get_active_client():
                client.stream.send_message(protocol.Clipboard(text))

    def send_download(self, download: Download) -> None:
        """Send a file to the active client, or to the next one if that does not receive it."""
        with self._condition:
            self._undelivered_downloads.append(download)
            self._deliver_downloads()

    def _deliver_downloads(self) -> None:
        while self._undelivered_downloads and (client := self._get_active_client()):
            client.stream.send_download(self._undelivered_downloads.pop(0))

    def close(self) -> None:
        """Tell all clients that the application has quit."""
        with self._condition:
            clients = list(self._clients)
        for client in clients:
            client.stream.send_message(protocol.End())
            self.disconnect(client)
        for client in clients:
            client.stream.join(CLOSE_TIMEOUT_SECONDS / len(clients))
