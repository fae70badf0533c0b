"""Input photons in Opticks's layout: their validation, and the source that uploads them."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ...backends import Backend, KernelArguments, RawPointer
from ...backends.structs import get_dtypes
from ...core.arrays import Array, is_gpu_array, to_host_array
from ...events.origins import LATE_TIME
from ...storage.input_files import read_npy
from ...transport.source import Source
from .genstep_source import upload_gensteps
from .input_rows import NOT_FINITE_MESSAGE, InputRows
from .torch import MAX_SOURCE_VALUE, MIN_WAVELENGTH_NM

VALIDATION_CHUNK_SIZE = 1 << 20


def _restore_hit_times(source: Any, photons: Any) -> Any:
    """Return `photons`, as float64 with the times of hit_time.npy if `source` is a late hit.npy."""
    if not (isinstance(source, str | PathLike) and Path(source).name == "hit.npy"):
        return photons
    path = Path(source).expanduser().with_name("hit_time.npy")
    times = read_npy(path) if path.is_file() else np.zeros(0)
    is_late = times.dtype == np.float64 and np.abs(times).max(initial=0) > LATE_TIME
    if not (is_late and np.array_equal(times.astype(np.float32), photons[:, 0, 3])):
        return photons
    precise_photons = np.zeros(photons.shape)
    precise_photons[:, :2, :3] = photons[:, :2, :3]
    precise_photons[:, 0, 3] = times
    precise_photons[:, 2] = photons[:, 2]
    return precise_photons


def _check_photon_chunk(rows: InputRows, first_row: int) -> None:
    chunk = rows.array[first_row : first_row + VALIDATION_CHUNK_SIZE, :3]
    columns = chunk.reshape(-1, 12).T.astype(np.float64, order="C")
    columns[7] = 0  # Opticks stores the bits of an integer there
    direction, polarisation, wavelength = columns[4:7], columns[8:11], columns[11]
    rows.check_rows((abs(columns) < MAX_SOURCE_VALUE).all(axis=0), NOT_FINITE_MESSAGE, first_row)
    direction_squared = (direction**2).sum(axis=0)
    polarisation_squared = (polarisation**2).sum(axis=0)
    rows.check_rows(direction_squared > 1e-30, "its direction is zero", first_row)
    rows.check_rows(
        wavelength > MIN_WAVELENGTH_NM, "its wavelength must be positive, in nm", first_row
    )
    dot_squared = (direction * polarisation).sum(axis=0) ** 2
    is_transverse = dot_squared <= (1 - 1e-9) * direction_squared * polarisation_squared
    rows.check_rows(is_transverse, "its polarisation is parallel to its direction", first_row)


def validate_photons(source: Any) -> Any:
    """Return the (N, 4, 4) photons of an array or a .npy file. A GPU array stays on the GPU."""
    rows = InputRows(source, "photon", (4, 4))
    for first_row in range(0, len(rows.array), VALIDATION_CHUNK_SIZE):
        _check_photon_chunk(rows, first_row)
    return _restore_hit_times(source, rows.array)


def to_float32_photons(source: Any) -> Array:
    """Return photons as a float32 (N, 4, 4) host array. Only the shape is validated."""
    photons = InputRows(to_host_array(source), "photon", (4, 4)).array
    if photons.dtype == np.float32:
        return np.asarray(photons)
    return np.pad(photons[:, :3].astype(np.float32), ((0, 0), (0, 1), (0, 0)))


def create_placeholder_gensteps(photon_counts: Sequence[int]) -> Array:
    """Return a Genstep struct for each event, which only maps its photons to its index."""
    gensteps = np.zeros(len(photon_counts), get_dtypes("double")["Genstep"])
    gensteps["event_index"] = np.arange(len(photon_counts))
    gensteps["photon_count"] = np.asarray(photon_counts)
    return gensteps


class PhotonArraySource(Source):
    """Uploads the input photons of each batch."""

    def __init__(self, backend: Backend, event_photon_counts: Sequence[int]) -> None:
        self._backend = backend
        self._gensteps = upload_gensteps(backend, create_placeholder_gensteps(event_photon_counts))

    def create_arguments(self, inputs: Any) -> KernelArguments:
        backend = self._backend
        photons = inputs if is_gpu_array(inputs) else to_float32_photons(inputs)
        array = KernelArguments(
            "PhotonArraySource", photons=RawPointer(backend.to_device(photons, np.float32))
        )
        if inputs.dtype != np.float32:
            array["origins"] = RawPointer(backend.to_device(inputs[:, 0], np.float64))
        return KernelArguments("Sources", genstep=self._gensteps, array=array)
