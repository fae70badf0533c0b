"""Conversion of an interrupted run's rows from event format 1, so that it can be resumed."""

from collections.abc import Iterator

import numpy as np

from ..backends.structs import get_dtypes
from ..core.arrays import Array
from ..execution.workload import Arrays
from ..geometry.geometry import Geometry
from .sensors import Sensors

ROWS_PER_CHUNK = 1 << 18


def _add_sensor_indices(old_rows: Array, geometry: Geometry, sensors: Sensors) -> Array:
    rows = np.zeros(len(old_rows), get_dtypes("double")["HitSensor"])
    for name in old_rows.dtype.names or ():
        rows[name] = old_rows[name]
    placement_ids, inverse = np.unique(rows["placement"], return_inverse=True)
    indices = np.zeros(len(placement_ids), np.int64)
    for selected, placement_indices, _ in geometry.iterate_path_levels(placement_ids):
        indices[selected] += sensors.offsets[placement_indices]
    rows["index"] = indices[inverse]
    return rows


def upgrade_arrays(
    arrays: Arrays, geometry: Geometry, sensor_globs: tuple[str, ...]
) -> Iterator[Arrays]:
    """Yield, in chunks, the format 2 arrays for the hits and records in `arrays`."""
    if "hit" in arrays:
        sensors = Sensors(geometry, sensor_globs, lambda _: None)
        for start in range(0, len(arrays["hit"]) or 1, ROWS_PER_CHUNK):
            rows = slice(start, start + ROWS_PER_CHUNK)
            yield {
                "hit_sensor": _add_sensor_indices(arrays["hit_sensor"][rows], geometry, sensors),
                "hit_time": arrays["hit"][rows, 0, 3].astype(np.float64),
            }
    for start in range(0, len(arrays.get("record", ())), ROWS_PER_CHUNK):
        times = arrays["record"][start : start + ROWS_PER_CHUNK, :, 0, 3].astype(np.float64)
        yield {"record_index": np.arange(start, start + len(times)), "record_time": times}
