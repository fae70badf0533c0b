"""The scorer that merges hits by sensor and time window, instead of storing each of them."""

import numpy as np

from ...backends import KernelArguments, KernelSpec
from ...backends.structs import get_constants, get_dtypes
from ...core.arrays import Array
from ...core.validation import check_argument
from ...execution.workload import Arrays
from ...transport.scorer import Scorer
from ...transport.track_scheduler import TrackScheduler
from .hash_table import GROWTH_FACTOR, HashTable

SORT_MERGED_HITS_KERNEL = KernelSpec(
    "optics/sort_merged_hits.cu", block_size=128, grain_size=1 << 14
)
MIN_WINDOW_NS = 1e-6
MAX_WINDOW_NS = 1e15
MAX_SENSORS = 1 << 32  # MergedHit has a 32-bit index
MIN_TABLE_ENTRIES = 1 << 10
MAX_TABLE_ENTRIES = 1 << 30
INITIAL_ENTRIES_PER_PHOTON = 0.5
PHOTONS_PER_ROW = 16  # an estimate
MAX_ESTIMATED_ROWS = 1 << 23  # more photons mostly add to the counts of existing rows
MEMORY_DIVISOR = 4  # the table takes at most this fraction (1/n) of the free memory


def validate_merge_window(window: float, sensor_count: int) -> float:
    rule = f"from {MIN_WINDOW_NS:g} to {MAX_WINDOW_NS:g} ns"
    check_argument(MIN_WINDOW_NS <= window <= MAX_WINDOW_NS, "the merge window", rule, window)
    name = "the number of sensors, for merged hits,"
    check_argument(sensor_count <= MAX_SENSORS, name, f"at most {MAX_SENSORS:,}", sensor_count)
    return float(window)


def estimate_merged_bytes(photon_count: int) -> int:
    row_count = min(photon_count // PHOTONS_PER_ROW, MAX_ESTIMATED_ROWS)
    return row_count * get_dtypes("double")["MergedHit"].itemsize


def combine_merged_hits(first: Array, second: Array, window: float) -> Array:
    """Merge two `merged_hit` tallies with windows of `window` ns."""
    if not (len(first) and len(second)):
        return first if len(first) else second
    rows = np.concatenate([first, second])
    # Complex numbers are ordered by real and then imaginary part. A stable sort merges sorted runs
    # in linear time.
    rows = rows.take(np.argsort(rows["index"] + 1j * rows["time"], kind="stable"))
    windows = np.floor(rows["time"] * (1 / window))
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (rows["index"][1:] != rows["index"][:-1]) | (windows[1:] != windows[:-1])
    starts = np.flatnonzero(is_first)
    merged = rows.take(starts)
    merged["count"] = np.add.reduceat(rows["count"], starts)
    merged["flag_mask"] = np.bitwise_or.reduceat(rows["flag_mask"], starts)
    return merged


class MergedHitScorer(Scorer):
    """Produces the tally `merged_hit`: MergedHit structs, sorted by sensor index and time.

    A full table grows on the device. At the limit of memory, it is emptied to the host instead.
    """

    field_name = "merged_hits"

    def __init__(self, scheduler: TrackScheduler, window: float, photon_count: int) -> None:
        self._backend = scheduler.backend
        self._window = window
        self._kernel = self._backend.get_kernel(SORT_MERGED_HITS_KERNEL)
        entry_bytes = get_dtypes("double")["MergedHitEntry"].itemsize
        affordable_count = scheduler.free_bytes // (MEMORY_DIVISOR * entry_bytes)
        self._max_entry_count = _round_entry_count(affordable_count)
        initial_count = min(
            int(INITIAL_ENTRIES_PER_PHOTON * photon_count),
            self._backend.preferred_batch_size,
            affordable_count,
        )
        self._table = HashTable(scheduler, "MergedHitEntry", _round_entry_count(initial_count))
        self._drained_rows = np.zeros(0, get_dtypes("double")["MergedHit"])

    def create_arguments(self) -> KernelArguments:
        return KernelArguments(
            "MergedHitScorer", table=self._table.create_arguments(), windows_per_ns=1 / self._window
        )

    def ensure_capacity(self) -> bool:
        if not self._table.is_full:
            return False
        if GROWTH_FACTOR * len(self._table) <= self._max_entry_count:
            self._enlarge_table()
        else:
            self._drain_table()
        return True

    def _run_stage(self, stage: str, params: KernelArguments, item_count: int) -> None:
        params["stage"] = get_constants()[stage]
        self._kernel(params, 0, item_count)

    def _enlarge_table(self) -> None:
        entries = self._table.entries
        self._table.reset(GROWTH_FACTOR * len(entries))
        params = KernelArguments(
            "SortMergedHitsParams", entries=entries, larger_table=self.create_arguments()
        )
        self._run_stage("REHASH_ENTRIES", params, len(entries))

    def _sort_entries(self, row_count: int) -> Array:
        backend = self._backend
        keys = backend.empty((row_count,), np.uint64)
        params = KernelArguments(
            "SortMergedHitsParams",
            entries=self._table.entries,
            row_count=backend.zeros((1,), np.uint64),
            entry_indices=backend.empty((row_count,), np.uint32),
            keys=keys,
        )
        self._run_stage("WRITE_TIME_KEYS", params, len(self._table))
        params["time_order"] = keys.argsort()
        self._run_stage("WRITE_SENSOR_KEYS", params, row_count)
        keys.sort()
        params["rows"] = backend.empty((row_count,), self._drained_rows.dtype)
        self._run_stage("WRITE_MERGED_HITS", params, row_count)
        return backend.to_host(params["rows"], self._drained_rows.dtype)

    def _drain_table(self) -> None:
        if row_count := self._table.read_used_count():
            rows = self._sort_entries(row_count)
            self._drained_rows = combine_merged_hits(self._drained_rows, rows, self._window)
            self._table.reset(len(self._table))

    def take_tallies(self) -> Arrays:
        self._drain_table()
        rows = self._drained_rows
        self._drained_rows = np.zeros(0, rows.dtype)
        return {"merged_hit": rows}


def _round_entry_count(count: int) -> int:
    """Return the largest valid table size that is at most `count`, or else the smallest."""
    return 1 << (min(max(count, MIN_TABLE_ENTRIES), MAX_TABLE_ENTRIES).bit_length() - 1)
