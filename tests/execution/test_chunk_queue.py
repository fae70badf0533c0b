"""Leasing chunks to workers."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayloupe.engine.execution.chunk_queue import ChunkQueue

ACTIONS = st.sampled_from(["acquire", "acquire", "release", "complete"])
DRAIN_OPERATIONS = [("acquire", 9, 7), ("complete", 0, 0)] * 100


@pytest.mark.slow
@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(ACTIONS, st.integers(0, 3), st.integers(1, 30))))
def test_each_item_completes_once_and_in_order_after_any_operations(operations):
    queue = ChunkQueue(5, 100)
    completed_items = []
    for action, worker, size in [*operations, *DRAIN_OPERATIONS]:
        if action == "acquire":
            queue.acquire_lease(worker, lambda first, size=size: size, timeout=-1)
        elif action == "release":
            queue.release_leases(worker)
        elif queue.head_leases:
            completed_items += queue.head_leases[0].chunk
            queue.complete_head()
    assert completed_items == list(range(5, 100))
