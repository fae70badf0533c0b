"""The launch loop of a transport kernel. It does not depend on the particle type."""

import time
from collections.abc import Callable

from ..backends import Kernel, KernelArguments, RawPointer
from .track_scheduler import TrackScheduler
from .track_sorter import TrackSorter

FIRST_LAUNCH_STEPS = 16
MAX_LAUNCH_STEPS = 1 << 24
MAX_LAUNCH_GROWTH = 4
MIN_SORTED_SLOTS_PER_THREAD = 2  # sorting after every step pays only with many slots per thread


class TrackPool:
    """Launches a kernel over a set of track slots, which are refilled until no item is left."""

    def __init__(self, scheduler: TrackScheduler) -> None:
        self._scheduler = scheduler
        # The fields of QueueCounters.
        self._claimed_items = scheduler.allocate_counter()
        self._active_slots = scheduler.allocate_counter()
        self._sorter: TrackSorter | None = None
        self._active_count = 0

    @property
    def has_active_slots(self) -> bool:
        return self._active_count > 0

    def run_items(
        self,
        kernel: Kernel,
        params: KernelArguments,
        item_count: int,
        slot_count: int,
        after_launch: Callable[[int], bool],
        *,
        has_more_items: bool = False,
    ) -> None:
        """Transport `item_count` items, and all of their secondaries.

        Args:
            kernel: The transport kernel.
            params: Its parameters. This sets all fields of `queue` but the range of primaries.
            item_count: The number of primaries or suspended tracks.
            slot_count: The number of slots that `params` has states for.
            after_launch: Called with the number of items that have been started. Returns whether
                a buffer was full, in which case the duration of the launch is not representative.
            has_more_items: Whether another call follows, with the same slots. A GPU then returns
                once every item has started, so that it waits for the longest tracks only once.
        """
        backend = self._scheduler.backend
        counters = RawPointer(self._claimed_items.array)
        has_more_items &= backend.on_gpu
        if not self._active_count:
            self._active_count = min(slot_count, -(-item_count // backend.slot_batch_size))
            if self._sorter is None or self._sorter.capacity < self._active_count:
                self._sorter = TrackSorter(backend, slot_count, counters)
            self._sorter.reset_queue(self._active_count)
        assert self._sorter is not None
        sorter = self._sorter
        queue = params["queue"]
        queue.update(
            task_sizes=sorter.task_sizes,
            task_count=len(sorter.task_sizes),
            counters=counters,
            error=self._scheduler.error.array,
            item_count=item_count,
            has_more_items=has_more_items,
            items_per_claim=backend.slot_batch_size,
        )
        self._claimed_items.reset()
        step_count = FIRST_LAUNCH_STEPS
        while active_count := self._active_count:
            min_sorted_count = MIN_SORTED_SLOTS_PER_THREAD * backend.threads
            sorts_every_step = backend.on_gpu and active_count > min_sorted_count
            queue["steps_per_launch"] = 1 if sorts_every_step else step_count
            queue["entries"] = sorter.entries
            self._active_slots.reset()
            start_time = time.perf_counter()
            kernel(params, 0, active_count)
            sorter.sort_tracks(active_count)
            self._scheduler.read_counters()
            seconds = time.perf_counter() - start_time
            self._active_count = self._active_slots.value
            was_stalled = after_launch(min(self._claimed_items.value, item_count))
            if has_more_items and self._claimed_items.value >= item_count:
                return
            if not was_stalled and not sorts_every_step:
                growth = min(backend.launch_seconds / seconds, MAX_LAUNCH_GROWTH)
                step_count = min(max(int(step_count * growth), 1), MAX_LAUNCH_STEPS)
