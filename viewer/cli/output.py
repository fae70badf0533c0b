"""Terminal output that the commands share: JSON, log messages and progress bars."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from ...engine.backends import Backend
from ...engine.core.errors import RayloupeError, format_user_error
from ...engine.core.progress import ProgressCallback

log = logging.getLogger("rayloupe")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def escape_control_characters(text: str) -> str:
    """Return `text` in a form that cannot send escape sequences to the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def log_warning(message: str) -> None:
    log.warning("warning: %s", escape_control_characters(message))


def log_backend(backend: Backend) -> None:
    log.info("back end: %s", backend)


def log_summary_backend(summary: dict[str, Any]) -> None:
    """Log the back end that produced a result, which may be a remote worker's."""
    log.info("back end: %s (%s)", summary["backend"], summary["hardware"])


@contextmanager
def open_progress_bar(label: str) -> Iterator[ProgressCallback | None]:
    """Yield a callback that draws a progress bar, or None if standard error is not a terminal.

    The bar is created on the first call, so that it appears after any warnings.
    """
    with ExitStack() as stack:
        bar: Any = None

        def update_bar(completed_count: int, total_count: int) -> None:
            nonlocal bar
            if bar is None:
                bar = stack.enter_context(
                    click.progressbar(length=total_count, label=label, file=sys.stderr)
                )
            bar.update(completed_count - bar.pos)

        yield update_bar if sys.stderr.isatty() else None


@contextmanager
def report_error_notes() -> Iterator[None]:
    """Show an exception's notes, which say how to resume an interrupted run."""
    try:
        yield
    except BaseException as error:
        notes = getattr(error, "__notes__", [])
        if notes and isinstance(error, Exception) and (message := format_user_error(error)):
            raise RayloupeError(". ".join([message, *notes])) from error
        for note in notes:
            log.info("%s", escape_control_characters(note))
        raise
