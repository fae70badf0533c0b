"""The Event panel: playback controls, and the drawing style of photons and sensors."""

from functools import partial
from itertools import pairwise
from typing import get_args

import numpy as np
from imgui_bundle import imgui

from ...engine.core.arrays import Array
from ...engine.events.steps import FLAG_DESCRIPTIONS
from ...engine.rendering.palette import get_ramp_colours
from ...engine.rendering.view import ColourBy, PhotonStyle, SensorStyle
from ..app.commands import Command
from ..app.ui_state import EVENT_PANEL
from ..display.glyphs import FLAG_COLOURS, create_palettes
from ..units import format_time
from ..widgets.basic import (
    draw_combo,
    draw_hint,
    draw_text,
    draw_tooltip,
    em,
    input_number,
    use_text_colour,
)
from .base import Panel

NO_EVENT_HINT = "No event is loaded. Simulate one, or open one with --event."
STEP_FRACTION = 0.01  # of the event's time range, per key press
WAVELENGTH_RANGE = (300, 700)  # nm, at the ends of the colour bar
COLOUR_BAR_STEPS = 32
FLAGS_PER_LINE = 7


def _draw_colour_bar(colours: Array, low_label: str, high_label: str) -> None:
    """Draw (N, 4) uint8 `colours` across the panel, with a label below each end."""
    left, top = imgui.get_cursor_screen_pos()
    width = imgui.get_content_region_avail().x
    edges = np.linspace(left, left + width, len(colours) + 1).round().tolist()
    packed_colours = colours.view("<u4")[:, 0].tolist()
    for (start, end), colour in zip(pairwise(edges), packed_colours, strict=True):
        imgui.get_window_draw_list().add_rect_filled((start, top), (end, top + em(0.5)), colour)
    imgui.dummy((width, em(0.5)))
    draw_text(low_label)
    imgui.same_line(width - imgui.calc_text_size(high_label).x + imgui.get_style().window_padding.x)
    draw_text(high_label)


class EventPanel(Panel):
    title = EVENT_PANEL
    _ramp_colours = get_ramp_colours(np.linspace(0, 1, COLOUR_BAR_STEPS))
    _spectrum_colours = create_palettes({})[
        0, np.linspace(*WAVELENGTH_RANGE, COLOUR_BAR_STEPS).astype(int)
    ]

    def get_commands(self) -> list[Command]:
        player = self.app.player
        return [
            Command("View", "Play or pause the event", "space", player.toggle),
            Command("View", "Step backward in time", "comma", partial(player.step, -STEP_FRACTION)),
            Command("View", "Step forward in time", "period", partial(player.step, STEP_FRACTION)),
        ]

    def draw(self) -> None:
        event = self.app.events.event
        tracks = self.app.player.tracks
        if not (event and tracks):
            draw_hint(NO_EVENT_HINT)
            return
        self._draw_playback_controls()
        self._draw_photon_style()
        self._draw_photon_legend()
        if sensors := draw_combo("Sensors", self.viewport.view.sensors, get_args(SensorStyle)):
            self.viewport.update_view(sensors=sensors)
        self._draw_sensor_legend()
        draw_hint(f"{tracks.photon_count:,} recorded photons, {event.hit_count:,} hits")
        drawn_fraction = self.display.drawn_fraction
        if drawn_fraction < 1:
            draw_hint(f"{drawn_fraction:.1%} of the lines are drawn. The rest follow when idle.")

    def _draw_photon_style(self) -> None:
        view = self.viewport.view
        player = self.app.player
        style = draw_combo("Photons", view.photons, get_args(PhotonStyle))
        if style == "points":
            trail = view.trail or player.default_trail
            time = sum(player.time_range) / 2 if view.time is None else view.time
            self.viewport.update_view(photons=style, trail=trail, time=time)
        elif style:
            self.viewport.update_view(photons=style)
        if view.photons == "points":
            new_trail = input_number("Trail, ns", view.trail, width=9)
            if new_trail is not None:
                self.viewport.update_view(trail=new_trail)
        if colour_by := draw_combo("Colour", view.colour_by, get_args(ColourBy)):
            self.viewport.update_view(colour_by=colour_by)

    def _draw_playback_controls(self) -> None:
        player = self.app.player
        time = self.viewport.view.time
        if imgui.button("Pause" if player.is_playing else "Play", (em(3.5), 0)):
            player.toggle()
        draw_tooltip("Key Space. Comma and period step backward and forward")
        imgui.same_line()
        if imgui.button("All times"):
            player.seek(None)
        draw_tooltip("Draw every track in full")
        imgui.same_line()
        player.set_looping(imgui.checkbox("Loop", player.is_looping)[1])
        imgui.same_line()
        imgui.set_next_item_width(-1)
        flags = imgui.SliderFlags_.logarithmic | imgui.SliderFlags_.always_clamp
        _, speed = imgui.slider_float("##speed", player.speed, 0.01, 10, "speed %.2f", flags)
        player.set_speed(speed)
        imgui.set_next_item_width(-1)
        # The slider is float32, so it edits the time after the event's origin.
        origin = player.tracks.time_origin if player.tracks else 0.0
        start, end = (limit - origin for limit in player.time_range)
        if time is None:
            value = end
            label = "all times"
        else:
            value = time - origin
            label = f"{origin:.3f} + %.2f ns" if origin else "%.2f ns"
        is_moved, value = imgui.slider_float("##playback time", value, start, end, label)
        draw_tooltip("Ctrl-click to type a time")
        if is_moved:
            player.seek(origin + value)

    def _draw_photon_legend(self) -> None:
        colour_by = self.viewport.view.colour_by
        if colour_by == "wavelength":
            _draw_colour_bar(self._spectrum_colours, *(f"{nm} nm" for nm in WAVELENGTH_RANGE))
        elif colour_by == "time":
            _draw_colour_bar(self._ramp_colours, *map(format_time, self.app.player.time_range))
        elif colour_by == "polarisation":
            draw_hint("Red along x, green along y, blue along z.")
        else:
            for index, (flag, (red, green, blue)) in enumerate(FLAG_COLOURS.items()):
                if index % FLAGS_PER_LINE:
                    imgui.same_line()
                with use_text_colour((red / 255, green / 255, blue / 255, 1.0)):
                    draw_text(flag)
                draw_tooltip(FLAG_DESCRIPTIONS[flag])

    def _draw_sensor_legend(self) -> None:
        overlay = self.display.overlay
        if self.viewport.view.sensors == "off" or not overlay:
            return
        highlights = overlay.get_sensor_highlights(self.document.geometry)
        if self.viewport.view.sensors == "charge":
            _draw_colour_bar(
                self._ramp_colours, "1 hit", f"{max(highlights.max_charge, 2):,.0f}, logarithmic"
            )
        else:
            _draw_colour_bar(self._ramp_colours, *map(format_time, highlights.time_range))
