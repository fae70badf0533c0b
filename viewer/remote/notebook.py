"""`widget`: the application as the output of a notebook cell."""

from typing import TYPE_CHECKING, Any

from ...engine import InputError, View, load
from ...engine.readers.loader import GeometryLike
from .launch import validate_launch_options

if TYPE_CHECKING:
    from .notebook_widget import ViewerWidget

MIN_HEIGHT, MAX_HEIGHT = 100, 4000  # CSS pixels
FRAMING_ASPECT = 0.7  # in a cell, the panels leave a narrow viewport


def widget(
    geometry: GeometryLike = "demo:small",
    view: View | None = None,
    *,
    height: int = 640,
    **options: Any,
) -> "ViewerWidget":
    """Return the interactive window as a Jupyter widget. It opens no port, and needs no display.

    The application runs in a child process until `close()`, the end of the kernel, or the next
    run of the same cell.

    Args:
        geometry: A Geometry, a path or a demo name such as "demo:small".
        view: The initial camera, sections and appearance. The notebook determines the size.
        height: The height of the output in CSS pixels, from 100 to 4000.
        **options: Keywords of `view`, except `frames` and `screenshot`. They must be picklable.

    Returns:
        A widget whose properties `view`, `selection` and `event` can be read and set.
    """
    from .notebook_widget import ViewerWidget

    if not MIN_HEIGHT <= height <= MAX_HEIGHT:
        raise InputError(f"height must be from {MIN_HEIGHT} to {MAX_HEIGHT}, got {height}")
    options = validate_launch_options(options) | {"view": view}
    if view is None:
        options.setdefault("size", (round(FRAMING_ASPECT * height), height))
    if not isinstance(backend := options.get("backend", "auto"), str):
        options |= {"backend": backend.name, "threads": None if backend.on_gpu else backend.threads}
    return ViewerWidget(options | {"geometry": load(geometry, keep_going=True)}, height)
