"""How a view draws its grid: the colour scale, the slice plane and the kernel's GridParams."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..backends import Backend, KernelArguments
from ..backends.structs import get_constants
from ..core.arrays import Array, DeviceArray, get_box_corners, to_vector
from ..grids.grid import Grid
from .camera import Camera
from .grid_channel import GridChannel, ValueRange
from .grid_store import grid_store
from .palette import get_grid_colours
from .sections import Plane, normalize_plane
from .view import View


def get_grid_channel(view: View) -> GridChannel:
    """Return the array that `view` draws. `view.grid` must not be None."""
    assert view.grid is not None
    return grid_store.get_channel(view.grid, view.grid_box, view.grid_sensor, view.grid_layer)


def load_view_grid(view: View) -> View:
    """Load the current contents of `view.grid` into the store, and return `view`.

    Raises InputError if the grid cannot be drawn.
    """
    if view.grid is not None:
        grid_store.load_channel(view.grid, view.grid_box, view.grid_sensor, view.grid_layer)
    return view


def _get_default_limits(value_range: ValueRange, is_logarithmic: bool) -> tuple[float, float]:
    """Return the bottom and top of a colour scale that is not degenerate, whatever the values."""
    minimum, min_positive, maximum = value_range
    if is_logarithmic:
        top = maximum if maximum > 0 else 1.0
        return (min_positive if min_positive < 0.99 * top else top / 10), top
    if minimum < maximum:
        return minimum, maximum
    if minimum == maximum != 0:
        return min(minimum, 0.0), max(maximum, 0.0)
    return 0.0, 1.0


@dataclass(frozen=True)
class ColourScale:
    """Maps values to levels, from 0 at the bottom of the colour bar to 1 at its top."""

    bottom: float
    top: float
    logarithmic: bool
    title: str
    exceeded: tuple[bool, bool] = False, False  # whether any value is below `bottom`; above `top`

    @classmethod
    def from_view(cls, view: View) -> Self:
        channel = get_grid_channel(view)
        unit_suffix = f" ({channel.unit})" if channel.unit else ""
        title = view.grid_label or channel.quantity + unit_suffix
        limits = view.grid_range or _get_default_limits(channel.robust_value_range, view.grid_log)
        bottom, top = np.array(limits, np.float32).tolist()  # rounded as the values are
        exceeded = channel.value_range.minimum < bottom, channel.value_range.maximum > top
        return cls(*limits, view.grid_log, title, exceeded)

    @property
    def interpolation_limits(self) -> tuple[float, float]:
        """`bottom` and `top`, or their log2 if the scale is logarithmic."""
        if self.logarithmic:
            return math.log2(self.bottom), math.log2(self.top)
        return self.bottom, self.top

    def value_to_level(self, value: float) -> float:
        low, high = self.interpolation_limits
        return ((math.log2(value) if self.logarithmic else value) - low) / (high - low)

    def level_to_value(self, level: float) -> float:
        low, high = self.interpolation_limits
        interpolated = low + level * (high - low)
        return float(2**interpolated) if self.logarithmic else interpolated


def get_isosurface_value(view: View) -> float:
    """Return `view.grid_level` or, if that is None, the middle of the colour scale."""
    if view.grid_level is None:
        return ColourScale.from_view(view).level_to_value(0.5)
    return view.grid_level


def get_plane_offset_range(grid: Grid, normal: Array) -> tuple[float, float]:
    """Return the range of d (mm) for which the plane dot(`normal`, x) = d intersects `grid`."""
    offsets = get_box_corners(grid.low, grid.high) @ normal
    return float(offsets.min()), float(offsets.max())


def find_followed_cut(view: View) -> int | None:
    """Return the index of the first cut that intersects the grid; None if `grid_plane` is set."""
    if view.grid_plane is not None:
        return None
    for index, (normal, distance) in enumerate(map(normalize_plane, view.cuts or ())):
        min_offset, max_offset = get_plane_offset_range(get_grid_channel(view).grid, normal)
        if min_offset <= distance <= max_offset:
            return index
    return None


def get_slice_plane(view: View) -> Plane:
    """Return `grid_plane`, or else a cut, or else the grid's central plane that faces the eye."""
    if view.grid_plane:
        return normalize_plane(view.grid_plane)
    if view.cuts and (index := find_followed_cut(view)) is not None:
        return normalize_plane(view.cuts[index])
    grid = get_grid_channel(view).grid
    is_single_voxel = np.equal(grid.shape, 1)  # such an axis has priority over the view direction
    normal = np.eye(3)[np.argmax(np.abs(Camera.from_view(view).forward) + 2 * is_single_voxel)]
    return normal, sum(get_plane_offset_range(grid, normal)) / 2


def resolve_slice_plane(view: View) -> View:
    """Return `view` with `grid_plane` set, so that it no longer depends on the camera."""
    normal, distance = get_slice_plane(view)
    return view.but(grid_plane=(*to_vector(normal), distance))


def _get_device_palette(backend: Backend) -> DeviceArray:
    def upload_palette() -> DeviceArray:
        levels = np.linspace(0, 1, get_constants()["PALETTE_SIZE"])
        return backend.to_device(get_grid_colours(levels).view(np.uint32))

    return backend.cache.get(backend, _get_device_palette, upload_palette)


def create_grid_params(view: View, backend: Backend, picks: DeviceArray | None) -> KernelArguments:
    """Return the GridParams of `view`. `picks` is None, or receives one GridPick per pixel."""
    channel = get_grid_channel(view)
    grid = channel.grid
    bottom, top = ColourScale.from_view(view).interpolation_limits
    return KernelArguments(
        "GridParams",
        values=channel.get_device_values(backend),
        shape=grid.shape,
        low=grid.low,
        voxels_per_mm=np.reciprocal(grid.voxel_size),
        palette=_get_device_palette(backend),
        logarithmic=view.grid_log,
        bottom=bottom,
        top=top,
        smooth=view.grid_smooth,
        is_clipped=view.grid_cut,
        mode=get_constants()[f"AS_{view.grid_as.upper()}"],
        plane=get_slice_plane(view),
        level=get_isosurface_value(view),
        opacity=view.grid_opacity,
        extinction=view.grid_density / np.subtract(grid.high, grid.low).max(),
        picks=picks,
    )
