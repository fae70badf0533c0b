"""Hit histograms, and the comparison of two events."""

from dataclasses import replace

import numpy as np
import pytest

from rayloupe.engine import select_backend
from rayloupe.viewer.app.event_statistics import (
    BIN_COUNT,
    compare_histories,
    compute_histogram,
)
from support.events import create_track_event

ABSORBED = ("TO AB", [(0, 0, 0, 0), (0, 100, 0, 8)])


def create_hit_event(times, wavelengths=420):
    hit = np.zeros((len(times), 4, 4), np.float32)
    hit[:, 0, 3] = times
    hit[:, 2, 3] = wavelengths
    return create_track_event(ABSORBED, hit=hit)


def test_time_histogram_counts_every_hit():
    histogram = compute_histogram({"hits": create_hit_event([1, 2, 8])}, "time")
    assert histogram.edges[[0, -1]].tolist() == [1, 8]
    assert histogram.out_of_range_count == 0
    assert np.flatnonzero(histogram.counts["hits"]).tolist() == [0, BIN_COUNT // 7, BIN_COUNT - 1]


def test_time_histogram_resolves_late_hits():
    event = replace(create_hit_event([0, 0, 0]), hit_time=1e12 + np.array([0, 1, 8]))
    counts = compute_histogram({"hits": event}, "time").counts["hits"]
    assert np.flatnonzero(counts).tolist() == [0, BIN_COUNT // 8, BIN_COUNT - 1]


def test_events_share_wavelength_bins():
    events = {"A": create_hit_event([1], 400), "B": create_hit_event([1, 2], 460)}
    histogram = compute_histogram(events, "wavelength")
    assert histogram.edges[[0, -1]].tolist() == [400, 460]
    assert (histogram.counts["A"][0], histogram.counts["B"][-1]) == (1, 2)


def test_event_without_hits_has_no_histogram():
    assert compute_histogram({"hits": create_hit_event([])}, "time") is None


@pytest.mark.parametrize("hits", ["full", "merged", "counts"])
def test_time_histogram_sums_to_the_detected_photons(driver, hits):
    event = driver.simulate(hits=hits)
    histogram = compute_histogram({"hits": event}, "time")
    total = histogram.counts["hits"].sum() + histogram.out_of_range_count
    assert total == event.summary["fates"]["SD"]


def test_comparison_falls_back_to_recorded_photons():
    event = create_track_event(*[ABSORBED] * 50)
    comparison = compare_histories(event, event, select_backend("cpu"))
    assert (comparison.population, comparison.result["chi2"]) == ("recorded photons", 0)
