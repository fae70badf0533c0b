"""ROOT files, written through uproot: TTrees, numeric parameters and a JSON summary."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.optional_imports import require_extra
from .files import write_atomically
from .outputs import create_foreign_content_error

FORMAT_VERSION = 1
ROOT_SUFFIX = ".root"
HEADER_NAME = "rayloupe"  # a TObjString of JSON, which lists the file's objects
ROWS_PER_BASKET = 1 << 20

Columns = Mapping[str, Array]


def is_root_path(path: Path) -> bool:
    return path.suffix.lower() == ROOT_SUFFIX and not path.is_dir()


def import_uproot() -> Any:
    with require_extra("analysis", "ROOT output needs uproot"):
        import uproot

    return uproot


def _find_foreign_object(path: Path) -> str | None:
    """Describe something in the file at `path` that rayloupe did not write, if there is any."""
    uproot = import_uproot()
    with suppress(Exception), path.open("rb") as stream:  # uproot's errors have many types
        file = uproot.open(stream)
        owned_names = {HEADER_NAME, *json.loads(file[HEADER_NAME])["objects"]}
        return next((name for name in file.keys(cycle=False) if name not in owned_names), None)
    return "its content"


def check_root_output(path: Path, *, overwrite: bool) -> None:
    """Raise unless a ROOT file can be written at `path` without losing anything."""
    import_uproot()
    if not path.is_file() or not path.stat().st_size:
        return
    if foreign_object := _find_foreign_object(path):
        raise create_foreign_content_error(path, "ROOT file", foreign_object)
    if not overwrite:
        raise InputError(f"{path}: it already exists. Use --overwrite to replace it")


def _convert_column(column: Array) -> Any:
    if column.dtype.kind not in "OU":
        return np.ascontiguousarray(column)
    awkward = import_module("awkward")  # a dependency of uproot
    strings = ["" if cell is None else str(cell) for cell in column.tolist()]
    return awkward.Array([*strings, ""])[:-1]  # an empty list would have no type


class RootWriter:
    """Adds objects to an open ROOT file."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def write_tree(self, name: str, chunks: Iterable[Columns]) -> None:
        """Write a TTree with a branch for each column. `chunks` must have at least one item."""
        tree = None
        for columns in chunks:
            # ROOT's expressions would read the dot in a branch name as a member access.
            branches = {
                key.replace(".", "_").replace(":", "_"): _convert_column(column)
                for key, column in columns.items()
            }
            if tree is None:
                types = {k: getattr(v, "dtype", "string") for k, v in branches.items()}
                tree = self._file.mktree(name, types, title=name)
            if len(next(iter(branches.values()))):
                tree.extend(branches)

    def write_parameters(self, values: Mapping[str, int | float]) -> None:
        """Write each value as a TParameter<int> or a TParameter<double>."""
        from .root_parameters import Parameter  # requires uproot

        for name, value in values.items():
            self._file[name] = Parameter(value)


@contextmanager
def open_root_writer(path: Path, summary: Mapping[str, Any]) -> Iterator[RootWriter]:
    """Yield a writer for a ROOT file with `summary`, which replaces `path` on a normal exit."""
    uproot = import_uproot()
    with write_atomically(path) as temporary_path:
        # uproot would interpret a colon in a file name.
        with temporary_path.open("w+b") as stream, uproot.recreate(stream) as file:
            yield RootWriter(file)
            header = {"version": FORMAT_VERSION, "objects": file.keys(cycle=False)}
            file[HEADER_NAME] = json.dumps(header | {"summary": summary})
        check_root_output(path, overwrite=True)  # it may have changed meanwhile
