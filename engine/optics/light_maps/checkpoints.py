"""Checkpoints of a light map: a log of its rows, which a resumed run passes to the writer again."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import astuple
from pathlib import Path
from typing import cast

import numpy as np

from ...core.errors import InputError
from ...execution.workload import Arrays
from ...geometry.geometry import Geometry
from ...grids.light_map import LightMap
from ...grids.loader import load_grid
from ...grids.storage import GRID_DIRECTORY
from ...storage.array_writers import OutputDirectory, StagedDirectoryWriter
from ...storage.input_files import read_npy
from ...transport.checkpoint_recovery import RunDescription
from ...transport.input_digests import compute_geometry_digest, hash_inputs
from ...transport.resumable_output import open_resumable_output, remove_stale_staging_directory
from ...transport.sinks import CheckpointedSink
from .workload import MapWorkload

VOXELS_PER_REPLAY = 1 << 12

log = logging.getLogger("rayloupe")


class _MapOutput(OutputDirectory):
    def check_replaceable(self) -> None:
        """The map's own writer checks the output, which may be a file."""


class RowLog(StagedDirectoryWriter):
    """Stores each batch of rows, and passes it to `on_rows`. It is never part of the output."""

    on_rows: Callable[[Arrays], None]

    def append(self, arrays: Arrays) -> None:
        if arrays:
            super().append(arrays)
            self.on_rows(arrays)

    def iterate_stored_rows(self) -> Iterator[Arrays]:
        """Yield the rows of the interrupted runs, in batches of whole voxels."""
        columns = {
            name: read_npy(self.staging_directory / f"{name}.npy")
            for name in self.arrays.get_offsets()
        }
        tallies = columns.pop("tallies", np.zeros(0))
        first_row = 0
        for first_voxel in range(0, len(tallies), VOXELS_PER_REPLAY):
            batch = tallies[first_voxel : first_voxel + VOXELS_PER_REPLAY]
            rows = slice(first_row, first_row + int(batch["sensors"].sum()))
            yield {"tallies": batch} | {name: column[rows] for name, column in columns.items()}
            first_row = rows.stop

    def commit(self) -> None:
        self._write_final_files()

    def _write_final_files(self) -> None:
        self.flush()


def describe_inputs(workload: MapWorkload, geometry: Geometry) -> dict[str, str]:
    """Return all that determines the map. The keys and values enter a stored digest."""
    physics = workload.physics
    values = {
        "geometry": compute_geometry_digest(geometry),
        "voxels": np.array(astuple(workload.voxels), float).tolist(),
        "photons": len(workload.photons),
        "emitting volumes": list(workload.born_in),
        "wavelength": float(workload.wavelength or 0),
        "per sensor": bool(workload.per_sensor),
        "seed": workload.seed,
        "sensors": list(physics.sensors),
        "max steps": physics.max_steps,
        "WLS delay": physics.wls_delay,
    }
    optional_values = {
        "reemission": physics.reemission,
        "overrides": geometry.overrides,
        "surface data": physics.table_store.digest,
        "collection efficiency": dict(physics.collection_curves),
    }
    values |= {name: value for name, value in optional_values.items() if value}
    return {name: str(value) for name, value in values.items()}


def find_finished_map(path: Path, inputs: dict[str, str], backend: str) -> LightMap | None:
    """Return the map at `path`, if it is the complete result for `inputs` and `backend`."""
    with suppress(InputError):
        grid = load_grid(path)
        has_same_inputs = grid.details.get("inputs") == hash_inputs(inputs)
        if has_same_inputs and backend in ("auto", grid.details["backend"]):
            log.info("the map is already finished")
            remove_stale_staging_directory(path, inputs)
            return cast(LightMap, grid)
    return None


def open_row_log(
    path: Path, run: RunDescription, start_time: float, *, resume: bool, overwrite: bool
) -> AbstractContextManager[CheckpointedSink[RowLog]]:
    """Open the checkpoints of the map `path`. A normal exit removes them."""
    output = _MapOutput(path, GRID_DIRECTORY, overwrite)
    return open_resumable_output(output, RowLog, run, start_time, resume=resume)
