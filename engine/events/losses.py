"""The loss budget: photon counts by fate, volume, material and surface."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.table import Table

LOSS_KEYS = ("fate", "volume", "material", "surface")


def estimate_fractions(counts: Array, total: int) -> tuple[Array, Array]:
    """Return `counts` (N,) as fractions of `total` trials, and their binomial standard errors."""
    fractions = counts / max(total, 1)
    return fractions, np.sqrt(fractions * np.abs(1 - fractions) / max(total, 1))


def group_losses(
    rows: Sequence[Mapping[str, Any]], keys: Sequence[str] = LOSS_KEYS
) -> list[dict[str, Any]]:
    """Sum the `count` of the rows that have equal `keys`, and sort by descending count."""
    counts = Counter[tuple[str | None, ...]]()
    for row in rows:
        counts[tuple(row[key] for key in keys)] += row["count"]
    ranking = sorted(counts, key=lambda names: (-counts[names], [name or "" for name in names]))
    return [dict(zip(keys, names, strict=True), count=counts[names]) for names in ranking]


def tabulate_losses(rows: Sequence[Mapping[str, Any]], keys: Sequence[str] = LOSS_KEYS) -> Table:
    """Return the `losses` of a summary, grouped by `keys`, with each row's fraction and error."""
    groups = group_losses(rows, keys)
    counts = np.array([group["count"] for group in groups], np.int64)
    fractions, errors = estimate_fractions(counts, int(counts.sum()))
    names = {key: np.array([group[key] for group in groups], object) for key in keys}
    return Table(names | {"count": counts, "fraction": fractions, "error": errors})
