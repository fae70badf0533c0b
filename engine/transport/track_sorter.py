"""The queue of active track slots, which cuda/transport/sort_tracks.cu groups by task."""

import numpy as np

from ..backends import Backend, KernelArguments, KernelSpec, RawPointer
from ..backends.structs import get_constants, get_dtypes

SORT_TRACKS_KERNEL = KernelSpec("transport/sort_tracks.cu", block_size=128, grain_size=1 << 16)
MAX_TASK_GROUPS = 1 << 14
SLOTS_PER_TASK_GROUP = 64


class TrackSorter:
    """A double-buffered queue of track slots.

    Attributes:
        capacity: The maximum number of slots.
        entries: (slots,) of QueueEntry: the current queue.
        task_sizes: (tasks,) int32, in which the transport kernel counts the slots with each task.
    """

    def __init__(self, backend: Backend, slot_count: int, counters: RawPointer) -> None:
        """`counters` points to the pool's QueueCounters."""
        self._kernel = backend.get_kernel(SORT_TRACKS_KERNEL)
        self.capacity = slot_count
        self._group_count = min(
            MAX_TASK_GROUPS, 1 << (slot_count // SLOTS_PER_TASK_GROUP).bit_length()
        )
        task_count = self._group_count * get_constants()["TASKS_PER_GROUP"]
        entry_dtype = get_dtypes("double")["QueueEntry"]
        self.entries = backend.empty((slot_count,), entry_dtype)
        self._spare_entries = backend.empty((slot_count,), entry_dtype)
        self.task_sizes = backend.zeros((task_count,), np.int32)
        self._params = KernelArguments(
            "SortTracksParams",
            entries=self.entries,
            sorted_entries=self._spare_entries,
            task_sizes=self.task_sizes,
            task_offsets=backend.zeros((task_count,), np.int32),
            counters=counters,
        )

    def reset_queue(self, slot_count: int) -> None:
        """Enqueue the first `slot_count` slots with the task of starting a track."""
        self._launch_stage("RESET_QUEUE", slot_count)
        self._swap_buffers()

    def sort_tracks(self, entry_count: int) -> None:
        """Sort the first `entry_count` entries by task, dropping those that have none.

        The number that remain is added to the `active_slots` counter.
        """
        self._launch_stage("ASSIGN_OFFSETS", self._group_count)
        self._launch_stage("SCATTER_ENTRIES", entry_count)
        self._swap_buffers()

    def _launch_stage(self, stage: str, thread_count: int) -> None:
        self._params["stage"] = get_constants()[stage]
        self._kernel(self._params, 0, thread_count)

    def _swap_buffers(self) -> None:
        self.entries, self._spare_entries = self._spare_entries, self.entries
        self._params.update(entries=self.entries, sorted_entries=self._spare_entries)
