"""A result that is computed from the displayed event in the background."""

from collections.abc import Callable
from typing import Generic, TypeVar
from weakref import ref

from ...engine import InputError
from ...engine.events.event import Event
from .tasks import Task, TaskRunner, TaskSlot

T = TypeVar("T")


class EventResult(Generic[T]):
    """The latest result stays available while the next is computed, so a panel does not flicker.

    Attributes:
        value: The result, or None.
        error: The message of the InputError that prevented it, or "".
    """

    def __init__(self, tasks: TaskRunner, title: str) -> None:
        self._slot = TaskSlot(tasks, title)
        self._event: ref[Event] | None = None
        self._settings: object = None
        self.value: T | None = None
        self.error = ""

    def compute_if_changed(self, event: Event, settings: object, compute: Callable[[], T]) -> None:
        """Start `compute`, unless it was last started for this `event` and equal `settings`."""
        if self._slot.is_active or (
            self._event and self._event() is event and self._settings == settings
        ):
            return
        self._event, self._settings = ref(event), settings

        def compute_outcome(_: Task) -> tuple[T | None, str]:
            try:
                return compute(), ""
            except InputError as error:
                return None, str(error)

        self._slot.start(compute_outcome, self._store_outcome)

    def _store_outcome(self, outcome: tuple[T | None, str]) -> None:
        self.value, self.error = outcome
