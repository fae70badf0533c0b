"""Reading an input array of photons or gensteps, and reporting its first invalid row."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ...core.arrays import is_gpu_array
from ...core.errors import InputError
from ...storage.input_files import read_npy

NOT_FINITE_MESSAGE = "it has a value that is not a finite number"


class InputRows:
    """A numeric array of shape (N, *row_shape), from the user or from a .npy file.

    Attributes:
        array: The array, on the host or a GPU.
        label: The name of a row in error messages, preceded by the file's path if there is one.
    """

    def __init__(self, source: Any, row_name: str, row_shape: tuple[int, int]) -> None:
        self.label = row_name
        if isinstance(source, str | PathLike):
            self.label = f"{source}: {row_name}"
            source = read_npy(Path(source).expanduser())
        rule = f"{self.label}s must be numbers of shape (N, {row_shape[0]}, {row_shape[1]})"
        try:
            self.array = source if is_gpu_array(source) else np.asarray(source)
        except ValueError as error:
            raise InputError(f"{rule}: {error}") from error
        if self.array.shape[1:] != row_shape or self.array.dtype.kind not in "fiu":
            raise InputError(f"{rule}, not {self.array.dtype} {self.array.shape}")

    def check_rows(self, is_valid: Any, problem: str, first_row: int = 0) -> None:
        """Raise an InputError for the first False in `is_valid`, which starts at `first_row`."""
        if not is_valid.all():
            raise InputError(f"{self.label} {first_row + int(is_valid.argmin())}: {problem}")
