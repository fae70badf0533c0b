"""Runs and saves the scan that the Scan panel configures."""

from dataclasses import dataclass, replace
from typing import Any

from ...engine import InputError, Scan, scan
from ...engine.storage.outputs import check_outputs
from ...engine.storage.plot_files import PLOT_SUFFIXES
from .document import GeometryDocument
from .notifications import Notifications, Source
from .simulation_settings import SimulationSettings, parse_path
from .tasks import Task, TaskRunner, TaskSlot


@dataclass(frozen=True, kw_only=True)
class ScanSettings:
    first_parameter: str = ""  # NAME.PROPERTY=V1,V2,...
    second_parameter: str = ""
    paired: bool = False
    output: str = "scan.csv"
    overwrite: bool = False


class ScanController:
    def __init__(
        self, document: GeometryDocument, tasks: TaskRunner, notifications: Notifications
    ) -> None:
        self._document = document
        self._notifications = notifications
        self._slot = TaskSlot(tasks, "Scanning", Source.SCAN)
        self.settings = ScanSettings()
        self.result: Scan | None = None

    @property
    def active_task(self) -> Task | None:
        return self._slot.active_task

    def update_settings(self, **changes: Any) -> None:
        self.settings = replace(self.settings, **changes)

    def on_geometry_changed(self, is_reload: bool) -> None:
        if not is_reload:
            self.settings = ScanSettings()
            self.result = None

    def start(self, simulation: SimulationSettings) -> None:
        """Scan the source, with the physics, that `simulation` describes."""
        settings = self.settings
        geometry = self._document.geometry
        backend = self._document.backend
        texts = settings.first_parameter, settings.second_parameter

        def run_scan(task: Task) -> Scan:
            return scan(
                geometry,
                [text for text in texts if text.strip()],
                paired=settings.paired,
                backend=backend,
                progress=lambda started, total: task.report_progress(started / max(total, 1)),
                **simulation.get_scan_keywords(geometry, backend),
            )

        def show_result(result: Scan) -> None:
            self.result = result
            status = f"Scanned {len(result):,} points in {result.summary['seconds']['total']:.3g} s"
            self._notifications.show_result(status, Source.SCAN)

        self._notifications.begin_operation(Source.SCAN)
        self._slot.start(run_scan, show_result, error_prefix="Nothing was scanned.\n")

    def save(self) -> None:
        """Write the table or the plot, according to the suffix of `settings.output`."""
        path = parse_path(self.settings.output, "the scan's output file")
        check_outputs(path, inputs=[self._document.geometry])
        if path.exists() and not self.settings.overwrite:
            raise InputError(f"{path}: it already exists. Select Overwrite to replace it")
        if self.result is not None:
            (self.result.plot if path.suffix.lower() in PLOT_SUFFIXES else self.result.save)(path)
            self._notifications.show_export(path, Source.SCAN)
