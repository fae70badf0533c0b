"""Matplotlib figures, and their atomic output as PNG, PDF or SVG files."""

import io
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.optional_imports import require_extra
from .files import write_atomically

PLOT_SUFFIXES = (".png", ".pdf", ".svg")
DOTS_PER_INCH = 150


def create_figure(inches: tuple[float, float] = (7, 4.5)) -> Any:
    """Return an empty figure of this width and height, which needs no display."""
    with require_extra("analysis", "a plot needs Matplotlib"):
        from matplotlib.figure import Figure

    return Figure(inches, DOTS_PER_INCH, layout="constrained")


def check_plot_output(path: Path) -> None:
    """Raise, before any work starts, if `save_figure` could not write `path`."""
    if path.suffix.lower() not in PLOT_SUFFIXES or path.is_dir():
        raise InputError(f"{path}: a plot's file must end in one of {', '.join(PLOT_SUFFIXES)}")
    if not path.absolute().parent.is_dir():
        raise InputError(f"{path}: no such directory")
    create_figure()


def save_figure(figure: Any, path: Path) -> None:
    """Write `figure` in the format of the suffix of `path`."""
    check_plot_output(path)
    encoded = io.BytesIO()
    figure.savefig(encoded, format=path.suffix.lower()[1:])
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(encoded.getbuffer())
