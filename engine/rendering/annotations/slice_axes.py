"""The axes and the scale bar of a slice."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ...core.arrays import Array
from ..camera import Camera
from ..view import View
from .canvas import AnnotationCanvas, format_tick, load_font, round_tick_step

RULER_THICKNESS = 3  # em


@dataclass(frozen=True)
class Ruler:
    """One axis of a slice."""

    title: str
    ticks: tuple[tuple[float, str], ...]  # offset in pixels from the image centre, and label


def _find_parallel_axis(direction: Array) -> int | None:
    axis = int(np.argmax(np.abs(direction)))
    return axis if np.abs(np.delete(direction, axis)).max() < 1e-9 else None


def create_ruler(camera: Camera, direction: Array, pixel_count: int, em: int) -> Ruler:
    """Return a ruler of the world coordinate along `direction`.

    If no world axis is parallel to `direction`, it measures the distance from the image centre.
    """
    axis = _find_parallel_axis(direction)
    if axis is None:
        components = ", ".join(format_tick(component, 1e-3) for component in direction)
        name = f"from the centre along {components}"
        centre = 0.0
        pixels_per_mm = 1 / camera.pixel
    else:
        name = "xyz"[axis]
        centre = float(camera.unproject_pixel(0, 0, camera.focus)[axis])
        pixels_per_mm = float(direction[axis]) / camera.pixel
    half_length = camera.pixel * pixel_count / 2
    longest_label = format_tick(-abs(centre) - half_length, 50 * camera.pixel)
    step = round_tick_step(camera.pixel * em * max(5, 0.6 * len(longest_label) + 2))
    first, last = (
        math.ceil((centre - half_length) / step),
        math.floor((centre + half_length) / step),
    )
    values = (multiple * step for multiple in range(first, last + 1))
    ticks = tuple(((value - centre) * pixels_per_mm, format_tick(value, step)) for value in values)
    return Ruler(f"{name} (mm)", ticks)


def draw_ruler(
    ruler: Ruler, length: int, em: int, background: str, *, is_vertical: bool
) -> AnnotationCanvas:
    """Draw the ruler for the bottom edge or, if `is_vertical`, for the left edge."""
    thickness = RULER_THICKNESS * em
    canvas = AnnotationCanvas(length, thickness, em, background)

    def get_y(inset: float) -> float:
        # A vertical ruler is drawn horizontally and then rotated, so its ticks are at the bottom.
        return thickness - 1 - inset * em if is_vertical else inset * em

    canvas.draw_line(thickness - 1, get_y(0), length, get_y(0))
    for offset, label in ruler.ticks:
        x = length / 2 + offset
        if thickness <= x < length:
            canvas.draw_line(x, get_y(0), x, get_y(0.35))
            if x + load_font(em).getlength(label) / 2 < length:
                canvas.draw_text(x, get_y(1.0), label, "mm")
    canvas.draw_text((length + thickness) / 2, get_y(2.2), ruler.title, "mm")
    if is_vertical:
        canvas.image = canvas.image.transpose(Image.Transpose.ROTATE_90)
    return canvas


def _format_slice_position(camera: Camera) -> str:
    centre = camera.unproject_pixel(0, 0, camera.focus)
    coordinates = [format_tick(x, 1e-6).rstrip("0").rstrip(".") for x in centre]
    normal_axis = _find_parallel_axis(camera.forward)
    if normal_axis is not None and _find_parallel_axis(camera.up) is not None:
        return f"{'xyz'[normal_axis]} = {coordinates[normal_axis]}"
    return f"centre {', '.join(coordinates)}"


def draw_scale_bar(camera: Camera, view: View, em: int) -> AnnotationCanvas:
    """Draw a bar of a round length, followed by the position of the slice."""
    length = round_tick_step(camera.pixel * view.size[0] / 12)
    text = f"{format_tick(length, length)} mm     {_format_slice_position(camera)} mm"
    bar_width = length / camera.pixel
    width = bar_width + load_font(em).getlength(text) + 1.6 * em
    canvas = AnnotationCanvas(width, 1.8 * em, em, view.background)
    left = round(0.5 * em)
    right = left + round(bar_width) - 1
    canvas.draw.rectangle((left, 0.75 * em, right, 1.05 * em), canvas.foreground)
    canvas.draw_text(bar_width + em, 0.9 * em, text, "lm")
    return canvas
