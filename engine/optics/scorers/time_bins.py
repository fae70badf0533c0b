"""The scorer that counts hits by sensor and arrival time, instead of storing them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from ...backends import Backend, KernelArguments
from ...core.errors import InputError
from ...core.validation import validate_integer
from ...execution.workload import Arrays
from ...transport.scorer import Scorer, TallyBuffer

MAX_TIME_COUNTS = 1 << 28
MAX_TIME_NS = 1e15
OUT_OF_RANGE_BINS = 2  # underflow and overflow


class TimeBins(NamedTuple):
    """Equal bins from `start_time` to `end_time`, in ns."""

    bin_count: int
    start_time: float
    end_time: float

    @classmethod
    def from_arguments(cls, time_bins: Sequence[float], sensor_count: int) -> Self:
        if len(time_bins) != 3 or not -MAX_TIME_NS < time_bins[1] < time_bins[2] < MAX_TIME_NS:
            raise InputError(
                f"time bins must be a count, a start time and a later end time, not {time_bins}"
            )
        max_bins = MAX_TIME_COUNTS // max(sensor_count, 1) - OUT_OF_RANGE_BINS
        name = f"time bins, for {sensor_count:,} sensors,"
        return cls(validate_integer(name, time_bins[0], 1, max_bins), time_bins[1], time_bins[2])


class TimeBinScorer(Scorer):
    """Produces the tally `time_counts`: (max(sensors, 1), bins + 2)."""

    field_name = "time_bins"

    def __init__(self, backend: Backend, bins: TimeBins, sensor_count: int) -> None:
        self._bins = bins
        shape = (max(sensor_count, 1), bins.bin_count + OUT_OF_RANGE_BINS)
        self._counts = TallyBuffer(backend, shape)

    def create_arguments(self) -> KernelArguments:
        bins = self._bins
        return KernelArguments(
            "TimeBinScorer",
            counts=self._counts.array,
            bin_count=bins.bin_count,
            start_time=bins.start_time,
            bins_per_ns=bins.bin_count / (bins.end_time - bins.start_time),
        )

    def take_tallies(self) -> Arrays:
        return {"time_counts": self._counts.take()}
