"""Converts an event's gensteps, hits and selected photon to coloured segments and markers."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...engine.backends.structs import get_constants
from ...engine.core.arrays import Array
from ...engine.core.constants import SPEED_OF_LIGHT
from ...engine.events.event import Event
from ...engine.rendering.palette import get_ramp_colours, interpolate_gradient

VERTEX = np.dtype([("position_and_time", "f4", 4), ("colour", "u1", 4)])
SHAPES_WITHOUT_POSITION = ("SAMPLED_IN_VOLUMES", "TORCH_TEXT")
PALETTE_WIDTH = 1000
DENSE_MARKER_COUNT = 3000  # above this count, markers are drawn smaller
NO_TIME_LIMIT = 1e30

# Wavelength in nm to sRGB. Brighter than the eye's response, so that ultraviolet is visible too.
SPECTRUM = {
    120: (255, 235, 255), 300: (235, 130, 255), 380: (165, 95, 255), 420: (85, 110, 255),
    460: (40, 165, 255), 490: (0, 235, 235), 520: (60, 255, 80), 575: (255, 240, 40),
    610: (255, 140, 20), 660: (255, 50, 40), 800: (170, 30, 30),
}  # fmt: skip
FLAG_COLOURS = {
    "CK": (70, 150, 255), "SI": (170, 120, 255), "TO": (235, 235, 235), "BT": (0, 225, 225),
    "BR": (255, 150, 30), "SR": (255, 225, 60), "DR": (190, 140, 90), "SC": (255, 90, 200),
    "RE": (70, 240, 90), "SD": (255, 70, 50), "AB": (150, 40, 40), "SA": (120, 80, 40),
    "NA": (140, 140, 140),
}  # fmt: skip
SELECTION_COLOUR = (255, 255, 255, 255)
HIT_COLOUR = (255, 70, 50, 255)
GENSTEP_COLOUR = (255, 255, 90, 255)
TRACK_STEP_TYPES = (1, 2, 3, 4, 5, 15, 16, 18)  # Cerenkov and scintillation; the rest are points


@dataclass(frozen=True)
class Glyphs:
    vertices: Array  # of VERTEX
    kind: Literal["marker", "segment"]  # a segment takes two vertices
    width: float  # in points


def _create_vertices(position_and_time: Array, colour: Array | tuple[int, ...]) -> Array:
    vertices = np.empty(len(position_and_time), VERTEX)
    vertices["position_and_time"] = position_and_time
    vertices["colour"] = colour
    return vertices


def create_palettes(flag_names: dict[int, str]) -> Array:
    """Return (3, PALETTE_WIDTH, 4) uint8 colours: by wavelength in nm, by level, and by flag code.

    `flag_names` maps each 4-bit flag code to its abbreviation.
    """
    columns = np.arange(PALETTE_WIDTH)
    flag_colours = [
        FLAG_COLOURS.get(flag_names.get(code, ""), FLAG_COLOURS["NA"]) for code in range(16)
    ]
    return np.stack(
        [
            interpolate_gradient(columns, list(SPECTRUM), list(SPECTRUM.values())),
            get_ramp_colours(columns / columns[-1]),
            interpolate_gradient(columns, range(16), flag_colours),
        ]
    )


def get_marker_width(count: int, max_width: float) -> float:
    """Return the width in points, which decreases beyond DENSE_MARKER_COUNT markers."""
    width = max_width * (DENSE_MARKER_COUNT / max(count, 1)) ** 0.25
    return float(np.clip(width, 0.35 * max_width, max_width))


def _create_step_glyphs(gensteps: Array, starts: Array) -> Glyphs:
    step = gensteps[:, 2, :3]
    speed = np.where(gensteps[:, 3, 3] > 0, gensteps[:, 3, 3], SPEED_OF_LIGHT)
    ends = starts + np.column_stack([step, np.linalg.norm(step, axis=1) / speed])
    points = np.stack([starts, ends], axis=1).reshape(-1, 4)
    return Glyphs(_create_vertices(points, GENSTEP_COLOUR), "segment", 3.0)


def create_genstep_glyphs(event: Event, time_origin: float) -> list[Glyphs]:
    """Return the glyphs, topmost first, with times in ns after `time_origin`.

    A step also gets a marker, because it may be shorter than a pixel.
    """
    gensteps = np.asarray(event.genstep)
    starts = event.genstep_origin - (0, 0, 0, time_origin)
    genstep_types = np.ascontiguousarray(gensteps[:, 0, 0]).view(f"u{gensteps.itemsize}")
    is_step = np.isin(genstep_types, TRACK_STEP_TYPES)
    shapes = np.ascontiguousarray(gensteps[:, 5, 3]).view(f"u{gensteps.itemsize}")
    constants = get_constants()
    is_point = ~is_step & ~np.isin(shapes, [constants[name] for name in SHAPES_WITHOUT_POSITION])
    return [
        Glyphs(_create_vertices(starts[is_point], GENSTEP_COLOUR), "marker", 10.0),
        _create_step_glyphs(gensteps[is_step], starts[is_step]),
        Glyphs(_create_vertices(starts[is_step], GENSTEP_COLOUR), "marker", 3.0),
    ]


def create_hit_glyphs(event: Event, time_origin: float) -> Glyphs:
    """Return the markers, with times in ns after `time_origin`."""
    vertices = _create_vertices(event.hit[:, 0], HIT_COLOUR)
    vertices["position_and_time"][:, 3] = event.hit_time - time_origin
    return Glyphs(vertices, "marker", get_marker_width(len(vertices), 7.0))


def create_selection_glyphs(track: Array) -> list[Glyphs]:
    """Return the glyphs of the selected photon's whole track, visible at any time."""
    points = _create_vertices(track[:, 0], SELECTION_COLOUR)
    points["position_and_time"][:, 3] = -NO_TIME_LIMIT
    return [Glyphs(points, "marker", 9.0), Glyphs(points.repeat(2)[1:-1], "segment", 3.0)]
