"""The Event class, and the reader of event directories.

An event consists of .npy arrays in Opticks's layouts, which docs/formats.md describes.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.html_summary import format_html_summary
from ..core.table import Table
from ..grids.grid import Grid
from ..grids.loader import load_scores
from ..storage.files import TEMP_PREFIX
from ..storage.input_files import read_json, read_npy
from ..storage.versions import check_format_version
from .hit_table import get_hit_columns, get_record_columns
from .losses import tabulate_losses
from .origins import attach_origin, get_origin
from .sensor_paths import PathLookup, StoredPaths, collect_paths, encode_paths

FORMAT_VERSION = 2
SUMMARY_FILE = "summary.json"
SENSOR_PATHS_FILE = "sensor_paths.json"

# The row shape of each Opticks array. None stands for any length.
LAYOUTS: dict[str, tuple[int | None, ...]] = {
    "genstep": (6, 4),
    "hit": (4, 4),
    "photon": (4, 4),
    "record": (None, 4, 4),
    "seq": (2, 2),
}
SENSOR_TABLES = ("hit_sensor", "merged_hit", "sensor", "sensor_time")
# Maps each companion array to the Opticks array that it extends, row for row.
COMPANIONS = {
    "genstep_origin": "genstep",
    "hit_time": "hit",
    "record_index": "record",
    "record_time": "record",
}
EXTENSION_ARRAYS = (*SENSOR_TABLES, *COMPANIONS)  # Opticks does not write these
HIT_ARRAYS = ("hit", "hit_sensor", "hit_time")
ARRAY_NAMES = (*LAYOUTS, *EXTENSION_ARRAYS)

# Opticks's genstep types, which are stored in a genstep's first word.
TORCH_TYPE = 6
CERENKOV_TYPE = 15
SCINTILLATION_TYPE = 16
_EMPTY_ARRAYS = dict.fromkeys(SENSOR_TABLES, np.zeros(0)) | {
    name: np.zeros((0, *(length or 0 for length in row_shape)), "u8" if name == "seq" else "f4")
    for name, row_shape in LAYOUTS.items()
}


class _CompanionField:
    """A descriptor for a companion array. If the array was not supplied, it is computed on first
    access, so that opening a large event reads no data."""

    def __init__(self, compute: Callable[["Event"], Array]) -> None:
        self._compute = compute

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, event: "Event", array: Array | None) -> None:
        vars(event)[self._name] = array

    def __get__(self, event: "Event | None", owner: type) -> Array:
        if event is None:
            return None  # type: ignore[return-value]  # the default of the dataclass field
        array: Array | None = vars(event)[self._name]
        if array is None or len(array) != len(getattr(event, COMPANIONS[self._name])):
            array = vars(event)[self._name] = self._compute(event)
        return array


@dataclass(frozen=True, repr=False)
class Event:
    """The gensteps, hits, recorded tracks and scores of one simulated event.

    An array that the event does not have is empty. Integers in the float32 arrays are stored as
    raw bits: read them with `.view(np.uint32)`.

    Attributes:
        genstep: (G, 6, 4) gensteps.
        hit: (H, 4, 4) detected photons.
        record: (N, R, 4, 4) birth and step points of each recorded photon. Unused points are zero.
        seq: (N, 2, 2) uint64 packed histories of the recorded photons.
        hit_sensor: (H,) records with the fields event, copy, placement and index.
        sensor: (S,) records with the fields placement, copy, hits and index, for hits="counts".
        sensor_time: (S, bins + 2) hit counts by time; the end bins are underflow and overflow.
        summary: The contents of summary.json.
        scores: The voxel scores, by name.
        genstep_origin: (G, 4) float64 x, y and z in mm, and t in ns.
        hit_time: (H,) float64 hit times in ns.
        record_index: (N,) int64 photon index of each row of `record`, ascending.
        record_time: (N, R) float64 time of each recorded point in ns.
        get_paths: A function that maps sensor indices to placement paths, or None.
        merged_hit: (M,) records with the fields time, count, placement, index and flag_mask, for
            hits="merged". They are sorted by sensor index and time.
        photon: (N, 4, 4) final state of each generated photon, for photon_states=True.
    """

    genstep: Array
    hit: Array
    record: Array
    seq: Array
    hit_sensor: Array
    sensor: Array
    sensor_time: Array
    summary: dict[str, Any]
    scores: dict[str, Grid] = field(default_factory=dict)
    genstep_origin: _CompanionField = _CompanionField(lambda event: get_origin(event.genstep))
    hit_time: _CompanionField = _CompanionField(lambda event: event.hit[:, 0, 3].astype(np.float64))
    record_index: _CompanionField = _CompanionField(lambda event: np.arange(len(event.record)))
    record_time: _CompanionField = _CompanionField(
        lambda event: event.record[..., 0, 3].astype(np.float64)
    )
    get_paths: PathLookup | None = field(default=None, compare=False)
    merged_hit: Array = field(default_factory=_EMPTY_ARRAYS["merged_hit"].copy)
    photon: Array = field(default_factory=_EMPTY_ARRAYS["photon"].copy)

    def __repr__(self) -> str:
        return (
            f"<Event: {len(self.genstep):,} gensteps, {self.hit_count:,} hits, "
            f"{len(self.record):,} recorded photons>"
        )

    def _repr_html_(self) -> str:
        rows = {name: value for name, value in self.summary.items() if name in ("photons", "seed")}
        rows |= {"gensteps": len(self.genstep), "hits": self.hit_count}
        rows["recorded photons"] = len(self.record)
        return format_html_summary("Event", [*rows.items(), *self.summary.get("fates", {}).items()])

    def __getstate__(self) -> dict[str, Any]:
        # `get_paths` may refer to the whole geometry, so pickle only the paths in use.
        stored_paths = self.get_paths and StoredPaths(encode_paths(self.sensor_paths))
        return vars(self) | {"get_paths": stored_paths}

    @cached_property
    def hit_count(self) -> int:
        """The number of detected photons, whether their hits were stored, merged or counted."""
        if len(self.merged_hit):
            return int(self.merged_hit["count"].sum())
        return len(self.hit) or int(self.sensor_time.sum())

    @cached_property
    def sensor_paths(self) -> dict[int, str]:
        """The placement path for each sensor index in `hit_sensor`, `merged_hit` or `sensor`."""
        hit_records = self.merged_hit if len(self.merged_hit) else self.hit_sensor
        return collect_paths(hit_records, self.sensor, self.get_paths)

    @property
    def hits(self) -> Table:
        """A table of the stored or merged hits, with the columns of hit.parquet or `merged_hit`."""
        if "merge_window" in self.summary:
            columns = get_record_columns(self.merged_hit)
        else:
            columns = self.get_hit_columns(slice(None))
        if self.get_paths and "sensor_index" in columns:
            indices = np.fromiter(self.sensor_paths, np.int64)
            paths = np.array(list(self.sensor_paths.values()), object)
            columns["sensor_path"] = paths[indices.searchsorted(columns["sensor_index"])]
        return Table(columns)

    @property
    def losses(self) -> Table:
        """A table of fate, volume, material, surface, count, fraction and error, by falling count.

        It is an InputError unless the event was simulated with losses=True.
        """
        if "losses" not in self.summary:
            raise InputError("the event has no loss budget: simulate it with --losses")
        return tabulate_losses(self.summary["losses"])

    def get_hit_columns(self, rows: slice) -> dict[str, Array]:
        """Return the numeric columns of hit.parquet for `rows` of `hit`, by name."""
        columns = get_hit_columns(self.hit[rows], self.hit_sensor[rows], self.hit_time[rows])
        return {"photon": get_photon_indices(self.hit[rows])} | columns

    def get_arrays(self) -> dict[str, Array]:
        """Return the arrays to store, by name: the hit arrays, and any other that has rows."""
        arrays = {name: getattr(self, name) for name in ARRAY_NAMES}
        return {name: array for name, array in arrays.items() if len(array) or name in HIT_ARRAYS}

    @classmethod
    def from_arrays(
        cls,
        arrays: dict[str, Array],
        summary: dict[str, Any],
        scores: dict[str, Grid] | None = None,
        get_paths: PathLookup | None = None,
    ) -> Self:
        """Create an event from some of its arrays.

        Args:
            arrays: The arrays by attribute name. Any that is missing is empty.
            summary: The contents of summary.json.
            scores: The voxel scores, by name.
            get_paths: A function that maps sensor indices (S,) to placement paths.

        Returns:
            An event that shares memory with `arrays`.
        """
        fields: dict[str, Any] = _EMPTY_ARRAYS | arrays
        origin = fields.get("genstep_origin", ())
        if len(origin) == len(fields["genstep"]) > 0:
            fields["genstep"] = attach_origin(fields["genstep"], np.asarray(origin))
        return cls(**fields, summary=summary, scores=scores or {}, get_paths=get_paths)


EventLike: TypeAlias = Event | str | PathLike[str]


def get_photon_indices(hits: Array) -> Array:
    """Return the 40-bit photon index of each of `hits` (H, 4, 4), as int64 (H,)."""
    words = hits.view(np.uint32)[:, 3].astype(np.int64)
    return (words[:, 1] >> 24) << 32 | words[:, 2]


def count_photons(gensteps: Array) -> int:
    """Return the total photon count of float32 `gensteps` (G, 6, 4)."""
    return int(gensteps.view(np.uint32)[:, 0, 3].sum(dtype=np.int64))


def set_component(gensteps: Array, component: int) -> None:
    """Store a 0-based scintillation component in float32 `gensteps` (..., 6, 4).

    Opticks's applications disagree on the base of `scnt`, so it is repeated in a spare slot.
    """
    gensteps.view(np.int32)[..., 4, 0] = gensteps[..., 4, 1] = component + 1


def is_event_directory(directory: Path) -> bool:
    """Return whether `directory` has an event's files, and is not a temporary directory."""
    if directory.name.startswith(TEMP_PREFIX):
        return False
    file_names = (SUMMARY_FILE, *(f"{name}.npy" for name in LAYOUTS))
    return any((directory / file_name).is_file() for file_name in file_names)


