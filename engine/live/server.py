"""`serve --listen`: simulation of events that arrive on a socket."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeAlias

from ..core.errors import InputError
from ..events.event import Event
from ..readers.loader import GeometryLike
from .access import DEFAULT_ADDRESS, DirectoryLike
from .background_loop import POLL_INTERVAL_SECONDS, BackgroundLoop, log_warning
from .listener import Listener, Message
from .protocol import MAX_REQUEST_BYTES, Request, pack_hits, pack_rejection, unpack_request
from .simulator import BatchSimulator, MessageCallback

MAX_EVENTS_PER_BATCH = 1024
MAX_QUEUED_REPLY_BYTES = 1 << 30  # for each client

Batch: TypeAlias = list[tuple[Message, Request | str]]  # a string is the reason for a rejection


class Server(BackgroundLoop):
    """Replies to each request with its hits.

    A batch is the requests that arrived during the previous batch: the server never waits to fill
    one. `on_event` is called with each result, in the server's thread. `options` are the keywords
    of `BatchSimulator`.
    """

    def __init__(
        self,
        geometry: GeometryLike,
        address: str = DEFAULT_ADDRESS,
        *,
        keys: DirectoryLike | None = None,
        report: MessageCallback = log_warning,
        on_event: Callable[[Event], None] = lambda _: None,
        **options: Any,
    ) -> None:
        super().__init__(report)
        self._on_event = on_event
        with ExitStack() as resources:
            self._listener = Listener(address, keys, report, resources)
            self.simulator = BatchSimulator(geometry, report=report, **options)
            self._resources = resources.pop_all()
        self.address = self._listener.address

    def _parse_message(self, message: Message) -> Request | str:
        if len(message.frames) != 1:
            return f"a message must have one frame, got {len(message.frames):,}"
        if self._listener.count_queued_bytes(message.client_id) > MAX_QUEUED_REPLY_BYTES:
            return "this client has too many unread replies: receive them, then resend the event"
        try:
            return unpack_request(message.frames[0])
        except InputError as error:
            return str(error)

    def _receive_batch(self) -> Batch:
        batch: Batch = []
        remaining_photons = self.simulator.target_batch_photons
        remaining_bytes = MAX_REQUEST_BYTES
        while len(batch) < MAX_EVENTS_PER_BATCH and remaining_photons > 0 and remaining_bytes > 0:
            message = self._listener.receive_message()
            if message is None:
                break
            request = self._parse_message(message)
            batch.append((message, request))
            remaining_bytes -= sum(map(len, message.frames))
            if isinstance(request, Request):
                remaining_photons -= request.photon_count
        return batch

    def _run_iteration(self) -> None:
        self._listener.wait_for_message(POLL_INTERVAL_SECONDS)
        batch = self._receive_batch()
        groups = defaultdict(list)
        for _, request in batch:
            if isinstance(request, Request):
                groups[request.kind, request.wls_delay].append(request)
        results = {key: self.simulator.simulate_requests(group) for key, group in groups.items()}
        for message, request in batch:  # replies keep the order of the requests
            if isinstance(request, str):
                self._send_rejection(message, None, request)
            else:
                self._send_result(message, request, next(results[request.kind, request.wls_delay]))

    def _send_result(self, message: Message, request: Request, result: Event | str) -> None:
        if isinstance(result, str):
            self._send_rejection(message, request, f"event {request.event_number}: {result}")
            return
        self.answered += 1
        self._on_event(result)
        if not self._listener.send_reply(message, pack_hits(result, request)):
            self._report(f"event {request.event_number}: the client disconnected before the reply")

    def _send_rejection(self, message: Message, request: Request | None, reason: str) -> None:
        self.refused += 1
        self._report(f"rejected: {reason}")
        self._listener.send_reply(message, pack_rejection(reason, request))
