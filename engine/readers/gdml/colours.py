"""Volume colours. GDML has no standard for them, so several applications' conventions are read."""

import re
from collections.abc import Iterable
from contextlib import suppress

from ...geometry.model import Auxiliary

Colour = tuple[float, float, float, float]  # RGBA, each from 0 to 1
INVISIBLE: Colour = (0.5, 0.5, 0.5, 0.0)


def parse_colour(values: Iterable[str]) -> Colour | None:
    """Parse red, green, blue and an optional alpha, clamped to [0, 1]. Return None if invalid."""
    with suppress(ValueError):
        channels = [min(max(0.0, float(value)), 1.0) for value in values]
        red, green, blue, alpha, *_ = (*channels, 1.0)
        return red, green, blue, alpha
    return None


def read_named_styles(userinfo: list[Auxiliary]) -> dict[str, Colour | None]:
    """Return the colour of each VisAttributes block in <userinfo> (SLIC and LDMX), by name."""
    styles = {}
    for style in userinfo:
        if style.type == "VisAttributes":
            fields = {child.type: child.value for child in style.children}
            colour = parse_colour(fields[key] for key in "RGBA" if key in fields)
            styles[style.value] = INVISIBLE if fields.get("Visible") == "false" else colour
    return styles


def read_volume_colour(
    auxiliary: list[Auxiliary], styles: dict[str, Colour | None]
) -> Colour | None:
    """Return the colour in a volume's <auxiliary> entries, or None if they specify none."""
    for entry in auxiliary:
        fields = entry.value.replace(",", " ").split()
        if entry.type == "VisAttributes":
            return styles.get(entry.value)
        if entry.type == "rmg_color":  # remage
            return INVISIBLE if fields == ["-1"] else parse_colour(fields)
        if entry.type == "bds_vrgba":  # BDSIM: a visibility flag, then RGBA
            return INVISIBLE if fields[:1] == ["0"] else parse_colour(fields[1:])
        if entry.type.lower() in ("color", "colour"):
            if re.fullmatch("#([0-9a-fA-F]{2}){3,4}", entry.value):  # FreeCAD: transparency last
                red, green, blue, transparency, *_ = (*bytes.fromhex(entry.value[1:]), 0)
                return red / 255, green / 255, blue / 255, 1 - transparency / 255
            return parse_colour(fields)
    return None
