"""Styles that colour each volume by the light that it absorbed."""

import numpy as np

from ..core.arrays import Array
from ..events.event import EventLike, load_event
from ..events.losses import tabulate_losses
from ..geometry.globs import escape_glob
from .palette import get_ramp_colours, unpack_colour
from .view import Style

ABSORBED_FATES = ("AB", "SA", "SD")
DECADE_COUNT = 4  # of the colour scale, below the largest count
NO_LOSS_STYLE = Style("*", colour="#60646c")


def _get_colours(counts: Array, max_count: int) -> list[str]:
    """Return "#rrggbb" for each of the (N,) positive `counts`, on a logarithmic scale."""
    levels = 1 + np.log10(counts / max_count) / DECADE_COUNT
    return list(map(unpack_colour, get_ramp_colours(levels).view(np.uint32)[:, 0]))


def is_loss_style(style: Style) -> bool:
    """Return whether `style` has the form of those that `create_loss_styles` returns."""
    is_colour = style == Style(style.glob, style.colour)
    return style == NO_LOSS_STYLE or (is_colour and style.glob.startswith("volume:"))


def create_loss_styles(event: EventLike) -> tuple[Style, ...]:
    """Colour the logical volumes by the photons that they absorbed or detected.

    The scale is logarithmic: red for the volume with the most photons, down to blue for 1/10,000
    of that. A volume with none is grey.

    Args:
        event: An event that was simulated with losses=True, or its directory.

    Returns:
        The value of `styles` for a View or for `render`.
    """
    rows = [row for row in load_event(event).losses.to_rows() if row["fate"] in ABSORBED_FATES]
    table = tabulate_losses(rows, ["volume"])
    colours = _get_colours(table["count"], table["count"].max(initial=1))
    globs = (f"volume:{escape_glob(name)}" for name in table["volume"])
    return (NO_LOSS_STYLE, *map(Style, globs, colours))
