"""The Sections panel: cutting planes, a box, a wedge and the 2D slice."""

from dataclasses import replace

import numpy as np
from imgui_bundle import imgui

from ...engine.core.arrays import Array, to_vector
from ...engine.rendering.camera import Camera, get_view_height, normalize_vector
from ...engine.rendering.sections import normalize_plane
from ...engine.rendering.view import AXES, Box, Cut, Wedge
from ..app import navigation, sections
from ..app.commands import Command
from ..app.state import AppState
from ..display.progressive import Display
from ..widgets.basic import draw_axis_buttons, draw_hint, em, input_number, input_vector
from ..widgets.section_handles import (
    draw_box_handles,
    draw_plane_handles,
    draw_wedge_handles,
    replace_cut,
)
from ..widgets.viewport_overlay import ViewportOverlay
from .base import Panel

STEP_FRACTION = 0.01  # of the view's height, per press of + or -
NEW_BOX_HALF_SIZE = 0.2  # as a fraction of the view's height


class SectionsPanel(Panel):
    title = "Sections"

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._was_orthographic = False

    def get_commands(self) -> list[Command]:
        return [Command("View", "Toggle the 2D slice", "v", self._toggle_slice)]

    def _get_centre(self) -> Array:
        """Return the position of a new section: the selection's centre, or the look-at point."""
        selection = self.viewport.selection
        if selection and not self.viewport.view.slice:
            return np.asarray(np.mean(self.document.geometry.get_world_bounds(selection), axis=0))
        return np.array(self.viewport.view.look)

    def _get_step(self) -> float:
        """Return the increment of a position field in mm, with one significant digit."""
        return float(f"{STEP_FRACTION * get_view_height(self.viewport.view):.0e}")

    def _toggle_slice(self) -> None:
        view = self.viewport.view
        if not view.slice:
            self._was_orthographic = view.ortho is not None
            self._show_slice(None)
            return
        view = view.but(slice=False)
        keeps_projection = self._was_orthographic or not view.ortho
        self.viewport.set_view(view if keeps_projection else navigation.toggle_projection(view))

    def _show_slice(self, axis: int | None) -> None:
        view = self.viewport.view
        self.viewport.set_view(
            sections.create_slice_view(
                view, sections.get_facing_axis(view, axis), self._get_centre()
            )
        )

    def draw(self) -> None:
        if imgui.checkbox("2D slice", self.viewport.view.slice)[0]:
            self._toggle_slice()
        if self.viewport.view.slice:
            self._draw_slice()
            return
        self._draw_planes()
        self._draw_box(self.viewport.view.box)
        self._draw_wedge(self.viewport.view.wedge)

    def _draw_slice(self) -> None:
        if (axis := draw_axis_buttons("Across")) is not None:
            self._show_slice(axis)
        view = self.viewport.view
        forward = Camera.from_view(self.viewport.view).forward
        normal = forward * np.sign(forward[np.argmax(np.abs(forward))])
        offset = float(normal @ view.look)
        if (new_offset := input_number("Position, mm", offset, self._get_step())) is not None:
            self.viewport.set_view(navigation.translate_view(view, (new_offset - offset) * normal))
        if imgui.checkbox("Axes, scale and legend", view.axes)[0]:
            self.viewport.update_view(axes=not view.axes)
        draw_hint("Drag to pan, and scroll to zoom. Picking and measuring also work in a slice.")

    def _draw_planes(self) -> None:
        view = self.viewport.view
        imgui.separator_text("Planes")
        if (axis := draw_axis_buttons("Add")) is not None:
            self._add_plane(sections.get_facing_axis(view, axis))
        imgui.same_line()
        if imgui.button("Add facing"):
            self._add_plane(-Camera.from_view(view).forward)
        for index, cut in enumerate(self.viewport.view.cuts or ()):
            imgui.push_id(index)
            self._draw_plane(index, cut)
            imgui.pop_id()

    def _add_plane(self, normal: Array) -> None:
        cut = sections.create_plane(normal, self._get_centre())
        self.viewport.update_view(cuts=(*(self.viewport.view.cuts or ()), cut))

    def _draw_plane(self, index: int, cut: Cut) -> None:
        normal, distance = normalize_plane(cut)
        if new_normal := input_vector("Normal", to_vector(cut[:3])):
            look = np.array(self.viewport.view.look)
            pivot = look + (distance - normal @ look) * normal
            length = float(np.linalg.norm(new_normal))
            offset = (
                length * float(normalize_vector(np.array(new_normal)) @ pivot) if length else 0.0
            )
            replace_cut(self.viewport, index, (*new_normal, offset))
        if (new_distance := input_number("##offset", distance, self._get_step())) is not None:
            replace_cut(self.viewport, index, (*to_vector(normal), new_distance))
        imgui.same_line()
        if imgui.button("Flip"):
            replace_cut(self.viewport, index, (*to_vector(0.0 - normal), -distance))
        imgui.same_line()
        if imgui.button("\uf1f8##remove"):
            replace_cut(self.viewport, index)

    def _create_box(self) -> Box:
        half_size = NEW_BOX_HALF_SIZE * get_view_height(self.viewport.view)
        return Box(
            to_vector(self._get_centre() - half_size), to_vector(self._get_centre() + half_size)
        )

    def _draw_box(self, box: Box | None) -> None:
        imgui.separator()
        if imgui.checkbox("Box", box is not None)[0]:
            self.viewport.update_view(box=None if box else self._create_box())
        elif box:
            imgui.same_line(em(6))
            if imgui.checkbox("Remove the inside", box.remove)[0]:
                self.viewport.update_view(box=replace(box, remove=not box.remove))
            if low := input_vector("Low, mm", box.low):
                self.viewport.update_view(box=replace(box, low=low))
            if high := input_vector("High, mm", box.high):
                self.viewport.update_view(box=replace(box, high=high))

    def _draw_wedge(self, wedge: Wedge | None) -> None:
        view = self.viewport.view
        imgui.separator()
        if imgui.checkbox("Wedge", wedge is not None)[0]:
            up_axis = AXES[int(np.argmax(np.abs(np.array(view.up))))]
            self.viewport.update_view(
                wedge=None
                if wedge
                else sections.create_facing_wedge(view, up_axis, self._get_centre())
            )
        elif wedge:
            for axis in AXES:
                imgui.same_line()
                if imgui.radio_button(axis, wedge.axis == axis):
                    self.viewport.update_view(
                        wedge=sections.create_facing_wedge(view, axis, np.array(wedge.centre))
                    )
            if (start := input_number("From, degrees", wedge.start, 5)) is not None:
                self.viewport.update_view(wedge=replace(wedge, start=start))
            if (span := input_number("Span, degrees", wedge.span, 5)) is not None:
                self.viewport.update_view(wedge=replace(wedge, span=span))
            if centre := input_vector("Centre, mm", wedge.centre):
                self.viewport.update_view(wedge=replace(wedge, centre=centre))

    def draw_overlay(self, overlay: ViewportOverlay) -> None:
        view = self.viewport.view
        if not self.is_visible or view.slice or self.app.ui.tool:
            return
        for index, cut in enumerate(view.cuts or ()):
            draw_plane_handles(self.viewport, overlay, index, cut)
        if view.box:
            draw_box_handles(self.viewport, overlay, view.box)
        if view.wedge:
            draw_wedge_handles(self.viewport, overlay, view.wedge)
