"""Plots a HitMap in an image file."""

from pathlib import Path

import numpy as np

from ...engine.optics.hit_map import HitMap
from ...engine.storage.plot_files import create_figure, save_figure

FIGURE_INCHES = (9, 7)
POINTS_PER_INCH = 72
MIN_MARKER_POINTS = 1.5
SENSOR_COLOUR = "#d0d0d0"


def save_hit_map(hit_map: HitMap, path: Path) -> None:
    """Write the plot to `path`, whose suffix selects the format."""
    figure = create_figure(FIGURE_INCHES)
    axes = figure.add_subplot(aspect="equal", title=f"{hit_map.counts.sum():,} hits")
    axes.set(xlabel=hit_map.axis_labels[0], ylabel=hit_map.axis_labels[1])
    marker = {"s": MIN_MARKER_POINTS**2, "marker": "s", "linewidths": 0, "rasterized": True}
    axes.scatter(*hit_map.sensor_points.T, color=SENSOR_COLOUR, **marker)
    scale = {"norm": "log", "vmin": 1, "vmax": hit_map.counts.max(initial=10)}
    cells = axes.scatter(*hit_map.points.T, c=hit_map.counts, **scale, **marker)
    figure.colorbar(cells, label="Hits")
    figure.draw_without_rendering()  # lays out the axes, whose scale gives the size of a cell
    dots_per_unit = axes.get_window_extent().width / np.ptp(axes.get_xlim())
    cell_points = hit_map.cell_size * dots_per_unit * POINTS_PER_INCH / figure.dpi
    cells.set_sizes([max(cell_points, MIN_MARKER_POINTS) ** 2])
    save_figure(figure, path)
