"""The Overlaps panel: runs the overlap check, and lists its results."""

from collections.abc import Callable

from imgui_bundle import imgui

from ...engine import Overlap, OverlapReport
from ..app.commands import Command
from ..app.overlap_controller import EFFORTS
from ..app.state import AppState
from ..display.progressive import Display
from ..export.overlap_views import format_caption
from ..units import format_length
from ..widgets.basic import (
    DEFAULT_OPEN,
    WARNING_COLOUR,
    draw_hint,
    draw_row,
    draw_text,
    draw_tooltip,
    draw_wrapped_text,
    em,
    iterate_visible_rows,
    use_text_colour,
)
from .base import Panel

COLUMNS: dict[str, Callable[[Overlap], float | str]] = {  # the sort key of each column
    "Depth": lambda overlap: overlap.depth_mm,
    "Volumes": format_caption,
    "Copies": lambda overlap: overlap.copies,
}


class OverlapsPanel(Panel):
    title = "Overlaps"

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._controller = app.overlaps

    def get_commands(self) -> list[Command]:
        return [Command("Tools", "Check for overlaps", "k", self._start_check)]

    def draw(self) -> None:
        controller = self._controller
        self._draw_controls()
        if task := controller.active_task:
            imgui.progress_bar(task.progress or 0.0)
        elif controller.report:
            self._draw_summary(controller.report)
        elif controller.overlaps:
            draw_hint("The check was stopped, so this list may be incomplete.")
        else:
            draw_hint("Finds siblings that intersect, and daughters that protrude.")
        if controller.overlaps:
            self._draw_table()

    def _start_check(self) -> None:
        self.request_focus()
        self._controller.start()

    def _draw_controls(self) -> None:
        controller = self._controller
        if controller.active_task:
            if imgui.button("Stop"):
                controller.stop()
        elif imgui.button("Check"):
            self._start_check()
        imgui.same_line()
        imgui.set_next_item_width(em(5))
        _, tolerance = imgui.input_double("##Tolerance", controller.tolerance, format="%g mm")
        controller.set_tolerance(tolerance)
        draw_tooltip("Tolerance: only deeper overlaps are listed")
        imgui.same_line()
        imgui.set_next_item_width(em(5.5))
        labels = [f"effort {effort}" for effort in EFFORTS]
        _, effort_index = imgui.combo("##Effort", EFFORTS.index(controller.effort), labels)
        controller.set_effort(EFFORTS[effort_index])
        if controller.overlaps:
            imgui.same_line()
            if imgui.button("Save"):
                controller.save_bookmarks()
            draw_tooltip("Save a bookmark for each overlap")

    def _draw_summary(self, report: OverlapReport) -> None:
        draw_wrapped_text(report.verdict)
        draw_tooltip(str(report.search))
        if report.fixed and imgui.collapsing_header("Fixed", DEFAULT_OPEN):
            for index in iterate_visible_rows(len(report.fixed)):
                overlap = report.fixed[index]
                draw_text(f"{format_length(overlap.depth_mm)}  {format_caption(overlap)}")
        if report.warnings and imgui.collapsing_header("Warnings"):
            for warning in report.warnings:
                draw_hint(warning)

    def _draw_table(self) -> None:
        flags = imgui.TableFlags_.sortable | imgui.TableFlags_.scroll_y | imgui.TableFlags_.row_bg
        height = max(imgui.get_content_region_avail().y, em(8))
        if not imgui.begin_table("findings", len(COLUMNS), flags, (0, height)):
            return
        self._draw_header()
        self._sort_if_needed()
        overlaps = self._controller.overlaps
        for index in iterate_visible_rows(len(overlaps)):
            self._draw_row(index, overlaps[index])
        imgui.end_table()

    def _draw_header(self) -> None:
        flags = imgui.TableColumnFlags_
        numeric_flags = flags.width_fixed | flags.prefer_sort_descending
        imgui.table_setup_column("Depth", numeric_flags | flags.default_sort, em(4))
        imgui.table_setup_column("Volumes", flags.width_stretch)
        imgui.table_setup_column("Copies", numeric_flags, em(3.6))
        imgui.table_setup_scroll_freeze(0, 1)
        imgui.table_next_row(imgui.TableRowFlags_.headers)
        for title in COLUMNS:
            imgui.table_next_column()
            imgui.table_header(title)

    def _sort_if_needed(self) -> None:
        sort_specs = imgui.table_get_sort_specs()
        if sort_specs and (sort_specs.specs_dirty or not self._controller.is_sorted):
            column = sort_specs.get_specs(0)
            key = list(COLUMNS.values())[column.column_index]
            descending = column.get_sort_direction() == imgui.SortDirection.descending
            self._controller.sort_overlaps(key, descending=descending)
            sort_specs.specs_dirty = False

    def _draw_row(self, index: int, overlap: Overlap) -> None:
        controller = self._controller
        imgui.table_next_column()
        if draw_row(index, format_length(overlap.depth_mm), overlap == controller.selected_overlap):
            controller.go_to_overlap(overlap)
        draw_tooltip(f"{overlap.a}\n{overlap.b}")
        imgui.table_next_column()
        if controller.has_baseline and overlap.status != "known":
            with use_text_colour(WARNING_COLOUR):
                draw_text(overlap.status)
            imgui.same_line()
        draw_text(format_caption(overlap))
        imgui.table_next_column()
        draw_text(f"{overlap.copies:,}")
