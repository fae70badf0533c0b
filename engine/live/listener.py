"""The server's ROUTER socket: binding, authentication and routing of replies."""

import errno
import socket
from collections import deque
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from .access import IPC_PREFIX, DirectoryLike, read_authorized_keys, read_key, validate_address
from .protocol import MAX_REQUEST_BYTES
from .simulator import MessageCallback
from .zeromq import HANDSHAKE_FAILURES, ThreadAuthenticator, receive_monitor_event, zmq

MAX_QUEUED_REQUESTS = 128  # for each client; further requests wait in the client's queue
LINGER_MS = 5000  # time allowed on closing for the remaining replies to be sent
ZAP_DOMAIN = "rayloupe"
ENVELOPE_FLAGS = zmq.SNDMORE | zmq.DONTWAIT  # combining enum flags for each reply is slow


@dataclass(frozen=True)
class Message:
    envelope: list[bytes]  # the client's routing ID, and the empty delimiter of a REQ socket
    frames: list[memoryview]

    @property
    def client_id(self) -> bytes:
        return self.envelope[0]


class _QueuedReply(NamedTuple):
    tracker: zmq.MessageTracker
    byte_count: int


@dataclass(frozen=True)
class _CredentialsProvider:
    """The object that pyzmq's `configure_curve_callback` expects."""

    authorized_keys: set[bytes]

    def callback(self, _domain: str, key: bytes) -> bool:
        return key in self.authorized_keys


def _check_socket_path(path: Path) -> None:
    """Raise InputError unless `path` is absent or a stale socket: binding to it deletes it."""
    if not path.exists():
        return
    with closing(socket.socket(socket.AF_UNIX)) as probe:
        probe.setblocking(False)
        if not path.is_socket() or probe.connect_ex(str(path)) != errno.ECONNREFUSED:
            raise InputError(f"{path}: the path is in use, or is not a socket")


class Listener:
    """A socket bound to `address`. Closing `resources` releases it."""

    def __init__(
        self,
        address: str,
        keys: DirectoryLike | None,
        report: MessageCallback,
        resources: ExitStack,
    ) -> None:
        address = validate_address(address, has_keys=keys is not None)
        self._report = report
        self._queued_replies: dict[bytes, deque[_QueuedReply]] = {}
        context = resources.enter_context(zmq.Context())
        self._socket = resources.enter_context(context.socket(zmq.ROUTER))
        self._configure_socket(is_ipv6="[" in address)
        self._monitor = self._socket.get_monitor_socket(zmq.Event.DISCONNECTED | HANDSHAKE_FAILURES)
        resources.enter_context(self._monitor)
        resources.callback(self._socket.disable_monitor)
        try:
            if keys is not None:
                self._enable_authentication(keys, resources)
            self._bind(address, resources)
        except zmq.ZMQError as error:
            raise InputError(f"cannot listen on {address}: {error}") from error
        self.address = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def _configure_socket(self, *, is_ipv6: bool) -> None:
        self._socket.maxmsgsize = MAX_REQUEST_BYTES
        self._socket.rcvhwm = MAX_QUEUED_REQUESTS
        # By default, a ROUTER silently drops replies to a slow or disconnected client.
        self._socket.sndhwm = 0
        self._socket.router_mandatory = 1
        self._socket.linger = LINGER_MS
        self._socket.tcp_keepalive = 1
        self._socket.ipv6 = is_ipv6
        self._socket.copy_threshold = 0  # a copied reply cannot be tracked

    def _enable_authentication(self, keys: DirectoryLike, resources: ExitStack) -> None:
        self._socket.curve_secretkey = read_key(keys, "server.secret")
        self._socket.curve_server = True
        self._socket.zap_domain = ZAP_DOMAIN.encode()
        self._socket.zap_enforce_domain = True  # reject all clients while no authenticator runs
        authenticator = ThreadAuthenticator(self._socket.context)
        credentials = _CredentialsProvider(read_authorized_keys(keys))
        authenticator.configure_curve_callback(ZAP_DOMAIN, credentials)
        authenticator.start()
        resources.callback(authenticator.stop)

    def _bind(self, address: str, resources: ExitStack) -> None:
        if not address.startswith(IPC_PREFIX):
            self._socket.bind(address)
            return
        path = Path(address.removeprefix(IPC_PREFIX)).absolute()
        _check_socket_path(path)
        self._socket.bind(address)
        resources.callback(path.unlink, missing_ok=True)
        path.chmod(0o600)

    def wait_for_message(self, timeout_seconds: float) -> None:
        """Block until a message or a connection event arrives, and update the clients' state."""
        zmq.select([self._socket, self._monitor], [], [], timeout_seconds)
        self._report_connection_events()
        self._release_sent_replies()

    def _report_connection_events(self) -> None:
        while self._monitor.poll(0):
            if receive_monitor_event(self._monitor) == zmq.Event.DISCONNECTED:
                self._report(
                    "a client disconnected; any incomplete message, or one over "
                    f"{MAX_REQUEST_BYTES >> 20} MiB, is discarded"
                )
            else:
                self._report("a handshake failed: the peer has the wrong keys, or is not a client")

    def _release_sent_replies(self) -> None:
        for client_id, replies in list(self._queued_replies.items()):
            while replies and replies[0].tracker.done:
                replies.popleft()
            if not replies:
                del self._queued_replies[client_id]

    def receive_message(self) -> Message | None:
        """Return the next message without blocking, or None if there is none."""
        try:
            routing_id = self._socket.recv(zmq.DONTWAIT, copy=False)
        except zmq.Again:
            return None
        frames = []
        frame = routing_id
        while frame.more:  # faster than recv_multipart, which queries a socket option per frame
            frame = self._socket.recv(copy=False)
            frames.append(frame)
        if len(frames) > 1 and not len(frames[0]):
            return Message([routing_id.bytes, b""], [frame.buffer for frame in frames[1:]])
        return Message([routing_id.bytes], [frame.buffer for frame in frames])

    def count_queued_bytes(self, client_id: bytes) -> int:
        """Return the total size of the replies that wait for this client to read."""
        return sum(reply.byte_count for reply in self._queued_replies.get(client_id, ()))

    def send_reply(self, message: Message, reply: bytes) -> bool:
        """Queue `reply` for the client that sent `message`. Return False if it has disconnected."""
        try:
            for frame in message.envelope:
                self._socket.send(frame, ENVELOPE_FLAGS)
        except zmq.ZMQError as error:
            if error.errno in (zmq.EHOSTUNREACH, zmq.EAGAIN):
                return False
            raise
        tracker = self._socket.send(reply, copy=False, track=True)
        replies = self._queued_replies.setdefault(message.client_id, deque())
        replies.append(_QueuedReply(tracker, len(reply)))
        return True
