"""The Photon panel: selects a recorded photon, and lists its steps."""

from imgui_bundle import imgui

from ...engine import Geometry
from ...engine.events.steps import FINAL_FLAGS, FLAG_DESCRIPTIONS, Step, steps_of
from ...engine.events.tracks import Tracks
from ...engine.geometry.globs import strip_pointer_suffixes
from ..app.commands import Command
from ..app.names import get_name_and_material
from ..app.navigation import Pixel
from ..app.state import AppState
from ..app.tasks import TaskSlot
from ..app.ui_state import Tool
from ..display.progressive import Display
from ..widgets.basic import (
    draw_hint,
    draw_text,
    draw_toggle,
    draw_tooltip,
    draw_wrapped_text,
    em,
)
from ..widgets.viewport_overlay import ViewportOverlay
from .base import Panel
from .event import NO_EVENT_HINT

PICK_TOOL = "Pick a photon"


def _format_volume(geometry: Geometry, placement_id: int) -> str:
    if placement_id < 0:
        return "outside the world"
    name, material = get_name_and_material(geometry, placement_id)
    return f"{name} ({material})"


def _format_location(geometry: Geometry, step: Step) -> str:
    inside = _format_volume(geometry, step.inside)
    if step.beyond is None:
        return f"in {inside}"
    surface = f", surface {strip_pointer_suffixes(step.surface)}" if step.surface else ""
    return f"from {inside} at {_format_volume(geometry, step.beyond)}{surface}"


def _locate_steps(geometry: Geometry, tracks: Tracks, photon: int) -> list[tuple[Step, str]]:
    return [(step, _format_location(geometry, step)) for step in steps_of(geometry, tracks, photon)]


class PhotonPanel(Panel):
    title = "Photon"

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._steps_slot = TaskSlot(app.tasks, "Locating the photon's steps")
        self._steps_key: tuple[Geometry, Tracks, int] | None = None
        self._steps: list[tuple[Step, str]] = []

    def get_commands(self) -> list[Command]:
        return [Command("Tools", PICK_TOOL, "z", self._toggle_pick_tool)]

    def on_geometry_changed(self, *, is_reload: bool) -> None:
        self._steps_key = None

    def _toggle_pick_tool(self) -> None:
        hint = f"{PICK_TOOL}: click a track or a point. Esc to finish"
        if self.app.ui.is_tool_active(PICK_TOOL):
            self.app.ui.deactivate_tool()
        else:
            self.app.ui.activate_tool(Tool(PICK_TOOL, hint, self._pick_photon))
        self.request_focus()

    def _pick_photon(self, pixel: Pixel) -> None:
        self.viewport.update_view(photon=self.display.pick_photon(pixel))
        self.request_focus()

    def _set_steps(self, steps: list[tuple[Step, str]]) -> None:
        self._steps = steps

    def _get_steps(self) -> list[tuple[Step, str]]:
        """Return the selected photon's steps and their locations, once a task has found them."""
        geometry = self.document.geometry
        tracks = self.app.player.tracks
        photon = self.viewport.view.photon
        if photon is None or not tracks:
            return []
        if self._steps_key != (geometry, tracks, photon):
            self._steps_key = geometry, tracks, photon
            self._steps = []
            self._steps_slot.start(
                lambda _: _locate_steps(geometry, tracks, photon), self._set_steps
            )
        return self._steps

    def draw(self) -> None:
        if not (tracks := self.app.player.tracks):
            draw_hint(NO_EVENT_HINT)
            return
        if draw_toggle("Pick", self.app.ui.is_tool_active(PICK_TOOL)):
            self._toggle_pick_tool()
        draw_tooltip("Key Z")
        imgui.same_line()
        if imgui.button("Previous##photon"):
            self.app.history_filter.select_adjacent_photon(-1)
        imgui.same_line()
        if imgui.button("Next##photon"):
            self.app.history_filter.select_adjacent_photon(1)
        imgui.same_line()
        if imgui.button("Deselect"):
            self.viewport.update_view(photon=None)
        if (photon := self.viewport.view.photon) is None:
            draw_hint(
                "Pick a track in the viewport, or select a history and step through its photons."
            )
            return
        if photon < tracks.photon_count:
            draw_text(f"Photon {tracks.photon_indices[photon]} (record {photon})")
        else:
            draw_text(f"Record {photon} does not exist")
        steps = self._get_steps()
        for index, (step, location) in enumerate(steps):
            imgui.separator()
            draw_wrapped_text(f"{index}  {step.flag}  {FLAG_DESCRIPTIONS.get(step.flag, '')}")
            imgui.indent(em())
            draw_wrapped_text(location)
            position = ", ".join(f"{coordinate:z.1f}" for coordinate in step.position)
            draw_hint(f"{step.time:.2f} ns, {step.wavelength:.0f} nm, at {position}")
            imgui.unindent(em())
        if steps and steps[-1][0].flag not in FINAL_FLAGS:
            draw_hint("The record ends here.")

    def draw_overlay(self, overlay: ViewportOverlay) -> None:
        if self.app.events.is_visible and (steps := self._get_steps()):
            for index in {0, len(steps) - 1}:
                step, _ = steps[index]
                overlay.draw_label(step.position, f"{index} {step.flag}")
