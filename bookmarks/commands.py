"""The Python equivalents of the `bookmark add`, `list` and `remove` commands."""

from os import PathLike, fspath
from typing import Any

from ..engine import InputError, View, load_event, render
from ..engine.backends import Backend
from ..engine.readers.loader import GeometryLike
from ..engine.rendering.image_api import get_renderer
from ..engine.rendering.renderer import Renderer
from ..engine.rendering.view_resolution import resolve_view
from .bookmark import THUMBNAIL_SIDE, Bookmark, encode_thumbnail
from .locations import FileLike, bookmarks_for


def _render_thumbnail(renderer: Renderer, view: View) -> bytes:
    size = [max(1, round(side * THUMBNAIL_SIDE / max(view.size))) for side in view.size]
    thumbnail_view = resolve_view(renderer, view).but(size=size, axes=False, gizmo=False)
    image = render(renderer.geometry, thumbnail_view, backend=renderer.backend)
    return encode_thumbnail(image.rgba)


def add_bookmark(
    geometry: GeometryLike,
    name: str | None = None,
    view: View | None = None,
    *,
    note: str = "",
    event: str | PathLike[str] | None = None,
    samples: int | None = None,
    replace: bool = False,
    bookmarks: FileLike | None = None,
    backend: str | Backend = "auto",
    threads: int | None = None,
    **changes: Any,
) -> Bookmark:
    """Save a view as a bookmark, with a thumbnail.

    The view is saved unresolved, so a `target` is still framed after the geometry is edited.

    Args:
        geometry: A Geometry, or a path or demo name to load.
        name: Name of the bookmark. The default is "view", numbered if that is in use.
        view: View to save. The default is `View()`.
        note: Free text to save with it.
        event: Directory of an event to draw.
        samples: Rays per edge pixel; None for the default.
        replace: Whether to replace an existing bookmark of the same name.
        bookmarks: Bookmark file. The default is `bookmarks_for(geometry)`.
        backend: Back end that renders the thumbnail.
        threads: Number of CPU threads; None for all usable cores.
        **changes: Fields of View that override those of `view`.

    Returns:
        The saved bookmark.
    """
    view = (view or View()).but(**changes)
    file = bookmarks_for(geometry, bookmarks)
    name = file.get_unused_name("view") if name is None else name
    if name != file.get_unused_name(name) and not replace:
        raise InputError(
            f"{file.path}: a bookmark named '{name}' already exists. "
            "Choose another name, or use --replace"
        )
    if event is not None:
        load_event(event)  # rejects an invalid event before anything is saved
    thumbnail = _render_thumbnail(get_renderer(geometry, backend, threads), view)
    event_directory = None if event is None else fspath(event)
    bookmark = Bookmark(name, view, note, thumbnail, event_directory, samples)
    file.add(bookmark, replace=replace)
    return bookmark


def list_bookmarks(
    geometry: GeometryLike, *, bookmarks: FileLike | None = None
) -> tuple[Bookmark, ...]:
    """Read a geometry's bookmarks.

    Args:
        geometry: A Geometry, or its path or demo name.
        bookmarks: Bookmark file. The default is `bookmarks_for(geometry)`.

    Returns:
        The bookmarks in file order.
    """
    return bookmarks_for(geometry, bookmarks).read()


def remove_bookmark(geometry: GeometryLike, *names: str, bookmarks: FileLike | None = None) -> None:
    """Remove bookmarks. If any name does not exist, none is removed.

    Args:
        geometry: A Geometry, or its path or demo name.
        *names: Names of the bookmarks.
        bookmarks: Bookmark file. The default is `bookmarks_for(geometry)`.
    """
    bookmarks_for(geometry, bookmarks).remove(*names)
