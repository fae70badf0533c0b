"""The menu bar, the status bar and the error banner."""

import time

from imgui_bundle import imgui

from ...engine.rendering.camera import get_view_height
from ..app.commands import Command
from ..app.file_loader import FileLoader
from ..app.notifications import Notifications
from ..app.recent_files import read_recent_files
from ..app.state import AppState
from ..app.tasks import Task
from ..display.progressive import Display
from ..units import format_length
from ..widgets.basic import (
    draw_row,
    draw_text,
    draw_wrapped_text,
    em,
    get_disabled_colour,
    sanitize_text,
    use_text_colour,
)
from ..widgets.viewport_overlay import ViewportRect

MENUS = ("File", "View", "Volume", "Tools", "Panels", "Help")
PROGRESS_DELAY_SECONDS = 0.15  # a shorter task shows no progress
MAX_ERROR_LENGTH = 1500  # characters


def get_bar_height() -> int:
    style = imgui.get_style()
    return round(style.font_size_base * style.font_scale_dpi + 2 * style.frame_padding.y)


def begin_strip(name: str, top: float, height: float, extra_flags: int) -> None:
    """Begin an undecorated imgui window that spans the full width."""
    flags = imgui.WindowFlags_
    base_flags = flags.no_decoration | flags.no_move | flags.no_docking | flags.no_scroll_with_mouse
    imgui.set_next_window_pos((0, top))
    imgui.set_next_window_size((imgui.get_io().display_size.x, max(height, 1)))
    imgui.push_style_var(imgui.StyleVar_.window_padding, (0, 0))
    imgui.push_style_var(imgui.StyleVar_.window_min_size, (1, 1))
    imgui.begin(name, None, base_flags | flags.no_bring_to_front_on_focus | extra_flags)
    imgui.pop_style_var(2)


def _draw_recent_menu(files: FileLoader) -> None:
    if imgui.begin_menu("Open recent"):
        names = read_recent_files()
        for index, name in enumerate(names):
            if draw_row(index, name):
                imgui.close_current_popup()
                files.open_files(name)
            imgui.same_line(0, 0)
            imgui.dummy(imgui.calc_text_size(sanitize_text(name)))  # a row does not widen a menu
        if not names:
            imgui.text_disabled("No recent files")
        imgui.end_menu()


def draw_menus(app: AppState, commands: list[Command], panels: list[str]) -> None:
    begin_strip("menus", 0, get_bar_height(), imgui.WindowFlags_.menu_bar)
    if imgui.begin_menu_bar():
        for menu in MENUS:
            if not imgui.begin_menu(menu):
                continue
            for command in commands:
                if command.menu == menu:
                    if imgui.menu_item_simple(command.title, command.key.title()):
                        command.action()
                    if command.key == "ctrl+o":
                        _draw_recent_menu(app.files)
            if menu == "Panels":
                imgui.separator()
                for title in filter(imgui.menu_item_simple, panels):
                    app.ui.request_panel(title)
            imgui.end_menu()
        imgui.end_menu_bar()
    imgui.end()


def _draw_progress(task: Task) -> None:
    fraction = -imgui.get_time() if task.progress is None else task.progress
    imgui.progress_bar(fraction, (em(7), 0), "")
    draw_text(task.title)
    if imgui.small_button(f"Stop##{id(task)}"):
        task.cancel()


def draw_status(app: AppState, display: Display) -> None:
    top = imgui.get_io().display_size.y - get_bar_height()
    begin_strip("status", top, get_bar_height(), imgui.WindowFlags_.menu_bar)
    if imgui.begin_menu_bar():
        for task in app.tasks.active_tasks:
            if time.perf_counter() - task.start_time > PROGRESS_DELAY_SECONDS:
                _draw_progress(task)
        draw_text(app.ui.tool.hint if app.ui.tool else app.notifications.status.text)
        width, height = display.compositor.traced_size
        details = (
            f"{format_length(get_view_height(app.viewport.view))} high",
            f"{app.document.geometry.placed_volumes:,} volumes",
            f"{app.document.backend.name}, {display.pixels.transfer_mode}",
            f"{width}x{height}" if display.is_complete else "refining",
        )
        line = "   ·   ".join(details)
        start = imgui.get_window_width() - imgui.calc_text_size(line).x - em()
        if start > imgui.get_cursor_pos_x():
            imgui.set_cursor_pos_x(start)
            with use_text_colour(get_disabled_colour()):
                draw_text(line)
        imgui.end_menu_bar()
    imgui.end()


def draw_error_banner(notifications: Notifications, area: ViewportRect) -> None:
    if not (errors := notifications.error_text):
        return
    flags = imgui.WindowFlags_
    scale = imgui.get_io().display_framebuffer_scale.x
    imgui.set_next_window_pos((area.left / scale + em(), area.top / scale + em()))
    imgui.set_next_window_size((max(area.width / scale - em(2), em(12)), 0))
    imgui.push_style_color(imgui.Col_.window_bg, (0.42, 0.12, 0.12, 0.96))
    window_flags = (
        flags.no_decoration | flags.no_move | flags.no_docking | flags.no_focus_on_appearing
    )
    imgui.begin("errors", None, window_flags)
    imgui.internal.bring_window_to_display_front(imgui.internal.get_current_window())
    draw_wrapped_text(
        errors if len(errors) < MAX_ERROR_LENGTH else f"{errors[:MAX_ERROR_LENGTH]}..."
    )
    if imgui.button("Dismiss"):
        notifications.dismiss_errors()
    imgui.same_line()
    if imgui.button("Copy"):
        imgui.set_clipboard_text(sanitize_text(errors))
    imgui.end()
    imgui.pop_style_color()