def _read_summary(directory: Path) -> dict[str, Any]:
    path = directory / SUMMARY_FILE
    summary = read_json(path) if path.is_file() else {}
    if isinstance(version := summary.get("format"), int):
        check_format_version(directory, "event", version, FORMAT_VERSION)
    return summary


def _read_opticks_array(path: Path, row_shape: tuple[int | None, ...]) -> Array:
    array = read_npy(path)
    expected_kind = "u" if path.stem == "seq" else "f"
    has_expected_shape = array.ndim == len(row_shape) + 1 and all(
        expected in (None, actual)
        for expected, actual in zip(row_shape, array.shape[1:], strict=True)
    )
    if not has_expected_shape or array.dtype.kind != expected_kind:
        lengths = ", ".join(str(length or "R") for length in row_shape)
        type_name = "unsigned integers" if expected_kind == "u" else "floats"
        raise InputError(
            f"{path}: expected {type_name} of shape (N, {lengths}), not {array.dtype} {array.shape}"
        )
    return array


def _read_opticks_arrays(source: object, launch_directories: list[Path]) -> dict[str, Array]:
    arrays = {}
    for name, row_shape in LAYOUTS.items():
        paths = [directory / f"{name}.npy" for directory in launch_directories]
        parts = [_read_opticks_array(path, row_shape) for path in paths if path.is_file()]
        if len({part.shape[1:] for part in parts}) > 1:
            raise InputError(f"{source}: its launches have {name}.npy arrays of different shapes")
        if parts:
            arrays[name] = np.concatenate(parts) if len(parts) > 1 else parts[0]
    return arrays


