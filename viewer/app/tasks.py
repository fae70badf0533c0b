"""Background tasks. They run in threads, or one step per frame, and report to the frame loop."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError
from functools import partial
from typing import TypeVar

from .notifications import Notifications, Severity, Source

log = logging.getLogger("rayloupe")

T = TypeVar("T")
Steps = Generator[float, None, None]  # yields the progress, from 0 to 1


class Task:
    """The handle of one task. Its work function receives it too.

    Cancelling discards the result of an ordinary task at once. A write task stays active until
    its work has ended, so that the user is told whether the file was written.
    """

    def __init__(
        self,
        title: str,
        wake: Callable[[], None],
        source: Source,
        *,
        error_prefix: str = "",
        writes_file: bool = False,
    ) -> None:
        self.title = title
        self.source = source
        self.error_prefix = error_prefix
        self.writes_file = writes_file
        self.start_time = time.perf_counter()
        self.progress: float | None = None  # from 0 to 1; None if unknown
        self.is_cancelled = False
        self._is_finished = False
        self._wake = wake
        self._callbacks: deque[Callable[[], object]] = deque()
        self._thread: threading.Thread | None = None
        self._steps: Steps | None = None

    @property
    def is_active(self) -> bool:
        return not self._is_finished and (self.writes_file or not self.is_cancelled)

    @property
    def _has_started_thread(self) -> bool:
        return self._thread is not None and self._thread.ident is not None

    def report_progress(self, progress: float | None) -> None:
        """Set `progress`, or raise CancelledError if the task has been cancelled."""
        if self.is_cancelled:
            raise CancelledError
        self.progress = progress

    def post(self, callback: Callable[[], object]) -> None:
        """From any thread: run `callback` in the frame loop, if the task is still active then."""
        if self.is_active:
            self._callbacks.append(callback)
            self._wake()

    def cancel(self) -> None:
        self.is_cancelled = True
        if self._steps:
            self._steps.close()

    def _finish(self) -> None:
        """Release the closures, which may hold a geometry or device memory."""
        self._is_finished = True
        self._thread = None
        self._steps = None
        self._callbacks.clear()


class TaskRunner:
    """Starts tasks, and delivers their results to the frame loop.

    Write tasks of one source run in the order of submission, and only the user cancels them.
    """

    def __init__(self, notifications: Notifications, wake: Callable[[], None]) -> None:
        """Threads call `wake` when they have posted something for `process`."""
        self._notifications = notifications
        self._wake = wake
        self._tasks: list[Task] = []
        self._threads: list[threading.Thread] = []
        self.failed_write_count = 0

    @property
    def active_tasks(self) -> list[Task]:
        return [task for task in self._tasks if task.is_active]

    @property
    def has_active_writes(self) -> bool:
        return any(task.writes_file for task in self.active_tasks)

    @property
    def has_step_tasks(self) -> bool:
        return any(task._steps for task in self.active_tasks)

    def start(
        self,
        title: str,
        work: Callable[[Task], T],
        on_done: Callable[[T], object] | None = None,
        *,
        source: Source = Source.APPLICATION,
        error_prefix: str = "",
        writes_file: bool = False,
    ) -> Task:
        """Run `work` in a thread, and pass its result to `on_done` in the frame loop.

        If `work` raises, its message is shown after `error_prefix`.
        """
        task = Task(title, self._wake, source, error_prefix=error_prefix, writes_file=writes_file)

        def run() -> None:
            try:
                result = work(task)
                if on_done:
                    task.post(partial(on_done, result))
            except Exception as exception:
                task.post(partial(self._report_failure, task, exception))
            task.post(task._finish)

        task._thread = threading.Thread(target=run, name=title, daemon=True)
        self._tasks.append(task)
        if not self._is_queued(task):
            self._start_thread(task._thread)
        return task

    def start_steps(
        self,
        title: str,
        steps: Steps,
        *,
        source: Source = Source.APPLICATION,
        error_prefix: str = "",
        writes_file: bool = False,
    ) -> Task:
        """Advance `steps` once per call of `process`, for work that needs the OpenGL context."""
        task = Task(title, self._wake, source, error_prefix=error_prefix, writes_file=writes_file)
        task._steps = steps
        self._tasks.append(task)
        return task

    def process(self) -> None:
        """Start queued tasks, advance step tasks, and run the callbacks that threads posted."""
        for task in list(self._tasks):
            if not task.is_active:
                task._finish()
            elif task._has_started_thread:
                while task.is_active and task._callbacks:
                    with self._notifications.catch_errors():
                        task._callbacks.popleft()()
            elif task.is_cancelled:
                self._report_failure(task, CancelledError())
                task._finish()
            elif not self._is_queued(task):
                self._advance(task)
        self._tasks = [task for task in self._tasks if not task._is_finished]

    def cancel_computations(self) -> list[Task]:
        """Cancel every task that writes no file, and return them."""
        tasks = [task for task in self.active_tasks if not task.writes_file]
        for task in tasks:
            task.cancel()
        return tasks

    def cancel_all(self) -> None:
        """Cancel write tasks too, and log them, because the frame loop has ended."""
        for task in self.active_tasks:
            if task.writes_file:
                log.warning("%s: interrupted, so the file may not have been written", task.title)
            task.cancel()

    def join_threads(self, timeout: float) -> None:
        """Wait for all threads, for up to `timeout` seconds in total."""
        deadline = time.monotonic() + timeout
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _is_queued(self, task: Task) -> bool:
        writes = (
            other
            for other in self.active_tasks
            if other.writes_file and other.source is task.source
        )
        return task.writes_file and next(writes) is not task

    def _start_thread(self, thread: threading.Thread) -> None:
        self._threads = [thread, *filter(threading.Thread.is_alive, self._threads)]
        thread.start()

    def _advance(self, task: Task) -> None:
        try:
            if task._thread:
                self._start_thread(task._thread)
            elif task._steps:
                task.progress = next(task._steps)
        except StopIteration:
            task._finish()
        except Exception as exception:
            self._report_failure(task, exception)
            task._finish()

    def _report_failure(self, task: Task, exception: Exception) -> None:
        if isinstance(exception, CancelledError):
            self._notifications.show_warning(f"{task.title}: stopped, not written", task.source)
            log.warning("%s: stopped, so the file was not written", task.title)
            return
        self.failed_write_count += task.writes_file
        severity = Severity.CRITICAL if task.writes_file else Severity.ERROR
        self._notifications.show_exception(exception, task.error_prefix, task.source, severity)


class TaskSlot:
    """Holds at most one task that writes no file. Starting a task cancels the previous one."""

    def __init__(self, runner: TaskRunner, title: str, source: Source = Source.APPLICATION) -> None:
        self._runner = runner
        self._title = title
        self._source = source
        self._task: Task | None = None

    @property
    def active_task(self) -> Task | None:
        return self._task if self._task and self._task.is_active else None

    @property
    def is_active(self) -> bool:
        return self.active_task is not None

    def start(
        self,
        work: Callable[[Task], T],
        on_done: Callable[[T], object] | None = None,
        *,
        error_prefix: str = "",
    ) -> None:
        self.cancel()
        self._task = self._runner.start(
            self._title, work, on_done, source=self._source, error_prefix=error_prefix
        )

    def start_steps(self, steps: Steps) -> None:
        self.cancel()
        self._task = self._runner.start_steps(self._title, steps, source=self._source)

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()
