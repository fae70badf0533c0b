"""A light map as a Workload, whose items are voxels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...backends import Backend
from ...backends.structs import get_constants
from ...execution.workload import Arrays, Workload, WorkloadRunner
from ...geometry.geometry import Geometry
from ...grids.light_map import COUNTS
from ...grids.voxels import Voxels
from ...transport.transport_loop import MAX_BATCH_SIZE
from ..config import PhysicsConfig, create_event_ranges
from ..model import OpticalModel
from ..photon_transport import PhotonTransport, get_min_chunk_photons
from ..scorers.collection import CollectionScorer
from .emission_region import get_emission_region
from .scorer import LightMapScorer, RowDtypes
from .source import VoxelSource

BATCH_SIZE_FACTOR = 16  # relative to an event, whose photons need far more memory
MAX_CHUNK_PHOTONS = 1 << 28  # limits the per-sensor rows that a worker holds
MAX_BYTES_PER_PHOTON = 64  # a hit key, space to sort it and its row, with a margin of 2


@dataclass(frozen=True, kw_only=True)
class MapWorkload(Workload):
    """The validated description of a light map."""

    voxels: Voxels
    photons: range  # which of each voxel's photons to simulate
    born_in: tuple[str, ...]
    wavelength: float | None  # nm
    per_sensor: bool
    seed: int
    physics: PhysicsConfig
    batch_size: int | None

    def __post_init__(self) -> None:
        object.__setattr__(self, "count", self.voxels.count)

    def create_runner(self, geometry: Geometry, backend: Backend) -> WorkloadRunner:
        return MapRunner(self, geometry, backend)

    def get_max_chunk_size(self, first: int) -> int:
        default_limit = MAX_CHUNK_PHOTONS if self.per_sensor else self.count * len(self.photons)
        return max(1, (self.batch_size or default_limit) // len(self.photons))

    def get_row_dtypes(self, optics: OpticalModel) -> RowDtypes:
        """Return the narrowest dtype for each column of the table by voxel and sensor."""
        if not self.per_sensor:
            return {}
        max_values = {"row_sensor": len(optics.sensors) - 1, "row_detected": len(self.photons)}
        dtypes: RowDtypes = {
            name: np.uint32 if max_value >> 16 else np.uint16
            for name, max_value in max_values.items()
        }
        if optics.multiplies_photons:
            dtypes |= {"row_hits": np.uint64, "row_squares": np.uint64}
        return dtypes


def _merge_voxel_rows(first_rows: Arrays, second_rows: Arrays) -> Arrays:
    """Return the sum of two batches of the same single voxel."""
    tallies = first_rows["tallies"].copy()
    for name in ("born", *COUNTS):
        tallies[name] += second_rows["tallies"][name]
    if "row_sensor" not in second_rows:
        return {"tallies": tallies}
    joined = {name: np.concatenate([first_rows[name], second_rows[name]]) for name in second_rows}
    sensors, merged_indices = np.unique(joined["row_sensor"], return_inverse=True)
    tallies["sensors"] = len(sensors)
    merged = {"tallies": tallies, "row_sensor": sensors}
    for name in second_rows.keys() - merged.keys():
        merged[name] = np.zeros(len(sensors), second_rows[name].dtype)
        np.add.at(merged[name], merged_indices, joined[name])
    return merged


class MapRunner(WorkloadRunner):
    """Simulates the voxels of a MapWorkload on one back end."""

    def __init__(self, workload: MapWorkload, geometry: Geometry, backend: Backend) -> None:
        self._photons = workload.photons
        optics = workload.physics.get_optical_model(geometry, backend)
        region = get_emission_region(
            geometry, workload.born_in, has_wavelength=bool(workload.wavelength)
        )
        photon_count = workload.count * len(workload.photons)
        curves = workload.physics.collection_curves
        features = ["USES_LIGHT_MAP", *(["USES_COLLECTION_EFFICIENCY"] if curves else [])]
        transport = PhotonTransport(
            geometry,
            backend,
            workload.physics,
            create_event_ranges([(workload.seed, 0, 0)]),
            max_slots=min(photon_count, workload.batch_size or photon_count),
            features=sum(get_constants()[name] for name in features),
        )
        self._source = VoxelSource(geometry, backend, workload.voxels, region, workload.wavelength)
        self._scorer = LightMapScorer(
            transport.scheduler, self._source, len(optics.sensors), workload.get_row_dtypes(optics)
        )
        collection_scorers = [CollectionScorer(backend, curves, optics.sensors)] if curves else []
        self._loop = transport.create_loop(self._source, [self._scorer, *collection_scorers])
        self._tallies = self._loop.take_tallies()  # zeros; they exclude batches that overflowed

        affordable_size = max(1, backend.get_free_bytes() // MAX_BYTES_PER_PHOTON)
        preferred_size = workload.batch_size or BATCH_SIZE_FACTOR * backend.preferred_batch_size
        self._batch_size = min(preferred_size, affordable_size, MAX_BATCH_SIZE)
        self.min_chunk_size = get_min_chunk_photons(backend) // len(workload.photons) + 1

    def run_chunk(
        self, chunk: range, inputs: Any, progress: Callable[[int], None]
    ) -> Iterator[Arrays]:
        """Yield the rows of LightMapScorer for consecutive ranges of the voxels in `chunk`."""
        voxels_per_batch = max(1, self._batch_size // len(self._photons))
        for voxel_offset in range(0, len(chunk), voxels_per_batch):
            voxels = chunk[voxel_offset : voxel_offset + voxels_per_batch]
            rows: Arrays = {}
            # There are several iterations only if one voxel's photons exceed a batch.
            for photon_offset in range(0, len(self._photons), self._batch_size):
                photons = self._photons[photon_offset : photon_offset + self._batch_size]
                batch_rows = self._run_batch(voxels, photons, progress)
                rows = _merge_voxel_rows(rows, batch_rows) if rows else batch_rows
            self.seconds = self._loop.transport_seconds
            yield rows
            progress(voxels.stop)

    def take_tallies(self) -> Arrays:
        tallies = self._tallies
        self._tallies = {name: np.zeros_like(sums) for name, sums in tallies.items()}
        return tallies

    def _run_batch(self, voxels: range, photons: range, progress: Callable[[int], None]) -> Arrays:
        batch = self._source.select_batch(voxels, photons)

        def report_progress(started_count: int) -> None:
            progress(voxels.start + started_count // len(self._photons))

        rows = self._loop.run_batch(batch, None, report_progress)
        while self._scorer.has_overflowed:
            self._loop.take_tallies()  # discards those of the failed attempt
            rows = self._loop.run_batch(batch, None, lambda _: report_progress(len(batch)))
        for name, sums in self._loop.take_tallies().items():
            self._tallies[name] = self._tallies[name] + sums
        return rows
