"""Material colours, background themes and colour maps."""

import colorsys
import re
import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array, Vector

# Conventional sRGB colours, by keywords in the material name. The first match applies.
KEYWORD_COLOURS: dict[str, Vector] = {
    "copper|brass|bronze|cu": (0.85, 0.52, 0.30),
    "gold|au": (0.95, 0.78, 0.30),
    "steel|stainless|inox|iron|fe|ss": (0.60, 0.65, 0.72),
    "alumin|al": (0.80, 0.82, 0.85),
    "lead|pb": (0.42, 0.45, 0.58),
    "tungsten|w": (0.50, 0.46, 0.44),
    "germanium|ge": (0.70, 0.74, 0.90),
    "silicon|si": (0.92, 0.76, 0.34),
    "scint|polystyrene|pvt": (0.36, 0.76, 0.92),
    "glass|pyrex|quartz|borosil": (0.93, 0.74, 0.40),
    "acrylic|pmma|plexi": (0.60, 0.80, 0.90),
    "water|h2o": (0.30, 0.55, 0.90),
    "argon|xenon|lar|lxe": (0.45, 0.70, 0.90),
    "g10|fr4|pcb": (0.30, 0.66, 0.40),
    "kapton": (0.85, 0.50, 0.15),
    "carbon|graphite": (0.36, 0.36, 0.38),
    "tyvek|teflon|ptfe": (0.88, 0.88, 0.84),
    "concrete": (0.70, 0.68, 0.62),
    "rock|dirt|soil|earth|overburden": (0.56, 0.46, 0.36),
    "vacuum|galactic": (0.24, 0.25, 0.31),
    "air": (0.80, 0.87, 0.92),
}
OVERLAP_COLOUR = "#ff00c8"  # more saturated than any material colour
SELECTION_COLOUR = "#00d9ff"


class Theme(NamedTuple):
    low: Vector  # background colours at the bottom and the top of the image, in linear RGB
    high: Vector
    annotation_background: str
    annotation_foreground: str


THEMES = {
    "dark": Theme((0.004, 0.005, 0.008), (0.018, 0.024, 0.040), "#14171e", "#e4e7ee"),
    "light": Theme((1.0, 1.0, 1.0), (1.0, 1.0, 1.0), "#ffffff", "#1c2028"),
}


def pack_colour(colour: str) -> int:
    """Convert "#rrggbb" to the kernels' integer format, with red in the low byte."""
    return int.from_bytes(bytes.fromhex(colour[1:]), "little")


def unpack_colour(colour: int) -> str:
    return "#" + (int(colour) & 0xFFFFFF).to_bytes(3, "little").hex()


def has_keyword(name: str, keywords: str) -> bool:
    """Return whether `name` contains any of the "|"-separated `keywords`, ignoring case.

    Keywords of up to three letters, such as element symbols, match only whole words.
    """
    name = name.lower()
    words = re.findall(r"[a-z]+\d*", name) + re.findall("[a-z]+", name)
    return any(keyword in (name if len(keyword) > 3 else words) for keyword in keywords.split("|"))


def get_material_colour(name: str) -> Vector:
    """Return sRGB values from 0 to 1. They depend only on `name`, so are the same in every file."""
    hash_bytes = zlib.crc32(name.encode()).to_bytes(4)
    hue_hash, saturation_hash, value_hash, _ = (byte / 255 for byte in hash_bytes)
    for keywords, colour in KEYWORD_COLOURS.items():
        if has_keyword(name, keywords):
            # The perturbation distinguishes materials that share a keyword, such as two alloys.
            hue, saturation, value = colorsys.rgb_to_hsv(*colour)
            return colorsys.hsv_to_rgb(
                (hue + 0.04 * (hue_hash - 0.5)) % 1,
                saturation * (0.8 + 0.3 * saturation_hash),
                value * (0.84 + 0.2 * value_hash),
            )
    return colorsys.hsv_to_rgb(hue_hash, 0.35 + 0.3 * saturation_hash, 0.70 + 0.22 * value_hash)


# From low to high values. Every colour is bright enough for a thin track on a dark background.
RAMP = ((70, 90, 255), (0, 200, 255), (60, 235, 110), (255, 230, 40), (255, 60, 30))


def interpolate_gradient(values: Array, stops: ArrayLike, colours: ArrayLike) -> Array:
    """Return (N, 4) uint8 opaque sRGB for (N,) `values`, given (S, 3) `colours` at (S,) `stops`."""
    stops = np.asarray(stops, float)
    channels = [np.interp(values, stops, channel) for channel in np.transpose(colours)]
    return np.column_stack([*channels, np.full(len(values), 255)]).astype(np.uint8)


def get_ramp_colours(levels: Array) -> Array:
    """Return (N, 4) uint8 sRGB for (N,) `levels` from 0 to 1."""
    return interpolate_gradient(levels, np.linspace(0, 1, len(RAMP)), RAMP)


# Viridis (van der Walt and Smith, CC0) at equal steps. Uniform lightness avoids false contours.
GRID_COLOURS = "440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30 fde725"


def get_grid_colours(levels: Array) -> Array:
    """Return (N, 4) uint8 sRGB for (N,) `levels` from 0 to 1."""
    colours = np.frombuffer(bytes.fromhex(GRID_COLOURS), np.uint8).reshape(-1, 3)
    return interpolate_gradient(levels, np.linspace(0, 1, len(colours)), colours)
