"""Readers for user-supplied .npy, .npz and JSON files. Every failure raises InputError."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError

_PARSE_ERRORS = (
    ValueError, EOFError, RecursionError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error,
)  # fmt: skip


@contextmanager
def _convert_errors(path: Path, description: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except _PARSE_ERRORS as error:
        raise InputError(f"{path}: not {description}: {error}") from error


def read_npy(path: Path) -> Array:
    """Memory-map a .npy file. Nothing is unpickled."""
    with _convert_errors(path, "a readable .npy file"):
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))


def read_npz(path: Path, *names: str) -> list[Array]:
    """Return the arrays with `names` from a .npz file, in that order."""
    with (
        _convert_errors(path, "a readable .npz file"),
        path.open("rb") as file,
        np.lib.npyio.NpzFile(file) as archive,
    ):
        arrays = {name: archive[name] for name in names if name in archive}
    if missing := [name for name in names if name not in arrays]:
        raise InputError(f"{path}: the file has no array named '{missing[0]}'")
    return list(arrays.values())


def read_json(path: Path, description: str = "readable JSON") -> dict[str, Any]:
    """Return the object in a JSON file of any Unicode encoding. Errors mention `description`."""
    with _convert_errors(path, description):
        fields = json.loads(path.read_bytes())
    if not isinstance(fields, dict):
        raise InputError(f"{path}: the file must contain one JSON object")
    return fields
