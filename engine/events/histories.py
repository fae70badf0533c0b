"""Photon counts by history."""

from typing import Any

import numpy as np

from ..core.arrays import Array
from .flags import FLAG_NAMES, format_histories

MAX_LISTED_HISTORIES = 100_000  # histories in a summary
MAX_STORED_HISTORIES = 8_000_000  # rarer ones are dropped, and count only towards `other`


class HistoryCounts:
    """A table of uint64 rows (N, 3): the two words of a history, and a photon count."""

    def __init__(self, *rows: Array) -> None:
        self._batches = [np.zeros((0, 3), np.uint64), *rows]

    def get_rows(self) -> Array:
        """Return the table (N, 3), in which a history may have several rows."""
        return np.concatenate(self._batches)

    def add(self, words: Array, counts: Array) -> None:
        """Add `counts` (N,) photons with the histories `words` (N, 2)."""
        self._batches.append(np.column_stack([words, counts]).astype(np.uint64))
        if sum(map(len, self._batches)) > 2 * MAX_STORED_HISTORIES:
            self._batches = [self._merge_duplicates()[:MAX_STORED_HISTORIES]]

    @classmethod
    def merge_rows(cls, rows: Array, new_rows: Array) -> Array:
        """Concatenate two tables, and merge duplicates if the row count passes a power of two."""
        counts = cls(rows, new_rows)
        if (len(rows) + len(new_rows)).bit_length() > len(rows).bit_length():
            return counts._merge_duplicates()[:MAX_STORED_HISTORIES]
        return counts.get_rows()

    def summarize(self, photons: int, names: dict[int, str] = FLAG_NAMES) -> dict[str, Any]:
        """Return the `min_count`, `other` and `histories` fields of an event's summary.

        Args:
            photons: The total photon count. `other` is the number of them whose history occurs
                fewer than `min_count` times.
            names: The flag of each nibble.
        """
        rows = self._merge_duplicates()
        min_count = (
            1 + int(rows[MAX_LISTED_HISTORIES, 2]) if len(rows) > MAX_LISTED_HISTORIES else 1
        )
        rows = rows[rows[:, 2] >= min_count]
        texts = format_histories(rows[:, :2], names)
        histories = dict(zip(texts, rows[:, 2].tolist(), strict=True))
        other_count = photons - sum(histories.values())
        return {"min_count": min_count, "other": other_count, "histories": histories}

    def _merge_duplicates(self) -> Array:
        """Return one row per history, in order of decreasing count."""
        rows = self.get_rows()
        rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
        is_first = np.ones(len(rows), bool)
        is_first[1:] = (rows[1:, :2] != rows[:-1, :2]).any(axis=1)
        starts = np.flatnonzero(is_first)
        merged = np.column_stack([rows[starts, :2], np.add.reduceat(rows[:, 2], starts)])
        return np.asarray(merged[np.argsort(~merged[:, 2], kind="stable")])
