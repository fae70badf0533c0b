"""Piecewise-linear tables in the layout that cuda/optics/tables.h searches.

Tables are not resampled: every knot of the input is a row.
"""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from ..backends.structs import get_dtypes
from ..core.arrays import Array


class TableRecord(NamedTuple):
    """The fields of the kernels' `Table`: a uniform grid of guide cells over a range of keys."""

    first_guide: int
    cell_count: int
    min_key: float
    cells_per_key: float


NO_TABLE = TableRecord(-1, 0, 0.0, 0.0)
MAX_TABLE_VALUE = 1e30  # replaces infinity, which cannot be interpolated
CELLS_PER_ROW = 4
FLOATS_PER_ROW = 8  # the key and up to seven columns


def _compute_one_sided_limits(curve: Array, keys: Array) -> tuple[Array, Array]:
    """Return the left and right limits of `curve` at `keys`. They differ at a discontinuity."""
    x, y = curve.T
    interpolated = np.interp(keys, x, y)
    first = np.searchsorted(x, keys, "left")
    end = np.searchsorted(x, keys, "right")
    is_knot = first < end
    return (
        np.where(is_knot, y[first % len(y)], interpolated),
        np.where(is_knot, y[end - 1], interpolated),
    )


def _merge_keys(columns: Sequence[Array | float]) -> Array:
    keys = [column[:, 0] for column in columns if isinstance(column, np.ndarray)]
    return np.unique(np.concatenate(keys)) if keys else np.zeros(1)


class LookupTables:
    """Accumulates all tables of an optical model in one array of rows and one of guides."""

    def __init__(self) -> None:
        self._rows: list[Array] = []
        self._guides: list[Array] = []
        self._spectra: dict[bytes, tuple[TableRecord, TableRecord]] = {}
        self._row_count = 0
        self._guide_count = 0

    def copy(self) -> Self:
        """Return tables to which more can be added, and in which existing records remain valid."""
        tables = copy(self)
        tables._rows = list(self._rows)
        tables._guides = list(self._guides)
        tables._spectra = dict(self._spectra)
        return tables

    def add_table(self, columns: Sequence[Array | float]) -> TableRecord:
        """Add a table. Each column is a constant, or (N, 2) rows of ascending key and value."""
        keys = _merge_keys(columns)
        limits = np.zeros((len(keys), 2, FLOATS_PER_ROW))  # a left and a right row for each key
        limits[:, :, 0] = keys[:, None]
        for index, column in enumerate(columns, 1):
            if not isinstance(column, np.ndarray):
                limits[:, :, index] = column
            elif len(column) == 1:
                limits[:, :, index] = column[0, 1]
            else:
                limits[:, 0, index], limits[:, 1, index] = _compute_one_sided_limits(column, keys)
        # The right row is stored at a discontinuity, and to give a table at least two rows.
        needs_right_row = (limits[:, 0] != limits[:, 1]).any(axis=1) | (len(keys) == 1)
        rows = limits[np.column_stack([np.ones(len(keys), bool), needs_right_row])]
        rows = np.clip(rows, -MAX_TABLE_VALUE, MAX_TABLE_VALUE)
        return self._append_rows(rows.astype(np.float32))

    def add_spectrum(self, spectrum: Array) -> tuple[TableRecord, TableRecord]:
        """Add the CDF of (N, 2) rows of energy and intensity, and its inverse: a `Spectrum`.

        As in Geant4, the CDF is a trapezoidal integral, and is inverted by linear interpolation.
        """
        key = spectrum.tobytes()  # components, and the points of a scan, often share a spectrum
        if key in self._spectra:
            return self._spectra[key]
        energy, intensity = spectrum.T
        if len(energy) == 1:  # a spectral line
            energy = energy[[0, 0]]
            integral = np.array([0.0, 1.0])
        else:
            integral = np.append(0, np.cumsum(np.diff(energy) * (intensity[1:] + intensity[:-1])))
        cdf = np.column_stack([energy, integral / integral[-1]])
        self._spectra[key] = self.add_table([cdf]), self.add_table([cdf[:, ::-1]])
        return self._spectra[key]

    def _append_rows(self, rows: Array) -> TableRecord:
        keys = rows[:, 0].astype(float)
        cell_count = CELLS_PER_ROW * len(rows)
        cell_width = (keys[-1] - keys[0]) / cell_count or 1.0
        edges = keys[0] + cell_width * np.arange(-1, cell_count + 2)
        guides = np.clip(np.searchsorted(keys, edges) - 1, 0, len(rows) - 2)
        record = TableRecord(self._guide_count, cell_count, float(keys[0]), 1 / cell_width)
        self._rows.append(rows)
        self._guides.append(self._row_count + guides)
        self._row_count += len(rows)
        self._guide_count += len(guides)
        return record

    def build_arrays(self) -> dict[str, Array]:
        """Return the arrays of the `rows` and `guides` fields of the kernels' `Optics`."""
        rows = np.concatenate(self._rows).reshape(-1).view(get_dtypes("double")["Row"])
        return {"rows": rows, "guides": np.concatenate(self._guides).astype(np.int32)}
