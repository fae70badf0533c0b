"""Runs and saves the simulation that the Simulate panel configures."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ...engine import Geometry
from ...engine.backends import Backend
from ...engine.events.event import LAYOUTS, Event
from ...engine.events.tracks import tracks_of
from ...engine.optics.summaries import format_summary
from ...engine.storage.input_files import read_npy
from .document import GeometryDocument
from .event_state import EventEntry, EventState
from .notifications import Notifications, Source
from .playback import EventPlayer
from .simulation_settings import SimulationSettings
from .tasks import Task, TaskRunner, TaskSlot


def _simulate_event(
    settings: SimulationSettings, geometry: Geometry, backend: Backend, task: Task, *, save: bool
) -> Event:
    def report_progress(stage: str, done: int, total: int) -> None:
        task.report_progress(done / total if total and (done or stage == "photons") else None)

    event = settings.run(geometry, backend, report_progress, save=save)
    tracks_of(event, backend)  # cached here, so that the frame loop does not wait for it
    return event


class SimulationController:
    def __init__(
        self,
        document: GeometryDocument,
        events: EventState,
        player: EventPlayer,
        tasks: TaskRunner,
        notifications: Notifications,
        settings: SimulationSettings,
    ) -> None:
        self._document = document
        self._events = events
        self._player = player
        self._tasks = tasks
        self._notifications = notifications
        self._run_slot = TaskSlot(tasks, "Simulating", Source.SIMULATION)
        self._save_tasks: list[Task] = []
        self._submitted_inputs: object = None
        self.settings = settings
        self.is_continuous = False

    @property
    def active_task(self) -> Task | None:
        """The running simulation, or else the earliest unfinished save."""
        saves = (task for task in self._save_tasks if task.is_active)
        return self._run_slot.active_task or next(saves, None)

    @property
    def _inputs(self) -> object:
        """Everything that determines the event. The output options do not."""
        settings = replace(self.settings, output="", overwrite=False, parquet=False)
        return self._document.revision, settings

    def reset(self, settings: SimulationSettings) -> None:
        self.settings = settings
        self.is_continuous = False

    def update_settings(self, **changes: Any) -> None:
        self.settings = replace(self.settings, **changes)

    def update_track(self, **changes: Any) -> None:
        """Change the track. A new `particle` resets `charge`; a `kinetic_energy` resets `beta`."""
        if "particle" in changes:
            changes = {"charge": None} | changes
        if changes.get("kinetic_energy") is not None:
            changes = {"beta": 1.0} | changes
        self.update_settings(track=replace(self.settings.track, **changes))

    def set_continuous(self, is_continuous: bool) -> None:
        self.is_continuous = is_continuous

    def run(self, *, restart_playback: bool = True) -> None:
        """Simulate and display an event. This cancels an unfinished `run`, but not a `save`."""
        document = self._document
        inputs = self._inputs

        def show_event(event: Event) -> None:
            entry = EventEntry(event, is_unsaved=True, inputs=inputs)
            self._events.show_event(entry, format_summary(event.summary))
            if restart_playback:
                self._player.restart()

        self._submitted_inputs = inputs
        self._notifications.begin_operation(Source.SIMULATION)
        self._run_slot.start(
            partial(
                _simulate_event, self.settings, document.geometry, document.backend, save=False
            ),
            show_event,
            error_prefix="Nothing was simulated.\n",
        )

    def save(self) -> None:
        """Queue a simulation of the current geometry that writes its event to `settings.output`."""
        document = self._document
        inputs = self._inputs
        open_count = self._document.open_count
        directory = self.settings.output_directory

        def show_event(event: Event) -> None:
            status = f"{format_summary(event.summary)}. Saved in {directory}"
            if document.open_count != open_count:  # the event belongs to another detector
                self._notifications.show_result(status, Source.EVENT_SAVE)
                return
            self._events.show_event(EventEntry(event, str(directory), inputs=inputs), status)
            self._player.restart()

        self._run_slot.cancel()
        self._submitted_inputs = inputs
        self._notifications.begin_operation(Source.EVENT_SAVE)
        task = self._tasks.start(
            f"Saving the event in {directory.name}",
            partial(_simulate_event, self.settings, document.geometry, document.backend, save=True),
            show_event,
            source=Source.EVENT_SAVE,
            error_prefix=f"The event was not saved in {directory}.\n",
            writes_file=True,
        )
        self._save_tasks = [*(other for other in self._save_tasks if other.is_active), task]

    def run_source_file(self, path: Path) -> None:
        """Simulate the gensteps or photons in the .npy file at `path`."""
        is_gensteps = read_npy(path).shape[1:] == LAYOUTS["genstep"]
        self.update_settings(source="Gensteps" if is_gensteps else "Photons", file=str(path))
        self.run()

    def run_if_changed(self) -> None:
        """In continuous mode, run again once the inputs have changed.

        An active run finishes first, so that events keep appearing while the source is dragged.
        """
        if not self.is_continuous or self.settings.source == "Geant4" or self.active_task:
            return
        if self._inputs != self._submitted_inputs:
            self.run(restart_playback=self._events.event is None)