def _check_companions(directory: Path, arrays: dict[str, Array]) -> None:
    row_shapes = {"genstep_origin": (4,), "hit_time": (), "record_index": ()}
    for name, base_name in COMPANIONS.items():
        if name not in arrays or base_name not in arrays:
            continue
        array = arrays[name]
        dtype = np.dtype(np.int64 if name == "record_index" else np.float64)
        row_shape = row_shapes.get(name, arrays[base_name].shape[1:2])
        if array.dtype != dtype or not array.ndim or array.shape[1:] != row_shape:
            raise InputError(
                f"{directory / name}.npy: expected {dtype} rows of shape {row_shape}, "
                f"not {array.dtype} {array.shape}"
            )


def _find_launch_directories(source: str | PathLike[str]) -> list[Path]:
    """Return the directories of one event: Opticks writes f000, f001, ... for several launches."""
    root = Path(source).expanduser()
    if not root.is_dir():
        raise InputError(f"{source}: no such event directory")
    if is_event_directory(root):
        return [root]
    directories = sorted(filter(is_event_directory, root.iterdir()))
    if not directories:
        file_names = ", ".join(f"{name}.npy" for name in LAYOUTS)
        raise InputError(f"{source}: the directory contains none of {file_names}")
    are_launches = all(path.name[0] == "f" and path.name[1:].isdigit() for path in directories)
    if len(directories) > 1 and not are_launches:
        names = ", ".join(path.name for path in directories[:5])
        raise InputError(
            f"{source}: the directory contains several events ({names}): specify one of them"
        )
    return directories


def load_event(source: EventLike) -> Event:
    """Open an event that rayloupe or Opticks wrote.

    Args:
        source: An event directory, a directory whose only event is in a subdirectory, or an Event,
            which is returned unchanged.

    Returns:
        The event, with memory-mapped arrays.
    """
    if isinstance(source, Event):
        return source
    launch_directories = _find_launch_directories(source)
    directory = launch_directories[0]
    arrays = _read_opticks_arrays(source, launch_directories)
    for name in EXTENSION_ARRAYS:
        if (path := directory / f"{name}.npy").is_file():
            arrays[name] = read_npy(path)
    summary = _read_summary(directory)
    _check_companions(directory, arrays)
    paths_file = directory / SENSOR_PATHS_FILE
    get_paths = None
    if paths_file.is_file():
        get_paths = StoredPaths(paths_file.read_bytes(), str(paths_file))
    return Event.from_arrays(arrays, summary, load_scores(directory), get_paths)
