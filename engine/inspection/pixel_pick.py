"""Finding the surface that one pixel of an image shows."""

import math
from dataclasses import dataclass

from ..backends import Backend, KernelArguments, KernelSpec
from ..backends.structs import get_dtypes
from ..core.arrays import Array
from ..core.errors import InputError
from ..navigation.device_geometry import get_device_geometry
from ..readers.loader import GeometryLike
from ..rendering.camera import normalize_vector
from ..rendering.image_api import get_renderer
from ..rendering.renderer import Renderer
from ..rendering.view import View
from ..rendering.view_resolution import resolve_view

PICK_KERNEL = KernelSpec("render/pick.cu")


@dataclass(frozen=True, eq=False)
class Pick:
    """The result of `pick`.

    Attributes:
        id: The id of the placed volume.
        point: (3,) position in the world, in mm.
        normal: (3,) unit normal on the side of the eye.
        on_section: Whether the point is on a cap or a slice, and therefore inside the volume.
    """

    id: int
    point: Array
    normal: Array
    on_section: bool


def resolve_pixel_query(
    source: Renderer | GeometryLike,
    view: View,
    x: float,
    y: float,
    backend: str | Backend,
    threads: int | None,
) -> tuple[Renderer, View, tuple[float, float]]:
    """Return a renderer, the resolved view, and (x, y) relative to the image centre with y up."""
    if not (math.isfinite(x) and math.isfinite(y)):
        raise InputError(f"x and y must be finite pixel coordinates, not ({x}, {y})")
    if not isinstance(source, Renderer):
        source = get_renderer(source, backend, threads)
        view = resolve_view(source, view)
    width, height = view.size
    return source, view, (x - width / 2, height / 2 - y)


def pick(
    source: Renderer | GeometryLike,
    view: View,
    x: float,
    y: float,
    *,
    backend: str | Backend = "auto",
    threads: int | None = None,
) -> Pick | None:
    """Find the first drawn surface at a point of an image, in float64.

    Args:
        source: A Geometry, anything that `load` accepts, or a Renderer.
        view: The view of the image. It is resolved as `render` does, unless `source` is a
            Renderer, which requires a resolved view.
        x: Distance in pixels from the left edge of the image.
        y: Distance in pixels from the top edge of the image.
        backend: "auto", "cpu", "cuda", "optix", or a result of `select_backend`.
        threads: The number of CPU threads; None uses all cores.

    Returns:
        The volume, point and normal, or None if the ray hits nothing.
    """
    renderer, view, (x, y) = resolve_pixel_query(source, view, x, y, backend, threads)
    backend = renderer.backend
    device = get_device_geometry(renderer.geometry, backend, "double")
    dtype = get_dtypes("double")["PickResult"]
    params = KernelArguments("PickParams", x=x, y=y, result=backend.empty((1,), dtype))
    renderer.fill_scene(params["scene"], view, device)
    device.get_kernel(PICK_KERNEL)(params, 0, 1)
    result = backend.to_host(params["result"], dtype)[0]
    if result["id"] < 0:
        return None
    normal = normalize_vector(result["normal"].astype(float))
    return Pick(int(result["id"]), result["point"].copy(), normal, bool(result["on_section"]))
