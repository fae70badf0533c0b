"""Quitting: waits for files being written, and asks before unsaved results are discarded."""

from .notifications import Notifications
from .tasks import TaskRunner
from .ui_state import UiState
from .unsaved_results import UnsavedResultsGuard


class QuitController:
    def __init__(
        self,
        tasks: TaskRunner,
        notifications: Notifications,
        ui: UiState,
        guard: UnsavedResultsGuard,
    ) -> None:
        self._tasks = tasks
        self._notifications = notifications
        self._ui = ui
        self._guard = guard
        self._failed_write_count = 0  # at the time of the request
        self.is_waiting = False
        self.should_exit = False

    def request(self) -> None:
        self.is_waiting = True
        self._failed_write_count = self._tasks.failed_write_count
        if self._tasks.has_active_writes:
            self._ui.show_panels()  # the status bar has the progress and the Stop buttons
            self._notifications.show_status("Quitting once all files are written. Esc to stay")
        self.update()

    def cancel(self) -> None:
        self.is_waiting = False
        self._notifications.show_status("Quit cancelled")

    def update(self) -> None:
        if not self.is_waiting:
            return
        if self._tasks.failed_write_count != self._failed_write_count:
            self.cancel()  # so that the error can be read
        elif not self._tasks.has_active_writes:
            self.is_waiting = False
            self._guard.confirm("quit", self._exit)

    def _exit(self) -> None:
        self.should_exit = True
