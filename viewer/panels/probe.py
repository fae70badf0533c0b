"""The Probe panel: lists the volumes along a line."""

import numpy as np
from imgui_bundle import imgui

from ...engine.core.arrays import to_vector
from ...engine.geometry.globs import strip_pointer_suffixes
from ...engine.inspection.pixel_pick import Pick
from ...engine.navigation.ray_probe import ProbeSegment
from ...engine.rendering.camera import normalize_vector
from ..app.commands import Command
from ..app.state import AppState
from ..display.progressive import Display
from ..widgets.basic import (
    draw_hint,
    draw_row,
    draw_text,
    draw_tooltip,
    em,
    input_vector,
    iterate_visible_rows,
    sanitize_text,
)
from ..widgets.viewport_overlay import TEXT_COLOUR, ViewportOverlay
from .base import Panel
from .point_tool import ENDPOINT_PROMPTS, PointTool

LINE_COLOUR = imgui.IM_COL32(110, 220, 200, 255)
MAX_BOUNDARY_MARKERS = 60
COLUMNS = {"Thickness, mm": 6.2, "Material": 7.0, "Volume": 10.0, "From, mm": 6.5}  # widths in em


def _format_cells(segment: ProbeSegment) -> tuple[str, ...]:
    material = strip_pointer_suffixes(segment.material) or "(outside)"
    volume = strip_pointer_suffixes(segment.volume) or "(outside)"
    return f"{segment.thickness:.4f}", material, volume, f"{segment.start:.4f}"


class ProbePanel(Panel):
    title = "Probe"

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._probe = app.probe
        self._tools = (
            PointTool(self, "Line of sight", "l", ("a point on the line",), self._probe_through),
            PointTool(self, "Two points", "y", ENDPOINT_PROMPTS, self._probe_between),
        )

    def get_commands(self) -> list[Command]:
        titles = "Probe a line of sight", "Probe between two points"
        return [tool.create_command(title) for tool, title in zip(self._tools, titles, strict=True)]

    def draw(self) -> None:
        probe = self._probe
        for tool in self._tools:
            tool.draw_button()
            imgui.same_line()
        if imgui.button("Clear"):
            probe.clear()
        if not probe.endpoints:
            draw_hint("Lists the thickness of every volume along a line, including hidden ones.")
            return
        imgui.same_line()
        if imgui.button("Copy"):
            lines = ("\t".join(cells) for cells in (COLUMNS, *map(_format_cells, probe.segments)))
            imgui.set_clipboard_text(sanitize_text("\n".join(lines)))
        start, end = probe.endpoints
        if new_start := input_vector("From, mm", start):
            probe.probe_between(new_start, end)
        if new_end := input_vector("To, mm", end):
            probe.probe_between(start, new_end)
        self._draw_table()

    def draw_overlay(self, overlay: ViewportOverlay) -> None:
        probe = self._probe
        for tool in self._tools:
            tool.draw_overlay(overlay)
        if not probe.endpoints:
            return
        start, end = map(np.array, probe.endpoints)
        direction = normalize_vector(end - start)
        overlay.draw_line((start, end), LINE_COLOUR)
        if len(probe.segments) <= MAX_BOUNDARY_MARKERS:
            for segment in probe.segments:
                overlay.draw_point(start + segment.end * direction, LINE_COLOUR, 0.14)
        if selected := probe.selected_segment:
            points = [start + distance * direction for distance in (selected.start, selected.end)]
            overlay.draw_line(points, TEXT_COLOUR, 0.3)

    def _probe_through(self, pick: Pick) -> None:
        self._probe.probe_line_of_sight(pick.point)

    def _probe_between(self, start: Pick, end: Pick) -> None:
        self._probe.probe_between(to_vector(start.point), to_vector(end.point))

    def _draw_table(self) -> None:
        flags = imgui.TableFlags_
        table_flags = flags.scroll_x | flags.scroll_y | flags.resizable
        if not imgui.begin_table("layers", len(COLUMNS), table_flags):
            return
        imgui.table_setup_scroll_freeze(0, 1)
        for name, width in COLUMNS.items():
            imgui.table_setup_column(name, imgui.TableColumnFlags_.width_fixed, em(width))
        imgui.table_headers_row()
        for index in iterate_visible_rows(len(self._probe.segments)):
            segment = self._probe.segments[index]
            thickness, *other_cells = _format_cells(segment)
            imgui.table_next_column()
            if draw_row(index, thickness, segment is self._probe.selected_segment):
                self._probe.select_segment(segment)
            draw_tooltip(f"{segment.volume}\n{segment.material}")
            for cell in other_cells:
                imgui.table_next_column()
                draw_text(cell)
        imgui.end_table()
