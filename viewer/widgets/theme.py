"""The panels' fonts, colours and spacing."""

from pathlib import Path

import imgui_bundle
from imgui_bundle import imgui

FONT_DIRECTORY = Path(imgui_bundle.__file__).parent / "assets" / "fonts"
FONT_POINTS = 15.0
COLOURS = {
    "#e4e7ec": "text",
    "#8d95a3": "text_disabled",
    "#1d2027": "window_bg tab_selected tab_dimmed_selected",
    "#242831": "popup_bg table_header_bg",
    "#14161b": "menu_bar_bg title_bg title_bg_active tab tab_dimmed scrollbar_bg",
    "#303541": "frame_bg button border separator",
    "#3c4453": "frame_bg_hovered frame_bg_active button_hovered header_hovered tab_hovered",
    "#2c4669": "header",
    "#2f5f9e": "header_active button_active",
    "#6ea8f5": "check_mark slider_grab slider_grab_active tab_selected_overline",
    "#3d7ac9": "plot_histogram",
    "#00000078": "modal_window_dim_bg",
}


def parse_colour(colour: str) -> tuple[float, float, float, float]:
    """Return (red, green, blue, alpha) from 0 to 1, for "#rrggbb" or "#rrggbbaa" text."""
    red, green, blue, alpha = (byte / 255 for byte in bytes.fromhex(f"{colour[1:]}ff"[:8]))
    return red, green, blue, alpha


def apply_theme() -> None:
    fonts = imgui.get_io().fonts
    style = imgui.get_style()
    fonts.add_font_from_file_ttf(str(FONT_DIRECTORY / "Roboto" / "Roboto-Regular.ttf"), FONT_POINTS)
    icon_config = imgui.ImFontConfig()
    icon_config.merge_mode = True
    fonts.add_font_from_file_ttf(
        str(FONT_DIRECTORY / "Font_Awesome_6_Free-Solid-900.otf"), 0.8 * FONT_POINTS, icon_config
    )
    style.font_size_base = FONT_POINTS
    for colour, element_names in COLOURS.items():
        for element_name in element_names.split():
            style.set_color_(imgui.Col_[element_name], imgui.ImVec4(*parse_colour(colour)))
    style.frame_rounding = style.grab_rounding = style.popup_rounding = style.tab_rounding = 3
    style.frame_padding = imgui.ImVec2(6, 4)
    style.item_spacing = imgui.ImVec2(6, 5)
    style.window_border_size = 0
    style.window_menu_button_position = imgui.Dir.none
