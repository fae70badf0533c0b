"""Per-frame work budgets, and the order of render passes that refine an image."""

import math
from dataclasses import dataclass

from ...engine.backends.structs import get_constants

TRACING_SECONDS = 0.025  # per frame
INITIAL_RAY_COUNT = 20_000  # before any timing is known
MIN_ROWS = 24


class FrameBudget:
    """Estimates how many items fit in `seconds`, from the timing of earlier batches."""

    def __init__(self, seconds: float, initial_capacity: float) -> None:
        self._seconds = seconds
        self.capacity = initial_capacity

    def record_timing(self, item_count: float, seconds: float) -> None:
        # The capacity falls at once but rises gradually: a slow frame is worse than a coarse one.
        measured = item_count * self._seconds / max(seconds, 1e-6)
        if measured < self.capacity and seconds > self._seconds:
            self.capacity = max(measured, self.capacity / 8, 1.0)
        elif measured > self.capacity:
            self.capacity = min(math.sqrt(measured * self.capacity), 4 * self.capacity)


@dataclass(frozen=True)
class RenderPass:
    """One launch of the render kernel."""

    size: tuple[int, int]
    sample: int | None  # None for a coarse image, which is never refined
    rows: range

    @property
    def rays(self) -> int:
        return self.size[0] * len(self.rows)

    @property
    def is_last_band(self) -> bool:
        return self.rows.stop == self.size[1]


class Refinement:
    """Schedules a coarse image if a full one would be slow, and then each sample in bands of rows.

    Without `is_progressive`, every pass is a whole sample.
    """

    def __init__(self, samples: int, *, is_progressive: bool = True) -> None:
        self.samples = samples
        self.is_progressive = is_progressive
        self._budget = FrameBudget(TRACING_SECONDS, INITIAL_RAY_COUNT)
        self.restart()

    def restart(self) -> None:
        self.sample = 0
        self._row = 0
        self._has_image = False
        self._row_fraction = 0.0

    @property
    def is_complete(self) -> bool:
        return self.sample >= self.samples

    @property
    def progress(self) -> float:
        return (self.sample + self._row_fraction) / self.samples

    def get_next_pass(self, size: tuple[int, int]) -> RenderPass:
        width, height = size
        fraction = self._budget.capacity / (width * height) if self.is_progressive else 1.0
        if fraction < 1 and not self._has_image and height > MIN_ROWS:
            coarse_height = max(MIN_ROWS, int(height * math.sqrt(fraction)))
            coarse_width = math.ceil(width * coarse_height / height)
            return RenderPass((coarse_width, coarse_height), None, range(coarse_height))
        tile_height = get_constants()["TILE_HEIGHT"]
        row_count = math.ceil(height * min(fraction, 1) / tile_height) * tile_height
        return RenderPass(size, self.sample, range(self._row, min(self._row + row_count, height)))

    def record_pass(self, render_pass: RenderPass, seconds: float) -> None:
        # Only a first sample of the whole image is representative: a band may be empty.
        if not render_pass.sample and len(render_pass.rows) == render_pass.size[1]:
            self._budget.record_timing(render_pass.rays, seconds)
        self._has_image = True
        if render_pass.sample is not None:
            self._row = 0 if render_pass.is_last_band else render_pass.rows.stop
            self._row_fraction = self._row / render_pass.size[1]
            self.sample += render_pass.is_last_band
