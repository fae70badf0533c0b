"""A two-sample chi-squared test of the photon histories of two simulations."""

from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..storage.input_files import read_json
from .event import Event, load_event
from .flags import get_opticks_flag_names
from .histories import HistoryCounts

HistorySource: TypeAlias = Event | Mapping[str, Any] | str | PathLike[str]

MIN_COUNT_FLOOR = 20  # a lower bound on each sample's `min_count`, for the binning
MAX_LISTED_DIFFERENCES = 10
DEFAULT_THRESHOLD = 1e-4  # the p-value below which two simulations are reported to differ


class _HistorySummary(msgspec.Struct):
    photons: int
    histories: dict[str, int]
    min_count: int = 1


class _Sample(NamedTuple):
    summary: _HistorySummary
    has_escape_flags: bool  # Opticks's histories have no flag for leaving the world


def _count_opticks_histories(event: Event) -> _Sample:
    words = np.asarray(event.seq[:, 0])
    counts = HistoryCounts()
    counts.add(words, np.ones(len(words), np.uint64))
    fields = {"photons": len(words)} | counts.summarize(len(words), get_opticks_flag_names(words))
    return _Sample(msgspec.convert(fields, _HistorySummary), has_escape_flags=False)


def _parse_summary(fields: dict[str, Any], source_name: str) -> _Sample:
    if "histories" not in fields:
        raise InputError(f"{source_name}: it has no histories. Simulate it with --histories")
    try:
        summary = msgspec.convert(fields, _HistorySummary)
    except msgspec.ValidationError as error:
        raise InputError(f"{source_name}: {error}") from error
    counts = summary.histories.values()
    if summary.photons <= 0 or min(counts, default=0) < 0 or sum(counts) > summary.photons:
        raise InputError(
            f"{source_name}: photons must be positive, and the history counts must be non-negative "
            f"and sum to at most photons, got photons={summary.photons} and a sum of {sum(counts)}"
        )
    return _Sample(summary, has_escape_flags=True)


def _load_sample(source: HistorySource) -> _Sample:
    source_name = str(source) if isinstance(source, str | PathLike) else "a result"
    if isinstance(source, Mapping):
        return _parse_summary(dict(source), source_name)
    if isinstance(source, str | PathLike) and Path(source).expanduser().is_file():
        return _parse_summary(read_json(Path(source).expanduser()), source_name)
    event = load_event(source)
    if not event.summary and len(event.seq):
        return _count_opticks_histories(event)
    return _parse_summary(event.summary, source_name)


def _tabulate_histories(samples: Sequence[_Sample]) -> tuple[list[str], Array]:
    """Return the sorted histories of both samples, and their counts (N, 2)."""
    has_escape_flags = all(sample.has_escape_flags for sample in samples)
    counters = [Counter[str]() for _ in samples]
    for counter, sample in zip(counters, samples, strict=True):
        for history, count in sample.summary.histories.items():
            counter[history if has_escape_flags else history.removesuffix(" MI")] += count
    histories = sorted(counters[0].keys() | counters[1].keys())
    counts = [[counter[history] for counter in counters] for history in histories]
    return histories, np.array(counts, np.int64).reshape(-1, 2)


def compare(a: HistorySource, b: HistorySource) -> dict[str, Any]:
    """Test whether two simulations have the same distribution of photon histories.

    A history has its own bin if its expected count in each sample is at least twice that sample's
    `min_count`, below which histories are not listed. The others are merged into the bin "other".

    Args:
        a: An Event, an event directory, or a JSON file or mapping with `photons` and `histories`.
        b: The other simulation, in any of the same forms.

    Returns:
        A dictionary with the two-sample `chi2`, its `ndf` and `p` value, both `photons` counts, and
        `differences`: the ten bins that contribute most to `chi2`.
    """
    from scipy.special import chdtrc  # slow to import

    samples = _load_sample(a), _load_sample(b)
    histories, history_counts = _tabulate_histories(samples)
    photon_counts = np.array([sample.summary.photons for sample in samples])
    fractions = photon_counts / photon_counts.sum()

    min_expected = [2 * max(sample.summary.min_count, MIN_COUNT_FLOOR) for sample in samples]
    has_bin = (history_counts.sum(axis=1, keepdims=True) * fractions >= min_expected).all(axis=1)
    bin_names = [*(histories[index] for index in np.flatnonzero(has_bin)), "other"]
    other_counts = photon_counts - history_counts[has_bin].sum(axis=0)
    observed = np.vstack([history_counts[has_bin], other_counts])
    observed = observed[observed.any(axis=1)]

    expected = observed.sum(axis=1, keepdims=True) * fractions
    terms = ((observed - expected) ** 2 / expected).sum(axis=1)
    chi2 = float(terms.sum())
    ndf = len(observed) - 1
    return {
        "chi2": chi2,
        "ndf": ndf,
        "p": float(chdtrc(ndf, chi2)) if ndf else 1.0,
        "photons": photon_counts.tolist(),
        "differences": [
            {
                "history": bin_names[index],
                "a": int(observed[index, 0]),
                "b": int(observed[index, 1]),
                "chi2": float(terms[index]),
            }
            for index in np.argsort(-terms, kind="stable")[:MAX_LISTED_DIFFERENCES]
        ],
    }
