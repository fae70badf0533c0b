"""Running a MapWorkload: through an executor, to a writer in memory or in a file."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...core.progress import ProgressCallback
from ...execution.config import ExecutionConfig, create_executor
from ...execution.workload import Arrays, Executor, WorkRequest
from ...geometry.geometry import Geometry
from ...grids.light_map import LightMap
from ...grids.storage import check_grid_output
from ...transport.checkpoint_recovery import RunDescription
from ...transport.input_digests import hash_inputs
from ..fates import FATES, label_fate_counts
from ..model import OpticalModel
from ..summaries import describe_missing_rindex, get_fate_warnings
from .checkpoints import describe_inputs, find_finished_map, open_row_log
from .workload import MapWorkload
from .writers import MapWriter, open_map_writer

PASS_SECONDS = 0.5
MAX_PASS_GROWTH = 4


def _iterate_passes(photon_count: int) -> Iterator[range]:
    """Yield ranges of each voxel's photons, which grow until one takes about PASS_SECONDS."""
    first = 0
    size = 1
    while first < photon_count:
        start_time = time.perf_counter()
        yield range(first, min(first + size, photon_count))
        first += size
        growth = min(PASS_SECONDS / (time.perf_counter() - start_time), MAX_PASS_GROWTH)
        size = max(1, first // 8, int(size * growth))


@dataclass(frozen=True, kw_only=True)
class MapRun:
    """One map, and where to simulate it. Each run method returns the map and its warnings."""

    workload: MapWorkload
    geometry: Geometry
    optics: OpticalModel
    execution: ExecutionConfig
    details: dict[str, Any]  # those that are known before the run
    progress: ProgressCallback | None
    watch: Callable[[LightMap], None] | None
    start_time: float  # by time.perf_counter

    def run_in_memory(self) -> tuple[LightMap, list[str]]:
        writer = self._begin_map(MapWriter())
        all_photons = self.workload.photons
        is_local = not self.execution.is_distributed
        uses_passes = bool(self.watch) and not self.workload.per_sensor and is_local
        is_chunked = bool(self.watch) and not uses_passes
        tallies: Arrays = {}
        for photons in _iterate_passes(len(all_photons)) if uses_passes else [all_photons]:
            request = self._create_request(photons)
            first_voxel = 0
            with create_executor(request, self.execution, chunked=is_chunked) as executor:
                executor.add_tallies(tallies)
                for _, batches in executor.iterate_chunks():
                    for rows in batches:
                        first_voxel += writer.add_rows(first_voxel, rows)
                    self._show_partial_map(writer, photons.stop)
                tallies = executor.get_tallies()
        seconds = time.perf_counter() - self.start_time
        warnings = self._finish_map(writer, executor, tallies, {"seconds": seconds})
        return writer.get_light_map(), warnings

    def run_to_file(
        self, path: Path, *, resume: bool, overwrite: bool
    ) -> tuple[LightMap, list[str]]:
        """Stream the map into the grid file or directory `path`, with checkpoints."""
        inputs = describe_inputs(self.workload, self.geometry)
        backend_name = self.execution.backend_name
        if resume and (finished_map := find_finished_map(path, inputs, backend_name)):
            return finished_map, []
        check_grid_output(path, overwrite=overwrite)
        run = RunDescription(
            inputs=inputs, geometry=self.geometry, backend=backend_name, item_name="voxels"
        )
        with (
            open_row_log(path, run, self.start_time, resume=resume, overwrite=overwrite) as sink,
            open_map_writer(path, overwrite=overwrite) as writer,
        ):
            self._begin_map(writer)
            first_voxel = 0

            def add_rows(rows: Arrays) -> None:
                nonlocal first_voxel
                first_voxel += writer.add_rows(first_voxel, rows)
                self._show_partial_map(writer, len(self.workload.photons))

            sink.writer.on_rows = add_rows
            for rows in sink.writer.iterate_stored_rows():
                add_rows(rows)
            request = self._create_request(self.workload.photons)
            executor, tallies = sink.execute_request(request, self.execution, {})
            sink.writer.flush()
            details: dict[str, Any] = {"resumed_at": sink.first_index} if sink.first_index else {}
            details["inputs"] = hash_inputs(inputs)
            details["seconds"] = sink.get_elapsed_seconds(executor)["total"]
            warnings = self._finish_map(writer, executor, tallies, details)
        return writer.get_light_map(), warnings

    def _begin_map(self, writer: MapWriter) -> MapWriter:
        row_dtypes = self.workload.get_row_dtypes(self.optics)
        writer.begin(self.workload.voxels, self.optics.sensors, row_dtypes)
        return writer

    def _create_request(self, photons: range) -> WorkRequest:
        """Return the request for these `photons` of every voxel."""

        def report_progress(voxel_index: int, voxel_count: int) -> None:
            if self.progress:
                started_count = photons.start * voxel_count + len(photons) * voxel_index
                self.progress(started_count, len(self.workload.photons) * voxel_count)

        workload = replace(self.workload, photons=photons)
        return WorkRequest(workload, self.geometry, progress=report_progress)

    def _show_partial_map(self, writer: MapWriter, photons_per_voxel: int) -> None:
        if self.watch:
            self.watch(writer.get_partial_map({"photons_per_voxel": photons_per_voxel}))

    def _finish_map(
        self, writer: MapWriter, executor: Executor, tallies: Arrays, details: dict[str, Any]
    ) -> list[str]:
        fate_counts = tallies["fates"][0].tolist()
        fate_counts[FATES.index("OUTSIDE")] = 0  # positions outside the emission region
        fates = label_fate_counts(fate_counts)
        run_details = {"backend": executor.backend, "hardware": executor.hardware, "fates": fates}
        writer.finish(self.details | run_details | details)
        warnings = describe_missing_rindex(self.geometry, tallies["births_without_rindex"])
        return warnings + get_fate_warnings(fates)
