"""The Scan panel: the detected fraction against one or two parameters."""

from imgui_bundle import imgui, implot

from ...engine import Scan
from ...engine.optics.scans.result import PlotData, format_label, get_short_name
from ..app.state import AppState
from ..app.ui_state import SCAN_PANEL
from ..display.progressive import Display
from ..widgets.basic import draw_hint, draw_text, draw_tooltip, em, iterate_visible_rows
from ..widgets.fields import FieldEditor
from .base import Panel

PARAMETER_HINT = (
    "NAME.PROPERTY=V1,V2,... or NAME.PROPERTY=FIRST:LAST:COUNT. It may also be a GDML constant, or "
    "a field of a torch such as source.z or source.wavelength"
)
PLOT_HEIGHT = 15  # em
FIT_PADDING = (0.1, 0.15)


def _draw_plot(data: PlotData) -> None:
    flags = implot.Flags_.no_title | implot.Flags_.no_legend * (len(data.series) == 1)
    implot.push_style_var(implot.StyleVar_.fit_padding, imgui.ImVec2(*FIT_PADDING))
    if implot.begin_plot("scan", (-1, em(PLOT_HEIGHT)), flags):
        fit = implot.AxisFlags_.auto_fit
        implot.setup_axes(data.axis_label, "Detected fraction", fit, fit)
        implot.setup_legend(implot.Location_.south, implot.LegendFlags_.outside)
        if data.is_logarithmic:
            implot.setup_axis_scale(implot.ImAxis_.x1, implot.Scale_.log10)
        if labels := data.tick_labels:
            implot.setup_axis_ticks(implot.ImAxis_.x1, list(map(float, range(len(labels)))), labels)
        for index, (label, x, y, error) in enumerate(data.series):
            item = f"{label}##{index}"
            if not labels:
                implot.plot_line(item, x, y)
            implot.plot_scatter(item, x, y)
            implot.plot_error_bars(item, x, y, error)
        implot.end_plot()
    implot.pop_style_var()


def _draw_table(result: Scan) -> None:
    keys = result.summary["parameters"]
    columns = list(result.columns.values())[: len(keys)]
    if not imgui.begin_table("points", len(keys) + 1, imgui.TableFlags_.row_bg):
        return
    for heading in (*map(get_short_name, keys), "Detected, %"):
        imgui.table_next_column()
        draw_hint(heading)
    for row in iterate_visible_rows(len(result)):
        fraction, error = (100 * result[name][row] for name in ("detected_fraction", "error"))
        cells = [format_label(column[row]) for column in columns]
        for text in (*cells, f"{fraction:.4g} \N{PLUS-MINUS SIGN} {error:.2g}"):
            imgui.table_next_column()
            draw_text(text)
    imgui.end_table()


class ScanPanel(Panel):
    title = SCAN_PANEL

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._scans = scans = app.scans
        self._fields = FieldEditor(
            lambda name: getattr(scans.settings, name),
            lambda name, value: scans.update_settings(**{name: value}),
        )
        self._plotted: tuple[Scan, PlotData] | None = None

    def draw(self) -> None:
        self._fields.edit_text("Vary", "first_parameter", PARAMETER_HINT, 17)
        self._fields.edit_text("And", "second_parameter", f"Optional. {PARAMETER_HINT}", 17)
        self._draw_run_controls()
        result = self._scans.result
        if result is None:
            draw_hint("The source, count and physics come from the Simulate panel.")
            return
        if not self._plotted or self._plotted[0] is not result:
            self._plotted = result, result.get_plot_data()
        _draw_plot(self._plotted[1])
        if imgui.button("Save##scan"):
            self._scans.save()
        imgui.same_line()
        self._fields.edit_text(
            "##output", "output", "A table (.csv, .json, .root) or a plot (.png, .pdf, .svg)", 7
        )
        imgui.same_line()
        self._fields.edit_flag("Overwrite##scan", "overwrite")
        _draw_table(result)

    def _draw_run_controls(self) -> None:
        if task := self._scans.active_task:
            if imgui.button("Cancel##scan"):
                task.cancel()
            imgui.same_line()
            imgui.progress_bar(task.progress or 0.0)
            return
        if imgui.button("Start##scan"):
            self._scans.start(self.app.simulation.settings)
        imgui.same_line()
        self._fields.edit_flag("Paired", "paired")
        draw_tooltip("Vary both parameters together, instead of in all combinations")
