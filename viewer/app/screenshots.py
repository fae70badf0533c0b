"""Saves the current view as an image of any size."""

import itertools
from collections.abc import Callable, Generator
from functools import partial
from pathlib import Path

from ...bookmarks.resolution import list_view_inputs
from ...engine import InputError, View
from ...engine.core.arrays import Array
from ...engine.events.event import Event
from ...engine.rendering.renderer import Renderer
from ...engine.storage.outputs import check_outputs
from ..export.image_files import get_image_format, save_image
from .document import GeometryDocument
from .event_state import EventState
from .map_controller import embed_computed_map
from .notifications import Notifications, Source
from .tasks import Steps, Task, TaskRunner
from .view_controller import ViewController

# Yields the progress after each frame's work, and returns the (H, W, 4) image.
ImageRenderer = Callable[[Renderer, View, Event | None], Generator[float, None, Array]]

MAX_BYTES_PER_PIXEL = 128  # in the buffers and textures of an image being rendered
ERROR_PREFIX = "The screenshot was not saved.\n"


def find_unused_path(suffix: str) -> Path:
    paths = (Path(f"rayloupe-{index:03}{suffix}") for index in itertools.count(1))
    return next(path for path in paths if not path.exists())


class ScreenshotWriter:
    def __init__(
        self,
        document: GeometryDocument,
        viewport: ViewController,
        events: EventState,
        tasks: TaskRunner,
        notifications: Notifications,
        render_image: ImageRenderer,
    ) -> None:
        self._document = document
        self._viewport = viewport
        self._events = events
        self._tasks = tasks
        self._notifications = notifications
        self._render_image = render_image

    def save(self, size: tuple[int, int] | None = None, path: Path | None = None) -> None:
        """Queue a screenshot of the geometry, view and event as they are now.

        `size` is in pixels, by default the viewport's. `path` defaults to an unused name.
        """
        width, height = size or self._viewport.view.size
        view = self._viewport.view.but(size=(width, height))
        event = self._events.visible_event
        if width * height * MAX_BYTES_PER_PIXEL > self._document.backend.get_free_bytes():
            raise InputError(f"there is too little free memory for {width}x{height} pixels")
        if path:
            get_image_format(path)
            geometry = self._document.geometry
            bookmarks = self._document.bookmarks
            keywords = {"event": self._events.directory, "view": view}
            check_outputs(path, inputs=list_view_inputs(geometry, None, bookmarks, keywords))
        renderer = self._document.create_renderer()
        rendered_view = embed_computed_map(view)  # opening another geometry releases the map

        def write_image(rgba: Array, task: Task) -> Path:
            task.report_progress(None)
            # Screenshots are written one at a time, so no two get the same unused name.
            output = (path or find_unused_path(".png")).absolute()
            save_image(rgba, output, view)
            return output

        def render_and_write() -> Steps:
            rgba = yield from self._render_image(renderer, rendered_view, event)
            self._tasks.start(
                "Saving the screenshot",
                partial(write_image, rgba),
                self._report_saved,
                source=Source.SCREENSHOT,
                error_prefix=ERROR_PREFIX,
                writes_file=True,
            )

        self._notifications.begin_operation(Source.SCREENSHOT)
        self._tasks.start_steps(
            "Rendering the screenshot",
            render_and_write(),
            source=Source.SCREENSHOT,
            error_prefix=ERROR_PREFIX,
            writes_file=True,
        )

    def _report_saved(self, path: Path) -> None:
        hint = ". Drop it on the window to restore this view" if path.suffix == ".png" else ""
        self._notifications.show_export(path, Source.SCREENSHOT, hint)
