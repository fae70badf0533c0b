"""The public `render` function, and renderers that share cached resources."""

from typing import Any

from ..backends import Backend, select_backend
from ..core.arrays import Array
from ..core.errors import InputError
from ..readers.loader import GeometryLike, load
from .picture import Picture
from .renderer import DEFAULT_SAMPLES, MAX_SAMPLES, Renderer, RenderResources
from .view import View
from .view_resolution import resolve_view


def get_renderer(geometry: GeometryLike, backend: str | Backend, threads: int | None) -> Renderer:
    """Return a renderer whose resources stay in the back end's cache while the geometry exists."""
    geometry = load(geometry)
    selected_backend = select_backend(backend, threads=threads)
    resources = selected_backend.cache.get(
        geometry, RenderResources, lambda: RenderResources(selected_backend)
    )
    return Renderer(geometry, selected_backend, resources)


def validate_samples(samples: int) -> None:
    if not 1 <= samples <= MAX_SAMPLES:
        raise InputError(f"samples must be from 1 to {MAX_SAMPLES}, not {samples}")


def render(
    geometry: GeometryLike,
    view: View | None = None,
    *,
    samples: int = DEFAULT_SAMPLES,
    backend: str | Backend = "auto",
    threads: int | None = None,
    on_device: bool = False,
    annotate: bool = True,
    highlights: Array | None = None,
    **changes: Any,
) -> Picture:
    """Ray trace an image of a geometry.

    Args:
        geometry: A Geometry, or anything that `load` accepts.
        view: The view to draw. The default frames the detector.
        samples: The number of rays averaged in each pixel on an edge, from 1 to 4096.
        backend: "auto", "cpu", "cuda", "optix", or a result of `select_backend`.
        threads: The number of CPU threads; None uses all cores.
        on_device: Whether a GPU back end returns CuPy arrays instead of copying them to the host.
        annotate: Whether to draw the axes, legend, colour bar and gizmo. If False, they are
            returned in `Picture.annotation_images`, to be composited over an event.
        highlights: Sensors to colour, from `SensorHighlights.get_highlights`.
        **changes: Fields of View that override those of `view`.

    Returns:
        The colour, depth and volume id of each pixel, and the resolved view.
    """
    validate_samples(samples)
    view = (view or View()).but(**changes)
    renderer = get_renderer(geometry, backend, threads)
    return renderer.render_image(
        resolve_view(renderer, view),
        samples,
        on_device=on_device,
        annotate=annotate,
        highlights=highlights,
    )
