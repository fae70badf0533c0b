"""The Map panel: opens a grid, or computes a light map or a score."""

from imgui_bundle import imgui

from ...engine.core.arrays import to_vector
from ...engine.grids.light_map import PROBABILITY
from ...engine.inspection.grid_sample import GridSample
from ..app.map_settings import MAP_QUANTITIES
from ..app.simulation_settings import parse_path
from ..app.state import AppState
from ..app.ui_state import MAP_PANEL
from ..display.progressive import Display
from ..widgets.basic import DEFAULT_OPEN, draw_hint, draw_row, draw_tooltip, em
from ..widgets.fields import FieldEditor
from ..widgets.grid_style_editor import GridStyleEditor
from ..widgets.viewport_overlay import ViewportOverlay
from .base import Panel


def _format_sample(sample: GridSample) -> str:
    error = "" if sample.error is None else f" ± {float(f'{sample.error:.2g}'):g}"
    position = ", ".join(f"{coordinate:z.5g}" for coordinate in sample.point.round(6))
    return f"{sample.value:.6g}{error} {sample.unit}".rstrip() + f"\nat {position} mm"


class MapPanel(Panel):
    title = MAP_PANEL

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._maps = maps = app.maps
        self._fields = FieldEditor(
            lambda name: getattr(maps.settings, name),
            lambda name, value: maps.update_settings(**{name: value}),
        )
        self._style_editor = GridStyleEditor(self.viewport, maps.set_grid_field)
        self._path_text = ""
        if self.viewport.view.grid and app.ui.are_panels_visible:
            self.request_focus()

    def draw(self) -> None:
        self._draw_open_controls()
        self._draw_run_controls()
        if self.viewport.view.grid and imgui.collapsing_header("Drawing", DEFAULT_OPEN):
            self._style_editor.draw()
            self._draw_save_controls()
        if imgui.collapsing_header("Settings", DEFAULT_OPEN):
            self._draw_settings()

    def draw_overlay(self, overlay: ViewportOverlay) -> None:
        cursor = None if self.viewport.is_in_flight else overlay.cursor
        if cursor and (sample := self.app.picker.read_grid_value(cursor)):
            x, y = overlay.to_screen(cursor)
            overlay.draw_text_box((x + em(), y), _format_sample(sample), (0, 1))

    def _draw_open_controls(self) -> None:
        imgui.set_next_item_width(-em(4))
        is_entered, self._path_text = imgui.input_text_with_hint(
            "##grid",
            "Open F.h5 or F.npy",
            self._path_text,
            imgui.InputTextFlags_.enter_returns_true,
        )
        draw_tooltip("A light map, a score or any 3-D array. You can also drop one on the window")
        if is_entered:
            self._maps.open_grid(parse_path(self._path_text.strip(), "the grid's file"))
        imgui.same_line()
        imgui.begin_disabled(self.viewport.view.grid is None)
        if imgui.button("Close"):
            self._maps.show_grid(None)
        imgui.end_disabled()
        if self._maps.has_unsaved_map and draw_row("computed", "Computed map", detail="not saved"):
            self._maps.show_computed_map()
        event = self.app.events.event
        for name, grid in event.scores.items() if event else ():
            if draw_row(name, grid.quantity, detail="in this event"):
                self._maps.show_grid(grid)

    def _draw_save_controls(self) -> None:
        if imgui.button("Save"):
            self._maps.save()
        imgui.same_line()
        self._fields.edit_text("##output", "output", "F.h5, F.npy or a directory", 8)
        imgui.same_line()
        self._fields.edit_flag("Overwrite", "overwrite")

    def _draw_run_controls(self) -> None:
        if task := self._maps.active_task:
            if imgui.button("Stop##map"):
                self._maps.stop()
            imgui.same_line()
            imgui.progress_bar(task.progress or 0.0)
        else:
            if imgui.button("Start"):
                self._maps.start(self.app.simulation.settings)
            imgui.same_line()
            self._fields.edit_combo("##quantity", "quantity", MAP_QUANTITIES, 15)

    def _draw_settings(self) -> None:
        fields = self._fields
        if self._maps.settings.quantity == PROBABILITY:
            fields.edit_count("Photons per voxel", "photons", "Accepts notation such as 1e4")
            fields.edit_globs(
                "Born in", "born_in", "The emitting volumes, by default scintillators"
            )
            fields.edit_number("Wavelength, nm", "wavelength")
            draw_tooltip("0 for each material's emission spectrum")
            fields.edit_flag("Keep each sensor's map", "per_sensor")
            draw_tooltip("The map then fills in voxel by voxel; sensors are available at the end")
            draw_hint("The seed, sensors and physics come from the Simulate panel.")
        else:
            fields.edit_count("Events", "events", "The number of events to sum")
            draw_hint("Each event uses the source of the Simulate panel.")
        fields.edit_vector("Voxels", "voxels")
        fields.edit_flag("Everywhere", "covers_everything")
        draw_tooltip("Cover all emitting volumes or, for a score, the whole detector")
        if selection := self.viewport.selection:
            imgui.same_line()
            if imgui.button("Fit the selection"):
                low, high = map(to_vector, self.document.geometry.get_world_bounds(selection))
                self._maps.update_settings(box=(low, high), covers_everything=False)
        if not self._maps.settings.covers_everything:
            fields.edit_corners("box")
