"""Runs the overlap check, and holds the overlaps that the Overlaps panel lists."""

from collections.abc import Callable
from functools import partial

from ... import engine
from ...engine import Overlap, OverlapReport
from ...engine.overlap_check.check import DEFAULT_TOLERANCE
from ..export.overlap_views import create_overlap_bookmarks, create_overlap_view
from .document import GeometryDocument, check_no_omitted_volumes
from .notifications import Notifications
from .tasks import Task, TaskRunner, TaskSlot
from .view_controller import ViewController

EFFORTS = (1, 8, 64)


class OverlapController:
    """Runs the check on request, and repeats it after each reload against the last report."""

    def __init__(
        self,
        document: GeometryDocument,
        viewport: ViewController,
        tasks: TaskRunner,
        notifications: Notifications,
    ) -> None:
        self._document = document
        self._viewport = viewport
        self._notifications = notifications
        self._check_slot = TaskSlot(tasks, "Checking overlaps")
        self._checks_on_reload = False
        self.tolerance = DEFAULT_TOLERANCE  # mm
        self.effort = EFFORTS[0]
        self.report: OverlapReport | None = None  # of the last completed check
        self.has_baseline = False  # whether `report` was compared with an earlier one
        self.overlaps: list[Overlap] = []  # partial during a check, and after `stop`
        self.is_sorted = False
        self.selected_overlap: Overlap | None = None

    @property
    def active_task(self) -> Task | None:
        return self._check_slot.active_task

    def set_tolerance(self, tolerance: float) -> None:
        self.tolerance = max(tolerance, 0.0)

    def set_effort(self, effort: int) -> None:
        self.effort = effort

    def start(self, baseline: OverlapReport | None = None) -> None:
        self._checks_on_reload = True
        check_no_omitted_volumes(self._document.geometry)
        find_overlaps = partial(
            engine.overlaps,
            self._document.geometry,
            tolerance=self.tolerance,
            effort=self.effort,
            baseline=baseline,
            backend=self._document.backend,
        )

        def run_check(task: Task) -> OverlapReport:
            def report_progress(fraction: float, get_overlaps: Callable[[], list[Overlap]]) -> None:
                task.report_progress(fraction)
                task.post(partial(self._set_overlaps, get_overlaps()))

            return find_overlaps(progress=report_progress)

        def show_report(report: OverlapReport) -> None:
            self.report = report
            self.has_baseline = baseline is not None
            self._set_overlaps(report.overlaps)
            self._notifications.show_status(report.verdict)

        self.report = baseline
        self.has_baseline = False
        self._set_overlaps([])
        self._check_slot.start(run_check, show_report)

    def stop(self) -> None:
        """Cancel any check, and discard the report. The overlaps found so far stay listed."""
        self._check_slot.cancel()
        self._checks_on_reload = self.has_baseline = False
        self.report = None

    def sort_overlaps(self, key: Callable[[Overlap], float | str], *, descending: bool) -> None:
        self.overlaps.sort(key=key, reverse=descending)
        self.is_sorted = True

    def go_to_overlap(self, overlap: Overlap) -> None:
        self.selected_overlap = overlap
        view = self._viewport.view
        self._viewport.resolve_and_fly_to(
            create_overlap_view(overlap).but(
                background=view.background, edges=view.edges, gizmo=view.gizmo
            )
        )

    def save_bookmarks(self) -> None:
        bookmarks = self._document.bookmarks
        bookmarks.add(*create_overlap_bookmarks(self.overlaps), replace=True)
        self._notifications.show_status(
            f"Bookmarked {len(self.overlaps):,} overlaps in {bookmarks.path}"
        )

    def on_geometry_changed(self, is_reload: bool) -> None:
        if is_reload and self._checks_on_reload:
            self.start(baseline=self.report)
        else:
            self.stop()
            self._set_overlaps([])

    def _set_overlaps(self, overlaps: list[Overlap]) -> None:
        self.overlaps = list(overlaps)
        self.is_sorted = False
