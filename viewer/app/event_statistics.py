"""Histograms of hits, and the comparison of two events."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from ...engine import InputError
from ...engine.backends import Backend
from ...engine.core.arrays import Array
from ...engine.events.comparison import compare
from ...engine.events.event import Event
from ...engine.events.sensor_hits import get_time_bin_ends
from ...engine.events.tracks import tracks_of

HitQuantity = Literal["time", "wavelength"]  # in ns and nm

BIN_COUNT = 60
RANGE_PERCENTILES = (0, 99.5)


@dataclass(frozen=True)
class Histogram:
    edges: Array
    counts: dict[str, Array]  # by the event's label
    out_of_range_count: int


class HistoryComparison(NamedTuple):
    result: dict[str, Any]  # as `compare` returns it
    population: Literal["photons", "recorded photons"]


def _get_weighted_values(event: Event, quantity: HitQuantity) -> tuple[Array, Array]:
    """Return values and their weights. Merged and counted hits have only times."""
    if len(event.sensor) and quantity == "time":
        bin_ends = get_time_bin_ends(event)
        bin_centres = bin_ends - (bin_ends[1] - bin_ends[0]) / 2
        return bin_centres, event.sensor_time.sum(axis=0, dtype=float)
    if len(event.merged_hit) and quantity == "time":
        return np.array(event.merged_hit["time"]), event.merged_hit["count"].astype(float)
    values = event.hit_time if quantity == "time" else event.hit[:, 2, 3]
    return np.array(values, float), np.ones(len(event.hit))


def compute_histogram(events: Mapping[str, Event], quantity: HitQuantity) -> Histogram | None:
    """Return a histogram with the same bins for all `events`, or None if there are no hits."""
    series = {label: _get_weighted_values(event, quantity) for label, event in events.items()}
    all_values = np.concatenate(
        [values[np.isfinite(values) & (weights > 0)] for values, weights in series.values()]
    )
    if not len(all_values):
        return None
    binned_events = [event for event in events.values() if len(event.sensor)]
    if quantity == "time" and binned_events:
        edges = get_time_bin_ends(binned_events[0])[:-1]
    else:
        low, high = np.percentile(all_values, RANGE_PERCENTILES, method="higher")
        edges = np.histogram_bin_edges([], BIN_COUNT, (low, high))
    counts = {}
    out_of_range_count = 0.0
    for label, (values, weights) in series.items():
        counts[label], _ = np.histogram(values, edges, weights=weights)
        out_of_range_count += weights.sum() - counts[label].sum()
    return Histogram(edges, counts, round(out_of_range_count))


def _summarize_records(event: Event, backend: Backend) -> dict[str, Any]:
    tracks = tracks_of(event, backend)
    counts = zip(tracks.histories.texts, tracks.histories.counts.tolist(), strict=True)
    return {"photons": tracks.photon_count, "histories": dict(counts)}


def compare_histories(a: Event, b: Event, backend: Backend) -> HistoryComparison | None:
    """Compare all photons' histories if both events counted them, or else the recorded photons'.

    Returns None if neither is possible.
    """
    try:
        return HistoryComparison(compare(a, b), "photons")
    except InputError:
        if not (len(a.record) and len(b.record)):
            return None
        result = compare(_summarize_records(a, backend), _summarize_records(b, backend))
        return HistoryComparison(result, "recorded photons")
