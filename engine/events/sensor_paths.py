"""The placement paths of the sensors that an event refers to by index."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

import msgspec
import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError

PathLookup: TypeAlias = Callable[[Array], Sequence[str]]  # sensor indices to their paths
MAX_LISTED_SENSORS = 1 << 17  # with more, only the sensors that were hit have a stored path
ROWS_PER_CHUNK = 1 << 20


class StoredPaths:
    """A PathLookup for the content of sensor_paths.json, which it decodes on first use."""

    def __init__(self, content: bytes, source: str = "sensor paths") -> None:
        self._content, self._source = content, source

    @cached_property
    def _paths(self) -> dict[int, str]:
        try:
            return msgspec.json.decode(self._content, type=dict[int, str])
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{self._source}: {error}") from error

    def __call__(self, indices: Array) -> list[str]:
        try:
            return [self._paths[index] for index in np.asarray(indices).tolist()]
        except KeyError as error:
            raise InputError(f"{self._source}: no path for sensor index {error}") from error


def encode_paths(paths: Mapping[int, str]) -> bytes:
    """Return the content of sensor_paths.json for `paths`, which is keyed by sensor index."""
    return msgspec.json.format(msgspec.json.encode(paths), indent=1) + b"\n"


def _find_unique(indices: Array) -> Array:
    """Return `np.unique(indices)` for a column that may be larger than memory."""
    unique = np.zeros(0, np.int64)
    for start in range(0, len(indices), ROWS_PER_CHUNK):
        unique = np.union1d(unique, indices[start : start + ROWS_PER_CHUNK])
    return unique


def collect_paths(hit_sensor: Array, sensor: Array, get_paths: PathLookup | None) -> dict[int, str]:
    """Return the path of each sensor in an event's `sensor` table, or else in its `hit_sensor`."""
    table = sensor if len(sensor) else hit_sensor
    if get_paths is None or "index" not in (table.dtype.names or ()):
        return {}
    if len(sensor) > MAX_LISTED_SENSORS:
        table = sensor[sensor["hits"] > 0]
    indices = _find_unique(table["index"])
    return dict(zip(indices.tolist(), get_paths(indices), strict=True))
