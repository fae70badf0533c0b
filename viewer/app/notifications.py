"""Messages for the status bar and the error banner."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from ...engine.core.errors import format_user_error

log = logging.getLogger("rayloupe")


class Severity(Enum):
    INFO = auto()
    WARNING = auto()
    ERROR = auto()  # replaced by the next error
    CRITICAL = auto()  # a file was not written; no other message replaces it


class Source(Enum):
    """The operation that a notification or a task belongs to."""

    APPLICATION = auto()
    GEOMETRY = auto()
    SIMULATION = auto()
    MAP = auto()
    OVERRIDES = auto()
    SCAN = auto()
    EVENT_SAVE = auto()
    MAP_SAVE = auto()
    SCREENSHOT = auto()
    VIDEO = auto()


@dataclass(frozen=True)
class Notification:
    text: str
    severity: Severity = Severity.INFO
    source: Source = Source.APPLICATION


class Notifications:
    def __init__(self) -> None:
        self.status = Notification("")
        self.errors: list[Notification] = []
        self._export_listeners: list[Callable[[Path], None]] = []

    @property
    def error_text(self) -> str:
        return "\n".join(error.text for error in self.errors)

    def show_status(self, text: str, source: Source = Source.APPLICATION) -> None:
        self.status = Notification(text, Severity.INFO, source)

    def add_export_listener(self, listener: Callable[[Path], None]) -> None:
        """Call `listener` with the path of each saved screenshot and video."""
        self._export_listeners.append(listener)

    def show_export(self, path: Path, source: Source, hint: str = "") -> None:
        self.show_status(f"Saved {path}{hint}", source)
        for listener in self._export_listeners:
            listener(path)

    def show_warning(self, text: str, source: Source = Source.APPLICATION) -> None:
        self.status = Notification(f"Warning: {text}", Severity.WARNING, source)

    def show_result(self, text: str, source: Source) -> None:
        """Show `text`, followed by any warning raised since `begin_operation`."""
        if self.status.severity is Severity.WARNING:
            self.status = Notification(f"{text}. {self.status.text}", Severity.WARNING, source)
        else:
            self.show_status(text, source)

    def begin_operation(self, source: Source) -> None:
        """Clear the status, and the errors of earlier operations of `source`."""
        self.show_status("", source)
        self.errors = [error for error in self.errors if error.source is not source]

    def show_error(
        self, text: str, source: Source = Source.APPLICATION, severity: Severity = Severity.ERROR
    ) -> None:
        self.clear_noncritical_errors()
        if (error := Notification(text, severity, source)) not in self.errors:
            self.errors.append(error)

    def show_exception(
        self,
        exception: Exception,
        prefix: str = "",
        source: Source = Source.APPLICATION,
        severity: Severity = Severity.ERROR,
    ) -> None:
        """Show `prefix` and the message of `exception`. An internal error is also logged, once."""
        message = format_user_error(exception)
        if message is None:
            message = f"internal error in rayloupe: {exception!r}"
            if message not in self.error_text:
                log.error("the window continues after this internal error:", exc_info=exception)
        self.show_error(prefix + message, source, severity)

    def clear_noncritical_errors(self) -> None:
        self.errors = [error for error in self.errors if error.severity is Severity.CRITICAL]

    def dismiss_errors(self) -> None:
        self.errors = []

    @contextmanager
    def catch_errors(self) -> Iterator[None]:
        """Show any exception of the block as an error, so that the window stays open."""
        try:
            yield
        except Exception as exception:
            self.show_exception(exception)
