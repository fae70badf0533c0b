"""The counters and the memory budget that a run's pools of track slots share."""

from collections.abc import Sequence

import numpy as np

from ..backends import Backend
from ..core.arrays import DeviceArray
from ..core.errors import InputError

MAX_THREADS_FACTOR = 4  # a GPU runs more than `Backend.threads` threads if its registers allow
MEMORY_DIVISOR = 8  # a pool of slots takes at most this fraction (1/n) of the free memory
MAX_COUNTERS = 32


class ScorerCounter:
    """A device counter that the scheduler copies to the host after each launch.

    Attributes:
        array: (1,) uint64 on the device.
        value: Its value after the latest launch or reset.
    """

    def __init__(self, array: DeviceArray) -> None:
        self.array = array
        self.value = 0

    def reset(self) -> None:
        self.array.fill(0)
        self.value = 0


class TrackScheduler:
    """Reads the state of all pools and scorers with one copy after each launch.

    Attributes:
        max_concurrent_slots: An upper bound on the number of slots that run simultaneously.
        free_bytes: The back end's free memory before any slots were allocated.
        error: The first error code that a track reported, or 0.
    """

    def __init__(
        self, backend: Backend, *, max_slots: int, error_messages: Sequence[str] = ()
    ) -> None:
        """`error_messages[code - 1]` is raised as an InputError if a track reports `code`."""
        self.backend = backend
        self.free_bytes = backend.get_free_bytes()
        self.max_concurrent_slots = max(1, min(max_slots, MAX_THREADS_FACTOR * backend.threads))
        self._max_slots = max_slots
        self._error_messages = error_messages
        self._words = backend.zeros((MAX_COUNTERS,), np.uint64)
        self._counters: list[ScorerCounter] = []
        self.error = self.allocate_counter()

    def allocate_counter(self) -> ScorerCounter:
        """Return a counter that needs no separate copy. Consecutive counters are adjacent."""
        index = len(self._counters)
        assert index < MAX_COUNTERS, "MAX_COUNTERS is too small"
        self._counters.append(ScorerCounter(self._words[index : index + 1]))
        return self._counters[-1]

    def choose_slot_count(self, preferred_count: int, bytes_per_slot: int) -> int:
        affordable_count = self.free_bytes // (MEMORY_DIVISOR * bytes_per_slot)
        return max(1, min(preferred_count, affordable_count, self._max_slots))

    def read_counters(self) -> None:
        """Wait for the launches, and update the value of every counter."""
        values = self.backend.to_host(self._words).tolist()
        for counter, value in zip(self._counters, values, strict=False):
            counter.value = value
        if self.error.value:
            raise InputError(self._error_messages[self.error.value - 1])
