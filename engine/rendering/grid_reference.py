"""The immutable values by which a View refers to its grid."""

import os
import secrets
from pathlib import Path
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from ..core.arrays import Array, Vector
from ..core.errors import InputError
from ..grids.grid import Grid

Corners: TypeAlias = tuple[Vector, Vector]

UNSAVED_PREFIX = "unsaved:"  # of the name of a grid that has no file


def create_unsaved_name() -> str:
    """Return a new name for a grid that has no file."""
    return UNSAVED_PREFIX + secrets.token_hex(8)


class InMemoryGrid:
    """A Grid or an array that was passed to a View. JSON stores only `name`; pickle stores both.

    Instances compare by name, which keeps a View hashable and equal to its unpickled copy.
    """

    def __init__(self, data: Grid | Array) -> None:
        self.name = create_unsaved_name()
        self.data = data

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InMemoryGrid) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name


# A string is an absolute path, or an unsaved name whose grid is set with GridStore.set_grid.
GridReference: TypeAlias = str | InMemoryGrid


def is_saved_grid(reference: GridReference | None) -> TypeGuard[str]:
    """Return whether `reference` is a path."""
    return isinstance(reference, str) and not reference.startswith(UNSAVED_PREFIX)


def to_grid_reference(grid: Any) -> GridReference | None:
    """Convert a path, a Grid or an array to the value that `View.grid` stores."""
    if grid is None or isinstance(grid, InMemoryGrid):
        return grid
    if isinstance(grid, Grid | np.ndarray):
        return InMemoryGrid(grid)
    if not isinstance(grid, str | os.PathLike):
        raise InputError(f"grid must be a path, a Grid or an array, not {grid!r}")
    name = os.fspath(grid)
    if not name or name.startswith(UNSAVED_PREFIX):
        return name or None
    return str(Path(name).expanduser().absolute())
