"""Applying a saved view to a geometry that may have been edited since it was saved."""

from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from ..engine import Geometry, InputError, View, load
from ..engine.core.user_warnings import warn_user
from ..engine.geometry.globs import Glob
from ..engine.grids.storage import get_complete_path
from ..engine.inspection.edits import hide_volumes, isolated, missing, show_volumes
from ..engine.readers.loader import GeometryLike
from ..engine.rendering.grid_reference import is_saved_grid
from ..engine.rendering.grid_store import grid_store
from .bookmark import Bookmark
from .locations import FileLike, bookmarks_for
from .png_metadata import view_in_picture


def _remove_missing_grid(view: View) -> View:
    if view.grid is None or grid_store.exists(view.grid):
        return view
    reason = f"is missing from {view.grid}" if is_saved_grid(view.grid) else "was never saved"
    warn_user(f"the view's grid {reason}")
    return view.but(grid=None)


def remove_missing_references(geometry: GeometryLike, view: View) -> View:
    """Clear a view's `target` and `grid` if they no longer exist, with a warning for each.

    Globs and a selection that match nothing are left in; rendering warns about those.

    Args:
        geometry: A Geometry, or a path or demo name to load.
        view: A saved view.

    Returns:
        A view that can be rendered.
    """
    geometry = load(geometry)
    view = _remove_missing_grid(view)
    if view.target and missing(geometry, View(target=view.target)):
        warn_user(f"the target '{view.target}' is missing from {geometry.name}")
        return view.but(target=None)
    return view


def _is_png_file(name: str) -> bool:
    return name.lower().endswith(".png") and Path(name).expanduser().is_file()


def _apply_visibility_as_styles(view: View, overrides: View) -> View:
    """Apply `isolate`, `hide` and `show` of `overrides` so that they override `view.styles`."""
    if overrides.isolate:
        view = isolated(view, *overrides.isolate)
    edits = [(glob, hide_volumes) for glob in overrides.hide]
    edits += [(glob, show_volumes) for glob in overrides.show]
    for glob, apply_edit in sorted(edits, key=lambda edit: Glob(edit[0]).specificity):
        view = apply_edit(view, glob)
    return view


def _apply_overrides(geometry: Geometry, saved_view: View, changes: dict[str, Any]) -> View:
    if changes.get("target"):
        changes = {"eye": None, "look": None} | changes
    # A target or grid in `changes` must exist, so only the saved ones may be dropped.
    overridden_references = dict.fromkeys(changes.keys() & {"target", "grid"})
    saved_view = remove_missing_references(geometry, saved_view.but(**overridden_references))
    view = saved_view.but(**changes | {"styles": saved_view.styles})
    overrides = View(**changes)
    # The window stores visibility edits as styles, which would override hide, show and isolate.
    if any(style.visible is not None for style in saved_view.styles):
        view = _apply_visibility_as_styles(view, overrides)
    return view.but(styles=view.styles + overrides.styles)


def recall(
    geometry: GeometryLike,
    name: str | PathLike[str],
    *,
    bookmarks: FileLike | None = None,
    **changes: Any,
) -> Bookmark:
    """Load a bookmark, or the view in a PNG, for rendering.

    A target, grid or event that no longer exists is dropped with a warning.

    Args:
        geometry: A Geometry, or a path or demo name to load.
        name: Name of a bookmark, or path of a PNG written by rayloupe.
        bookmarks: Bookmark file. The default is `bookmarks_for(geometry)`.
        **changes: Fields of View that override the saved ones. A new `target` resets the camera,
            and `styles` are appended to the saved styles.

    Returns:
        The bookmark with the changes applied.
    """
    name = fspath(name)
    geometry = load(geometry)
    if _is_png_file(name):
        bookmark = Bookmark(name, view_in_picture(name))
    else:
        bookmark = bookmarks_for(geometry, bookmarks).get(name)
    if bookmark.event and not Path(bookmark.event).exists():
        warn_user(f"the event of '{name}' is missing from {bookmark.event}")
        bookmark = replace(bookmark, event=None)
    return replace(bookmark, view=_apply_overrides(geometry, bookmark.view, changes))


def merge_bookmark_options(
    geometry: GeometryLike,
    name: str | PathLike[str] | None,
    bookmarks: FileLike | None,
    keywords: dict[str, Any],
) -> dict[str, Any]:
    """Return the `keywords` of a rendering call, with defaults from the bookmark `name`, if any.

    Keywords that are fields of View are merged into the "view" keyword.
    """
    if name is None:
        return keywords
    if keywords.get("view") is not None:
        raise InputError("pass either view or bookmark, not both")
    view_fields = vars(View())
    changes = {key: value for key, value in keywords.items() if key in view_fields}
    bookmark = recall(geometry, name, bookmarks=bookmarks, **changes)
    options = [("view", bookmark.view), ("event", bookmark.event), ("samples", bookmark.samples)]
    options += [(key, value) for key, value in keywords.items() if key not in changes]
    return {key: value for key, value in options if value is not None}


def list_view_inputs(
    geometry: Geometry,
    name: str | PathLike[str] | None,
    bookmarks: FileLike | None,
    keywords: dict[str, Any],
) -> list[object]:
    """Return the inputs that a rendering call reads, for `check_outputs`.

    `keywords` is the result of `merge_bookmark_options`.
    """
    inputs = [geometry, name, bookmarks_for(geometry, bookmarks).path, keywords.get("event")]
    grid = keywords.get("grid", getattr(keywords.get("view"), "grid", None))
    if isinstance(grid, str | PathLike):
        inputs += [grid, get_complete_path(Path(grid))]
    return inputs
