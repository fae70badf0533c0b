"""Constructs the parts of the application, and coordinates changes that span several of them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...bookmarks import view_in_picture
from ...engine import View, load_event
from ...engine.events.event import Event, is_event_directory
from ...engine.geometry.match_graph import warn_unmatched
from ...engine.inspection.edits import missing
from ...engine.live.event_stream import EventStream
from ...engine.rendering.renderer import Renderer
from .document import GeometryDocument, GeometryLoader
from .event_state import EventEntry, EventState
from .file_loader import FileLoader, has_suffix
from .history_filter import HistoryFilter
from .live import LiveController
from .map_controller import MapController, is_grid_file
from .notifications import Notifications, Source
from .overlap_controller import OverlapController
from .override_controller import OverrideController, is_properties_file
from .picker import Picker
from .playback import EventPlayer
from .probe_controller import ProbeController
from .quit_controller import QuitController
from .scan_controller import ScanController
from .screenshots import ImageRenderer, ScreenshotWriter
from .simulation_controller import SimulationController
from .simulation_settings import SimulationSettings
from .tasks import TaskRunner, TaskSlot
from .ui_state import BOOKMARKS_PANEL, OPTICS_PANEL, SIMULATE_PANEL, UiState
from .unsaved_results import UnsavedResultsGuard
from .view_controller import ViewController


class AppState:
    def __init__(
        self,
        document: GeometryDocument,
        view: View,
        render_image: ImageRenderer,
        *,
        event: EventEntry | None = None,
        stream: EventStream | None = None,
        are_panels_visible: bool = True,
        wake: Callable[[], None] = lambda: None,
    ) -> None:
        """`view` must be resolved. Threads call `wake` when `update` has work to do."""
        self.document = document
        self.notifications = notifications = Notifications()
        self.tasks = tasks = TaskRunner(notifications, wake)
        self.ui = ui = UiState(are_panels_visible=are_panels_visible)
        self.viewport = viewport = ViewController(document, tasks, view)
        self.events = events = EventState(notifications, ui, event)
        self.player = EventPlayer(events, viewport, document.backend)
        self.picker = Picker(document, viewport, tasks)
        self.history_filter = HistoryFilter(viewport, self.player, tasks)
        self.overlaps = OverlapController(document, viewport, tasks, notifications)
        self.probe = ProbeController(document, viewport, tasks)
        self.simulation = SimulationController(
            document, events, self.player, tasks, notifications, self._create_default_settings()
        )
        self.maps = MapController(document, viewport, tasks, notifications, ui)
        self.scans = ScanController(document, tasks, notifications)
        self.live = LiveController(document, events, tasks, notifications, wake, stream)
        self.screenshots = ScreenshotWriter(
            document, viewport, events, tasks, notifications, render_image
        )
        guard = UnsavedResultsGuard(ui, events, self.maps)
        self.quit_controller = QuitController(tasks, notifications, ui, guard)
        self.files = FileLoader(
            document, viewport, tasks, notifications, guard, self._install_geometry
        )
        self.overrides = OverrideController(
            document,
            tasks,
            notifications,
            reload_geometry=self.files.reload,
            on_change=self._simulate_overrides,
        )
        self.files.register_format(is_event_directory, self.open_event)
        self.files.register_format(is_grid_file, self.maps.open_grid)
        self.files.register_format(partial(has_suffix, ".png"), self._open_image)
        self.files.register_format(is_properties_file, self._open_properties)
        self.files.register_format(partial(has_suffix, ".json"), self._open_bookmarks)
        self.files.register_format(partial(has_suffix, ".npy"), self._open_source_file)
        self._event_slot = TaskSlot(tasks, "Reading the event")
        self._geometry_listeners: list[Callable[[bool], None]] = [
            self.overlaps.on_geometry_changed,
            self.probe.on_geometry_changed,
            self.scans.on_geometry_changed,
        ]
        if document.omitted_volumes:
            self._report_geometry("Opened")

    def add_geometry_listener(self, listener: Callable[[bool], None]) -> None:
        """Call `listener(is_reload)` after each replacement of the geometry."""
        self._geometry_listeners.append(listener)

    def update(self) -> bool:
        """Process tasks and poll files. Return whether the panels need a redraw."""
        tasks_before = self.tasks.active_tasks
        has_live_update = False
        for step in (
            self.tasks.process,
            self.files.reload_if_changed,
            self.maps.reload_if_changed,
            self.simulation.run_if_changed,
            self.quit_controller.update,
        ):
            with self.notifications.catch_errors():
                step()
        with self.notifications.catch_errors():
            has_live_update = self.live.poll()
        return has_live_update or self.tasks.active_tasks != tasks_before

    def close(self) -> None:
        """Cancel all tasks, close the live stream and release the grids."""
        self.tasks.cancel_all()
        if self.live.stream:
            self.live.stream.close()
        self.maps.release_grids()

    def open_event(self, path: Path) -> None:
        def show_event(event: Event) -> None:
            self.events.show_event(EventEntry(event, str(path.absolute())), f"Opened {path.name}")
            self.events.set_visible(True)

        self._event_slot.start(lambda _: load_event(path), show_event)

    def _open_image(self, path: Path) -> None:
        view = view_in_picture(path)
        self.notifications.show_status(f"Restored the view in {path.name}")
        self.viewport.resolve_and_fly_to(view)

    def _open_bookmarks(self, path: Path) -> None:
        self.document.open_bookmarks(path)
        self.ui.request_panel(BOOKMARKS_PANEL)

    def _open_properties(self, path: Path) -> None:
        self.overrides.add_edits(path)
        self.ui.request_panel(OPTICS_PANEL)

    def _simulate_overrides(self) -> None:
        self.live.on_geometry_changed()
        if not self.live.stream:  # its next event shows the change
            self.simulation.run(restart_playback=self.events.event is None)

    def _open_source_file(self, path: Path) -> None:
        self.simulation.run_source_file(path)
        self.ui.request_panel(SIMULATE_PANEL)

    def _create_default_settings(self) -> SimulationSettings:
        return SimulationSettings.create_muon(self.viewport.view, self.document.backend)

    def _install_geometry(
        self, renderer: Renderer, loader: GeometryLoader, home_view: View | None
    ) -> None:
        is_reload = home_view is None
        # Write tasks continue with the geometry that they were started with.
        cancelled_tasks = self.tasks.cancel_computations()
        reported_sources = Source.SIMULATION, Source.MAP, Source.SCAN, Source.OVERRIDES
        stopped_titles = [task.title for task in cancelled_tasks if task.source in reported_sources]
        self.document.replace_geometry(renderer, loader, is_reload=is_reload)
        self.notifications.clear_noncritical_errors()
        self._report_geometry("Reloaded" if is_reload else "Opened", stopped_titles)
        if home_view is None:
            warn_unmatched(missing(self.document.geometry, self.viewport.view))
        else:
            self.viewport.reset(home_view)
            self.events.clear()
            self.ui.deactivate_tool()
            self.simulation.reset(self._create_default_settings())
            self.maps.reset()
        with self.notifications.catch_errors():
            self.overrides.on_geometry_changed(is_reload)
        self.live.on_geometry_changed()
        for listener in self._geometry_listeners:
            with self.notifications.catch_errors():
                listener(is_reload)

    def _report_geometry(self, verb: str, stopped_titles: list[str] | None = None) -> None:
        parts = [f"{verb} {self.document.file_name}"]
        if stopped_titles:
            parts.append(f"Stopped: {', '.join(stopped_titles)}")
        if omitted := self.document.omitted_volumes:
            parts.append(f"Omitted volumes: {len(omitted):,}, listed in the Volumes panel")
        if warnings := self.document.geometry.model.description.warnings:
            parts.append(f"Warning 1 of {len(warnings)}: {warnings[0]}")
        self.notifications.show_status(". ".join(parts), Source.GEOMETRY)
