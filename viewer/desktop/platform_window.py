"""What the frame loop needs from a window system: a framebuffer, input events and imgui."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from imgui_bundle import imgui, implot

from ..widgets.theme import apply_theme
from .input import InputHandler
from .layout import Layout


@contextmanager
def open_imgui_context() -> Iterator[None]:
    """Create the imgui and ImPlot contexts. An OpenGL context must be current."""
    imgui_context = imgui.create_context()
    implot.create_context()
    io = imgui.get_io()
    io.set_ini_filename("")
    io.config_flags |= imgui.ConfigFlags_.docking_enable
    io.config_input_text_cursor_blink = False  # blinking would need continuous redraws
    io.config_error_recovery_enable_assert = io.config_error_recovery_enable_tooltip = False
    imgui_context.debug_log_flags = 0  # a panel's error is shown as a banner
    apply_theme()
    imgui.backends.opengl3_init("#version 330 core")
    try:
        yield
    finally:
        imgui.backends.opengl3_shutdown()
        implot.destroy_context()
        imgui.destroy_context()


class PlatformWindow(ABC):
    """A window with current OpenGL and imgui contexts: on the desktop, or in a browser."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.wake = wake  # interrupts the wait in `poll_events`, from any thread
        self.needs_redraw = True  # set by every input event, and cleared by the frame loop
        self.size = 0, 0  # in pixels; zero while nobody can see the window
        self._pixels_per_unit = 1.0  # the unit is that of imgui's coordinates
        imgui_context = imgui.get_current_context()
        assert imgui_context
        self._imgui_context = imgui_context
        self._style_scale = 1.0
        self._previous_poll_time: float | None = None
        self._last_poll_time = 0.0

    @property
    @abstractmethod
    def pixel_ratio(self) -> float:
        """Pixels per point: 2 on a high-density screen."""

    @property
    @abstractmethod
    def framebuffer(self) -> int:
        """The OpenGL name of the framebuffer that `swap_buffers` presents."""

    @abstractmethod
    def show(
        self, viewport_size: tuple[int, int], margins: tuple[int, int], *, exact: bool
    ) -> None:
        """Show the window, sized for `viewport_size` plus the `margins` of the panels.

        With `exact`, `viewport_size` is in pixels. Otherwise it is in points, and fits the screen.
        """

    @abstractmethod
    def hide(self) -> None:
        """Tell the user that the application has ended."""

    @abstractmethod
    def set_title(self, title: str) -> None: ...

    @abstractmethod
    def connect(self, layout: Layout, handler: InputHandler) -> None:
        """Pass the input events of each `poll_events` to `handler`, as well as to imgui."""

    @abstractmethod
    def pop_close_request(self) -> bool:
        """Return whether the window has been asked to close since the last call."""

    @abstractmethod
    def restore(self) -> None:
        """Show the window again if it is minimised."""

    @abstractmethod
    def swap_buffers(self) -> None:
        """Present the frame, and wait until the next one may be drawn."""

    @abstractmethod
    def _dispatch_events(self, timeout: float) -> None:
        """Handle pending events, or wait up to `timeout` seconds for one, and update `size`."""

    @abstractmethod
    def _begin_platform_frame(self) -> None:
        """Give imgui the display size and the time step."""

    def poll_events(self, *, timeout: float = 0.0) -> None:
        """Handle input events, waiting up to `timeout` seconds for one."""
        self._previous_poll_time = None if timeout else self._last_poll_time
        self._dispatch_events(timeout)
        self._last_poll_time = time.perf_counter()

    @property
    def event_times(self) -> tuple[float, float]:
        """The earliest and latest possible times of the input event being handled."""
        now = time.perf_counter()
        return self._previous_poll_time or now, now

    @property
    def has_queued_input(self) -> bool:
        """Whether imgui has unprocessed events. It spreads a burst over several frames."""
        return len(self._imgui_context.input_events_queue) > 0

    @property
    def has_pending_tooltip(self) -> bool:
        return bool(self._imgui_context.hover_item_delay_id)

    def _update_style_scale(self) -> None:
        if (scale := self.pixel_ratio / self._pixels_per_unit) != self._style_scale:
            imgui.get_style().scale_all_sizes(scale / self._style_scale)
            imgui.get_style().font_scale_dpi = self._style_scale = scale

    @contextmanager
    def open_imgui_frame(self) -> Iterator[None]:
        self._update_style_scale()
        imgui.backends.opengl3_new_frame()
        self._begin_platform_frame()
        imgui.new_frame()
        try:
            yield
        finally:
            imgui.render()

    def render_imgui(self) -> None:
        imgui.backends.opengl3_render_draw_data(imgui.get_draw_data())
