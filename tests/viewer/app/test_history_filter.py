"""Filtering recorded photons by their history."""

import pytest

from rayloupe.viewer.app.event_state import EventEntry
from support.events import create_track_event

ABSORBED = ("TO AB", [(0, 0, 0, 0), (0, 100, 0, 8)])
DETECTED = ("TO SD", [(0, 0, 0, 0), (100, 0, 0, 8)])


@pytest.fixture
def history_filter(driver):
    driver.app.events.show_event(EventEntry(create_track_event(ABSORBED, DETECTED, ABSORBED)))
    return driver.app.history_filter


def test_match_mask_follows_the_pattern(driver, history_filter):
    history_filter.count_if_changed()
    driver.wait_for_tasks()
    for pattern, expected_count in (("*AB", 2), ("*SD", 1)):
        driver.app.viewport.update_view(history=pattern)
        counts = history_filter.histories.counts[history_filter.get_match_mask()]
        assert counts.sum() == expected_count


@pytest.mark.parametrize(
    ("pattern", "keep_others", "expected"),
    [
        ("", False, "TO AB"),
        ("TO AB", False, ""),
        ("TO SD | TO AB", False, "TO AB"),
        ("TO SD", True, "TO SD | TO AB"),
        ("TO SD | TO AB", True, "TO SD"),
    ],
)
def test_toggle_history_edits_the_pattern(driver, history_filter, pattern, keep_others, expected):
    driver.app.viewport.update_view(history=pattern)
    history_filter.toggle_history("TO AB", keep_others=keep_others)
    assert driver.app.viewport.view.history == expected


def test_adjacent_photon_skips_filtered_photons_and_wraps(driver, history_filter):
    driver.app.viewport.update_view(history="TO AB")
    photons = []
    for direction in (1, 1, 1, -1):
        history_filter.select_adjacent_photon(direction)
        photons.append(driver.app.viewport.view.photon)
    assert photons == [0, 2, 0, 2]
