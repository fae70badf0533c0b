"""The current View, its undo history, and camera flights."""

from contextlib import suppress

from ...bookmarks import Flight, remove_missing_references
from ...engine import InputError, PlacedVolume, View
from ...engine.rendering.camera import Camera
from ...engine.rendering.view_resolution import resolve_view
from .document import GeometryDocument
from .tasks import TaskRunner, TaskSlot
from .undo_history import UndoHistory


class ViewController:
    """Owns the current view, which is resolved: `eye`, `look`, `up` and `cuts` are not None."""

    def __init__(self, document: GeometryDocument, tasks: TaskRunner, view: View) -> None:
        """`view` must be resolved."""
        self._document = document
        self._framing_slot = TaskSlot(tasks, "Framing")
        self._view = self.home_view = view
        self._history = UndoHistory()
        self._selection_key: tuple[int, str | None] | None = None
        self._selection: PlacedVolume | None = None
        self._flight: Flight | None = None
        self._flight_start_time: float | None = None
        self.image_revision = 0  # increases when the image changes although the view does not

    @property
    def view(self) -> View:
        """Always resolved, with the size of the viewport."""
        return self._view

    @property
    def selection(self) -> PlacedVolume | None:
        """The selected volume; None also while its path is missing from the geometry."""
        path = self._view.selected
        key = self._document.revision, path
        if self._selection_key != key:
            self._selection_key = key
            self._selection = None
            with suppress(InputError):
                self._selection = self._document.geometry.find(path) if path else None
        return self._selection

    @property
    def is_in_flight(self) -> bool:
        return self._flight is not None

    def set_view(self, view: View) -> None:
        """Show the resolved `view`, as part of the current undo step."""
        if (view := view.but(size=self._view.size)) != self._view:
            Camera.from_view(view)  # raises for a degenerate camera
            self._history.record(self._view)
            self.restore_view(view)

    def update_view(self, **changes: object) -> None:
        self.set_view(self._view.but(**changes))

    def restore_view(self, view: View) -> None:
        """Show the resolved `view` without recording an undo step."""
        self._view = view.but(size=self._view.size)
        self._flight = None

    def reset(self, home_view: View) -> None:
        """Show `home_view`, and clear the undo history."""
        self.home_view = home_view
        self._history = UndoHistory()
        self.restore_view(home_view)

    def go_home(self) -> None:
        self.set_view(self.home_view)

    def resize(self, size: tuple[int, int]) -> None:
        if size != self._view.size:
            self._view = self._view.but(size=size)

    def invalidate_image(self) -> None:
        self.image_revision += 1

    def begin_undo_step(self) -> None:
        self._history.begin_step()

    def undo(self) -> None:
        self.restore_view(self._history.undo(self._view))

    def redo(self) -> None:
        self.restore_view(self._history.redo(self._view))

    def fly_to(self, view: View) -> None:
        """Start a flight to the resolved `view`. Any other change of view ends the flight."""
        if (view := view.but(size=self._view.size)) != self._view:
            self._flight = Flight(self._view, view)
            self._flight_start_time = None
            self._history.record(self._view)

    def resolve_and_fly_to(self, view: View) -> None:
        """Start a flight to a view that may be unresolved or refer to missing volumes."""
        view = remove_missing_references(self._document.geometry, view.but(size=self._view.size))
        if view.eye is not None:
            self.fly_to(resolve_view(self._document.renderer, view))
        else:
            renderer = self._document.create_renderer()
            self._framing_slot.start(lambda _: resolve_view(renderer, view), self.fly_to)

    def advance_flight(self, now: float) -> None:
        """Move the camera to its position at the time `now`, in seconds."""
        if flight := self._flight:
            self._flight_start_time = self._flight_start_time or now
            fraction = (now - self._flight_start_time) / flight.seconds
            self.restore_view(flight.at(fraction))
            self._flight = flight if fraction < 1 else None
