"""Storage of a grid's header and named arrays, as an HDF5 file or a directory of .npy files.

An output F.npy contains only the values, as NumPy users expect, and F.root only a photon library.
The directory F.grid beside either contains the whole grid.
"""

import filecmp
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from ..core.arrays import Array
from ..core.errors import InputError
from ..storage.appendable_arrays import AppendableArrayStore
from ..storage.files import write_atomically
from ..storage.input_files import read_json, read_npy
from ..storage.outputs import DirectoryFormat, create_foreign_content_error
from ..storage.root_files import check_root_output, is_root_path
from ..storage.versions import check_format_version
from . import hdf5

FORMAT = "rayloupe-grid"
VERSION = 2  # adds the array sensor_tree; a grid without it is written as version 1
HEADER_FILE = "grid.json"
HEADER_KEYS = ("format", "version", "low", "high", "quantity", "unit", "details", "arrays")
FILE_SUFFIXES = (*hdf5.SUFFIXES, ".npy")
# The arrays that release 0.2.0 may have written. Its headers have no "arrays" key.
LEGACY_ARRAY_NAMES = """values error born detected hits squares sensors
row_starts row_sensor row_detected row_hits row_squares""".split()

Header: TypeAlias = dict[str, Any]
AppendRows: TypeAlias = Callable[
    [str, Array], None
]  # creates the named array, or appends rows to it


def get_complete_path(path: Path) -> Path:
    """Return where the whole grid for the output `path` is stored: F.grid for F.npy or F.root."""
    is_partial = path.suffix.lower() == ".npy" or is_root_path(path)
    return path.with_suffix(".grid") if is_partial else path


def _get_array_names(header: Header) -> set[str]:
    """Return the names of the arrays that rayloupe wrote with `header`: none if it is foreign."""
    if header.get("format") != FORMAT:
        return set()
    names = header.get("arrays")
    return set(map(str, names if isinstance(names, list) else LEGACY_ARRAY_NAMES))


def _list_owned_files(directory: Path) -> set[str]:
    try:
        names = _get_array_names(read_json(directory / HEADER_FILE))
    except InputError:
        return set()
    return {HEADER_FILE, *(f"{name}.npy" for name in names)} if names else set()


GRID_DIRECTORY = DirectoryFormat("grid", _list_owned_files)


def _find_foreign_content(path: Path) -> str | None:
    """Describe something in the file F.h5 or F.npy that rayloupe did not write, if there is any."""
    if not path.is_file() or not path.stat().st_size:
        return None
    if path.suffix.lower() in hdf5.SUFFIXES:
        return hdf5.find_foreign_content(path, HEADER_KEYS, _get_array_names)
    values_path = get_complete_path(path) / "values.npy"
    is_copy = values_path.is_file() and filecmp.cmp(path, values_path, shallow=False)
    return None if is_copy else "its array"


def _check_file_replaceable(path: Path, *, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path}: it is a directory")
    if foreign_content := _find_foreign_content(path):
        raise create_foreign_content_error(path, "grid", foreign_content)
    if path.exists() and not overwrite:
        raise InputError(f"{path}: it already exists. Use --overwrite to replace it")


def check_grid_output(path: Path, *, overwrite: bool) -> None:
    """Raise InputError unless a grid can be written at `path` without losing anything."""
    is_known_suffix = path.suffix.lower() in FILE_SUFFIXES or path.suffix == ".grid"
    if path.suffix[1:].isalpha() and not is_known_suffix and not path.is_dir():
        raise InputError(f"{path}: a grid's output must be F.h5, F.npy or a directory")
    if not path.absolute().parent.is_dir():
        raise InputError(f"{path}: no such directory")
    if path.suffix.lower() in FILE_SUFFIXES:
        _check_file_replaceable(path, overwrite=overwrite)
    if path.suffix.lower() not in hdf5.SUFFIXES:
        GRID_DIRECTORY.check_replaceable(get_complete_path(path), overwrite=overwrite)


def check_map_output(path: Path, *, overwrite: bool) -> Path:
    """Check the output of a light map, which may be F.root. Return the path for the grid."""
    if is_root_path(path):
        check_root_output(path, overwrite=overwrite)
        path = get_complete_path(path)
    check_grid_output(path, overwrite=overwrite)
    return path


def _add_format_keys(header: Header) -> Header:
    return {"format": FORMAT, "version": 1} | header


@contextmanager
def open_grid_writer(
    output: str | PathLike[str], header: Header, *, overwrite: bool
) -> Iterator[AppendRows]:
    """Yield a function that appends rows to named arrays, and commit `output` on a normal exit.

    `header` is read on exit, so the caller may fill it in meanwhile. An array that receives several
    batches of rows must start with an empty one.
    """
    path = Path(output).expanduser()
    check_grid_output(path, overwrite=overwrite)
    if path.suffix.lower() in hdf5.SUFFIXES:
        with write_atomically(path) as temporary_path:
            with hdf5.open_hdf5_writer(temporary_path, lambda: _add_format_keys(header)) as append:
                yield append
            _check_file_replaceable(path, overwrite=overwrite)  # it may have changed meanwhile
        return
    directory = get_complete_path(path)
    with GRID_DIRECTORY.write_directory(directory, overwrite=overwrite) as staging_directory:
        arrays = AppendableArrayStore(staging_directory)
        yield arrays.append
        fields = _add_format_keys(header) | {"arrays": sorted(arrays.get_offsets())}
        (staging_directory / HEADER_FILE).write_text(json.dumps(fields, indent=1) + "\n")
        if directory != path:
            _check_file_replaceable(path, overwrite=overwrite)
            with write_atomically(path) as temporary_path:
                temporary_path.write_bytes((staging_directory / "values.npy").read_bytes())


def _read_directory(directory: Path) -> tuple[Header, Mapping[str, Any]]:
    if not (directory / HEADER_FILE).is_file():
        raise InputError(
            f"{directory}: it is not a grid directory, because it has no {HEADER_FILE}"
        )
    header = read_json(directory / HEADER_FILE)
    paths = sorted(directory.glob("*.npy"))
    if "arrays" in header:  # unlisted files belong to the user
        paths = [path for path in paths if path.stem in _get_array_names(header)]
    return header, {path.stem: read_npy(path) for path in paths}


def read_grid_file(path: Path) -> tuple[Header, Mapping[str, Any]]:
    """Return the header and the named arrays in the HDF5 file or grid directory `path`."""
    header, arrays = _read_directory(path) if path.is_dir() else hdf5.read_hdf5(path)
    if header.pop("format", None) != FORMAT:
        raise InputError(f"{path}: it is not a rayloupe grid")
    check_format_version(path, "grid", header.pop("version", None), VERSION)
    return header, arrays
