"""The Measure panel: distances between points, and gaps along a surface normal."""

from imgui_bundle import imgui

from ...engine.core.arrays import to_vector
from ...engine.inspection.measurement import Gap, gap
from ...engine.inspection.pixel_pick import Pick
from ..app.commands import Command
from ..app.measurements import Measurement
from ..app.state import AppState
from ..app.tasks import TaskSlot
from ..display.progressive import Display
from ..units import format_exact_length
from ..widgets.basic import draw_hint, draw_property
from ..widgets.viewport_overlay import ViewportOverlay
from .base import Panel
from .point_tool import ENDPOINT_PROMPTS, PointTool


class MeasurePanel(Panel):
    title = "Measure"

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._gap_slot = TaskSlot(app.tasks, "Measuring")
        self._tools = (
            PointTool(self, "Distance", "r", ENDPOINT_PROMPTS, self._add_distance),
            PointTool(self, "Gap", "n", ("a face, or a gap in a slice",), self._measure_gap),
        )

    def get_commands(self) -> list[Command]:
        titles = "Measure a distance", "Measure a gap"
        return [tool.create_command(title) for tool, title in zip(self._tools, titles, strict=True)]

    def _add_measurement(self, measurement: Measurement) -> None:
        self.document.add_measurement(measurement)
        self.app.notifications.show_status(str(measurement))

    def _add_distance(self, start: Pick, end: Pick) -> None:
        self._add_measurement(Measurement("Distance", to_vector(start.point), to_vector(end.point)))

    def _measure_gap(self, pick: Pick) -> None:
        geometry = self.document.geometry
        backend = self.document.backend

        def add_gap(result: Gap | None) -> None:
            if result is None:
                self.app.notifications.show_error(
                    "No gap was found: the normal at that point hits no other surface."
                )
            else:
                description = f"Gap of {result.material}"
                self._add_measurement(
                    Measurement(description, to_vector(result.start), to_vector(result.end))
                )

        self._gap_slot.start(lambda _: gap(geometry, pick, backend=backend), add_gap)

    def draw(self) -> None:
        measurements = self.document.measurements
        for tool in self._tools:
            tool.draw_button()
            imgui.same_line()
        if imgui.button("Clear"):
            self.document.clear_measurements()
        if not measurements:
            draw_hint("Distance: click two points.")
            draw_hint(
                "Gap: click a face, to measure along its normal to the next surface. "
                "On a cut or a slice, click a volume to measure its thickness."
            )
        for measurement in reversed(measurements):
            imgui.separator()
            draw_property(format_exact_length(measurement.length), measurement.label)
            for name, point in (
                ("From", measurement.start),
                ("To", measurement.end),
                ("Offset", measurement.displacement),
            ):
                draw_property(name, ",  ".join(f"{coordinate:z.4f}" for coordinate in point))

    def draw_overlay(self, overlay: ViewportOverlay) -> None:
        for tool in self._tools:
            tool.draw_overlay(overlay)
        for measurement in self.document.measurements:
            if not (overlay.is_visible(measurement.start) and overlay.is_visible(measurement.end)):
                continue
            overlay.draw_line((measurement.start, measurement.end))
            overlay.draw_point(measurement.start)
            overlay.draw_point(measurement.end)
            overlay.draw_label(
                measurement.end,
                format_exact_length(measurement.length)
                + (", stale" if measurement.is_stale else ""),
            )
