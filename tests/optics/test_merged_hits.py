"""The merging of hits by sensor and time window."""

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.optics.scorers import merged_hits
from support.optics import create_point_torch


def merge_stored_hits(event, window):
    """Return the rows of `merged_hit`, computed from each hit of `event` in turn."""
    groups = {}
    masks = event.hit.view(np.uint32)[:, 3, 3].tolist()
    for sensor, time, mask in zip(event.hit_sensor, event.hit_time.tolist(), masks, strict=True):
        key = int(sensor["index"]), time // window
        first_time, count, _, _, union = groups.get(key, (time, 0, 0, 0, 0))
        groups[key] = min(time, first_time), count + 1, sensor["placement"], key[0], union | mask
    return [groups[key] for key in sorted(groups)]


@pytest.mark.parametrize(("window", "start_time"), [(1, 0), (0.3, -12), (500, 0), (4, 1e13)])
def test_merged_hits_equal_those_merged_from_stored_hits(
    simulate, small_detector, window, start_time, recwarn
):
    torch = create_point_torch(8000, time=start_time)
    stored = simulate(small_detector, torch)
    merged = simulate(small_detector, torch, hits="merged", merge_window=window)
    assert merged.merged_hit.tolist() == merge_stored_hits(stored, window)
    assert len(merged.merged_hit) < merged.hit_count == len(stored.hit)
    assert merged.sensor_paths == stored.sensor_paths
    assert set(merged.hits["sensor_path"]) == set(stored.hits["sensor_path"])


@pytest.mark.parametrize("max_entry_count", [64, 1 << 20])
def test_full_table_loses_no_hit(simulate, small_detector, monkeypatch, max_entry_count):
    options = {"torch": create_point_torch(8000), "hits": "merged", "losses": True}
    expected = simulate(small_detector, **options)
    monkeypatch.setattr(merged_hits, "MIN_TABLE_ENTRIES", 2)
    monkeypatch.setattr(merged_hits, "MAX_TABLE_ENTRIES", max_entry_count)
    monkeypatch.setattr(merged_hits, "INITIAL_ENTRIES_PER_PHOTON", 0)
    actual = simulate(small_detector, slice=3000, **options)
    assert actual.merged_hit.tobytes() == expected.merged_hit.tobytes()
    assert actual.summary["losses"] == expected.summary["losses"]


def test_event_without_hits_stores_an_empty_array(simulate, small_detector, tmp_path):
    event = simulate(
        small_detector, create_point_torch(0), hits="merged", output=tmp_path / "event"
    )
    assert event.summary["merge_window"] == 1
    assert len(event.hits) == len(event.hits["time"]) == event.hit_count == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hits": "merged", "merge_window": 0}, "merge window must be"),
        ({"hits": "merged", "merge_window": np.nan}, "merge window must be"),
        ({"merge_window": 2}, "only with hits='merged'"),
    ],
)
def test_invalid_merge_options_are_rejected(small_detector, options, message):
    with pytest.raises(engine.InputError, match=message):
        engine.simulate(small_detector, torch=create_point_torch(1), backend="cpu", **options)


def test_geant4_does_not_merge_hits_of_different_events():
    with pytest.raises(engine.InputError, match="requires events=1"):
        engine.geant4("demo:small", particle="e-", energy=1, events=2, hits="merged")
