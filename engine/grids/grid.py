"""The Grid class: one value for each voxel of an axis-aligned box."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np

from ..core.arrays import Array, Vector, to_vector
from ..core.errors import InputError
from ..core.html_summary import format_html_summary
from ..core.validation import MAX_COORDINATE
from . import storage


def validate_box_corners(box: Any) -> tuple[Vector, Vector]:
    """Return the low and high corners in mm of `box`: a Box, two corners or six numbers."""
    coordinates = (box.low, box.high) if hasattr(box, "low") else box
    try:
        corners = np.array(coordinates, float).reshape(2, 3)
    except (TypeError, ValueError):
        corners = np.full((2, 3), np.nan)
    low, high = corners
    if not ((np.abs(corners) <= MAX_COORDINATE).all() and (low < high).all()):
        raise InputError(
            "a grid's box must be a low corner followed by a corner that is higher on each axis, "
            f"got {box}"
        )
    return to_vector(low), to_vector(high)


def _validate_voxel_array(name: str, values: Any) -> Array:
    array = np.asarray(values)
    if array.ndim != 3 or not array.size or array.dtype.kind not in "biuf":
        raise InputError(
            f"a grid's {name} must be real numbers of shape (NX, NY, NZ), "
            f"got {array.dtype} {array.shape}"
        )
    return array


@dataclass(frozen=True, eq=False, repr=False)
class Grid:
    """One value for each voxel of an axis-aligned box.

    Args:
        values: (NX, NY, NZ) values, indexed by the voxel's position along x, y and z. NaN marks a
            voxel without a value.
        low: The outer corner of the first voxel, in world coordinates, in mm.
        high: The outer corner of the last voxel, in mm.
        quantity: The name of the quantity.
        unit: The unit of the values.
        error: (NX, NY, NZ) standard deviations of the values, or None.
        details: JSON metadata on how the grid was computed.
        arrays: Additional arrays that are saved with the grid, by name.
    """

    values: Array
    low: Vector
    high: Vector
    quantity: str = "value"
    unit: str = ""
    error: Array | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    arrays: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        low, high = validate_box_corners((self.low, self.high))
        values = _validate_voxel_array("values", self.values)
        error = None if self.error is None else _validate_voxel_array("errors", self.error)
        if error is not None and error.shape != values.shape:
            raise InputError(
                f"a grid's errors must have the shape of its values, {values.shape}, "
                f"got {error.shape}"
            )
        if not (isinstance(self.quantity, str) and isinstance(self.unit, str)):
            raise InputError(
                f"a grid's quantity and unit must be strings, got {self.quantity!r}, {self.unit!r}"
            )
        for name, value in {"low": low, "high": high, "values": values, "error": error}.items():
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        shape = "x".join(map(str, self.shape))
        return f"<{type(self).__name__} of {self.quantity}: {shape}, {self.low} to {self.high}>"

    def _repr_html_(self) -> str:
        return format_html_summary(
            f"{type(self).__name__} of {self.quantity}",
            [
                ("voxels", " x ".join(map(str, self.shape))),
                ("low corner, mm", self.low),
                ("high corner, mm", self.high),
                ("minimum", float(np.fmin.reduce(self.values, axis=None))),
                ("maximum", float(np.fmax.reduce(self.values, axis=None))),
                *([("unit", self.unit)] if self.unit else []),
            ],
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """The voxel counts (NX, NY, NZ)."""
        return self.values.shape

    @property
    def voxel_size(self) -> Vector:
        """The size of one voxel along x, y and z, in mm."""
        return to_vector(np.subtract(self.high, self.low) / self.shape)

    @property
    def edges(self) -> list[Array]:
        """The coordinates of the voxel boundaries along x, y and z, in mm."""
        return [np.linspace(self.low[i], self.high[i], self.shape[i] + 1) for i in range(3)]

    @property
    def centres(self) -> list[Array]:
        """The coordinates of the voxel centres along x, y and z, in mm."""
        return [(edges[:-1] + edges[1:]) / 2 for edges in self.edges]

    def find_voxel(self, points: Any) -> tuple[Array, Array]:
        """Find the voxel that is nearest to each point.

        Args:
            points: (..., 3) world coordinates in mm.

        Returns:
            The voxel indices (..., 3), and a mask (...) of the points that are inside the box.
        """
        fractions = (np.asarray(points, float) - self.low) / np.subtract(self.high, self.low)
        is_inside = ((fractions >= 0) & (fractions <= 1)).all(axis=-1)
        indices = (np.nan_to_num(fractions).clip(0, 1) * self.shape).astype(np.int64)
        return np.minimum(indices, np.subtract(self.shape, 1)), is_inside

    def at(self, points: Any) -> Array:
        """Look up the value at each point, without interpolation.

        Args:
            points: (..., 3) world coordinates in mm.

        Returns:
            The values (...) of the voxels that contain the points; NaN outside the box.
        """
        indices, is_inside = self.find_voxel(points)
        return np.where(is_inside, self.values[tuple(np.moveaxis(indices, -1, 0))], np.nan)

    def serialize(self) -> tuple[storage.Header, dict[str, Any]]:
        """Return the header and the named arrays that `save` writes."""
        header = {
            "low": self.low,
            "high": self.high,
            "quantity": self.quantity,
            "unit": self.unit,
            "details": dict(self.details),
        }
        error_arrays = {} if self.error is None else {"error": self.error}
        return header, {"values": self.values, **error_arrays, **self.arrays}

    def save(self, output: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the grid atomically.

        Args:
            output: F.h5 for an HDF5 file, or a directory for .npy files. F.npy receives the values
                only, and the directory F.grid beside it receives the whole grid.
            overwrite: Whether to replace an earlier grid.
        """
        header, arrays = self.serialize()
        with storage.open_grid_writer(output, header, overwrite=overwrite) as append_rows:
            for name, array in arrays.items():
                append_rows(name, array[:])
