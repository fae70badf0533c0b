"""Edits of a view's visibility and styles, in which the latest edit takes precedence."""

from dataclasses import replace
from typing import Any

from ..core.type_validation import validate_arguments
from ..geometry.globs import SUBTREE_SUFFIX, escape_glob
from ..readers.loader import GeometryLike, load
from ..rendering.appearance import find_missing_references
from ..rendering.view import Style, View


@validate_arguments
def missing(geometry: GeometryLike, view: View) -> list[str]:
    """List a view's references that match no volume.

    Args:
        geometry: A Geometry, or anything that `load` accepts.
        view: The view to check.

    Returns:
        The globs and paths in `view` that match nothing in `geometry`.
    """
    return find_missing_references(load(geometry), view)


def get_copy_glob(path: str) -> str:
    """Return a glob that matches only the placed volume at `path`."""
    return escape_glob(path if "/" in path else f"/{path}")


@validate_arguments
def subtree_glob(path: str) -> str:
    """Create a glob for a subtree.

    Args:
        path: The path of a placed volume. Wildcard characters in it are escaped.

    Returns:
        A glob that matches that volume and all its descendants.
    """
    return escape_glob(path) + SUBTREE_SUFFIX


def get_volume_glob(name: str) -> str:
    """Return a glob that matches every copy of the logical volume `name`."""
    return f"volume:{escape_glob(name)}"


@validate_arguments
def material_glob(name: str) -> str:
    """Create a glob for a material.

    Args:
        name: The name of the material. Wildcard characters in it are escaped.

    Returns:
        A glob that matches every volume of that material.
    """
    return f"material:{escape_glob(name)}"


def _clear_style_fields(styles: tuple[Style, ...], glob: str | None, *names: str) -> list[Style]:
    """Set fields to None in the styles of `glob` (all styles if None), and drop empty styles."""
    cleared_fields: dict[str, Any] = dict.fromkeys(names)
    cleared_styles = (
        replace(style, **cleared_fields) if glob in (None, style.glob) else style
        for style in styles
    )
    return [style for style in cleared_styles if style != Style(style.glob)]


def _set_style_fields(view: View, glob: str, **fields: Any) -> View:
    """Set the `fields` that are not None for `glob`, in the last style so that they prevail."""
    fields = {name: value for name, value in fields.items() if value is not None}
    styles = _clear_style_fields(view.styles, glob, *fields)
    if styles and styles[-1].glob == glob:
        return view.but(styles=(*styles[:-1], replace(styles[-1], **fields)))
    return view.but(styles=(*styles, Style(glob, **fields))) if fields else view


def hide_volumes(view: View, glob: str) -> View:
    return _set_style_fields(view, glob, visible=False)


def show_volumes(view: View, glob: str) -> View:
    return _set_style_fields(view, glob, visible=True)


@validate_arguments
def isolated(view: View, *globs: str) -> View:
    """Draw only some volumes, discarding the visibility set by the view's styles.

    Args:
        view: The view to edit.
        *globs: Globs of the volumes to draw. With none, the isolation ends.

    Returns:
        The edited view.
    """
    return view.but(isolate=globs, styles=_clear_style_fields(view.styles, None, "visible"))


@validate_arguments
def styled(view: View, glob: str, colour: str | None = None, opacity: float | None = None) -> View:
    """Set the colour or the opacity of some volumes, overriding earlier styles.

    Args:
        view: The view to edit.
        glob: Glob of the volumes.
        colour: Colour as "#rrggbb"; None leaves it unchanged.
        opacity: From 0 to 1; None leaves it unchanged.

    Returns:
        The edited view.
    """
    return _set_style_fields(view, glob, colour=colour, opacity=opacity)


def remove_style(view: View, glob: str) -> View:
    return view.but(styles=[style for style in view.styles if style.glob != glob])


def reset_appearance(view: View) -> View:
    """Return `view` with the geometry's default visibility and colours."""
    return view.but(hide=(), show=(), isolate=(), styles=())
