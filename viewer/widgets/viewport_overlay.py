"""Lines, labels and handles that imgui draws over the viewport."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from imgui_bundle import imgui

from ...engine import View
from ...engine.core.arrays import Array, Vector
from ...engine.rendering.camera import Camera
from ..app.navigation import Handle, Pixel
from .basic import em, sanitize_text

Point = Array | Vector
ScreenPoint = tuple[float, float]  # in imgui's coordinates

ACCENT_COLOUR = imgui.IM_COL32(255, 196, 64, 255)
TEXT_COLOUR = imgui.IM_COL32(240, 242, 246, 255)
LABEL_BACKGROUND = imgui.IM_COL32(20, 22, 28, 215)
NEAR_PLANE_FRACTION = 1e-3  # as a fraction of the distance from `eye` to `look`


@dataclass(frozen=True)
class ViewportRect:
    """The viewport's rectangle in pixels, from the window's top left corner."""

    left: int
    top: int
    width: int
    height: int

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    def to_pixel(self, x: float, y: float) -> Pixel:
        """Convert window pixels to an offset from the viewport's centre, with y upwards."""
        return x - self.left - self.width / 2, self.top + self.height / 2 - y

    def contains(self, x: float, y: float) -> bool:
        return 0 <= x - self.left < self.width and 0 <= y - self.top < self.height


class ViewportOverlay:
    def __init__(self, view: View, area: ViewportRect, cursor: Pixel | None) -> None:
        self.camera = Camera.from_view(view)
        self.cursor = cursor
        self._is_slice = view.slice
        self.handles: list[Handle] = []
        self.pixels_per_unit = imgui.get_io().display_framebuffer_scale.x  # pixels per imgui unit
        self.left, self.top = area.left / self.pixels_per_unit, area.top / self.pixels_per_unit
        self.right = self.left + area.width / self.pixels_per_unit
        self.bottom = self.top + area.height / self.pixels_per_unit
        self.draw_list = imgui.get_background_draw_list()

    def to_screen(self, pixel: Pixel) -> ScreenPoint:
        x, y = (self.left + self.right) / 2, (self.top + self.bottom) / 2
        return x + pixel[0] / self.pixels_per_unit, y - pixel[1] / self.pixels_per_unit

    def _get_clip_distance(self, point: Point) -> float:
        """Return a value that is positive in front of the near plane, and linear in `point`."""
        camera = self.camera
        if camera.orthographic:
            return 1.0
        return float((point - camera.eye) @ camera.forward - NEAR_PLANE_FRACTION * camera.focus)

    def is_visible(self, point: Point) -> bool:
        """Return False for a point that is more than a pixel from the plane of a slice."""
        camera = self.camera
        depth = (point - camera.eye) @ camera.forward
        return not self._is_slice or bool(abs(depth - camera.focus) <= camera.pixel)

    def project(self, point: Point) -> Pixel:
        camera = self.camera
        offset = point - self.camera.eye
        size = camera.get_pixel_size(offset @ camera.forward)
        return float(offset @ camera.right / size), float(offset @ camera.up / size)

    def draw_line(
        self, points: Iterable[Point], colour: int = ACCENT_COLOUR, width: float = 0.1
    ) -> None:
        """Draw a polyline through world `points`. `width` is in em."""
        for start, end in pairwise(map(np.asarray, points)):
            start_distance = self._get_clip_distance(start)
            end_distance = self._get_clip_distance(end)
            if max(start_distance, end_distance) <= 0:
                continue
            if min(start_distance, end_distance) < 0:
                crossing = start + (end - start) * start_distance / (start_distance - end_distance)
                start, end = (crossing, end) if start_distance < 0 else (start, crossing)
            endpoints = self.to_screen(self.project(start)), self.to_screen(self.project(end))
            self.draw_list.add_line(*endpoints, colour, em(width))

    def draw_point(self, point: Point, colour: int = ACCENT_COLOUR, radius: float = 0.22) -> None:
        if self._get_clip_distance(point) > 0:
            position = self.to_screen(self.project(point))
            self.draw_list.add_circle_filled(position, em(radius + 0.1), LABEL_BACKGROUND)
            self.draw_list.add_circle_filled(position, em(radius), colour)

    def draw_text_box(self, position: ScreenPoint, text: str, anchor: ScreenPoint = (0, 0)) -> None:
        """Draw `text` in a dark box, clamped to the viewport.

        `anchor` is the point of the box that lies at `position`, from (0, 0) to (1, 1).
        """
        text = sanitize_text(text)
        size = imgui.calc_text_size(text)
        padding = em(0.25)
        width, height = size.x + 2 * padding, size.y + 2 * padding
        x = max(min(position[0] - anchor[0] * width, self.right - width), self.left)
        y = max(min(position[1] - anchor[1] * height, self.bottom - height), self.top)
        self.draw_list.add_rect_filled((x, y), (x + width, y + height), LABEL_BACKGROUND, padding)
        self.draw_list.add_text((x + padding, y + padding), TEXT_COLOUR, text)

    def draw_label(self, point: Point, text: str) -> None:
        if self._get_clip_distance(point) > 0:
            x, y = self.to_screen(self.project(point))
            if self.left < x < self.right and self.top < y < self.bottom:
                self.draw_text_box((x + em(0.6), y - em(0.6)), text, (0, 1))

    def add_handle(
        self, point: Point, on_drag: Callable[[Pixel], None], colour: int = ACCENT_COLOUR
    ) -> None:
        """Draw a handle. During a drag, `on_drag` receives each new pixel of its centre."""
        if self._get_clip_distance(point) > 0:
            handle = Handle(self.project(point), em(0.8) * self.pixels_per_unit, on_drag)
            self.handles.append(handle)
            is_hovered = self.cursor is not None and handle.contains(self.cursor)
            self.draw_point(
                point, TEXT_COLOUR if is_hovered else colour, 0.55 if is_hovered else 0.42
            )
