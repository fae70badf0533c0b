"""An event's recorded tracks: their histories and times, and their points packed for drawing."""

import math
import re
import weakref
from dataclasses import dataclass
from fnmatch import translate
from functools import cached_property
from typing import Any

import numpy as np

from ..backends import Backend, KernelArguments, KernelSpec, RawPointer
from ..core.arrays import Array, DeviceArray, is_gpu_array, to_host_array
from .event import Event
from .flags import FLAG_NAMES, format_histories, get_opticks_flag_names
from .origins import LATE_TIME

TRACKS_KERNEL = KernelSpec("events/tracks.cu")
PHOTONS_PER_BATCH = 1 << 16  # for records that must be copied before the kernel reads them
MAX_SAMPLE_SIZE = 20_000  # for estimates, such as that of the time range
END_TIME_PERCENTILE = 98  # excludes the few photons that survive far longer than the rest


@dataclass(frozen=True)
class Histories:
    """The distinct histories of an event's recorded photons, most frequent first."""

    texts: list[str]  # such as "TO BT SD"
    counts: Array  # (H,) the photon count of each history
    photon_history_indices: Array  # (N,) the index of each photon's history

    def match_pattern(self, pattern: str) -> Array:
        """Return a mask (H,) of the histories that fully match `pattern`: globs joined by |."""
        globs = (" ".join(glob.upper().split()) or "*" for glob in pattern.split("|"))
        regex = re.compile("|".join(map(translate, globs)))
        return np.array([regex.match(text) is not None for text in self.texts], bool)


def _to_float32_records(records: DeviceArray) -> DeviceArray:
    """Convert float64 `records` (..., 4, 4), whose last row contains integers as raw bits."""
    if records.dtype.itemsize != 8:
        return records
    converted = records.astype(np.float32)
    converted.view(np.uint32)[..., 3, :] = records.view(np.uint64)[..., 3, :]
    return converted


