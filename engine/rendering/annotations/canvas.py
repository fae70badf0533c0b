"""A canvas for the opaque rectangles that annotate an image, and helpers for their labels."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...core.arrays import Array
from ..palette import THEMES


@dataclass(frozen=True, eq=False)
class AnnotationImage:
    left: int  # pixels from the top left corner of the annotated image
    top: int
    rgba: Array  # (H, W, 4) uint8


@lru_cache(8)
def load_font(size: int) -> Any:
    return ImageFont.load_default(size)


class AnnotationCanvas:
    """An annotation being drawn. Coordinates are in pixels, and `em` is the font size."""

    def __init__(self, width: float, height: float, em: int, background: str) -> None:
        theme = THEMES[background]
        size = math.ceil(width), math.ceil(height)
        self.em = em
        self.foreground = theme.annotation_foreground
        self.image = Image.new("RGBA", size, theme.annotation_background)
        self.draw = ImageDraw.Draw(self.image)

    def draw_text(
        self, x: float, y: float, text: str, anchor: str, colour: str | None = None
    ) -> None:
        position = round(x), round(y)
        self.draw.text(position, text, colour or self.foreground, load_font(self.em), anchor)

    def draw_line(self, *coordinates: float, colour: str | None = None, weight: float = 1) -> None:
        width = max(1, round(weight * self.em / 13))
        self.draw.line(coordinates, colour or self.foreground, width)

    def to_image(self, left: float, top: float) -> AnnotationImage:
        return AnnotationImage(round(left), round(top), np.asarray(self.image))


def round_tick_step(min_step: float) -> float:
    """Return the smallest 1, 2 or 5 times a power of ten that is at least `min_step`."""
    power = 10.0 ** math.floor(math.log10(min_step))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= min_step)


def format_tick(value: float, step: float) -> str:
    """Format `value` with enough decimals to resolve `step`."""
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    return f"{round(value, decimals) + 0.0:.{decimals}f}"  # adding 0.0 turns -0.0 into 0.0


def to_ascii_label(text: str, max_length: int) -> str:
    """Escape `text` to ASCII, as the font requires, and truncate its start to fit `max_length`."""
    text = ascii(text)[1:-1]
    return text if len(text) <= max_length else "..." + text[3 - max_length :]
