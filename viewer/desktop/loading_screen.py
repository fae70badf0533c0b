"""The screen that a window shows until the application's initial state is ready."""

from imgui_bundle import imgui

from ..app.initial_state import InitialState, InitialStateLoader
from ..gl import GL
from ..widgets.basic import draw_hint, draw_text, em
from .layout import SIDE_POINTS
from .platform_window import PlatformWindow

FRAME_INTERVAL_SECONDS = 0.06
PROGRESS_BAR_WIDTH = 22  # in font heights
WINDOW_FLAGS = (
    imgui.WindowFlags_.no_decoration
    | imgui.WindowFlags_.no_inputs
    | imgui.WindowFlags_.no_saved_settings
    | imgui.WindowFlags_.no_docking
)


def draw_loading_screen(platform_window: PlatformWindow, stage: str, seconds: float) -> None:
    with platform_window.open_imgui_frame():
        size = imgui.get_io().display_size
        imgui.set_next_window_pos((0, 0))
        imgui.set_next_window_size(size)
        imgui.begin("Loading", flags=WINDOW_FLAGS)
        width = min(em(PROGRESS_BAR_WIDTH), size.x)
        imgui.set_cursor_pos(((size.x - width) / 2, size.y / 2 - em(2)))
        imgui.begin_group()
        draw_text(stage)
        imgui.progress_bar(-imgui.get_time(), (width, em(0.4)), "")
        draw_hint(f"{seconds:.0f} s")
        imgui.end_group()
        imgui.end()
    GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, platform_window.framebuffer)
    GL.glClear(GL.GL_COLOR_BUFFER_BIT)
    platform_window.render_imgui()
    platform_window.swap_buffers()


def show_loading_screen(
    platform_window: PlatformWindow, loader: InitialStateLoader
) -> InitialState | None:
    """Draw the progress of `loader`, and return its result, or None if the window is closed."""
    if not loader.wait(0):
        options = loader.options
        margins = int(2 * SIDE_POINTS * imgui.get_style().font_scale_dpi), 0  # about the panels'
        platform_window.show(options.base_view.size, margins, exact=options.is_size_in_pixels)
    while not loader.wait(FRAME_INTERVAL_SECONDS):
        platform_window.poll_events()
        if platform_window.pop_close_request():
            return None
        if all(platform_window.size):
            draw_loading_screen(platform_window, loader.stage, loader.elapsed_seconds)
    return loader.get_result()
