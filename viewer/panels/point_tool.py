"""A tool that collects points clicked in the viewport."""

from collections.abc import Callable

from ...engine.inspection.pixel_pick import Pick
from ..app.commands import Command
from ..app.navigation import Pixel
from ..app.ui_state import Tool
from ..widgets.basic import draw_toggle, draw_tooltip
from ..widgets.viewport_overlay import ACCENT_COLOUR, ViewportOverlay
from .base import Panel

ENDPOINT_PROMPTS = ("the start point", "the end point")


class PointTool:
    """Collects one pick per prompt, passes them to `on_complete`, and then starts again."""

    def __init__(
        self,
        panel: Panel,
        name: str,
        key: str,
        prompts: tuple[str, ...],
        on_complete: Callable[..., None],
    ) -> None:
        self._panel = panel
        self.app = panel.app
        self._name = name
        self._key = key
        self._prompts = prompts
        self._on_complete = on_complete
        self._picks: list[Pick] = []

    @property
    def _is_active(self) -> bool:
        return self.app.ui.is_tool_active(self._name)

    def _prompt_next_point(self) -> None:
        hint = f"{self._name}: click {self._prompts[len(self._picks)]}. Esc to finish"
        self.app.ui.activate_tool(Tool(self._name, hint, self._on_click))

    def _toggle_active(self) -> None:
        if self._is_active:
            self.app.ui.deactivate_tool()
            return
        self._picks = []
        self._prompt_next_point()
        self._panel.request_focus()

    def _on_click(self, pixel: Pixel) -> None:
        pick = self.app.picker.pick_volume(pixel)
        if pick is None:
            return
        picks = [*self._picks, pick]
        is_complete = len(picks) == len(self._prompts)
        self._picks = [] if is_complete else picks
        self._prompt_next_point()
        if is_complete:
            self._on_complete(*picks)

    def create_command(self, title: str) -> Command:
        return Command("Tools", title, self._key, self._toggle_active)

    def draw_button(self) -> None:
        if draw_toggle(self._name, self._is_active):
            self._toggle_active()
        draw_tooltip(f"Key {self._key.upper()}")

    def draw_overlay(self, overlay: ViewportOverlay) -> None:
        for pick in self._picks if self._is_active else ():
            overlay.draw_point(pick.point)
            if overlay.cursor:
                overlay.draw_list.add_line(
                    overlay.to_screen(overlay.project(pick.point)),
                    overlay.to_screen(overlay.cursor),
                    ACCENT_COLOUR,
                )
