"""The legend of the materials in a slice."""

from functools import lru_cache

from .canvas import AnnotationCanvas, load_font, to_ascii_label

MAX_NAME_LENGTH = 28
ROW_HEIGHT = 1.4  # em

Legend = tuple[tuple[str, str], ...]  # (colour, name) pairs, in order of decreasing area


@lru_cache(4)
def draw_legend(legend: Legend, max_rows: int, em: int, background: str) -> AnnotationCanvas:
    if len(legend) > max_rows:
        legend = (*legend[: max_rows - 1], ("", f"and {len(legend) - max_rows + 1} more"))
    names = [to_ascii_label(name, MAX_NAME_LENGTH) for _, name in legend]
    width = max(map(load_font(em).getlength, names)) + 2.4 * em
    canvas = AnnotationCanvas(width, (ROW_HEIGHT * len(names) + 0.6) * em, em, background)
    for row, ((colour, _), name) in enumerate(zip(legend, names, strict=True)):
        y = (ROW_HEIGHT * row + 1) * em
        if colour:
            swatch = 0.5 * em, y - 0.45 * em, 1.4 * em, y + 0.45 * em
            canvas.draw.rectangle(swatch, colour, "grey")
        canvas.draw_text(1.9 * em, y, name, "lm")
    return canvas
