"""The thread that sends frames and files to one client, as fast as its link allows."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from .encoder import EncodedPatch, Frame, FrameEncoder
from .flow_control import FlowControl
from .protocol import DownloadChunk, Message, Probe, Update, pack_message


class Transport(Protocol):
    """A WebSocket or a Jupyter comm."""

    def send(self, packet: bytes) -> None:
        """Send `packet`, or raise OSError. It may block."""

    def close(self) -> None: ...


@dataclass
class Download:
    name: str
    data: bytes


class ClientStream:
    """Sends messages first, then the latest frame, then lossless refinements, then downloads.

    Frames that are replaced before the link is free are never encoded. All methods are thread-safe.
    """

    def __init__(self, transport: Transport, on_end: Callable[[], None]) -> None:
        """The thread calls `on_end` when it ends, for example because the client is silent."""
        self._on_end = on_end
        self._transport = transport
        self._condition = threading.Condition()
        self._flow = FlowControl()
        self._encoder = FrameEncoder()
        self._messages: deque[Message] = deque()
        self._frame: Frame | None = None
        self._sent_state = False, 0  # `is_exact` and `input_serial` of the last Update
        self._downloads: deque[Download] = deque()
        self._download_offset = 0
        self._unconfirmed_downloads: dict[int, Download] = {}  # by their last chunk's sequence
        self._is_closed = False
        self._thread = threading.Thread(target=self._run, name="client stream", daemon=True)
        self._thread.start()

    def send_message(self, message: Message) -> None:
        with self._condition:
            self._messages.append(message)
            self._condition.notify()

    def send_frame(self, frame: Frame) -> None:
        with self._condition:
            self._frame = frame
            self._condition.notify()

    def send_download(self, download: Download) -> None:
        with self._condition:
            self._downloads.append(download)
            self._condition.notify()

    def acknowledge(self, sequence: int) -> None:
        with self._condition:
            self._flow.record_ack(sequence, time.perf_counter())
            self._unconfirmed_downloads.pop(sequence, None)
            self._condition.notify()

    def close(self) -> list[Download]:
        """Close the transport after the queued messages, and return the unfinished downloads."""
        with self._condition:
            self._is_closed = True
            self._condition.notify()
            return [*self._unconfirmed_downloads.values(), *self._downloads]

    def join(self, timeout: float) -> None:
        self._thread.join(timeout)

    def _run(self) -> None:
        try:
            with suppress(OSError):  # the connection is lost
                while send := self._wait_for_work():
                    send()
        finally:
            self._on_end()
            self._transport.close()

    def _wait_for_work(self) -> Callable[[], None] | None:
        """Return the next action, or None to end the stream. An idle stream has no timeout."""
        with self._condition:
            while True:
                now = time.perf_counter()
                if self._messages:
                    return lambda: self._transport.send(pack_message(self._messages.popleft()))
                if self._is_closed or now > self._flow.timeout_time:
                    return None
                if self._frame is not self._encoder.frame:
                    work_time, send = now, self._send_changes
                elif self._encoder.refinement_time > now and self._downloads:
                    work_time, send = now, self._send_download_chunk
                else:
                    work_time, send = self._encoder.refinement_time, self._send_refinement
                start_time = max(work_time, self._flow.get_send_time(now))
                if start_time <= now:
                    return send
                timeout = min(start_time, self._flow.timeout_time) - now
                self._condition.wait(None if math.isinf(timeout) else timeout)

    def _send_sequenced(
        self, create_message: Callable[[int], Message], payloads: list[bytes], start_time: float
    ) -> None:
        packets = []
        with self._condition:
            now = time.perf_counter()
            if self._flow.needs_probe(now):
                packets.append(pack_message(Probe(self._flow.next_sequence)))
                self._flow.record_send(0, now)
            packets.append(pack_message(create_message(self._flow.next_sequence), *payloads))
            self._flow.record_send(len(packets[-1]), now, now - start_time)
        for packet in packets:
            self._transport.send(packet)

    def _get_byte_budget(self) -> float:
        with self._condition:
            return self._flow.byte_budget

    def _send_update(self, patches: list[EncodedPatch], start_time: float) -> None:
        frame = self._encoder.frame
        is_exact = self._encoder.is_exact
        assert frame
        if patches or (is_exact, frame.input_serial) != self._sent_state:
            self._sent_state = is_exact, frame.input_serial
            headers = [patch for patch, _ in patches]
            self._send_sequenced(
                lambda sequence: Update(
                    sequence, frame.size, headers, is_exact, frame.input_serial
                ),
                [data for _, data in patches],
                start_time,
            )

    def _send_changes(self) -> None:
        assert self._frame
        now = time.perf_counter()
        patches = self._encoder.encode_changes(self._frame, self._get_byte_budget(), now)
        # A region that is still must not wait for a pause in another one, such as a progress bar.
        if self._encoder.refinement_time <= now:
            patches.append(self._encoder.encode_refinement(self._get_byte_budget() / 2))
        self._send_update(patches, now)

    def _send_refinement(self) -> None:
        now = time.perf_counter()
        self._send_update([self._encoder.encode_refinement(self._get_byte_budget())], now)

    def _send_download_chunk(self) -> None:
        download = self._downloads[0]
        start = self._download_offset
        end = start + int(self._get_byte_budget())
        is_last = end >= len(download.data)
        self._download_offset = 0 if is_last else end

        def create_message(sequence: int) -> DownloadChunk:
            if is_last:
                self._unconfirmed_downloads[sequence] = self._downloads.popleft()
            return DownloadChunk(sequence, download.name, is_last)

        self._send_sequenced(create_message, [download.data[start:end]], time.perf_counter())
