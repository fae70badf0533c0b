"""The scorer that stores every hit, in the order of the primaries."""

import numpy as np

from ...backends import KernelArguments, KernelSpec, RawPointer
from ...backends.structs import get_constants, get_dtypes
from ...execution.workload import Arrays
from ...transport.scorer import Scorer
from ...transport.track_scheduler import TrackScheduler

SORT_HITS_KERNEL = KernelSpec("optics/sort_hits.cu", block_size=128, grain_size=1 << 12)
GPU_PRIMARIES_PER_HIT = 4  # the initial estimate
GROWTH_FACTOR = 4


def create_empty_hits() -> Arrays:
    return {
        "hit": np.zeros((0, 4, 4), np.float32),
        "hit_sensor": np.zeros(0, get_dtypes("double")["HitSensor"]),
        "hit_time": np.zeros(0),
    }


class HitScorer(Scorer):
    """Produces the rows `hit`, `hit_sensor` and `hit_time`."""

    field_name = "hits"

    def __init__(self, scheduler: TrackScheduler) -> None:
        self._backend = scheduler.backend
        # Every running slot may add one hit after it has seen a count below the capacity.
        self._overflow_margin = scheduler.max_concurrent_slots
        self._counter = scheduler.allocate_counter()
        self._capacity = 0
        self._arguments = KernelArguments("HitScorer", hit_count=self._counter.array)

    def create_arguments(self) -> KernelArguments:
        return self._arguments.copy(capacity=self._capacity)

    def begin_batch(self, batch: range) -> None:
        backend = self._backend
        chunk_size = get_constants()["PHOTONS_PER_CHUNK"]
        shape = (-(-len(batch) // chunk_size), chunk_size)
        self._counter.reset()
        self._arguments["primary_counts"] = backend.zeros(shape, np.int32)
        # Host memory is not committed until it is written, so a CPU reserves a hit per primary.
        capacity = len(batch) // (GPU_PRIMARIES_PER_HIT if backend.on_gpu else 1) + 1
        if capacity > self._capacity:
            self._resize_buffer(capacity)

    def ensure_capacity(self) -> bool:
        is_full = self._counter.value >= self._capacity
        if is_full:
            self._resize_buffer(GROWTH_FACTOR * self._counter.value)
        return is_full

    def _resize_buffer(self, capacity: int) -> None:
        hit_count = self._counter.value
        hits = self._backend.empty((capacity + self._overflow_margin,), get_dtypes("double")["Hit"])
        if hit_count:  # bytes are copied much faster than the fields of a structured array
            hits[:hit_count].view(np.uint8)[:] = self._arguments["hits"][:hit_count].view(np.uint8)
        self._arguments["hits"] = hits
        self._capacity = capacity

    def end_batch(self) -> Arrays:
        backend = self._backend
        hit_count = self._counter.value
        primary_counts = self._arguments["primary_counts"]
        self._arguments["primary_counts"] = None
        if not hit_count:
            return create_empty_hits()
        kernel = backend.get_kernel(SORT_HITS_KERNEL)
        params = KernelArguments(
            "SortHitsParams",
            primary_counts=primary_counts,
            chunk_rows=backend.empty((len(primary_counts),), np.int64),
        )
        kernel(params, 0, len(primary_counts))
        chunk_counts = backend.to_host(params["chunk_rows"])
        sensor_dtype = get_dtypes("double")["HitSensor"]
        photons = backend.empty((hit_count, 4, 4), np.float32)
        sensors = backend.empty((hit_count * sensor_dtype.itemsize,), np.uint8)
        times = backend.empty((hit_count,), np.float64)
        params.update(
            hits=self._arguments["hits"],
            chunk_rows=backend.to_device(np.cumsum(chunk_counts) - chunk_counts),
            photons=RawPointer(photons),
            sensors=RawPointer(sensors),
            times=times,
        )
        kernel(params, 0, hit_count)
        return {
            "hit": backend.to_host_async(photons, np.float32),
            "hit_sensor": backend.to_host_async(sensors, sensor_dtype),
            "hit_time": backend.to_host_async(times, np.float64),
        }
