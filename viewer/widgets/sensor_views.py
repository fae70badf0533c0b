"""The flat hit map and the sensor table of an event, each with its controls."""

from typing import Any

import numpy as np
from imgui_bundle import imgui

from ...engine.core.arrays import Array
from ...engine.core.table import Table
from ...engine.events.event import Event
from ...engine.optics.hit_map import PROJECTIONS, HitMap, map_hits
from ...engine.optics.sensor_table import tabulate_sensors
from ..app.event_results import EventResult
from ..app.state import AppState
from .basic import (
    draw_combo,
    draw_hint,
    draw_row,
    draw_text,
    draw_tooltip,
    iterate_visible_rows,
)
from .hit_map_plot import HitMapPlot

# The heading and format of each column that is shown, if the table has it.
COLUMNS = {
    "index": ("Index", "{}"),
    "channel": ("Channel", "{}"),
    "hits": ("Hits", "{:,}"),
    "efficiency": ("Efficiency", "{:.3g}"),
    "error": ("Error", "{:.2g}"),
    "first_time": ("First, ns", "{:.2f}"),
    "mean_time": ("Mean, ns", "{:.2f}"),
    "time_spread": ("Spread, ns", "{:.2f}"),
    "x": ("x, mm", "{:.1f}"),
    "y": ("y, mm", "{:.1f}"),
    "z": ("z, mm", "{:.1f}"),
}


class HitMapView:
    def __init__(self, app: AppState) -> None:
        self._document = app.document
        self._projection: Any = "auto"
        self._hit_map = EventResult[HitMap](app.tasks, "Mapping the hits")
        self._plot = HitMapPlot()

    def draw(self, event: Event) -> None:
        if choice := draw_combo("Projection", self._projection, PROJECTIONS, 6):
            self._projection = choice
        draw_tooltip("Along an axis, onto a fitted plane, or by angle")
        projection = self._projection
        geometry = self._document.geometry
        self._hit_map.compute_if_changed(
            event,
            (self._document.revision, projection),
            lambda: map_hits(geometry, event, projection=projection),
        )
        if self._hit_map.value:
            self._plot.draw(self._hit_map.value)
        else:
            draw_hint(self._hit_map.error)


class SensorTableView:
    def __init__(self, app: AppState) -> None:
        self._document = app.document
        self._viewport = app.viewport
        self._by_channel = False
        self._sort_column = "hits"
        self._table = EventResult[Table](app.tasks, "Counting hits by sensor")
        self._order: tuple[Table | None, str, Array] = None, "", np.zeros(0)

    def draw(self, event: Event) -> None:
        _, self._by_channel = imgui.checkbox("By channel", self._by_channel)
        by: Any = "channel" if self._by_channel else "sensor"
        geometry = self._document.geometry
        self._table.compute_if_changed(
            event, (self._document.revision, by), lambda: tabulate_sensors(geometry, event, by=by)
        )
        table = self._table.value
        if not table:
            draw_hint(self._table.error)
            return
        names = [name for name in COLUMNS if name in table.columns]
        if "index" in names and table["channel"].max() < 0:
            names.remove("channel")
        flags = imgui.TableFlags_.scroll_x | imgui.TableFlags_.scroll_y | imgui.TableFlags_.row_bg
        if not imgui.begin_table(f"sensors with {names}", len(names), flags):
            return
        imgui.table_setup_scroll_freeze(1, 1)
        for name in names:
            imgui.table_next_column()
            if imgui.selectable(COLUMNS[name][0], name == self._sort_column)[0]:
                self._sort_column = name
        order = self._get_order(table, self._sort_column if self._sort_column in names else "hits")
        for position in iterate_visible_rows(len(table)):
            self._draw_sensor(table, int(order[position]), names)
        imgui.end_table()

    def _get_order(self, table: Table, name: str) -> Array:
        """Return the row order: descending for hits and efficiency, and otherwise ascending."""
        if self._order[:2] != (table, name):
            sign = -1 if name in ("hits", "efficiency") else 1
            self._order = table, name, np.argsort(sign * table[name], kind="stable")
        return self._order[2]

    def _draw_sensor(self, table: Table, index: int, names: list[str]) -> None:
        (row,) = table.select_rows(slice(index, index + 1)).to_rows()
        path = row.get("path")
        for name in names:
            imgui.table_next_column()
            if name == names[0] and path:
                if draw_row(f"sensor {index}", "", path == self._viewport.view.selected):
                    self._viewport.update_view(selected=path)
                draw_tooltip(path)
                imgui.same_line(0, 0)
            draw_text("-" if row[name] is None else COLUMNS[name][1].format(row[name]))
