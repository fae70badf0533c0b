"""Estimates a link's rate from acknowledgements, and paces packets so that no queue forms."""

import math
from collections import deque
from typing import NamedTuple

from .protocol import ProtocolError

PACKET_SECONDS = 0.018  # the time that one packet should occupy the link and the client's decoder
INITIAL_BYTES_PER_SECOND = 2e6
MIN_PACKET_BYTES, MAX_PACKET_BYTES = 3_000, 2_000_000
MAX_QUEUE_SECONDS = 0.03  # by which an acknowledgement may be late before sending stops
PROBE_INTERVAL_SECONDS = 2.0
ACK_TIMEOUT_SECONDS = 30.0
TRANSFER_SAMPLE_COUNT = 8
ROUND_TRIP_SAMPLE_COUNT = 4


class _SentPacket(NamedTuple):
    sequence: int
    byte_count: int
    time: float


class FlowControl:
    """Times are in seconds. The link includes the client, so a slow decoder counts too."""

    def __init__(self) -> None:
        self.next_sequence = 0
        self._unacknowledged: deque[_SentPacket] = deque()
        initial_transfer = INITIAL_BYTES_PER_SECOND * PACKET_SECONDS, PACKET_SECONDS
        self._transfers = deque([initial_transfer] * 2, TRANSFER_SAMPLE_COUNT)
        self._round_trips: deque[float] = deque(maxlen=ROUND_TRIP_SAMPLE_COUNT)
        self._last_probe_time = self._last_ack_time = self._link_free_time = -math.inf

    @property
    def bytes_per_second(self) -> float:
        """A ratio of sums, in which a late acknowledgement and the burst after it cancel."""
        byte_count, seconds = map(sum, zip(*self._transfers, strict=True))
        return float(byte_count / seconds)

    @property
    def byte_budget(self) -> float:
        """The size that the next packet should have."""
        return min(max(self.bytes_per_second * PACKET_SECONDS, MIN_PACKET_BYTES), MAX_PACKET_BYTES)

    @property
    def timeout_time(self) -> float:
        """The time at which the client counts as lost, unless it acknowledges a packet."""
        packets = self._unacknowledged
        return packets[0].time + ACK_TIMEOUT_SECONDS if packets else math.inf

    def get_send_time(self, now: float) -> float:
        """Return when the next packet may be sent: infinite if only after an acknowledgement."""
        if self._unacknowledged:
            delay = min(self._round_trips, default=0.0) + PACKET_SECONDS + MAX_QUEUE_SECONDS
            if now > self._unacknowledged[0].time + delay:
                return math.inf
        return self._link_free_time

    def needs_probe(self, now: float) -> bool:
        """Return whether to send an empty packet first. Only an idle link gives a round trip."""
        return not self._unacknowledged and now > self._last_probe_time + PROBE_INTERVAL_SECONDS

    def record_send(self, byte_count: int, now: float, encoding_seconds: float = 0.0) -> None:
        """Record the packet with the number `next_sequence`. A probe has `byte_count` 0."""
        self._unacknowledged.append(_SentPacket(self.next_sequence, byte_count, now))
        self.next_sequence += 1
        # The next packet is encoded while this one is still being transmitted.
        self._link_free_time = now + byte_count / self.bytes_per_second - encoding_seconds
        if not byte_count:
            self._last_probe_time = now

    def record_ack(self, sequence: int, now: float) -> None:
        if not self._unacknowledged or self._unacknowledged[0].sequence != sequence:
            raise ProtocolError(f"the acknowledgement of packet {sequence} is out of order")
        packet = self._unacknowledged.popleft()
        delay = now - packet.time
        if not packet.byte_count or delay < min(self._round_trips, default=math.inf):
            self._round_trips.append(delay)
        else:
            # The link began on this packet when it was sent, or when the previous one ended.
            start_time = max(packet.time + min(self._round_trips), self._last_ack_time)
            seconds = max(now - start_time, 1e-4)
            # The time of a small packet is mostly overhead, so it gives only a lower bound.
            if packet.byte_count > min(self.byte_budget / 4, seconds * self.bytes_per_second):
                self._transfers.append((packet.byte_count, seconds))
        self._last_ack_time = now
