"""Edits how the view's grid is drawn."""

from collections.abc import Callable
from typing import Any, get_args

import numpy as np
from imgui_bundle import imgui

from ...engine.core.arrays import to_vector
from ...engine.rendering.grid_channel import GridLayer
from ...engine.rendering.grid_reference import is_saved_grid
from ...engine.rendering.grid_store import grid_store
from ...engine.rendering.grids import (
    ColourScale,
    find_followed_cut,
    get_grid_channel,
    get_isosurface_value,
    get_plane_offset_range,
    get_slice_plane,
)
from ...engine.rendering.view import GridAs
from ..app.view_controller import ViewController
from .basic import draw_axis_buttons, draw_hint, draw_tooltip, draw_wrapped_text, em, input_number
from .fields import FIELD_WIDTH, FieldEditor
from .section_handles import replace_cut

SLIDER_FLAGS = imgui.SliderFlags_.no_round_to_format | imgui.SliderFlags_.always_clamp


def _draw_slider(
    label: str, value: float, low: float, high: float, number_format: str, flags: int = 0
) -> float | None:
    imgui.set_next_item_width(em(13))
    is_moved, new_value = imgui.slider_float(
        label, value, low, high, number_format, SLIDER_FLAGS | flags
    )
    return new_value if is_moved else None


class GridStyleEditor:
    def __init__(self, viewport: ViewController, set_field: Callable[[str, Any], None]) -> None:
        """`set_field` receives the name of a `grid_*` field of View, and its new value."""
        self.viewport = viewport
        self._fields = FieldEditor(lambda name: getattr(viewport.view, name), set_field)

    def draw(self) -> None:
        view = self.viewport.view
        fields = self._fields
        grid = grid_store.get_grid(view.grid or "", view.grid_box)
        suffix = "" if is_saved_grid(view.grid) else ", not saved"
        draw_wrapped_text(f"{grid.quantity}, {'x'.join(map(str, grid.shape))}{suffix}")
        if view.grid_box:
            imgui.push_id("bounds")
            fields.edit_corners("grid_box")
            imgui.pop_id()
        if grid.error is not None:
            fields.edit_combo("Layer", "grid_layer", get_args(GridLayer))
        if "row_starts" in grid.arrays:
            last_index = len(grid.arrays["sensors"]) - 1
            fields.edit_optional_count(
                "Sensor", "grid_sensor", f"From 0 to {last_index:,}; empty for all"
            )
        if not view.draws_grid:
            draw_hint("The grid is drawn only with material shading.")
        elif not view.slice:
            fields.edit_choice("grid_as", get_args(GridAs))
            draw_controls = {
                "slice": self._draw_slice_controls,
                "surface": self._draw_surface_controls,
                "volume": self._draw_volume_controls,
            }
            draw_controls[view.grid_as]()
        self._draw_scale_controls()
        if imgui.button("Go to"):
            unresolved_fields = {
                "eye": None,
                "look": None,
                "ortho": None,
                "target": None,
                "cuts": None,
            }
            self.viewport.resolve_and_fly_to(self.viewport.view.but(**unresolved_fields))
        draw_tooltip("Frame the grid, and cut the detector open there")
        imgui.same_line()
        fields.edit_flag("Cut by sections", "grid_cut")

    def _draw_slice_controls(self) -> None:
        view = self.viewport.view
        grid = get_grid_channel(view).grid
        if (axis := draw_axis_buttons("Across")) is not None:
            normal = np.eye(3)[axis]
            self.viewport.update_view(
                grid_plane=(*normal, sum(get_plane_offset_range(grid, normal)) / 2)
            )
        imgui.same_line()
        if imgui.button("Cut"):
            self.viewport.update_view(grid_plane=None)
        draw_tooltip("Follow the first plane of the Sections panel that intersects the grid")
        normal, distance = get_slice_plane(self.viewport.view)
        min_distance, max_distance = get_plane_offset_range(grid, normal)
        new_distance = _draw_slider("Position", distance, min_distance, max_distance, "%.6g mm")
        draw_tooltip("Ctrl-click to type a position")
        if new_distance is not None:
            plane = (*to_vector(normal), min(max(new_distance, min_distance), max_distance))
            if (index := find_followed_cut(self.viewport.view)) is None:
                self.viewport.update_view(grid_plane=plane)
            else:
                replace_cut(self.viewport, index, plane)
        self._draw_opacity_slider()

    def _draw_surface_controls(self) -> None:
        view = self.viewport.view
        scale = ColourScale.from_view(view)
        value = get_isosurface_value(view)
        level = scale.value_to_level(min(max(value, scale.bottom), scale.top))
        new_level = _draw_slider("##level", level, 0, 1, "", imgui.SliderFlags_.no_input)
        if new_level is not None:
            self.viewport.update_view(grid_level=float(f"{scale.level_to_value(new_level):.6g}"))
        if (new_value := input_number("Level", value, width=FIELD_WIDTH)) is not None:
            self.viewport.update_view(grid_level=new_value)
        self._draw_opacity_slider()

    def _draw_opacity_slider(self) -> None:
        if opacity := _draw_slider("Opacity", self.viewport.view.grid_opacity, 0.01, 1, "%.2f"):
            self.viewport.update_view(grid_opacity=round(opacity, 2))

    def _draw_volume_controls(self) -> None:
        logarithmic = imgui.SliderFlags_.logarithmic
        density = self.viewport.view.grid_density
        if new_density := _draw_slider("Density", density, 0.1, 1000, "%.3g", logarithmic):
            self.viewport.update_view(grid_density=float(f"{new_density:.3g}"))

    def _draw_scale_controls(self) -> None:
        view = self.viewport.view
        fields = self._fields
        if imgui.checkbox("Log", view.grid_log)[0]:
            is_range_valid = view.grid_range is None or view.grid_range[0] > 0
            self.viewport.update_view(
                grid_log=not view.grid_log, grid_range=view.grid_range if is_range_valid else None
            )
        for label, field in (("Smooth", "grid_smooth"), ("Colour bar", "grid_bar")):
            imgui.same_line()
            fields.edit_flag(label, field)
        if imgui.checkbox("Fix the range", view.grid_range is not None)[0]:
            scale = ColourScale.from_view(view)
            self.viewport.update_view(
                grid_range=None if view.grid_range else (scale.bottom, scale.top)
            )
        elif view.grid_range:
            fields.edit_numbers("grid_range", "Minimum", "Maximum")
