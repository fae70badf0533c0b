"""The array of a grid that a view draws, with its value range and its device copies."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np

from ..backends import Backend
from ..core.arrays import Array, DeviceArray
from ..core.errors import InputError
from ..grids.grid import Grid
from ..grids.light_map import LightMap

GridLayer: TypeAlias = Literal["value", "error", "relative-error"]

MAX_DRAWN_VALUE = 1e37  # values are clipped to this, so that their differences fit in float32
MIN_SAMPLED_FRACTION = 0.5  # of the photon count of a light map's median voxel
MIN_VOXEL_SIZE = 1e-6  # mm


class ValueRange(NamedTuple):
    """The extremes of an array. Each is infinite if no value qualifies."""

    minimum: float
    min_positive: float
    maximum: float


@dataclass(frozen=True, eq=False)
class GridChannel:
    """One (NX, NY, NZ) array of a grid: its values, errors or relative errors."""

    grid: Grid  # the complete grid, even if `values` is for one sensor
    values: Array
    quantity: str
    unit: str
    error: Array | None = None
    _device_values: dict[Backend, DeviceArray] = field(default_factory=dict)

    @classmethod
    def from_grid(cls, grid: Grid, sensor: int | None, layer: GridLayer) -> Self:
        """Return `layer` of `grid`, for one `sensor` of a light map or, if None, for all."""
        if min(grid.voxel_size) < MIN_VOXEL_SIZE:
            raise InputError(
                f"voxel size must be at least {MIN_VOXEL_SIZE:g} mm for drawing, "
                f"not {grid.voxel_size}"
            )
        if sensor is None:
            source = grid
        elif isinstance(grid, LightMap):
            source = grid.sensor(sensor)
        else:
            raise InputError(
                f"grid_sensor={sensor} requires a light map, not a grid of {grid.quantity}"
            )
        if layer == "value":
            return cls(grid, source.values, source.quantity, source.unit, source.error)
        if source.error is None:
            raise InputError(f"grid_layer='{layer}': the grid of {grid.quantity} has no errors")
        if layer == "error":
            return cls(grid, source.error, f"error of {source.quantity}", source.unit)
        magnitudes = np.where(source.values == 0, np.nan, np.abs(source.values.astype(float)))
        return cls(grid, source.error / magnitudes, f"relative error of {source.quantity}", "")

    @cached_property
    def _float32_values(self) -> Array:
        with np.errstate(over="ignore"):
            values = np.array(self.values, np.float32, order="C")
        return values.clip(-MAX_DRAWN_VALUE, MAX_DRAWN_VALUE, out=values)

    def _compute_range(self, mask: Array | bool) -> ValueRange:
        values = self._float32_values
        mask = mask & (np.abs(values) < MAX_DRAWN_VALUE)
        return ValueRange(
            minimum=float(values.min(initial=np.inf, where=mask)),
            min_positive=float(values.min(initial=np.inf, where=mask & (values > 0))),
            maximum=float(values.max(initial=-np.inf, where=mask)),
        )

    @cached_property
    def value_range(self) -> ValueRange:
        return self._compute_range(True)

    @cached_property
    def robust_value_range(self) -> ValueRange:
        """The range without a light map's undersampled voxels, which are too noisy for a scale."""
        if not (isinstance(self.grid, LightMap) and self.grid.born.any()):
            return self.value_range
        photon_counts = self.grid.born
        median_count = np.median(photon_counts[photon_counts > 0])
        return self._compute_range(photon_counts >= MIN_SAMPLED_FRACTION * median_count)

    def get_device_values(self, backend: Backend) -> DeviceArray:
        """Return the values as float32 in the memory of `backend`, uploading them on first use."""
        if backend not in self._device_values:
            self._device_values[backend] = backend.to_device(self._float32_values)
        return self._device_values[backend]
