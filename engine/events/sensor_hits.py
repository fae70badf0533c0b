"""A common form for the hits of an event, whether they were stored, merged or counted."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..backends import Backend
from ..core.arrays import Array
from ..geometry.geometry import Geometry
from ..navigation.ray_trace import trace_rays
from .event import Event

RAY_START_OFFSET = 0.01  # mm before a hit; exceeds float32's rounding error at 100 m
HITS_PER_CHUNK = 1 << 22


class SensorHits(NamedTuple):
    """Groups of hits, as (N,) arrays."""

    placements: Array  # the placement id of the sensor
    times: Array  # ns: of a hit, of the earliest in a merged hit, or of the end of a time bin
    counts: Array  # the number of photons


def get_time_bin_ends(event: Event) -> Array:
    """Return the end time in ns of each column of `event.sensor_time`."""
    bin_count, start_time, end_time = event.summary["time_bins"]
    return np.append(np.linspace(start_time, end_time, bin_count + 1), np.inf)


def iterate_sensor_hits(geometry: Geometry, event: Event, backend: Backend) -> Iterator[SensorHits]:
    """Yield the hits of `event` in one or more chunks."""
    if len(event.sensor):
        sensors, bins = np.nonzero(event.sensor_time)
        times = get_time_bin_ends(event)[bins]
        yield SensorHits(
            event.sensor["placement"][sensors], times, event.sensor_time[sensors, bins]
        )
        return
    if len(merged := event.merged_hit):
        yield SensorHits(merged["placement"], merged["time"], merged["count"])
        return
    for start in range(0, max(len(event.hit), 1), HITS_PER_CHUNK):
        rows = slice(start, start + HITS_PER_CHUNK)
        hits = event.hit[rows]
        if len(event.hit_sensor) == len(event.hit):
            ids = event.hit_sensor["placement"][rows] if len(hits) else np.zeros(0, np.int64)
        else:  # the event does not record placements, so each hit is traced to its volume
            directions = np.where(hits[:, 1, :3].any(axis=1, keepdims=True), hits[:, 1, :3], 1)
            origins = hits[:, 0, :3] - RAY_START_OFFSET * directions.astype(float)
            ids = trace_rays(geometry, origins, directions, backend).after_id
        yield SensorHits(ids, event.hit_time[rows], np.ones(len(hits), np.uint64))


def collect_sensor_hits(geometry: Geometry, event: Event, backend: Backend) -> SensorHits:
    chunks = iterate_sensor_hits(geometry, event, backend)
    return SensorHits(*map(np.concatenate, zip(*chunks, strict=True)))
