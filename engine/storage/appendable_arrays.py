""".npy files to which rows are appended, and which can be reopened after an interruption."""

import os
from math import prod
from pathlib import Path
from typing import Self

import numpy as np
import xxhash
from msgspec import Struct

from ..core.arrays import Array, get_byte_view
from .files import remove_path

READ_BLOCK_BYTES = 1 << 24


class WriteOffset(Struct):
    """The number of rows in an array's file, and their checksum. Checkpoints store it."""

    rows: int
    digest: str  # XXH3-128


class _AppendableArray:
    """One .npy file. NumPy pads its header, so the row count can grow without moving the data."""

    def __init__(self, path: Path, dtype: np.dtype, row_shape: tuple[int, ...]) -> None:
        self.path = path
        self._dtype = dtype
        self._row_shape = row_shape
        self._row_bytes = dtype.itemsize * prod(row_shape)
        self._row_count = 0
        self._digest = xxhash.xxh3_128()

    @classmethod
    def reopen(cls, path: Path, offset: WriteOffset) -> Self:
        """Open `path` at `offset`. The header's row count is ignored, because it may be ahead."""
        with path.open("rb") as file:
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            array = cls(path, dtype, shape[1:])
            remaining_bytes = offset.rows * array._row_bytes
            while remaining_bytes and (block := file.read(min(remaining_bytes, READ_BLOCK_BYTES))):
                array._digest.update(block)
                remaining_bytes -= len(block)
        if array._digest.hexdigest() != offset.digest:
            raise ValueError(f"{path.name} does not match its checksum")
        array._row_count = offset.rows
        return array

    @property
    def offset(self) -> WriteOffset:
        return WriteOffset(self._row_count, self._digest.hexdigest())

    def append(self, rows: Array) -> None:
        """Write `rows` at the current offset, discarding any data after it."""
        data = get_byte_view(rows)
        header = {
            "descr": np.lib.format.dtype_to_descr(self._dtype),
            "fortran_order": False,
            "shape": (self._row_count + len(rows), *self._row_shape),
        }
        self.path.touch()
        with self.path.open("r+b") as file:
            np.lib.format.write_array_header_1_0(file, header)
            file.truncate(file.seek(self._row_count * self._row_bytes, os.SEEK_CUR))
            file.write(data)
        self._row_count += len(rows)
        self._digest.update(data)

    def truncate(self) -> None:
        self.append(np.empty((0, *self._row_shape), self._dtype))


class AppendableArrayStore:
    """A directory with one appendable .npy file for each array name."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._arrays: dict[str, _AppendableArray] = {}

    def append(self, name: str, rows: Array) -> None:
        """Append `rows` along the first axis. The first call sets the dtype and row shape."""
        if name not in self._arrays:
            self._arrays[name] = _AppendableArray(self._get_path(name), rows.dtype, rows.shape[1:])
        self._arrays[name].append(rows)

    def get_offsets(self) -> dict[str, WriteOffset]:
        return {name: array.offset for name, array in self._arrays.items()}

    def rewind(self, offsets: dict[str, WriteOffset]) -> None:
        """Restore the directory to `offsets`, from an earlier call to `get_offsets`.

        If a file is missing or corrupt, raise an exception and modify nothing.
        """
        self._arrays = {
            name: _AppendableArray.reopen(self._get_path(name), offset)
            for name, offset in offsets.items()
        }
        array_paths = {array.path for array in self._arrays.values()}
        for path in set(self._directory.iterdir()) - array_paths:
            remove_path(path)
        for array in self._arrays.values():
            array.truncate()

    def _get_path(self, name: str) -> Path:
        return self._directory / f"{name}.npy"
