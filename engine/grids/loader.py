"""Loading a grid from a file, a directory, an event or an array."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..storage.input_files import read_npy
from . import storage
from .grid import Grid, validate_box_corners
from .light_map import LightMap

GridLike: TypeAlias = Grid | Array | str | PathLike[str]
SCORE_PREFIX = "score_"  # of the grid subdirectories of an event directory


def _read_saved_grid(path: Path) -> Grid:
    header, arrays = storage.read_grid_file(path)
    grid_class = LightMap if "born" in arrays else Grid
    try:
        return grid_class(
            arrays["values"],
            header["low"],
            header["high"],
            header["quantity"],
            header["unit"],
            arrays.get("error"),
            dict(header["details"]),
            {name: array for name, array in arrays.items() if name not in ("values", "error")},
        )
    except KeyError as error:
        raise InputError(f"{path}: the grid has no {error}") from error
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: {error}") from error


def _list_score_directories(event_directory: Path) -> list[Path]:
    header_paths = sorted(event_directory.glob(f"{SCORE_PREFIX}*/{storage.HEADER_FILE}"))
    return [path.parent for path in header_paths]


def load_scores(event_directory: Path) -> dict[str, Grid]:
    """Return the score grids in `event_directory`, by name."""
    return {
        directory.name.removeprefix(SCORE_PREFIX): _read_saved_grid(directory)
        for directory in _list_score_directories(event_directory)
    }


def _create_grid_from_array(values: Array, box: Any, source_name: object) -> Grid:
    if box is None:
        raise InputError(f"{source_name}: a plain array has no coordinates, so it needs a box")
    try:
        return Grid(values, *validate_box_corners(box))
    except InputError as error:
        raise InputError(f"{source_name}: {error}") from error


def _read_directory(directory: Path) -> Grid:
    """Read a grid directory, or the only score in an event directory."""
    is_grid_directory = (directory / storage.HEADER_FILE).exists()
    scores = [] if is_grid_directory else _list_score_directories(directory)
    if len(scores) > 1:
        names = ", ".join(score.name for score in scores)
        raise InputError(
            f"{directory}: the directory contains several grids ({names}): specify one of them"
        )
    return _read_saved_grid(scores[0] if scores else directory)


def _read_npy_file(path: Path, box: Any) -> Grid:
    """Read F.npy, with the rest of the grid from F.grid if that has the same values."""
    values = read_npy(path)
    directory = storage.get_complete_path(path)
    if (directory / storage.HEADER_FILE).is_file():
        grid = _read_saved_grid(directory)
        if values.dtype == grid.values.dtype and np.array_equal(
            values, grid.values, equal_nan=True
        ):
            return grid
    return _create_grid_from_array(values, box, path)


def _read_path(path: Path, box: Any) -> Grid:
    if not path.exists():
        raise InputError(f"{path}: no such grid")
    if path.is_dir():
        return _read_directory(path)
    if path.suffix.lower() == ".npy":
        return _read_npy_file(path, box)
    return _read_saved_grid(storage.get_complete_path(path))


def load_grid(source: GridLike, *, box: Any = None) -> Grid:
    """Open a grid or a light map.

    Args:
        source: The path of a saved grid, of an event with one score, or of a .npy file; an array
            (NX, NY, NZ); or a Grid.
        box: The low and high corners in mm, as a Box, two corners or six numbers. A plain array
            requires it. For any other source, it replaces the stored box.

    Returns:
        A LightMap if the source is one, and otherwise a Grid.
    """
    if isinstance(source, Grid):
        grid = source
    elif isinstance(source, str | PathLike):
        grid = _read_path(Path(source).expanduser(), box)
    else:
        grid = _create_grid_from_array(source, box, "the grid")
    if box is None:
        return grid
    low, high = validate_box_corners(box)
    return replace(grid, low=low, high=high)
