"""Draws an event's layers into a compositor. The window and saved images both use it."""

import time

from ...engine import View
from ..gl import GL
from .compositor import Compositor
from .layers import OverlayLayer
from .overlay import EventOverlay
from .refinement import FrameBudget

# Per frame. Lines cost far more than points, so they have separate budgets.
TRACK_SECONDS = 0.008
MARKER_SECONDS = 0.05
INITIAL_TRACK_COUNT = 2000
INITIAL_MARKER_COUNT = 200_000
MIN_BATCH_SIZE = 200  # the time of a smaller batch is mostly overhead


class OverlayPass:
    def __init__(self, compositor: Compositor, *, is_progressive: bool) -> None:
        """With `is_progressive`, each call of `draw` does only one frame's work."""
        self._compositor = compositor
        self._is_progressive = is_progressive
        self._track_budget = FrameBudget(TRACK_SECONDS, INITIAL_TRACK_COUNT)
        self._marker_budget = FrameBudget(MARKER_SECONDS, INITIAL_MARKER_COUNT)
        self._pending: list[tuple[OverlayLayer, range]] = []

    @property
    def is_complete(self) -> bool:
        return not self._pending

    @property
    def drawn_fraction(self) -> float:
        """The progress of the last layer, which holds the tracks or trails if there are any."""
        if not self._pending:
            return 1.0
        layer, remaining = self._pending[-1]
        return 1 - len(remaining) / layer.count

    def restart(self, overlay: EventOverlay | None, view: View) -> None:
        self._compositor.clear_overlay()
        layers = overlay.get_layers(view) if overlay else []
        self._pending = [(layer, range(layer.count)) for layer in layers]

    def abort(self) -> None:
        self._pending = []

    def draw(self, overlay: EventOverlay, view: View, pixel_ratio: float) -> None:
        while self._pending:
            layer, remaining = self._pending.pop(0)
            budget = self._track_budget if layer.program == "track" else self._marker_budget
            batch_size = max(int(budget.capacity), MIN_BATCH_SIZE)
            batch = remaining[:batch_size] if self._is_progressive else remaining
            start_time = time.perf_counter()
            overlay.draw(layer, batch, view, pixel_ratio, self._compositor.begin_overlay())
            if len(batch) >= MIN_BATCH_SIZE:
                GL.glFinish()
                budget.record_timing(len(batch), time.perf_counter() - start_time)
            if len(batch) < len(remaining):
                self._pending.insert(0, (layer, remaining[len(batch) :]))
                return
