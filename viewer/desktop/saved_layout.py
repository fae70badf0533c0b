"""The docking layout, stored between runs."""

import msgspec

from ..app.preferences import read_preferences, write_preferences

FORMAT = 1
FILE = f"layout-{FORMAT}.json"
RENAMED_PANELS = {"Looks": "Appearance"}  # the titles of release 0.2.0


class SavedLayout(msgspec.Struct):
    format: int
    panels: list[str]  # their titles
    scale: float  # of the fonts, and so of every length here
    margins: tuple[int, int]  # the width and height of the panels and bars
    settings: str  # in imgui's INI format


def _update_titles(layout: SavedLayout) -> SavedLayout:
    settings = layout.settings
    for old_title, new_title in RENAMED_PANELS.items():
        settings = settings.replace(f"[Window][{old_title}]", f"[Window][{new_title}]")
    panels = [RENAMED_PANELS.get(title, title) for title in layout.panels]
    return msgspec.structs.replace(layout, panels=panels, settings=settings)


def read_layout(panels: list[str], scale: float) -> SavedLayout | None:
    """Return the stored layout, or None if it is for other `panels` or another `scale`."""
    layout = read_preferences(FILE, SavedLayout)
    if layout is None:
        return None
    layout = _update_titles(layout)
    is_compatible = layout.panels == panels and layout.scale == scale and min(layout.margins) >= 0
    return layout if is_compatible else None


def write_layout(layout: SavedLayout) -> None:
    write_preferences(FILE, layout)
