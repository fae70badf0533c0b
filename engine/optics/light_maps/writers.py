"""Assembly of a light map from its batches, in memory or streamed into a file."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from os import PathLike
from typing import Any, cast

import numpy as np

from ...backends.structs import get_dtypes
from ...core.arrays import Array
from ...events.sensor_paths import MAX_LISTED_SENSORS
from ...grids import storage
from ...grids.light_map import COUNTS, PROBABILITY, LightMap, estimate_probability
from ...grids.loader import load_grid
from ...grids.sensor_tree import create_sensor_table
from ...grids.voxels import Voxels
from ..sensors import Sensors


class MapWriter:
    """Holds a light map in memory. Call `begin`, then `add_rows` for each batch, then `finish`."""

    def __init__(self) -> None:
        self._column_parts: defaultdict[str, list[Array]] = defaultdict(list)

    def begin(self, voxels: Voxels, sensors: Sensors, row_dtypes: Mapping[str, Any]) -> None:
        """`row_dtypes` has the per-sensor columns, and is empty if there are none."""
        self._voxels = voxels
        self._has_sensor_rows = bool(row_dtypes)
        self._has_many_sensors = len(sensors) > MAX_LISTED_SENSORS
        tree = sensors.create_tree()
        self._sensor_arrays = (
            {"sensor_tree": tree}
            if self._has_many_sensors
            else {"sensors": create_sensor_table(tree)}
        )
        self._sensors = sensors
        # With too many sensors, only those that have a hit are listed with their paths.
        self._listed_indices = np.arange(0 if self._has_many_sensors else len(sensors))
        self._tallies = np.zeros(voxels.count, get_dtypes("double")["VoxelTally"])
        self._append_arrays({name: np.zeros(0, dtype) for name, dtype in row_dtypes.items()})

    def add_rows(self, first_voxel: int, rows: dict[str, Array]) -> int:
        """Add the rows of the voxels from `first_voxel`, and return the number of those voxels."""
        tallies = rows["tallies"]
        totals = self._tallies[first_voxel : first_voxel + len(tallies)]
        totals.view(np.uint64)[:] += tallies.view(np.uint64)
        if "row_sensor" in rows and self._has_many_sensors:
            self._listed_indices = np.union1d(self._listed_indices, rows["row_sensor"])
        self._append_arrays({name: column for name, column in rows.items() if name != "tallies"})
        return len(tallies)

    def get_partial_map(self, details: dict[str, Any], **extra_arrays: Array) -> LightMap:
        """Return a copy of the totals so far, without the per-sensor rows."""
        voxels = self._voxels
        counts = {
            name: self._tallies[name].reshape(voxels.shape).copy() for name in ("born", *COUNTS)
        }
        values, error = estimate_probability(counts["detected"], counts["born"])
        arrays = counts | self._sensor_arrays | extra_arrays
        return LightMap(values, voxels.low, voxels.high, PROBABILITY, "", error, details, arrays)

    def finish(self, details: dict[str, Any]) -> None:
        parts = self._column_parts
        columns = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
        self._light_map = self.get_partial_map(details, **columns, **self._create_index_arrays())

    def get_light_map(self) -> LightMap:
        """Return the finished map. Call it after the `open_map_writer` block has ended."""
        return self._light_map

    def _create_index_arrays(self) -> dict[str, Array]:
        arrays = {}
        if self._has_sensor_rows:
            arrays["row_starts"] = np.append(0, self._tallies["sensors"].cumsum(dtype=np.int64))
        if self._has_sensor_rows and not self._has_many_sensors:
            placements = self._sensor_arrays["sensors"]["placement"]
            arrays["sensor_positions"] = self._sensors.geometry.compute_origins(placements)
        indices = self._listed_indices
        paths = np.array([path.encode() for path in self._sensors.get_paths(indices)], np.bytes_)
        path_table = np.zeros(len(indices), [("index", np.int64), ("path", paths.dtype)])
        path_table["index"] = indices
        path_table["path"] = paths
        return arrays | {"sensor_paths": path_table}

    def _append_arrays(self, arrays: dict[str, Array]) -> None:
        for name, array in arrays.items():
            self._column_parts[name].append(array)


class _FileMapWriter(MapWriter):
    """Writes the rows of one batch in a background thread while the next is simulated."""

    def __init__(
        self,
        output: str | PathLike[str],
        header: storage.Header,
        append_array: storage.AppendRows,
        executor: ThreadPoolExecutor,
    ) -> None:
        super().__init__()
        self._output = output
        self._header = header
        self._append_array = append_array
        self._executor = executor
        self._pending_writes: list[Future[None]] = []

    def _wait_for_writes(self) -> None:
        for write in self._pending_writes:
            write.result()

    def _append_arrays(self, arrays: dict[str, Array]) -> None:
        self._wait_for_writes()
        self._pending_writes = [
            self._executor.submit(self._append_array, name, array) for name, array in arrays.items()
        ]

    def finish(self, details: dict[str, Any]) -> None:
        header, arrays = self.get_partial_map(details).serialize()
        self._header.update(header)
        self._append_arrays(arrays | self._create_index_arrays())
        self._wait_for_writes()

    def get_light_map(self) -> LightMap:
        return cast(LightMap, load_grid(self._output))


@contextmanager
def open_map_writer(output: str | PathLike[str], *, overwrite: bool) -> Iterator[MapWriter]:
    """Yield a writer for the grid file or directory `output`."""
    header: storage.Header = {}
    with (
        storage.open_grid_writer(output, header, overwrite=overwrite) as append_array,
        ThreadPoolExecutor(1) as executor,
    ):
        yield _FileMapWriter(output, header, append_array, executor)
