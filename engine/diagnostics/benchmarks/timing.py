"""Benchmark results, and the stopwatch that repeats measurements."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

RATE_UNITS = ("thousand/s", "million/s")
MIN_REPEATS = 3
MAX_REPEATS = 21
LONG_RUN_FACTOR = 8  # after this multiple of the target time, fewer than MIN_REPEATS suffice
MAX_GROWTH_FACTOR = 20  # between trial sizes, because a short run predicts a long one poorly


@dataclass(frozen=True)
class Timing:
    """One benchmark result. The field names are keys in the output of `bench --json`.

    Attributes:
        geometry: The label of the geometry.
        task: A description of what was measured.
        value: The measurement, in `unit`.
        unit: Such as "ms", "s" or "million/s".
        group: The name of the benchmark group.
        rival: The name of the reference that `value` is compared with, or "".
        rival_value: The reference's measurement, in `unit`.
    """

    geometry: str
    task: str
    value: float
    unit: str
    group: str = ""
    rival: str = ""
    rival_value: float | None = None

    def with_reference(self, name: str, value: float | None) -> Self:
        """Return a copy that is compared with `value`, unless `value` is None."""
        return self if value is None else replace(self, rival=name, rival_value=value)

    @property
    def speedup(self) -> float | None:
        """The speed relative to the reference, or None if it is undefined."""
        if not (self.rival_value and self.value) or self.unit not in ("s", "ms", *RATE_UNITS):
            return None
        ratio = self.value / self.rival_value
        return ratio if self.unit in RATE_UNITS else 1 / ratio


@dataclass(frozen=True)
class Stopwatch:
    """Measures durations in seconds.

    Attributes:
        target_seconds: The total duration of the repeats of one measurement. 0 disables repeats.
        use_process_time: Whether to measure this process's CPU time instead of wall-clock time.
    """

    target_seconds: float = 0.5
    use_process_time: bool = False

    def get_time(self) -> float:
        return time.process_time() if self.use_process_time else time.perf_counter()

    def measure_once(self, task: Callable[[], object]) -> float:
        start = self.get_time()
        task()
        return self.get_time() - start

    def repeat_measurement(self, measure: Callable[[], float]) -> float:
        """Return the median of the durations that repeated calls to `measure` return."""
        durations = [measure()]
        while self.target_seconds and len(durations) < MAX_REPEATS:
            factor = 1 if len(durations) >= MIN_REPEATS else LONG_RUN_FACTOR
            if sum(durations) >= factor * self.target_seconds:
                break
            durations.append(measure())
        return float(np.median(durations))

    def measure_median(self, task: Callable[[], object]) -> float:
        """Return the median duration of `task`, after one warm-up call."""
        task()
        return self.repeat_measurement(partial(self.measure_once, task))

    def measure_rate(self, task: Callable[[int], object], min_count: int, max_count: int) -> float:
        """Return the items per second of `task`, which takes an item count within the limits."""
        count = self._calibrate_count(task, min_count, max_count)
        return count / self.repeat_measurement(partial(self.measure_once, partial(task, count)))

    def _calibrate_count(
        self, task: Callable[[int], object], min_count: int, max_count: int
    ) -> int:
        """Return the multiple of `min_count` for which `task` takes about `target_seconds`."""
        count = min_count
        task(count)
        while count < max_count:
            seconds = self.measure_once(partial(task, count))
            if 1.5 * seconds >= self.target_seconds:
                break
            growth = min(MAX_GROWTH_FACTOR, self.target_seconds / max(seconds, 1e-6))
            count = min(max_count, min_count * round(count * growth / min_count))
        return count
