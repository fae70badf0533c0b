"""Adaptive chunk sizes, based on a worker's measured throughput."""

import time
from math import inf

MIN_CHUNK_SECONDS = 1.0
MAX_CHUNK_SECONDS = 30.0
# Chunks lengthen as a run goes on, which reduces the overhead while keeping the work that one
# failure can lose to this fraction of the elapsed time.
ELAPSED_TIME_FRACTION = 0.05
MAX_GROWTH_FACTOR = 8  # between chunks, because the first items may be unrepresentative


class ChunkSizer:
    """Sizes chunks to take equal time on every worker, so that they finish nearly in order."""

    def __init__(self, min_size: int) -> None:
        self._min_size = max(1, min_size)
        self._previous_size = self._min_size
        self._start_time = time.monotonic()
        self.items_per_second = 0.0
        self.min_seconds = 0.0  # the chunk duration that amortizes transferring the tallies

    @property
    def target_seconds(self) -> float:
        elapsed_seconds = time.monotonic() - self._start_time
        seconds = min(ELAPSED_TIME_FRACTION * elapsed_seconds, MAX_CHUNK_SECONDS)
        return max(seconds, MIN_CHUNK_SECONDS, self.min_seconds)

    def get_chunk_size(self, max_size: float = inf) -> int:
        """Return the next chunk's item count. `min_size` and `min_seconds` override `max_size`."""
        target_size = self.items_per_second * self.target_seconds
        size = min(target_size, MAX_GROWTH_FACTOR * self._previous_size, max_size)
        return int(max(size, self._min_size, self.items_per_second * self.min_seconds))

    def record_timing(self, item_count: int, seconds: float) -> None:
        if item_count:
            self._previous_size = item_count
            self.items_per_second = item_count / max(seconds, 1e-6)
