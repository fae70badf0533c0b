"""The Details panel: the selected volume's properties, and the label under the cursor."""

import numpy as np
from imgui_bundle import imgui, implot

from ...engine.core.arrays import Array
from ...engine.inspection.details import Details, SolidDetails, describe, get_spectra
from ..app.state import AppState
from ..display.progressive import Display
from ..widgets.appearance_editor import AppearanceEditor
from ..widgets.basic import (
    DEFAULT_OPEN,
    WARNING_COLOUR,
    draw_hint,
    draw_property,
    draw_row,
    draw_text,
    draw_wrapped_text,
    em,
    iterate_visible_rows,
)
from ..widgets.viewport_overlay import ViewportOverlay
from .base import Panel

OPERANDS_PER_PAGE = 20  # of a Boolean solid
MAX_LINEAR_RATIO = 1e3  # a larger ratio of maximum to minimum selects a logarithmic axis
MAX_MARKED_POINTS = 29  # a longer spectrum is plotted without markers

Curve = tuple[str, Array, Array]  # name, wavelengths in nm, values


def _format_numbers(values: Array | tuple[float, ...]) -> str:
    return ",  ".join(f"{round(float(value), 9):z.10g}" for value in values)


def _draw_transform(matrix: Array) -> None:
    draw_property("Position", f"{_format_numbers(matrix[:, 3])} mm")
    if not np.array_equal(matrix[:, :3], np.eye(3)):
        draw_property("Rotation", "\n".join(_format_numbers(row) for row in matrix[:, :3].round(6)))


def _list_curves(details: Details) -> list[Curve]:
    """Return the spectra of the material and its surfaces, with RINDEX first."""
    curves = [(name, *spectrum) for name, spectrum in details.spectra.items()]
    for surface in details.surfaces:
        spectra = get_spectra(surface.properties).items()
        curves += [(f"{name} of {surface.name}", *spectrum) for name, spectrum in spectra]
    return sorted(curves, key=lambda curve: curve[0] != "RINDEX")


def _plot_spectrum(wavelengths: Array, values: Array) -> None:
    if implot.begin_plot("##spectrum", (-1, em(10)), implot.Flags_.canvas_only):
        implot.setup_axes("nm", "", implot.AxisFlags_.auto_fit, implot.AxisFlags_.auto_fit)
        if len(values) and 0 < MAX_LINEAR_RATIO * values.min() < values.max():
            implot.setup_axis_scale(implot.ImAxis_.y1, implot.Scale_.log10)
        style = implot.Spec(line_color=WARNING_COLOUR, line_weight=em(0.12), marker_size=em(0.15))
        points = np.ascontiguousarray(wavelengths), np.ascontiguousarray(values)
        implot.plot_line("##line", *points, spec=style)
        if len(values) <= MAX_MARKED_POINTS:
            implot.plot_scatter("##line", *points, spec=style)
        implot.end_plot()


class DetailsPanel(Panel):
    title = "Details"

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._appearance = AppearanceEditor(app.document, app.viewport)
        self._details: Details | None = None
        self._curves: list[Curve] = []
        self._plotted_name = ""
        self._page_starts: dict[str, int] = {}  # by the solid's name

    def draw_overlay(self, overlay: ViewportOverlay) -> None:
        if not overlay.cursor or self.viewport.is_in_flight:
            return
        if label := self.app.picker.get_label(overlay.cursor):
            x, y = overlay.to_screen(overlay.cursor)
            overlay.draw_text_box((x + em(), y + em()), label)

    def on_geometry_changed(self, *, is_reload: bool) -> None:
        self._details = None

    def draw(self) -> None:
        if not (selection := self.viewport.selection):
            draw_hint("Click a volume in the viewport or the tree. Double-click to fly to it.")
            draw_hint(
                "Drag to orbit, right-drag to pan, and scroll to zoom. F1 lists all shortcuts."
            )
            return
        if not (self._details and self._details.id == selection.id):
            self._details = describe(self.document.geometry, selection.id)
            self._curves = _list_curves(self._details)
            self._page_starts = {}
        details = self._details
        draw_wrapped_text(details.name)
        self._appearance.draw(selection)
        imgui.separator()
        material = details.material
        density = f", {material.density:.5g} g/cm³" if material.density is not None else ""
        draw_property("Material", material.name + density)
        draw_property("Path", details.path)
        draw_property("Copy number", str(details.copy))
        draw_property("Placed at", details.source)
        has_optics = self._curves or details.constants or details.surfaces
        if has_optics and imgui.collapsing_header("Optical properties", DEFAULT_OPEN):
            self._draw_optics(details)
        if imgui.collapsing_header("Volume and solid", DEFAULT_OPEN):
            draw_property("Volume", details.volume)
            draw_property("Defined at", details.volume_source)
            draw_property("Copies", f"{details.copies:,}")
            draw_property("Daughters", f"{details.daughters:,}")
            self._draw_solid(details.solid)
            draw_hint("Lengths are in mm, and angles in radians")
        if imgui.collapsing_header("Transform", DEFAULT_OPEN):
            for frame, matrix in (("world", details.matrix), ("mother", details.local_matrix)):
                imgui.separator_text(f"In the {frame}")
                _draw_transform(matrix)

    def _draw_spectra(self) -> None:
        matches = (curve for curve in self._curves if curve[0] == self._plotted_name)
        plotted_name, wavelengths, values = next(matches, self._curves[0])
        draw_wrapped_text(plotted_name)
        _plot_spectrum(wavelengths, values)
        if len(self._curves) > 1:
            for index, (name, _, _) in enumerate(self._curves):
                if draw_row(index, name, name == plotted_name):
                    self._plotted_name = name

    def _draw_optics(self, details: Details) -> None:
        if self._curves:
            self._draw_spectra()
        for name, value in details.constants.items():
            draw_property(name, f"{value:.6g}")
        for surface in details.surfaces:
            draw_property(
                "Surface", f"{surface.name}: {surface.model}, {surface.finish}, {surface.type}"
            )
        draw_hint("Values are in mm, ns and MeV")

    def _draw_solid(self, solid: SolidDetails) -> None:
        draw_property("Solid", f"{solid.name} ({solid.kind})")
        draw_property("Defined at", solid.source)
        for name, value in solid.parameters.items():
            draw_property(name, _format_numbers((value,)))
        if solid.triangles:
            draw_property("Triangles", f"{solid.triangles:,}")
        for title, rows in (("Rows", solid.rows), ("Sections", solid.sections)):
            if rows and imgui.tree_node(f"{title} ({len(rows):,})###{title}"):
                for index in iterate_visible_rows(len(rows)):
                    draw_text(_format_numbers(rows[index]))
                imgui.tree_pop()
        self._draw_operands(solid)

    def _draw_operands(self, solid: SolidDetails) -> None:
        page_start = self._page_starts.get(solid.name, 0)
        count = len(solid.operands)
        if count > OPERANDS_PER_PAGE:
            _, page_start = imgui.input_int(
                f"of {count:,}###first", page_start + 1, OPERANDS_PER_PAGE
            )
            page_start = self._page_starts[solid.name] = min(max(page_start, 1), count) - 1
        page = solid.operands[page_start : page_start + OPERANDS_PER_PAGE]
        for number, operand in enumerate(page, page_start + 1):
            if imgui.tree_node(f"Operand {number}: {operand.kind}"):
                self._draw_solid(operand)
                _draw_transform(operand.matrix)
                imgui.tree_pop()