def _sample_rows(values: DeviceArray) -> DeviceArray:
    return values[:: len(values) // MAX_SAMPLE_SIZE + 1]


def _concatenate_finite(*arrays: Array) -> Array:
    values = np.concatenate(arrays)
    return np.asarray(values[np.isfinite(values)])


class Tracks:
    """The recorded photons of an event. Records that are in GPU memory are not downloaded.

    Every `photon` argument is a row index of the event's `record`.

    Attributes:
        photon_count: The number of recorded photons, N.
        photon_indices: (N,) the index of each recorded photon in the event.
        counts: (N,) the number of points of each photon.
        point_count: The sum of `counts`.
        time_origin: The time in ns that packed float32 times are relative to. All other times are
            absolute.
    """

    def __init__(self, event: Event, backend: Backend) -> None:
        self.backend = backend
        self.photon_count = len(event.record) if event.record.shape[1] else 0
        self.photon_indices = event.record_index
        self._records = event.record
        self._record_times = event.record_time
        self._is_opticks_event = not event.summary
        self._sampled_genstep_times = _sample_rows(event.genstep_origin)[:, 3]
        self._sampled_hit_times = _sample_rows(
            event.merged_hit["time"] if len(event.merged_hit) else event.hit_time
        )
        self.time_origin = self._find_time_origin()

        self._device_counts = backend.empty((self.photon_count,), np.int32)
        self._history_words = backend.empty((self.photon_count, 2), np.uint64)
        self._endpoint_times = backend.empty((self.photon_count, 2), np.float32)
        self._run_kernel(histories=self._history_words, times=self._endpoint_times)
        self.counts = backend.to_host(self._device_counts)
        self.point_count = int(self.counts.sum())

    @cached_property
    def flag_names(self) -> dict[int, str]:
        """The flag of each nibble of a history."""
        if self._is_opticks_event and self.photon_count:
            return get_opticks_flag_names(self.backend.to_host(_sample_rows(self._history_words)))
        return FLAG_NAMES

    @cached_property
    def time_range(self) -> tuple[float, float]:
        """The times in ns of the first emission, and by which nearly all photons have ended."""
        relative_times = self.backend.to_host(_sample_rows(self._endpoint_times))
        relative_times = relative_times[_sample_rows(self.counts) > 0]
        track_starts, track_ends = relative_times.T.astype(np.float64) + self.time_origin
        hit_times = self._sampled_hit_times
        starts = _concatenate_finite(track_starts, self._sampled_genstep_times, hit_times)
        ends = _concatenate_finite(track_ends, hit_times)
        start = float(starts.min()) if len(starts) else 0.0
        end = np.percentile(ends, END_TIME_PERCENTILE) if len(ends) else starts.max(initial=0)
        return start, float(end) if end > start else start + max(1.0, 1e-12 * abs(start))

    @cached_property
    def histories(self) -> Histories:
        words = self.backend.to_host(self._history_words)
        # Ranking each word gives one integer key per history, which sorts faster than rows do.
        low_ranks, high_ranks = (np.unique(column, return_inverse=True)[1] for column in words.T)
        keys = low_ranks * len(words) + high_ranks
        _, first_photons, key_indices, counts = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        order = np.argsort(-counts, kind="stable")
        texts = format_histories(words[first_photons[order]], self.flag_names) if len(order) else []
        return Histories(texts, counts[order], np.argsort(order)[key_indices])

    def kept(self, pattern: str) -> Array:
        """Select photons by their history.

        Args:
            pattern: Globs joined by |, such as "*SD|*AB". A glob must match the whole history.

        Returns:
            A boolean mask (N,) of the recorded photons that match.
        """
        is_match = self.histories.match_pattern(pattern)
        return np.asarray(is_match[self.histories.photon_history_indices])

    def find_row(self, photon_index: int) -> int | None:
        """Return the row of the photon with this index, or None if it was not recorded."""
        row = int(np.searchsorted(self.photon_indices, photon_index))
        return row if row < self.photon_count and self.photon_indices[row] == photon_index else None

    def get_track(self, photon: int) -> Array:
        """Return the float32 points (P, 4, 4) of `photon`, or none if it is out of range."""
        if not 0 <= photon < self.photon_count:
            return np.zeros((0, 4, 4), np.float32)
        points = _to_float32_records(self._records[photon, : int(self.counts[photon])])
        return np.array(to_host_array(points), np.float32)

    def get_times(self, photon: int) -> Array:
        """Return the float64 time in ns of each point of `get_track(photon)`."""
        if not 0 <= photon < self.photon_count:
            return np.zeros(0)
        return np.array(to_host_array(self._record_times[photon, : int(self.counts[photon])]))

    def get_flags(self, photon: int) -> list[str]:
        """Return the flags of the first 32 points of `photon`."""
        words = self.backend.to_host(self._history_words[photon : photon + 1])
        return format_histories(words, self.flag_names)[0].split()

    def pack_points(self, address: int) -> Array:
        """Write `point_count` TrackPoint structs to the back end's memory at `address`.

        The tracks are written in an interleaved order, so any prefix is a representative sample.

        Returns:
            The uint32 index of each track's first point, in that order, followed by `point_count`.
        """
        stride = max(math.isqrt(self.photon_count), 1)
        counts = np.pad(self.counts, (0, -self.photon_count % stride)).reshape(-1, stride).T
        offsets = np.zeros(counts.size + 1, np.uint32)
        np.cumsum(counts.ravel(), dtype=np.uint32, out=offsets[1:])
        starts = self.backend.to_device(offsets[:-1].reshape(counts.shape).T.ravel())
        self._run_kernel(points=RawPointer(address), starts=starts)
        return offsets

    def _find_time_origin(self) -> float:
        birth_times = to_host_array(_sample_rows(self._record_times)[:, :1]).ravel()
        times = _concatenate_finite(
            birth_times, self._sampled_genstep_times, self._sampled_hit_times
        )
        earliest_time = float(times.min(initial=np.inf))
        return earliest_time if LATE_TIME < abs(earliest_time) < np.inf else 0.0

    def _run_kernel(self, **fields: Any) -> None:
        """Run the tracks kernel over all records, with these further fields of TracksParams."""
        if not self.photon_count:
            return
        backend = self.backend
        kernel = backend.get_kernel(TRACKS_KERNEL)
        params = KernelArguments(
            "TracksParams", counts=self._device_counts, point_capacity=self._records.shape[1]
        )
        params.update(**fields)
        needs_copy = self.time_origin or not is_gpu_array(self._records)
        batch_size = PHOTONS_PER_BATCH if needs_copy else self.photon_count
        for first in range(0, self.photon_count, batch_size):
            records = self._get_relative_records(slice(first, first + batch_size))
            params.update(records=backend.to_device(records, np.float32), first=first)
            kernel(params, 0, len(records))
            backend.synchronize()

    def _get_relative_records(self, rows: slice) -> DeviceArray:
        records = _to_float32_records(self._records[rows])
        if self.time_origin:
            times = self._record_times[rows]
            records = records.copy()
            records[..., 0, 3] = (times - self.time_origin) * (times != 0)  # unused points stay 0
        return records


# Keyed by the event's id, because an Event is not hashable.
_TRACKS_CACHE: dict[tuple[int, Backend], Tracks] = {}


def tracks_of(event: Event, backend: Backend) -> Tracks:
    """Return the recorded tracks of an event.

    Args:
        event: An event that was simulated with `record`.
        backend: The back end that analyses the records, from `select_backend`.

    Returns:
        The tracks, which are cached until `event` is collected.
    """
    key = id(event), backend
    if key not in _TRACKS_CACHE:
        _TRACKS_CACHE[key] = Tracks(event, backend)
        weakref.finalize(event, _TRACKS_CACHE.pop, key, None)
    return _TRACKS_CACHE[key]
