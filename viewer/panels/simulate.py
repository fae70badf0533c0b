"""The Simulate panel: places a light source in the viewport, and runs or saves the simulation."""

from functools import partial

import numpy as np
from imgui_bundle import imgui

from ...engine.core.arrays import Array, to_vector
from ...engine.rendering.camera import Camera
from ..app.commands import Command
from ..app.navigation import Pixel, project_onto_plane
from ..app.simulation_settings import SourceKind
from ..app.state import AppState
from ..app.tasks import TaskSlot
from ..app.ui_state import SIMULATE_PANEL, Tool
from ..display.progressive import Display
from ..widgets.basic import draw_toggle, draw_tooltip, sanitize_text
from ..widgets.simulation_form import SimulationForm
from ..widgets.source_handles import SOURCE_COLOUR, draw_gun_handles, draw_track_handles
from ..widgets.viewport_overlay import ViewportOverlay
from .base import Panel

PLACEMENT_TOOL = "Source"
SURFACE_OFFSET = 1e-5  # from a clicked surface, relative to the coordinates; above float32 rounding


class SimulatePanel(Panel):
    title = SIMULATE_PANEL

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._simulation = app.simulation
        self._form = SimulationForm(app.simulation)
        self._command_slot = TaskSlot(app.tasks, "Preparing the command")
        self._snaps_to_surfaces = True
        self._track_start: Array | None = None  # between the two clicks that place a track

    def get_commands(self) -> list[Command]:
        return [
            Command("Tools", "Simulate", "ctrl+g", self._simulation.run),
            Command("Tools", "Place a torch", "ctrl+t", partial(self._begin_placement, "Torch")),
            Command(
                "Tools", "Draw a charged track", "ctrl+m", partial(self._begin_placement, "Track")
            ),
        ]

    def draw(self) -> None:
        ui = self.app.ui
        self._draw_run_controls()
        self._form.draw_source_choice()
        is_placing = ui.is_tool_active(PLACEMENT_TOOL)
        source = self._simulation.settings.source
        if self._has_position():
            if draw_toggle("Place", is_placing):
                ui.deactivate_tool()
                if not is_placing:
                    self._begin_placement(source)
            draw_tooltip("Click in the viewport. Afterwards, drag the pink handles")
            imgui.same_line()
            _, self._snaps_to_surfaces = imgui.checkbox("On surfaces", self._snaps_to_surfaces)
            draw_tooltip("Otherwise, clicks land on the plane through the look-at point")
        elif is_placing:
            ui.deactivate_tool()
        imgui.begin_child("fields")
        self._form.draw_fields()
        imgui.end_child()

    def draw_overlay(self, overlay: ViewportOverlay) -> None:
        source = self._simulation.settings.source
        if self.app.ui.is_tool_active(PLACEMENT_TOOL):
            if self._track_start is not None:
                overlay.draw_point(self._track_start, SOURCE_COLOUR)
        elif (self.is_visible or self._simulation.is_continuous) and self._has_position():
            draw_handles = draw_track_handles if source == "Track" else draw_gun_handles
            draw_handles(self.viewport.view, overlay, self._simulation)

    def _has_position(self) -> bool:
        settings = self._simulation.settings
        if settings.source == "Torch":
            return "position" in settings.torch_fields
        return settings.source in ("Track", "Geant4")

    def _draw_run_controls(self) -> None:
        simulation = self._simulation
        if imgui.button("Run"):
            simulation.run()
        draw_tooltip("Key Ctrl+G")
        imgui.same_line()
        if imgui.button("Save"):
            simulation.save()
        draw_tooltip(f"Run, and write the event in the directory {simulation.settings.output}")
        imgui.same_line()
        if imgui.button("Copy the command"):
            self._copy_command()
        imgui.begin_disabled(simulation.settings.source == "Geant4")
        simulation.set_continuous(imgui.checkbox("Continuous", simulation.is_continuous)[1])
        imgui.end_disabled()
        draw_tooltip("Run again whenever the source moves, or a field changes")
        if task := simulation.active_task:
            imgui.same_line()
            if imgui.button("Cancel"):
                task.cancel()
            imgui.same_line()
            imgui.progress_bar(-imgui.get_time() if task.progress is None else task.progress)

    def _copy_command(self) -> None:
        document = self.document
        settings = self._simulation.settings
        format_command = partial(settings.format_command, document.geometry, document.backend)

        def copy_to_clipboard(command: str) -> None:
            imgui.set_clipboard_text(sanitize_text(command))
            self.app.notifications.show_status("Copied the command")

        self._command_slot.start(lambda _: format_command(), copy_to_clipboard)

    def _begin_placement(self, source: SourceKind) -> None:
        self._simulation.update_settings(source=source)
        if not self._has_position():
            self._simulation.update_settings(shape="point")
        self._track_start = None
        self._prompt_click("the track's start" if source == "Track" else "the source's position")
        self.request_focus()

    def _prompt_click(self, target: str) -> None:
        hint = f"Click {target}. Esc to stop"
        self.app.ui.activate_tool(Tool(PLACEMENT_TOOL, hint, self._place_source))

    def _place_source(self, pixel: Pixel) -> None:
        view = self.viewport.view
        simulation = self._simulation
        hit = self.app.picker.pick_volume(pixel) if self._snaps_to_surfaces else None
        if hit is None:
            point = project_onto_plane(
                view, np.array(view.look), Camera.from_view(view).forward, pixel
            )
        else:
            offset = SURFACE_OFFSET * max(np.abs(hit.point).max(), 100) * (not hit.on_section)
            point = hit.point + offset * hit.normal
        if simulation.settings.source != "Track":
            simulation.update_settings(position=to_vector(point))
            if hit and not hit.on_section:
                simulation.update_settings(direction=to_vector(hit.normal))
        elif self._track_start is None:
            self._track_start = point
            self._prompt_click("the track's end")
            return
        else:
            simulation.update_track(start=to_vector(self._track_start), end=to_vector(point))
        self._track_start = None
        self.app.ui.deactivate_tool()
        if simulation.settings.source != "Geant4":
            simulation.run()
