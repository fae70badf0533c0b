"""The `bookmark add`, `bookmark list` and `bookmark remove` commands."""

from pathlib import Path
from typing import Any

import click
from click import option

from ...bookmarks import Bookmark, add_bookmark, bookmarks_for
from ...bookmarks.documents import format_json, to_json_value
from ...bookmarks.resolution import merge_bookmark_options
from ...engine import RayloupeError
from ...engine.backends import Backend
from ...engine.core.user_warnings import warn_user
from ...engine.inspection import edits
from .options import GeometryLoader, add_geometry_argument, backend_options, json_option
from .output import escape_control_characters, log
from .parameter_types import PATH
from .view_options import view_options

bookmark_option = option(
    "--bookmark", metavar="NAME", help="Initial view: a bookmark, or a PNG that rayloupe saved."
)
bookmark_file_option = option(
    "--bookmarks", type=PATH, metavar="F.json", help="Bookmark file. Default: beside the geometry."
)


@click.group()
def bookmark() -> None:
    """Add, list and remove named views."""


@bookmark.command("add")
@add_geometry_argument(keep_going=True)
@click.argument("name", required=False)
@option("--note", default="", metavar="TEXT", help="Description of the view.")
@option("--replace", is_flag=True, help="Replace an existing bookmark with this name.")
@view_options
@bookmark_option
@bookmark_file_option
@backend_options
def add_command(
    load_geometry: GeometryLoader,
    view_keywords: dict[str, Any],
    name: str | None,
    bookmark: str | None,
    bookmarks: Path | None,
    note: str,
    replace: bool,
    backend: Backend,
) -> None:
    """Save the view that the options describe as a bookmark."""
    geometry = load_geometry()
    file = bookmarks_for(geometry, bookmarks)
    options = merge_bookmark_options(geometry, bookmark, file, view_keywords)
    new_bookmark = add_bookmark(
        geometry, name, note=note, replace=replace, bookmarks=file, backend=backend, **options
    )
    log.info("%s", escape_control_characters(f"added '{new_bookmark.name}' to {file.path}"))


def _find_missing_references(
    load_geometry: GeometryLoader, entries: tuple[Bookmark, ...]
) -> list[list[str] | None]:
    """Return each bookmark's unmatched globs and paths, or None if the geometry fails to load."""
    if not entries:
        return []
    try:
        geometry = load_geometry()
    except RayloupeError as error:
        warn_user(f"missing volumes cannot be marked: {error}")
        return [None] * len(entries)
    return [edits.missing(geometry, entry.view) for entry in entries]


@bookmark.command("list")
@add_geometry_argument(keep_going=True)
@bookmark_file_option
@json_option
def list_command(load_geometry: GeometryLoader, bookmarks: Path | None, as_json: bool) -> None:
    """List the bookmarks, with any volumes that they name and the geometry lacks."""
    file = bookmarks_for(click.get_current_context().params["geometry"], bookmarks)
    entries = file.read()
    missing_references = _find_missing_references(load_geometry, entries)
    rows: list[dict[str, Any]] = [
        {key: value for key, value in vars(entry).items() if key != "thumbnail"} | {"gone": missing}
        for entry, missing in zip(entries, missing_references, strict=True)
    ]
    if as_json:
        click.echo(format_json(to_json_value({"file": str(file.path), "bookmarks": rows})).encode())
        return
    print(escape_control_characters(f"{file.path}{'' if entries else ': no bookmarks'}"))
    name_width = max((len(escape_control_characters(entry.name)) for entry in entries), default=0)
    for number, row in enumerate(rows, 1):
        name = escape_control_characters(row["name"])
        note = "; ".join(row["note"].splitlines())
        if row["gone"]:
            note += f"  [gone: {', '.join(row['gone'])}]"
        print(f"{number:3}  {name:{name_width}}  {escape_control_characters(note)}".rstrip())


@bookmark.command("remove")
@click.argument("geometry")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@bookmark_file_option
def remove_command(geometry: str, names: tuple[str, ...], bookmarks: Path | None) -> None:
    """Delete the named bookmarks."""
    bookmarks_for(geometry, bookmarks).remove(*names)
