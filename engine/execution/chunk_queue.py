"""Bookkeeping of which worker has leased which chunk. It does no blocking and no I/O."""

import time
from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from .workload import ChunkResult

# A worker gets no further chunks once its unconsumed results reach either limit.
MAX_PENDING_BYTES = 1 << 29
MAX_PENDING_CHUNKS = 256


@dataclass(eq=False)
class Lease:
    """The assignment of one chunk to one worker."""

    chunk: range
    worker: Hashable
    start_time: float = field(default_factory=time.monotonic)
    # These two are set once the worker has computed the chunk.
    result_bytes: int = 0
    fetch_result: Callable[[], ChunkResult] | None = None
    is_fetch_requested: bool = False
    result: ChunkResult | None = None

    @property
    def pending_seconds(self) -> float:
        """The age of the outstanding compute or fetch request, or 0 if there is none."""
        is_pending = not self.result and (self.is_fetch_requested or not self.fetch_result)
        return time.monotonic() - self.start_time if is_pending else 0


class ChunkQueue:
    """Invariant: each item from `position` on is unleased, or in a chunk with one or more leases.

    The head chunk starts at `position`. Its result is the next one to be consumed.
    """

    def __init__(self, start: int, stop: int) -> None:
        self.position = start
        self._unleased_ranges = [range(start, stop)]
        self._leases_by_start: dict[int, list[Lease]] = {}
        self._leases_by_worker: defaultdict[Hashable, list[Lease]] = defaultdict(list)

    @property
    def unleased_count(self) -> int:
        return sum(map(len, self._unleased_ranges))

    @property
    def head_leases(self) -> list[Lease]:
        return self._leases_by_start.get(self.position, [])

    def acquire_lease(
        self, worker: Hashable, get_chunk_size: Callable[[int], int], timeout: float
    ) -> Lease | None:
        """Lease the first unleased chunk, of at most `get_chunk_size(start)` items, to `worker`.

        If `worker` can take none, duplicate the head chunk provided that all of its leases have
        been pending for `timeout` seconds. Otherwise return None.
        """
        if self._can_lease_new_chunk(worker):
            chunk = self._pop_chunk(get_chunk_size)
        elif self._is_head_overdue(worker, timeout):
            chunk = self.head_leases[0].chunk
        else:
            return None
        lease = Lease(chunk, worker)
        self._leases_by_worker[worker].append(lease)
        self._leases_by_start.setdefault(chunk.start, []).append(lease)
        return lease

    def release_leases(self, worker: Hashable) -> list[Lease]:
        """Cancel and return the leases of `worker`. Chunks with no other lease are requeued."""
        leases = self._leases_by_worker.pop(worker, [])
        for lease in leases:
            chunk_leases = self._leases_by_start[lease.chunk.start]
            chunk_leases.remove(lease)
            if not chunk_leases:
                del self._leases_by_start[lease.chunk.start]
                insort(self._unleased_ranges, lease.chunk, key=lambda chunk: chunk.start)
        return leases

    def complete_head(self) -> None:
        """Advance `position` past the head chunk, whose result has been received."""
        for lease in self._leases_by_start.pop(self.position):
            self._leases_by_worker[lease.worker].remove(lease)
            self.position = lease.chunk.stop
            # Free the result now, because a worker's thread may still refer to the lease.
            lease.fetch_result = lease.result = None

    def _can_lease_new_chunk(self, worker: Hashable) -> bool:
        if not self._unleased_ranges:
            return False
        leases = self._leases_by_worker[worker]
        pending_bytes = sum(lease.result_bytes for lease in leases)
        has_capacity = len(leases) < MAX_PENDING_CHUNKS and pending_bytes < MAX_PENDING_BYTES
        # The head chunk is exempt from the limits, or the queue could deadlock.
        return has_capacity or self._unleased_ranges[0].start == self.position

    def _pop_chunk(self, get_chunk_size: Callable[[int], int]) -> range:
        unleased = self._unleased_ranges.pop(0)
        stop = min(unleased.start + get_chunk_size(unleased.start), unleased.stop)
        if stop < unleased.stop:
            self._unleased_ranges.insert(0, range(stop, unleased.stop))
        return range(unleased.start, stop)

    def _is_head_overdue(self, worker: Hashable, timeout: float) -> bool:
        return bool(self.head_leases) and all(
            lease.worker != worker and lease.pending_seconds > timeout for lease in self.head_leases
        )
