"""Pacing on simulated links, with a simulated clock."""

import math
from collections import deque

import numpy as np
import pytest

from rayloupe.viewer.remote.flow_control import ACK_TIMEOUT_SECONDS, FlowControl
from rayloupe.viewer.remote.protocol import ProtocolError

STEP_SECONDS = 0.001


def simulate_link(get_rate, round_trip, jitter=0.0, seconds=8.0):
    """Send whenever allowed. Return each packet's send time, size and delay in the link's queue."""
    rng = np.random.default_rng(1)
    flow = FlowControl()
    acks = deque()
    link_free_time = 0.0
    rows = []
    for now in np.arange(0, seconds, STEP_SECONDS):
        while acks and acks[0][0] <= now:
            flow.record_ack(acks.popleft()[1], now)
        if flow.get_send_time(now) <= now:
            for size in (0, int(flow.byte_budget))[not flow.needs_probe(now) :]:
                link_free_time = max(link_free_time, now) + size / get_rate(now)
                ack_time = link_free_time + round_trip + jitter * rng.exponential()
                acks.append((ack_time, flow.next_sequence))
                flow.record_send(size, now)
            rows.append((now, size, link_free_time - now))
    return np.array(rows).T


@pytest.mark.parametrize("round_trip", [0.001, 0.05, 0.3])
@pytest.mark.parametrize("megabits", [2, 20, 500])
def test_link_is_used_without_building_a_queue(megabits, round_trip):
    rate = megabits * 1e6 / 8
    times, sizes, delays = simulate_link(lambda _: rate, round_trip)
    is_steady = times > 6
    assert delays[is_steady].max() < 0.07
    assert sizes[is_steady].sum() / 2 > 0.6 * rate
    assert is_steady.sum() / 2 > 30


def test_quality_falls_when_the_link_slows_down():
    times, sizes, delays = simulate_link(lambda now: 1e7 if now < 3 else 5e5, 0.05)
    assert delays[times > 6].max() < 0.07
    assert np.median(sizes[times > 6]) < np.median(sizes[times < 3]) / 10


def test_jitter_does_not_collapse_the_quality():
    times, sizes, delays = simulate_link(lambda _: 2.5e6, 0.05, jitter=0.015)
    assert sizes[times > 4].sum() / 4 > 1e6
    assert np.percentile(delays, 95) < 0.1


def test_silent_client_stops_the_stream_and_times_out():
    flow = FlowControl()
    assert flow.timeout_time == math.inf
    flow.record_send(1000, 10.0)
    assert flow.get_send_time(11.0) == math.inf
    assert flow.timeout_time == 10.0 + ACK_TIMEOUT_SECONDS
    with pytest.raises(ProtocolError, match="out of order"):
        flow.record_ack(1, 11.0)
