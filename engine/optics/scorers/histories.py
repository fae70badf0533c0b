"""The scorer that counts photons by history, in a hash table on the device."""

import numpy as np

from ...backends import KernelArguments
from ...events.histories import HistoryCounts
from ...execution.workload import Arrays
from ...transport.scorer import Scorer
from ...transport.track_scheduler import TrackScheduler
from .hash_table import GROWTH_FACTOR, HashTable

MIN_TABLE_ENTRIES = 1 << 16
MAX_TABLE_ENTRIES = 1 << 22


class HistoryScorer(Scorer):
    """Produces the tally `histories`, in the form of `HistoryCounts.get_rows`."""

    field_name = "histories"

    def __init__(self, scheduler: TrackScheduler) -> None:
        self._table = HashTable(scheduler, "HistoryEntry", MIN_TABLE_ENTRIES)
        self._counts = HistoryCounts()

    def create_arguments(self) -> KernelArguments:
        return KernelArguments("HistoryScorer", table=self._table.create_arguments())

    def ensure_capacity(self) -> bool:
        is_full = self._table.is_full
        if is_full:
            self._drain_table(min(GROWTH_FACTOR * len(self._table), MAX_TABLE_ENTRIES))
        return is_full

    def _drain_table(self, new_entry_count: int) -> None:
        entries = self._table.read_entries()
        entries = entries[entries["count"] > 0]
        words = np.column_stack([entries["key"]["first"], ~entries["key"]["second"]])
        self._counts.add(words, entries["count"])
        self._table.reset(new_entry_count)

    def take_tallies(self) -> Arrays:
        self._drain_table(len(self._table))
        rows = self._counts.get_rows()
        self._counts = HistoryCounts()
        return {"histories": rows}
