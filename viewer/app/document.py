"""The open geometry, with the bookmarks and measurements that belong to it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...bookmarks import BookmarkFile, bookmarks_for
from ...engine import Geometry, InputError, load
from ...engine.backends import Backend
from ...engine.geometry.model import OmittedVolume
from ...engine.rendering.renderer import Renderer
from .measurements import Measurement

GeometryLoader = Callable[[], Geometry]


def create_loader(name: str) -> GeometryLoader:
    """Return a loader that omits volumes with invalid solids, so that the rest can be viewed."""
    return partial(load, name, keep_going=True)


def check_no_omitted_volumes(geometry: Geometry) -> None:
    """Raise InputError if `geometry` omits any volume, which would invalidate a calculation."""
    if omitted := geometry.model.description.omitted:
        raise InputError(
            f"this calculation needs the whole geometry, but {len(omitted):,} of its volumes are "
            f"omitted. The first is {omitted[0].name}: {omitted[0].reason}"
        )


class GeometryDocument:
    def __init__(
        self,
        renderer: Renderer,
        loader: GeometryLoader | None = None,
        bookmarks_path: Path | None = None,
    ) -> None:
        """`loader` reloads the geometry with its original options."""
        self.renderer = renderer
        self._overridden_geometry: Geometry | None = None
        self.loader = loader or create_loader(self.geometry.name)
        self.bookmarks = bookmarks_for(self.geometry, bookmarks_path)
        self.measurements: list[Measurement] = []
        self.revision = 0  # increases with every open, reload or override
        self.open_count = 0  # increases only when another geometry is opened

    @property
    def geometry(self) -> Geometry:
        """The renderer's geometry, with any optical properties that were edited in the window."""
        return self._overridden_geometry or self.renderer.geometry

    @property
    def backend(self) -> Backend:
        return self.renderer.backend

    @property
    def file_name(self) -> str:
        return Path(self.geometry.name).name

    @property
    def omitted_volumes(self) -> list[OmittedVolume]:
        return list(self.geometry.model.description.omitted)

    def create_renderer(self) -> Renderer:
        """Return a renderer for a task. A renderer is not thread-safe."""
        return Renderer(self.renderer.geometry, self.backend)

    def replace_geometry(
        self, renderer: Renderer, loader: GeometryLoader, *, is_reload: bool
    ) -> None:
        if renderer.geometry.base is not self.geometry.base:
            self.backend.cache.release(self.geometry.base)  # running tasks keep what they reference
        self._overridden_geometry = None
        self.renderer = renderer
        self.loader = loader
        self.revision += 1
        if is_reload:
            self.measurements = [replace(item, is_stale=True) for item in self.measurements]
        else:
            self.open_count += 1
            self.bookmarks = bookmarks_for(self.geometry)
            self.measurements = []

    def override_geometry(self, geometry: Geometry) -> None:
        """Use `geometry`, which has the same base as the renderer's, for all calculations."""
        if geometry is not self.geometry:
            self._overridden_geometry = geometry
            self.revision += 1

    def open_bookmarks(self, path: Path) -> None:
        bookmarks = BookmarkFile(path)
        bookmarks.read()  # raises for any other JSON file
        self.bookmarks = bookmarks

    def add_measurement(self, measurement: Measurement) -> None:
        self.measurements.append(measurement)

    def clear_measurements(self) -> None:
        self.measurements = []
