"""Plots the histograms of hit times and wavelengths for one or more events."""

from collections.abc import Mapping

import numpy as np
from imgui_bundle import imgui, implot

from ...engine.events.event import Event
from ..app.event_statistics import Histogram, HitQuantity, compute_histogram
from ..app.playback import EventPlayer
from ..app.view_controller import ViewController
from .basic import draw_hint, em

AXIS_LABELS: dict[HitQuantity, str] = {"time": "Hit time, ns", "wavelength": "Hit wavelength, nm"}
CURSOR_COLOUR = (1.0, 0.77, 0.25, 1.0)
MIN_LOG_COUNT = 0.5  # the height of an empty bin on a logarithmic axis


class HitPlots:
    def __init__(self, viewport: ViewController, player: EventPlayer) -> None:
        self._viewport = viewport
        self._player = player
        self._events: Mapping[str, Event] = {}
        self._histograms: dict[HitQuantity, Histogram | None] = {}

    def draw(self, events: Mapping[str, Event], *, logarithmic: bool = False) -> None:
        """Plot `events`, whose keys are the labels of the legend."""
        if list(map(id, events.values())) != list(map(id, self._events.values())):
            self._events = events
            self._histograms = {
                quantity: compute_histogram(events, quantity) for quantity in AXIS_LABELS
            }
        height = max(imgui.get_content_region_avail().y / 2 - em(1.6), em(8))
        flags = implot.Flags_.no_title | implot.Flags_.no_legend * (len(events) == 1)
        for quantity, histogram in self._histograms.items():
            label = AXIS_LABELS[quantity]
            if histogram is None:
                draw_hint(f"{label}: no data")
                continue
            if implot.begin_plot(label, (-1, height), flags):
                _plot_histogram(label, histogram, logarithmic=logarithmic)
                if quantity == "time":
                    self._draw_time_cursor()
                implot.end_plot()
            if histogram.out_of_range_count:
                draw_hint(f"{histogram.out_of_range_count:,} hits are outside this range")

    def _draw_time_cursor(self) -> None:
        time = self._viewport.view.time
        if time is None:
            return
        flags = implot.DragToolFlags_.no_fit
        is_moved, new_time, *_ = implot.drag_line_x(0, time, CURSOR_COLOUR, 1, flags)
        if is_moved:
            self._player.seek(new_time)


def _plot_histogram(axis_label: str, histogram: Histogram, *, logarithmic: bool) -> None:
    implot.setup_axes(axis_label, "", implot.AxisFlags_.auto_fit, implot.AxisFlags_.auto_fit)
    implot.setup_legend(implot.Location_.north_east)
    if logarithmic:
        implot.setup_axis_scale(implot.ImAxis_.y1, implot.Scale_.log10)
    min_height = MIN_LOG_COUNT if logarithmic else 0.0
    for label, counts in histogram.counts.items():
        heights = np.append(counts, counts[-1])
        implot.plot_stairs(label, histogram.edges, np.maximum(heights, min_height))
    if not logarithmic:  # so that the fitted axis starts at zero
        implot.plot_line("##zero", histogram.edges[:1], np.zeros(1))
