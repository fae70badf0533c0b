"""Saves a video of the event or of the bookmarks, at the size of the viewport."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...engine import InputError
from ..export import videos
from .map_controller import embed_computed_map
from .notifications import Source
from .screenshots import find_unused_path
from .state import AppState
from .tasks import Task


def save_event_video(app: AppState) -> None:
    """Queue a video of one playback of the event, with the current view."""
    if (event := app.events.event) is None:
        raise InputError("there is no event to make a video of: open or simulate one")
    view = embed_computed_map(app.viewport.view)
    _queue_video(app, partial(videos.animate, app.document.geometry, event=event, view=view))


def save_tour_video(app: AppState) -> None:
    """Queue a video that visits all bookmarks in order."""
    document = app.document
    if not (names := [bookmark.name for bookmark in document.bookmarks.read()]):
        raise InputError("there are no bookmarks to make a video of. Key B adds one")
    _queue_video(app, partial(videos.tour, document.geometry, names, bookmarks=document.bookmarks))


def _queue_video(app: AppState, render_video: Callable[..., None]) -> None:
    width, height = (side + side % 2 for side in app.viewport.view.size)
    backend = app.document.backend

    def write_video(task: Task) -> Path:
        output = find_unused_path(".mp4").absolute()  # videos are written one at a time
        render_video(
            output,
            size=(width, height),
            backend=backend,
            progress=lambda count, total: task.report_progress(count / total),
        )
        return output

    app.notifications.begin_operation(Source.VIDEO)
    app.tasks.start(
        "Saving the video",
        write_video,
        lambda path: app.notifications.show_export(path, Source.VIDEO),
        source=Source.VIDEO,
        error_prefix="The video was not saved.\n",
        writes_file=True,
    )
