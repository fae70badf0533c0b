"""Edits the visibility, colour and opacity of a volume, its copies or its material."""

from collections.abc import Callable

from imgui_bundle import imgui

from ...engine import PlacedVolume, View
from ...engine.inspection import edits
from ..app.document import GeometryDocument
from ..app.names import get_material_name
from ..app.selection import VolumeActions
from ..app.view_controller import ViewController
from .basic import draw_buttons, em
from .theme import parse_colour

SCOPES = ("This copy", "This copy and descendants", "Every copy", "Same material")


class AppearanceEditor:
    def __init__(self, document: GeometryDocument, viewport: ViewController) -> None:
        self.document = document
        self.viewport = viewport
        self._scope_index = 0
        self._actions = VolumeActions(document, viewport)

    def _get_glob(self, placed: PlacedVolume) -> str:
        """Return the glob that selects `placed` with the current scope."""
        geometry = self.document.geometry
        volume = geometry.volumes[placed.volume]
        return (
            edits.get_copy_glob(placed.path),
            edits.subtree_glob(placed.path),
            edits.get_volume_glob(volume.name),
            edits.material_glob(get_material_name(geometry, placed.volume)),
        )[self._scope_index]

    def draw(self, placed: PlacedVolume) -> None:
        camera_actions = {
            "Go to": self._actions.go_to_volume,
            "Cut through": self._actions.cut_through_volume,
            "Slice through": self._actions.slice_through_volume,
        }
        if camera_action := draw_buttons(camera_actions):
            camera_action(placed)
        imgui.set_next_item_width(em(14))
        _, self._scope_index = imgui.combo("Apply to", self._scope_index, list(SCOPES))
        view_edits: dict[str, Callable[[View, str], View]] = {
            "Hide": edits.hide_volumes,
            "Show": edits.show_volumes,
            "Isolate": edits.isolated,
            "Reset": edits.remove_style,
        }
        if edit_view := draw_buttons(view_edits):
            self.viewport.set_view(edit_view(self.viewport.view, self._get_glob(placed)))
        self._draw_colour_and_opacity(placed)

    def _draw_colour_and_opacity(self, placed: PlacedVolume) -> None:
        appearance = self.document.renderer.get_appearance(self.viewport.view, placed.id)
        swatch_only = imgui.ColorEditFlags_.no_inputs
        is_changed, colour = imgui.color_edit3(
            "##colour", list(parse_colour(appearance.colour)[:3]), swatch_only
        )
        if is_changed:
            hex_colour = (
                "#" + bytes(round(255 * min(max(channel, 0), 1)) for channel in colour).hex()
            )
            self.viewport.set_view(
                edits.styled(self.viewport.view, self._get_glob(placed), colour=hex_colour)
            )
        imgui.same_line()
        imgui.set_next_item_width(em(12.05))
        slider_flags = imgui.SliderFlags_.always_clamp
        is_changed, opacity = imgui.slider_float(
            "Opacity", appearance.opacity, 0, 1, "%.2f", slider_flags
        )
        if is_changed:
            self.viewport.set_view(
                edits.styled(self.viewport.view, self._get_glob(placed), opacity=round(opacity, 2))
            )
