"""Events that arrive together wait for the frames that they depend on, and no others."""

import pytest

pytest.importorskip("simplejpeg")

from rayloupe.viewer.remote.event_queue import FOCUS_FRAME_COUNT, EventQueue
from rayloupe.viewer.remote.protocol import Button, Move, Text


def get_frame_indices(events, *, is_drawing=True):
    """Return the index of the frame before which each of `events` is handled."""
    queue = EventQueue()
    queue.extend(events)
    indices = []
    for frame_index in range(10):
        while queue.pop(is_drawing=is_drawing):
            indices.append(frame_index)
        queue.record_frame()
    return indices


def test_click_waits_for_the_hover_and_text_waits_for_the_focus():
    events = [Move(5, 5), Button("left", True), Button("left", False), Text("a"), Text("b")]
    assert get_frame_indices(events) == [0, 1, 1, *[1 + FOCUS_FRAME_COUNT] * 2]
    assert get_frame_indices(events, is_drawing=False) == [0] * 5


def test_drag_is_not_delayed():
    events = [Button("left", True), Move(5, 5), Move(9, 9), Button("left", False)]
    assert get_frame_indices(events) == [0] * 4
