"""Counts the recorded photons' histories, and edits the view's history pattern."""

from typing import Literal

import numpy as np

from ...engine.core.arrays import Array
from ...engine.events.tracks import Histories, Tracks
from .playback import EventPlayer
from .tasks import TaskRunner, TaskSlot
from .view_controller import ViewController


class HistoryFilter:
    def __init__(self, viewport: ViewController, player: EventPlayer, tasks: TaskRunner) -> None:
        self._viewport = viewport
        self._player = player
        self._count_slot = TaskSlot(tasks, "Counting histories")
        self._counted_tracks: Tracks | None = None
        self._match_cache: tuple[str, Array] | None = None  # a pattern and its mask
        self.histories: Histories | None = None  # of the last event that was counted

    def count_if_changed(self) -> None:
        """Start counting the displayed event's histories, unless they are already counted."""
        tracks = self._player.tracks
        if tracks is None or tracks is self._counted_tracks or self._count_slot.is_active:
            return

        def store_histories(histories: Histories) -> None:
            self._counted_tracks = tracks
            self._match_cache = None
            self.histories = histories

        self._count_slot.start(lambda _: tracks.histories, store_histories)

    def get_match_mask(self) -> Array:
        """Return whether each of `histories` matches the view's pattern."""
        if self.histories is None:
            return np.zeros(0, bool)
        pattern = self._viewport.view.history
        if self._match_cache is None or self._match_cache[0] != pattern:
            self._match_cache = pattern, self.histories.match_pattern(pattern)
        return self._match_cache[1]

    def toggle_history(self, history: str, *, keep_others: bool = False) -> None:
        """Filter by `history` alone, or clear the filter if that is already the pattern.

        With `keep_others`, add `history` to the pattern's alternatives, or remove it from them.
        """
        pattern = self._viewport.view.history
        alternatives = [part.strip() for part in pattern.split("|") if part.strip()]
        if not keep_others and alternatives != [history]:
            alternatives = []
        if history in alternatives:
            alternatives = [part for part in alternatives if part != history]
        else:
            alternatives.append(history)
        self._viewport.update_view(history=" | ".join(alternatives))

    def select_adjacent_photon(self, direction: Literal[-1, 1]) -> None:
        """Select the previous or next photon that passes the filter, wrapping at the ends."""
        tracks = self._player.tracks
        view = self._viewport.view
        if tracks is None:
            return
        photons = np.flatnonzero(tracks.kept(view.history) if view.history else tracks.counts)
        if not len(photons):
            return
        current = -1 if view.photon is None else view.photon
        if direction > 0:
            index = photons.searchsorted(current, "right")
        else:
            index = photons.searchsorted(current) - 1
        self._viewport.update_view(photon=int(photons[index % len(photons)]))
