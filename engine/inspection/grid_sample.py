"""Reading the value of a view's grid at one pixel of an image."""

from dataclasses import dataclass

from ..backends import Backend
from ..core.arrays import Array
from ..readers.loader import GeometryLike
from ..rendering.camera import crop_view
from ..rendering.grids import get_grid_channel, resolve_slice_plane
from ..rendering.renderer import Renderer
from ..rendering.view import View
from .pixel_pick import resolve_pixel_query


@dataclass(frozen=True, eq=False)
class GridSample:
    """The result of `read_grid`.

    Attributes:
        point: (3,) position in the world, in mm.
        voxel: The voxel's indices (i, j, k).
        value: The voxel's value in the view's `grid_layer`.
        error: One standard deviation of `value`, or None if it has no errors.
        unit: The unit of `value` and `error`.
    """

    point: Array
    voxel: tuple[int, ...]
    value: float
    error: float | None
    unit: str


def read_grid(
    source: Renderer | GeometryLike,
    view: View,
    x: float,
    y: float,
    *,
    backend: str | Backend = "auto",
    threads: int | None = None,
) -> GridSample | None:
    """Read the visible voxel at a point of an image.

    That is the voxel on the slice or on the nearest isosurface or, for `grid_as="volume"`, the one
    with the largest value along the visible part of the ray.

    Args:
        source: A Geometry, anything that `load` accepts, or a Renderer.
        view: The view of the image, as for `pick`.
        x: Distance in pixels from the left edge of the image.
        y: Distance in pixels from the top edge of the image.
        backend: "auto", "cpu", "cuda", "optix", or a result of `select_backend`.
        threads: The number of CPU threads; None uses all cores.

    Returns:
        The voxel and its value, or None if no voxel is visible there.
    """
    renderer, view, pixel = resolve_pixel_query(source, view, x, y, backend, threads)
    if not view.draws_grid:
        return None
    pixel_view = crop_view(resolve_slice_plane(view), pixel, 1)
    grid_pick = renderer.render_grid_picks(pixel_view)[0, 0]
    if not grid_pick["found"]:
        return None
    channel = get_grid_channel(view)
    voxel = tuple(grid_pick["voxel"].tolist())
    error = None if channel.error is None else float(channel.error[voxel])
    value = float(channel.values[voxel])
    return GridSample(grid_pick["point"].copy(), voxel, value, error, channel.unit)
