"""The scorer of a light map, which tallies hits by voxel and optionally by sensor."""

from typing import TypeAlias

import numpy as np

from ...backends import KernelArguments, KernelSpec
from ...backends.structs import get_constants, get_dtypes
from ...core.arrays import DeviceArray
from ...execution.workload import Arrays
from ...transport.scorer import Scorer
from ...transport.track_scheduler import TrackScheduler
from .source import VoxelSource

RowDtypes: TypeAlias = dict[str, type[np.generic]]
SENSOR_ROWS_KERNEL = KernelSpec("optics/sensor_rows.cu")
CAPACITY_MARGIN = 1.5  # over the hits per photon of a batch that overflowed


class LightMapScorer(Scorer):
    """Produces `tallies`, a VoxelTally for each voxel, and the per-sensor columns in `row_dtypes`.

    Attributes:
        has_overflowed: Whether the latest batch had more hits than its buffer could hold, which
            only WLS can cause. It then produced no rows, and must be run again.
    """

    field_name = "light_map"

    def __init__(
        self,
        scheduler: TrackScheduler,
        source: VoxelSource,
        sensor_count: int,
        row_dtypes: RowDtypes,
    ) -> None:
        self._backend = scheduler.backend
        self._source = source
        self._sensor_count = sensor_count
        self._row_dtypes = row_dtypes
        self._counter = scheduler.allocate_counter()
        self._hits_per_photon = 1.0  # for which space is reserved
        self._photon_count = 0
        self._tallies: DeviceArray = None
        self._hit_keys: DeviceArray = None
        self.has_overflowed = False

    def begin_batch(self, batch: range) -> None:
        tally_dtype = get_dtypes("double")["VoxelTally"]
        self._counter.reset()
        self._photon_count = len(batch)
        self._tallies = self._backend.zeros((len(self._source.voxel_range),), tally_dtype)
        if self._row_dtypes:
            capacity = int(len(batch) * self._hits_per_photon) + 1
            self._hit_keys = self._backend.empty((capacity,), np.uint64)

    def create_arguments(self) -> KernelArguments:
        return KernelArguments(
            "LightMapScorer",
            tallies=self._tallies,
            hit_keys=self._hit_keys,
            hit_count=self._counter.array,
            capacity=0 if self._hit_keys is None else len(self._hit_keys),
            sensor_count=self._sensor_count,
        )

    def end_batch(self) -> Arrays:
        rows = {}
        if self._row_dtypes:
            hit_keys = self._hit_keys
            self._hit_keys = None
            hit_count = self._counter.value
            self.has_overflowed = hit_count > len(hit_keys)
            if self.has_overflowed:
                self._hits_per_photon = CAPACITY_MARGIN * hit_count / self._photon_count
                return {}
            rows = self._reduce_to_sensor_rows(hit_keys[:hit_count])
        tallies = self._backend.to_host(self._tallies, get_dtypes("double")["VoxelTally"])
        return rows | {"tallies": tallies}

    def _reduce_to_sensor_rows(self, hit_keys: DeviceArray) -> Arrays:
        """Return a row for each (voxel, sensor) pair with a hit, and count them in the tallies."""
        if not len(hit_keys):
            return {name: np.zeros(0, dtype) for name, dtype in self._row_dtypes.items()}
        backend = self._backend
        kernel = backend.get_kernel(SENSOR_ROWS_KERNEL)
        chunk_count = -(-len(hit_keys) // get_constants()["HITS_PER_CHUNK"])
        hit_keys.sort()
        params = KernelArguments(
            "SensorRowsParams",
            tallies=self._tallies,
            hit_keys=hit_keys,
            hit_count=len(hit_keys),
            sensor_count=self._sensor_count,
            photons_per_voxel=len(self._source.photon_range),
            chunk_rows=backend.empty((chunk_count,), np.int64),
        )
        kernel(params, 0, chunk_count)

        row_counts = backend.to_host(params["chunk_rows"])
        shape = (int(row_counts.sum()),)
        columns = {name: backend.empty(shape, dtype) for name, dtype in self._row_dtypes.items()}
        params.update(
            chunk_rows=backend.to_device(np.cumsum(row_counts) - row_counts),
            sensor_bytes=columns["row_sensor"].itemsize,
            detected_bytes=columns["row_detected"].itemsize,
            **columns,
        )
        kernel(params, 0, chunk_count)
        return {name: backend.to_host(column) for name, column in columns.items()}
