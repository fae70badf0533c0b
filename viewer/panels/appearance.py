"""The Appearance panel: shading and projection options, screenshots, and volume styles."""

from pathlib import Path
from typing import get_args

from imgui_bundle import imgui

from ...engine.inspection import edits
from ...engine.rendering.view import Shade, Style
from ..app import navigation
from ..app.state import AppState
from ..display.progressive import Display
from ..widgets.basic import draw_buttons, draw_row, draw_tooltip, em, input_number
from .base import Panel

CHECKBOX_LABELS = {
    "edges": "Edges",
    "occlusion": "Ambient occlusion",
    "gizmo": "Axis gizmo",
    "overlaps": "Highlight overlaps",
}


def _format_style(style: Style) -> str:
    parts = (
        {None: None, True: "shown", False: "hidden"}[style.visible],
        style.colour,
        None if style.opacity is None else f"opacity {style.opacity:g}",
    )
    return ", ".join(filter(None, parts))


def _shorten_glob(glob: str) -> str:
    return glob.removesuffix("/**").rpartition("/")[2]


class AppearancePanel(Panel):
    title = "Appearance"

    def __init__(self, app: AppState, display: Display) -> None:
        super().__init__(app, display)
        self._screenshot_size: tuple[int, int] | None = None  # None for the viewport's size
        self._path_text = ""

    def draw(self) -> None:
        self._draw_options()
        self._draw_screenshot()
        if self.app.events.event:
            self._draw_event_options()
        self._draw_styles()

    def _draw_options(self) -> None:
        view = self.viewport.view
        shades = get_args(Shade)
        for shade in shades:
            if imgui.radio_button(shade.title(), view.shade == shade):
                self.viewport.update_view(shade=shade)
            if shade != shades[-1]:
                imgui.same_line()
        for index, (field, label) in enumerate(CHECKBOX_LABELS.items()):
            if index % 2:
                imgui.same_line(em(9.5))
            if imgui.checkbox(label, getattr(view, field))[0]:
                self.viewport.update_view(**{field: not getattr(view, field)})
        if imgui.checkbox("Orthographic", view.ortho is not None)[0]:
            self.viewport.set_view(navigation.toggle_projection(view))
        imgui.same_line(em(9.5))
        is_changed, is_light = imgui.checkbox("Light background", view.background == "light")
        if is_changed:
            self.viewport.update_view(background="light" if is_light else "dark")
        if not view.ortho and (fov := input_number("Field of view", view.fov, 5)) is not None:
            self.viewport.update_view(fov=fov)

    def _draw_screenshot(self) -> None:
        imgui.separator_text("Screenshot")
        width, height = self.viewport.view.size
        imgui.set_next_item_width(em(8))
        is_changed, size = imgui.input_int2(
            "##size", list(self._screenshot_size or (width, height))
        )
        if is_changed:
            self._screenshot_size = size[0], size[1]
        imgui.same_line()
        if factor := draw_buttons({"Viewport": 1, "x2": 2, "x4": 4}):
            self._screenshot_size = (factor * width, factor * height) if factor > 1 else None
        imgui.set_next_item_width(-em(4.6))
        _, self._path_text = imgui.input_text_with_hint(
            "##file", "Default: rayloupe-NNN.png", self._path_text
        )
        path_text = self._path_text.strip()
        path = Path(path_text).expanduser() if path_text else None
        imgui.same_line()
        if imgui.button("Replace" if path and path.exists() else "Save"):
            self.app.screenshots.save(self._screenshot_size, path)
        draw_tooltip("A PNG stores its view. Drop it on the window to restore that view")

    def _draw_event_options(self) -> None:
        time = self.viewport.view.time
        imgui.separator_text("Event")
        self.app.events.set_visible(imgui.checkbox("Show event", self.app.events.is_visible)[1])
        imgui.same_line(em(9.5))
        if imgui.checkbox("All times", time is None)[0]:
            self.viewport.update_view(time=0.0 if time is None else None)
        elif time is not None and (new_time := input_number("Up to, ns", time, 1)) is not None:
            self.viewport.update_view(time=new_time)

    def _draw_styles(self) -> None:
        view = self.viewport.view
        if view == edits.reset_appearance(view):
            return
        imgui.separator_text("Volume overrides: click to remove")
        rules = [
            (field, glob) for field in ("hide", "show", "isolate") for glob in getattr(view, field)
        ]
        for index, (field, glob) in enumerate(rules):
            if draw_row(f"rule {index}", field, detail=_shorten_glob(glob)):
                remaining_globs = [other for other in getattr(view, field) if other != glob]
                self.viewport.update_view(**{field: remaining_globs})
            draw_tooltip(glob)
        for index, style in enumerate(view.styles):
            if draw_row(index, _format_style(style), detail=_shorten_glob(style.glob)):
                self.viewport.update_view(styles=view.styles[:index] + view.styles[index + 1 :])
            draw_tooltip(style.glob)
        if imgui.button("Remove all overrides"):
            self.viewport.set_view(edits.reset_appearance(view))
