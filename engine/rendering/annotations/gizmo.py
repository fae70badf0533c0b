"""The gizmo that shows the orientation of the world axes."""

from functools import lru_cache

from ...core.arrays import Vector
from .canvas import AnnotationCanvas

AXIS_COLOURS = ("#f0524f", "#3fb950", "#4c8dff")
OVERSAMPLING = 3  # Pillow does not anti-alias lines


@lru_cache(2)
def draw_gizmo(axes: tuple[Vector, ...], em: int, background: str) -> AnnotationCanvas:
    """Draw the three world `axes`, each in camera coordinates (right, up, forward)."""
    oversampled_em = OVERSAMPLING * em
    centre = 2.5 * oversampled_em
    canvas = AnnotationCanvas(2 * centre, 2 * centre, oversampled_em, background)
    for axis in sorted(range(3), key=lambda axis: -axes[axis][2]):  # back to front
        x = centre + 1.7 * oversampled_em * axes[axis][0]
        y = centre - 1.7 * oversampled_em * axes[axis][1]
        canvas.draw_line(centre, centre, x, y, colour=AXIS_COLOURS[axis], weight=2)
        canvas.draw.circle((x, y), 0.6 * oversampled_em, AXIS_COLOURS[axis])
        canvas.draw_text(x, y - 0.1 * oversampled_em, "xyz"[axis], "mm", "#000000")
    canvas.image = canvas.image.reduce(OVERSAMPLING)
    return canvas
