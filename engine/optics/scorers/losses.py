"""The scorer that counts photons by fate, volume and surface."""

from typing import Any

import numpy as np

from ...backends import KernelArguments
from ...backends.structs import get_constants
from ...core.arrays import Array
from ...events.losses import group_losses
from ...execution.workload import Arrays
from ...geometry.geometry import Geometry
from ...transport.scorer import Scorer
from ...transport.track_scheduler import TrackScheduler
from ..fates import FATES
from .hash_table import GROWTH_FACTOR, HashTable

MIN_TABLE_ENTRIES = 1 << 10
MIN_TOTAL_COUNTERS = 1 << 16
MIN_ROW_COUNT = 32  # counters for each entry, to reduce atomic contention


def merge_loss_rows(*tables: Array) -> Array:
    """Return the sum of `losses` tallies, with one row for each key."""
    rows = np.concatenate(tables)
    keys, key_indices = np.unique(rows[:, :-1], axis=0, return_inverse=True)
    counts = np.zeros(len(keys), np.int64)
    np.add.at(counts, key_indices.reshape(-1), rows[:, -1])
    return np.column_stack([keys, counts])


def label_losses(geometry: Geometry, tally: Array) -> list[dict[str, Any]]:
    """Return the `losses` of a summary, given the tally of that name."""
    description = geometry.model.description
    fate_names = {get_constants()[fate]: fate for fate in FATES}
    rows = []
    for flag, volume_index, surface_index, count in tally.tolist():
        # The index after the world's is that of the space outside it.
        volume = geometry.volumes[volume_index] if volume_index < len(geometry.volumes) else None
        rows.append(
            {
                "fate": fate_names[flag],
                "volume": volume and volume.name,
                "material": volume and description.materials[volume.material].name,
                "surface": description.surfaces[surface_index].name if surface_index >= 0 else None,
                "count": count,
            }
        )
    return group_losses(rows)


class LossScorer(Scorer):
    """Produces the tally `losses`: int64 rows of flag, volume, surface (or -1) and photon count."""

    field_name = "losses"

    def __init__(self, scheduler: TrackScheduler) -> None:
        self._backend = scheduler.backend
        self._table = HashTable(scheduler, "LossEntry", MIN_TABLE_ENTRIES)
        self._allocate_counts()
        self._drained_rows: list[Array] = []

    def _allocate_counts(self) -> None:
        row_count = max(MIN_ROW_COUNT, MIN_TOTAL_COUNTERS // len(self._table))
        self._counts = self._backend.zeros((row_count, len(self._table)), np.uint64)

    def create_arguments(self) -> KernelArguments:
        return KernelArguments(
            "LossScorer",
            table=self._table.create_arguments(),
            counts=self._counts,
            row_count=len(self._counts),
        )

    def ensure_capacity(self) -> bool:
        is_full = self._table.is_full
        if is_full:
            self._drain_table(GROWTH_FACTOR * len(self._table))
        return is_full

    def _drain_table(self, new_entry_count: int) -> None:
        keys = self._table.read_entries()["key"]
        used = np.flatnonzero(keys["second"])
        counts = self._backend.to_host(self._counts)[:, used].sum(axis=0, dtype=np.int64)
        volumes, flags = np.divmod(keys["first"][used].astype(np.int64), 1 << 32)
        surfaces = keys["second"][used].astype(np.int64) - 2
        rows = np.column_stack([flags, volumes - 1, surfaces, counts])
        self._drained_rows.append(rows[counts > 0])
        self._table.reset(new_entry_count)
        self._allocate_counts()

    def take_tallies(self) -> Arrays:
        self._drain_table(len(self._table))
        rows = np.concatenate(self._drained_rows)
        self._drained_rows = []
        return {"losses": rows}
