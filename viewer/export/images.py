"""Renders images without a window, with an event overlaid."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import engine
from ...bookmarks.locations import FileLike
from ...bookmarks.resolution import merge_bookmark_options
from ...engine import Geometry, InputError, Picture, View
from ...engine.backends import Backend, select_backend
from ...engine.core.arrays import Array
from ...engine.events.event import EventLike, load_event
from ...engine.readers.loader import GeometryLike
from ...engine.rendering.renderer import DEFAULT_SAMPLES
from ...engine.rendering.view import EVENT_FIELDS

if TYPE_CHECKING:
    from ..display.overlay import EventOverlay

IGNORED_OPTIONS = ("on_device", "annotate")  # OpenGL composites an image that has an event


class _EventImageRenderer:
    """Renders an event over a geometry. Frames that differ only in event fields share one trace."""

    def __init__(self, geometry: Geometry, overlay: "EventOverlay", backend: Backend) -> None:
        from ..display.compositor import Compositor
        from ..display.overlay_pass import OverlayPass

        self._geometry = geometry
        self._overlay = overlay
        self._backend = backend
        self._compositor = Compositor((1, 1))
        self._overlay_pass = OverlayPass(self._compositor, is_progressive=False)
        self._traced_image: Picture | None = None
        self._trace_inputs: tuple[View, int] | None = None
        self._highlights: Array | None = None

    def render(
        self, view: View | None = None, *, samples: int = DEFAULT_SAMPLES, **options: Any
    ) -> Picture:
        changes = {name: value for name, value in options.items() if name not in IGNORED_OPTIONS}
        view = (view or View()).but(**changes)
        record_count = self._overlay.tracks.photon_count
        if view.photon is not None and view.photon >= record_count:
            raise InputError(
                f"photon {view.photon} is not among the {record_count:,} recorded photons"
            )
        image = self._trace(view, samples)
        view = image.view.but(**{name: getattr(view, name) for name in EVENT_FIELDS})
        self._overlay_pass.restart(self._overlay, view)
        self._overlay_pass.draw(self._overlay, view, 1.0)
        rgba = self._compositor.read_pixels()
        return replace(image, rgba=rgba, view=view, transparency_layers={}, annotation_images=())

    def _trace(self, view: View, samples: int) -> Picture:
        """Return the image of the geometry alone, after uploading it to the compositor."""
        inputs = view.without_event, samples
        highlights = self._overlay.get_highlights(self._geometry, view)
        if self._traced_image and inputs == self._trace_inputs and highlights is self._highlights:
            return self._traced_image
        image = engine.render(
            self._geometry,
            view,
            samples=samples,
            backend=self._backend,
            annotate=False,
            highlights=highlights,
        )
        self._compositor.resize(view.size)
        self._compositor.upload_image(image)
        self._traced_image = image
        self._trace_inputs = inputs
        self._highlights = highlights
        return image


@contextmanager
def open_image_renderer(
    geometry: GeometryLike, event: EventLike | None, backend: Backend
) -> Iterator[Callable[..., Picture]]:
    """Yield a function like rayloupe.engine.render for `geometry`, which overlays `event`."""
    if event is None:
        yield partial(engine.render, geometry, backend=backend)
        return
    from ..display.overlay import EventOverlay
    from ..gl.headless import open_headless_context

    loaded_geometry = engine.load(geometry)
    loaded_event = load_event(event)
    with open_headless_context(), closing(EventOverlay(loaded_event, backend)) as overlay:
        yield _EventImageRenderer(loaded_geometry, overlay, backend).render


def render(
    geometry: GeometryLike,
    view: View | None = None,
    *,
    event: EventLike | None = None,
    beside: EventLike | None = None,
    bookmark: str | PathLike[str] | None = None,
    bookmarks: FileLike | None = None,
    **options: Any,
) -> Picture:
    """Render an image of a geometry, with an event's tracks, gensteps and hits drawn over it.

    This needs no display. Drawing an event needs OpenGL 3.3 through EGL.

    Args:
        geometry: A Geometry, a path or a demo name such as "demo:small".
        view: The camera, sections and appearance. The default frames the detector.
        event: The Event to draw, or its directory.
        beside: A second event, drawn with the same view on the right. This doubles the width.
        bookmark: The name of a bookmark, or the path of a saved PNG, to use instead of `view`.
        bookmarks: The bookmark file to read. The default is the geometry's.
        **options: Keywords of `rayloupe.engine.render`, such as `samples`, `backend`, `threads`
            and any field of View.

    Returns:
        A Picture. Its `depth` and `volume` arrays describe only the geometry, not the event.
    """
    loaded_geometry = engine.load(geometry)
    options = merge_bookmark_options(
        loaded_geometry, bookmark, bookmarks, options | {"view": view, "event": event}
    )
    backend = select_backend(options.pop("backend", "auto"), threads=options.pop("threads", None))
    with open_image_renderer(loaded_geometry, options.pop("event", None), backend) as render_image:
        image = render_image(**options)
    if beside is None:
        return image
    right_image = render(
        loaded_geometry,
        image.view,
        event=beside,
        backend=backend,
        samples=options.get("samples", DEFAULT_SAMPLES),
    )
    return replace(
        image,
        rgba=np.hstack([image.rgba, right_image.rgba]),
        depth=np.hstack([image.depth, right_image.depth]),
        volume=np.hstack([image.volume, right_image.volume]),
    )
