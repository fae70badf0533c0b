"""Writers that collect an event batch by batch, in memory or in a directory."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from math import prod
from os import PathLike
from pathlib import Path

import numpy as np
import psutil

from ..backends.host_copy import AsyncHostCopy, copy_to_host
from ..core.arrays import Array
from ..core.errors import InputError
from ..grids.grid import Grid
from ..grids.loader import SCORE_PREFIX
from ..grids.scores import QUANTITIES
from ..grids.storage import GRID_DIRECTORY
from ..storage.array_writers import ArrayWriter, OutputDirectory, StagedDirectoryWriter
from ..storage.files import write_atomically
from ..storage.input_files import read_json, read_npy
from ..storage.locks import Lease
from ..storage.outputs import DirectoryFormat
from .event import (
    FORMAT_VERSION,
    HIT_ARRAYS,
    SENSOR_PATHS_FILE,
    SUMMARY_FILE,
    Event,
    load_event,
)
from .parquet import PARQUET_FILE, import_pyarrow, write_parquet
from .sensor_paths import PathLookup, encode_paths

# Untouched pages cost no physical memory, so a large factor saves copies at no cost.
CAPACITY_GROWTH_FACTOR = 8
VERSION_1_ARRAYS = ("genstep", "hit", "record", "seq", "hit_sensor", "sensor", "sensor_time")


class EventWriter(ArrayWriter):
    """Collects an event's arrays. The caller sets `summary`, `scores` and `get_paths`."""

    def __init__(self) -> None:
        super().__init__()
        self.scores: dict[str, Grid] = {}
        self.get_paths: PathLookup | None = None


class MemoryWriter(EventWriter):
    """An array that arrives in a single batch is not copied, so it may stay in GPU memory."""

    def __init__(self) -> None:
        super().__init__()
        self._arrays: dict[str, Array] = {}
        self._buffers: dict[str, Array] = {}  # each array is a view of its buffer's first rows

    def append(self, arrays: dict[str, Array]) -> None:
        self.flush()
        arrays = {
            name: rows for name, rows in arrays.items() if len(rows) or name not in self._arrays
        }
        needs_copy = any(
            len(self._arrays.get(name, ())) or isinstance(rows, AsyncHostCopy)
            for name, rows in arrays.items()
        )
        if needs_copy:
            super().append(arrays)
        else:
            self._arrays |= arrays

    def get_event(self) -> Event:
        return Event.from_arrays(self._arrays, self.summary, self.scores, self.get_paths)

    def _store_batch(self, arrays: dict[str, Array]) -> None:
        for name, rows in arrays.items():
            row_shape = rows.shape[1:]
            stored = self._arrays.get(name, np.empty((0, *row_shape), rows.dtype))
            row_count = len(stored) + len(rows)
            if row_count >= len(self._buffers.get(name, ())):
                row_bytes = rows.dtype.itemsize * prod(row_shape)
                available_rows = psutil.virtual_memory().available // row_bytes
                capacity = max(row_count, min(CAPACITY_GROWTH_FACTOR * row_count, available_rows))
                self._buffers[name] = np.empty((capacity, *row_shape), rows.dtype)
                self._buffers[name][: len(stored)] = stored
            copy_to_host(self._buffers[name][len(stored) : row_count], rows)
            self._arrays[name] = self._buffers[name][:row_count]


class DirectoryWriter(StagedDirectoryWriter, EventWriter):
    """Writes an event directory atomically. With `parquet`, it includes hit.parquet."""

    def __init__(
        self,
        output: OutputDirectory,
        staging_directory: Path,
        lease: Lease | None = None,
        *,
        parquet: bool,
    ) -> None:
        super().__init__(output, staging_directory, lease)
        self._writes_parquet = parquet

    def get_event(self) -> Event:
        """Return the committed event, memory-mapped."""
        return load_event(self.output.path)

    def _write_final_files(self) -> None:
        self._write_derived_files()
        for name, grid in self.scores.items():
            grid.save(self.staging_directory / (SCORE_PREFIX + name))
        self._write_summary()

    def _write_derived_files(self) -> None:
        directory = self.staging_directory
        names = (*HIT_ARRAYS, "merged_hit", "sensor")
        paths = {name: directory / f"{name}.npy" for name in names}
        arrays = {name: read_npy(path) for name, path in paths.items() if path.exists()}
        event = Event.from_arrays(arrays, {}, get_paths=self.get_paths)
        if self.get_paths:
            (directory / SENSOR_PATHS_FILE).write_bytes(encode_paths(event.sensor_paths))
        if self._writes_parquet and "hit" in arrays:
            write_parquet(directory / PARQUET_FILE, event)

    def _write_summary(self) -> None:
        directory = self.staging_directory
        files = {
            str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()
        }
        summary = {
            "format": FORMAT_VERSION,
            **self.summary,
            "files": sorted({SUMMARY_FILE, *files}),
        }
        (directory / SUMMARY_FILE).write_text(json.dumps(summary, indent=1) + "\n")


def validate_parquet_options(output: str | PathLike[str] | None, *, hits: str) -> None:
    """Raise unless hit.parquet can be written, given these keywords of `simulate`."""
    if hits != "full" or output is None:
        raise InputError("parquet requires hits='full' and an output directory")
    import_pyarrow()


def _list_owned_files(directory: Path) -> set[str]:
    """Return the relative paths of the files that rayloupe wrote in `directory`.

    Opticks uses the same file names, so only the summary identifies rayloupe's output.
    """
    try:
        summary = read_json(directory / SUMMARY_FILE)
    except InputError:
        return set()
    if type(summary.get("format")) is not int:
        return set()
    if isinstance(files := summary.get("files"), list):
        return set(map(str, files))
    return _list_version_1_files(directory) if "fates" in summary else set()


def _list_version_1_files(directory: Path) -> set[str]:
    """Return the files that release 0.2.0 may have written; its summary does not list them."""
    files = {SUMMARY_FILE, PARQUET_FILE}
    files.update(f"{name}.npy" for name in VERSION_1_ARRAYS)
    for quantity in QUANTITIES:
        subdirectory = SCORE_PREFIX + quantity
        score_files = GRID_DIRECTORY.list_owned_files(directory / subdirectory)
        files.update(f"{subdirectory}/{name}" for name in score_files)
    return files


EVENT_DIRECTORY = DirectoryFormat("event", _list_owned_files)


@contextmanager
def open_event_writer(
    output: str | PathLike[str] | None, *, overwrite: bool, parquet: bool
) -> Iterator[MemoryWriter | DirectoryWriter]:
    """Yield a writer for the directory `output`, or for memory if that is None.

    The directory is committed on a normal exit. Until then, any earlier event in it is unchanged.
    """
    if output is None:
        with closing(MemoryWriter()) as memory_writer:
            yield memory_writer
            memory_writer.flush()
        return
    destination = OutputDirectory(Path(output).expanduser(), EVENT_DIRECTORY, overwrite)
    destination.path.parent.mkdir(parents=True, exist_ok=True)
    destination.check_replaceable()
    with write_atomically(destination.path, lambda *_: writer.commit()) as staging_directory:
        staging_directory.mkdir()
        writer: DirectoryWriter = DirectoryWriter(destination, staging_directory, parquet=parquet)
        with closing(writer):
            yield writer


def save_event(event: Event, output: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Write `event` to the directory `output`. Empty arrays are omitted, except the hit arrays."""
    with open_event_writer(output, overwrite=overwrite, parquet=False) as writer:
        writer.append(event.get_arrays())
        writer.get_paths = event.get_paths
        writer.summary = event.summary
        writer.scores = event.scores
