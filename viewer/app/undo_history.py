"""Undo and redo for the view."""

from collections import deque

from ...engine import View

MAX_STEPS = 200


class UndoHistory:
    """All changes between two calls of `begin_step`, such as those of a drag, are one undo step."""

    def __init__(self) -> None:
        self._undo_stack: deque[View] = deque(maxlen=MAX_STEPS)
        self._redo_stack: deque[View] = deque()
        self._is_step_recorded = False

    def begin_step(self) -> None:
        self._is_step_recorded = False

    def record(self, previous_view: View) -> None:
        if not self._is_step_recorded:
            self._undo_stack.append(previous_view)
            self._redo_stack.clear()
        self._is_step_recorded = True

    def undo(self, current_view: View) -> View:
        return self._pop_view(current_view, self._undo_stack, self._redo_stack)

    def redo(self, current_view: View) -> View:
        return self._pop_view(current_view, self._redo_stack, self._undo_stack)

    def _pop_view(self, current_view: View, source: deque[View], target: deque[View]) -> View:
        self.begin_step()
        if not source:
            return current_view
        target.append(current_view)
        return source.pop()
