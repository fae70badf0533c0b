"""The Losses panel: ranks where the photons ended, and colours the volumes by that."""

from imgui_bundle import imgui

from ...engine.core.table import Table
from ...engine.events.losses import LOSS_KEYS, tabulate_losses
from ...engine.events.steps import FLAG_DESCRIPTIONS
from ...engine.inspection.edits import get_volume_glob, isolated, material_glob
from ..app.event_results import EventResult
from ..app.loss_colours import LossColours
from ..app.state import AppState
from ..display.progressive import Display
from ..widgets.basic import (
    draw_combo,
    draw_hint,
    draw_row,
    draw_text,
    draw_tooltip,
    iterate_visible_rows,
)
from ..widgets.viewport_overlay import ViewportOverlay
from .base import Panel

GROUPINGS = {
    "Volume": ("fate", "volume"),
    "Material": ("fate", "material"),
    "Surface": ("fate", "surface"),
    "Fate": ("fate",),
    "All": LOSS_KEYS,
}


class LossesPanel(Panel):
    title = "Losses"

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._grouping = "Volume"
        self._table = EventResult[Table](app.tasks, "Ranking the losses")
        self._colours = LossColours(app.viewport, app.events)

    def draw(self) -> None:
        event = self.app.events.event
        if not (event and "losses" in event.summary):
            draw_hint("There is no event with a loss budget.")
            if imgui.button("Simulate with losses"):
                self.app.simulation.update_settings(losses=True)
                self.app.simulation.run()
            return
        self._grouping = draw_combo("Group by", self._grouping, GROUPINGS) or self._grouping
        is_changed, is_enabled = imgui.checkbox("Colour the volumes", self._colours.is_enabled)
        draw_tooltip(
            "By the photons that each absorbed or detected: red for the most, blue for 1/10,000 "
            "of that, and grey for none"
        )
        if is_changed:
            self._colours.set_enabled(is_enabled)
        keys = GROUPINGS[self._grouping]
        self._table.compute_if_changed(
            event, keys, lambda: tabulate_losses(event.summary["losses"], keys)
        )
        if self._table.value:
            self._draw_table(self._table.value)

    def draw_overlay(self, overlay: ViewportOverlay) -> None:
        self._colours.update()

    def _draw_table(self, table: Table) -> None:
        keys = [key for key in LOSS_KEYS if key in table.columns]
        flags = imgui.TableFlags_.scroll_x | imgui.TableFlags_.scroll_y | imgui.TableFlags_.row_bg
        if not imgui.begin_table(f"losses by {keys}", 1 + len(keys), flags):
            return
        for index in iterate_visible_rows(len(table)):
            (row,) = table.select_rows(slice(index, index + 1)).to_rows()
            imgui.table_next_column()
            self._draw_row_selector(index, row.get("volume"), row.get("material"))
            description = FLAG_DESCRIPTIONS.get(row["fate"], row["fate"])
            draw_tooltip(
                f"{description}: {row['count']:,} photons, "
                f"{100 * row['fraction']:.4g} \N{PLUS-MINUS SIGN} {100 * row['error']:.2g}%"
            )
            imgui.same_line(0, 0)
            draw_text(f"{100 * row['fraction']:.3g}%")
            for key in keys:
                imgui.table_next_column()
                draw_text(row[key] or "-")
        imgui.end_table()

    def _draw_row_selector(self, index: int, volume: str | None, material: str | None) -> None:
        """A click isolates the row's volume or material, and a second click ends that."""
        view = self.viewport.view
        glob = get_volume_glob(volume) if volume else material and material_glob(material)
        is_isolated = view.isolate == (glob,)
        if draw_row(index, "", is_isolated) and glob:
            self.viewport.set_view(isolated(view) if is_isolated else isolated(view, glob))
