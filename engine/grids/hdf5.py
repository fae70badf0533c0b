"""Storage of a header and named arrays as the attributes and datasets of an HDF5 file."""

import io
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.optional_imports import require_extra

SUFFIXES = (".h5", ".hdf5")
READ_ERRORS = (OSError, ValueError, TypeError, KeyError, RuntimeError)
ROWS_PER_CHUNK = 1 << 15  # of a resizable dataset


def _import_h5py() -> Any:
    with require_extra("hdf5", "HDF5 needs h5py"):
        import h5py

    return h5py


class _DeferredErrorFile(io.FileIO):
    """Defers write errors: after one, HDF5 cannot close the file, and crashes at exit."""

    _error: OSError | None = None

    def write(self, data: Any) -> int:
        remaining = memoryview(data).cast("B")
        byte_count = len(remaining)
        try:
            while remaining:
                remaining = remaining[super().write(remaining) :]
        except OSError as error:
            self._error = error.with_traceback(None)
        return byte_count

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._error = error
            return 0

    def raise_deferred_error(self) -> None:
        if self._error:
            raise self._error


@contextmanager
def open_hdf5_writer(
    path: Path, get_header: Callable[[], dict[str, Any]]
) -> Iterator[Callable[[str, Array], None]]:
    """Yield a function that appends rows to named datasets. `get_header` is called on exit."""

    def append_rows(name: str, rows: Array) -> None:
        raw_file.raise_deferred_error()
        if name in file:
            row_count = len(file[name])
            file[name].resize(row_count + len(rows), axis=0)
            file[name][row_count:] = rows
        elif rows.ndim > 1 or 0 < len(rows) < ROWS_PER_CHUNK:
            file[name] = rows
        else:
            file.create_dataset(name, data=rows, maxshape=(None,), chunks=(ROWS_PER_CHUNK,))
        raw_file.raise_deferred_error()

    with _DeferredErrorFile(path, "w+") as raw_file:
        with _import_h5py().File(raw_file, "w") as file:
            yield append_rows
            header = get_header()
            details = json.dumps(header["details"])
            file.attrs.update(header | {"details": details, "arrays": sorted(file)})
        raw_file.raise_deferred_error()


def _open_file(path: Path) -> Any:
    try:
        return _import_h5py().File(path, "r")
    except BlockingIOError:
        raise
    except OSError:
        # Some cluster file systems fail flock. This is not the first choice, because HDF5 refuses
        # to open one file with both settings, and the caller may have it open too.
        return _import_h5py().File(path, "r", locking=False)


def _read_attributes(file: Any) -> dict[str, Any]:
    return {name: np.asarray(value).tolist() for name, value in file.attrs.items()}


def find_foreign_content(
    path: Path,
    header_keys: Collection[str],
    get_array_names: Callable[[dict[str, Any]], Collection[str]],
) -> str | None:
    """Describe an attribute, group or dataset other than `header_keys` and the header's arrays."""
    try:
        with _open_file(path) as file:
            names = get_array_names(_read_attributes(file))
            if not names:
                return "its contents"
            foreign = [f"the attribute '{key}'" for key in file.attrs if key not in header_keys]
            for name in file:
                if name not in names or not isinstance(file[name], _import_h5py().Dataset):
                    foreign.append(f"'/{name}'")
                else:
                    foreign += [f"the attribute '{key}' of '/{name}'" for key in file[name].attrs]
    except READ_ERRORS as error:
        return f"its contents, which cannot be read ({error})"
    return foreign[0] if foreign else None


def read_hdf5(path: Path) -> tuple[dict[str, Any], Mapping[str, Any]]:
    """Return the attributes and datasets of `path`, which stays open while a dataset is in use."""
    h5py = _import_h5py()
    try:
        file = _open_file(path)
        header = _read_attributes(file)
        header["details"] = json.loads(header.get("details", "{}"))
        datasets = {name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}
        # A resizable dataset may not fit in memory, so it is read only when it is sliced.
        return header, {
            name: dataset if None in dataset.maxshape else dataset[()]
            for name, dataset in datasets.items()
        }
    except READ_ERRORS as error:
        raise InputError(f"{path}: not a readable HDF5 grid: {error}") from error
