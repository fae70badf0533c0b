"""Plots a HitMap, with pan and zoom."""

import numpy as np
from imgui_bundle import implot

from ...engine.core.arrays import Array
from ...engine.optics.hit_map import HitMap
from ...engine.rendering.palette import get_ramp_colours
from .basic import draw_hint, em

LEVEL_COUNT = 12  # of the colour scale; each level is one scatter plot
SENSOR_COLOUR = [0.5, 0.5, 0.5, 0.35]
MIN_MARKER_RADIUS = 1.2  # pixels


def _plot_squares(label: str, xy: Array, colour: list[float], radius: float) -> None:
    """`xy` is (2, N), and `radius` is half a square's diagonal in pixels."""
    spec = implot.Spec(
        marker=implot.Marker_.square,
        marker_size=radius,
        marker_fill_color=colour,
        marker_line_color=(0, 0, 0, 0),
    )
    implot.plot_scatter(label, xy[0], xy[1], spec)


class HitMapPlot:
    def __init__(self) -> None:
        self._hit_map: HitMap | None = None
        self._sensor_xy = np.zeros((2, 0))
        self._levels: list[tuple[Array, list[float]]] = []  # each has (2, N) points, and RGBA

    def _set_hit_map(self, hit_map: HitMap) -> None:
        previous = self._hit_map
        if not (previous and np.array_equal(previous.sensor_points, hit_map.sensor_points)):
            implot.set_next_axes_to_fit()
        self._hit_map = hit_map
        self._sensor_xy = hit_map.sensor_points.T.copy()
        fractions = np.log(hit_map.counts) / np.log(hit_map.counts.max(initial=2))
        levels = np.round(fractions * (LEVEL_COUNT - 1))
        colours = get_ramp_colours(np.linspace(0, 1, LEVEL_COUNT)) / 255
        self._levels = [
            (hit_map.points[levels == level].T.copy(), colour)
            for level, colour in enumerate(colours.tolist())
        ]

    def draw(self, hit_map: HitMap) -> None:
        if hit_map is not self._hit_map:
            self._set_hit_map(hit_map)
        flags = implot.Flags_.no_title | implot.Flags_.no_legend | implot.Flags_.equal
        if implot.begin_plot("Hit map", (-1, -em(1.5)), flags):
            implot.setup_axes(*hit_map.axis_labels)
            pixels_per_unit = implot.get_plot_size().x / implot.get_plot_limits().x.size()
            radius = max(MIN_MARKER_RADIUS, hit_map.cell_size * pixels_per_unit / np.sqrt(2))
            _plot_squares("##sensors", self._sensor_xy, SENSOR_COLOUR, MIN_MARKER_RADIUS)
            for level, (xy, colour) in enumerate(self._levels):
                _plot_squares(f"##level {level}", xy, colour, radius)
            implot.end_plot()
        draw_hint(f"{hit_map.counts.sum():,} hits; blue 1, red {hit_map.counts.max(initial=2):,}")
