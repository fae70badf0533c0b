"""The scorer that records the points of a sample of tracks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...backends import KernelArguments, RawPointer
from ...backends.structs import get_constants, get_dtypes
from ...core.arrays import Array, DeviceArray
from ...core.errors import InputError
from ...execution.workload import Arrays
from ...transport.scorer import Scorer
from ...transport.track_scheduler import TrackScheduler

MAX_RECORDED_PER_BATCH = 1 << 16


@dataclass(frozen=True)
class RecordSample:
    """A uniform sample, without replacement, of `size` of an event's `photon_count` primaries."""

    size: int
    photon_count: int
    seed: int
    event_number: int
    is_prefix: bool = False  # whether to take the first primaries instead, as release 0.2.0 did

    @cached_property
    def indices(self) -> Array:
        """(size,) int64, ascending. They depend only on the fields of this object."""
        if self.is_prefix or self.size in (0, self.photon_count):
            return np.arange(self.size)
        seed_sequence = np.random.SeedSequence([self.seed, self.event_number]).spawn(1)[0]
        random = np.random.default_rng(seed_sequence)
        return np.sort(random.choice(self.photon_count, self.size, replace=False, shuffle=False))

    def find_rows(self, primaries: range) -> slice:
        """Return the rows of `indices` that lie in `primaries`."""
        return slice(*np.searchsorted(self.indices, [primaries.start, primaries.stop]).tolist())

    def find_batch_end(self, first: int) -> int:
        """Return the end of the longest range from `first` with MAX_RECORDED_PER_BATCH rows."""
        row = int(np.searchsorted(self.indices, first)) + MAX_RECORDED_PER_BATCH
        return int(self.indices[row]) if row < self.size else self.photon_count


class TrackScorer(Scorer):
    """Produces the rows `record`, `record_time`, `seq` and `record_index`.

    With `resident`, the first three are device arrays that cover the whole event, which must then
    be a single chunk.
    """

    field_name = "tracks"

    def __init__(self, scheduler: TrackScheduler, sample: RecordSample, *, resident: bool) -> None:
        self._backend = scheduler.backend
        self._sample = sample
        self._is_resident = resident
        self._batch_rows = slice(0, 0)
        self._tracks: dict[str, DeviceArray] = {}
        if resident:
            _check_resident_memory(sample.size, scheduler.free_bytes)
            self._allocate_tracks(sample.size)

    def _allocate_tracks(self, track_count: int) -> None:
        point_count = get_constants()["HISTORY_POINTS"]
        self._tracks = {
            "record": self._backend.zeros((track_count, point_count, 4, 4), np.float32),
            "record_time": self._backend.zeros((track_count, point_count), np.float64),
            "seq": self._backend.zeros((track_count, 2, 2), np.uint64),
        }

    def limit_batch(self, batch: range) -> range:
        if self._is_resident:
            return batch
        return range(batch.start, min(batch.stop, self._sample.find_batch_end(batch.start)))

    def begin_batch(self, batch: range) -> None:
        self._batch_rows = self._sample.find_rows(batch)
        if not self._is_resident:
            self._allocate_tracks(self._batch_rows.stop - self._batch_rows.start)

    def create_arguments(self) -> KernelArguments:
        primaries = self._sample.indices[self._batch_rows]
        if not len(primaries):
            return KernelArguments("TrackScorer")
        rows = self._batch_rows if self._is_resident else slice(None)
        return KernelArguments(
            "TrackScorer",
            primaries=self._backend.to_device(primaries, np.int64),
            track_count=len(primaries),
            points=RawPointer(self._tracks["record"][rows]),
            times=self._tracks["record_time"][rows],
            sequences=self._tracks["seq"][rows],
        )

    def end_batch(self) -> Arrays:
        primaries = self._sample.indices[self._batch_rows]
        if self._is_resident or not len(primaries):
            return {}
        tracks = {name: self._backend.to_host(array) for name, array in self._tracks.items()}
        return tracks | {"record_index": primaries}

    def end_chunk(self) -> Arrays:
        return self._tracks | {"record_index": self._sample.indices} if self._is_resident else {}


def _check_resident_memory(track_count: int, free_bytes: int) -> None:
    track_bytes = get_constants()["HISTORY_POINTS"] * get_dtypes("double")["PhotonRecord"].itemsize
    max_tracks = free_bytes // (2 * track_bytes)  # the other half is for transport and rendering
    if track_count > max_tracks:
        raise InputError(
            f"there is memory to record {max_tracks:,} photons with resident=True, "
            f"got record={track_count:,}"
        )
