"""The colour bar of a grid."""

import itertools
import math
from functools import lru_cache

import numpy as np
from PIL import Image

from ..grids import ColourScale
from ..palette import get_grid_colours
from .canvas import AnnotationCanvas, load_font, round_tick_step, to_ascii_label

MIN_WIDTH = 24  # em
MARGIN = 1.0  # em
MAX_TITLE_LENGTH = 60
LIMIT_TOLERANCE = 1 + 1e-6  # a limit that is a round number in float32 still gets its tick


def _format_label(value: float, step: float) -> str:
    """Format `value` with enough significant digits to resolve `step`."""
    digits = math.floor(math.log10(abs(value) or step)) - math.floor(math.log10(step) + 1e-9) + 1
    return f"{value + 0.0:.{max(digits, 4)}g}".replace("e-0", "e-").replace("e+0", "e")


def _get_logarithmic_ticks(low: float, high: float, max_count: int) -> list[float]:
    """Return the densest series of round values that has at most `max_count` in the range."""
    exponents = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)

    def get_series(mantissas: tuple[int, ...], stride: int) -> list[float]:
        values = [
            mantissa * 10.0**exponent
            for exponent in exponents
            if exponent % stride == 0
            for mantissa in mantissas
        ]
        return [x for x in values if low / LIMIT_TOLERANCE <= x <= high * LIMIT_TOLERANCE]

    candidates = itertools.chain(
        [get_series((1, 2, 5), 1), get_series((1, 3), 1)],
        (get_series((1,), stride) for stride in itertools.count(1)),
    )
    return next(series for series in candidates if len(series) <= max_count)


def get_ticks(scale: ColourScale, max_count: int) -> list[tuple[float, str]]:
    """Return round values within `scale`, and their labels."""
    low, high = scale.bottom, scale.top
    if scale.logarithmic and high > 8 * low:
        values = _get_logarithmic_ticks(low, high, max_count)
        return [(value, _format_label(value, value)) for value in values]
    step = round_tick_step((high - low) / max_count)
    multiples = range(math.ceil(low / step - 1e-6), math.floor(high / step + 1e-6) + 1)
    values = [multiple * step for multiple in multiples if multiple > 0 or not scale.logarithmic]
    return [(value, _format_label(value, step)) for value in values]


@lru_cache(4)
def draw_colour_bar(
    scale: ColourScale, isovalue: float | None, max_width: int, em: int, background: str
) -> AnnotationCanvas:
    """Draw a bar of at most `max_width` pixels, with a marker at `isovalue` unless it is None.

    An end has an arrowhead if there are values beyond it.
    """
    title = to_ascii_label(scale.title, MAX_TITLE_LENGTH)
    if isovalue is not None:
        title += f" = {isovalue:.4g}"
    font = load_font(em)
    left, top, bottom = round(MARGIN * em), round(1.8 * em), round(2.8 * em)
    width = min(max(MIN_WIDTH * em, math.ceil(font.getlength(title)) + 2 * left), max_width)
    bar_length = width - 2 * left
    canvas = AnnotationCanvas(width, 4.6 * em, em, background)
    canvas.draw_text(left, 0.9 * em, title, "lm")

    colours = get_grid_colours(np.linspace(0, 1, bar_length))
    canvas.image.paste(Image.fromarray(np.tile(colours, (bottom - top, 1, 1))), (left, top))
    arrowheads = (left - 1, -1, colours[0]), (left + bar_length, 1, colours[-1])
    for x, direction, colour in itertools.compress(arrowheads, scale.exceeded):
        apex = x + direction * 0.7 * em, (top + bottom - 1) / 2
        canvas.draw.polygon([(x, top), apex, (x, bottom - 1)], tuple(colour.tolist()))

    def get_x(value: float) -> int:
        return left + round(scale.value_to_level(value) * (bar_length - 1))

    previous_label_end = 0.0
    for value, label in get_ticks(scale, max(2, bar_length // round(3.6 * em))):
        x = get_x(value)
        canvas.draw_line(x, bottom, x, bottom + 0.3 * em)
        label_width = font.getlength(label)
        label_start = min(max(x - label_width / 2, 1), width - label_width - 1)
        if label_start > previous_label_end:
            canvas.draw_text(label_start, 3.8 * em, label, "lm")
            previous_label_end = label_start + label_width + 0.4 * em
    if isovalue is not None and scale.bottom <= isovalue <= scale.top:
        canvas.draw_line(get_x(isovalue), top - 0.2 * em, get_x(isovalue), bottom, weight=2)
    return canvas
