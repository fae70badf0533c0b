"""The frame loop."""

import gc
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...engine import View
from ...engine.live.event_stream import EventStream
from ..app.controls import Controls
from ..app.document import GeometryDocument
from ..app.event_state import EventEntry
from ..app.notifications import Notifications
from ..app.state import AppState
from ..app.tasks import TaskSlot
from ..display.progressive import Display
from ..display.refinement import Refinement
from .input import InputHandler
from .layout import Layout
from .platform_window import PlatformWindow

LAYOUT_FRAME_COUNT = 3  # frames that imgui needs to update its layout after any input
IDLE_TIMEOUT_SECONDS = 0.3  # files are polled, and Ctrl-C is handled, only after a wait
BUSY_TIMEOUT_SECONDS = 0.06  # between frames that only show a task's progress
JOIN_TIMEOUT_SECONDS = 2.0  # for cancelled tasks to stop after the window has closed
SWITCH_INTERVAL_SECONDS = 2e-4


class Window:
    def __init__(self, platform_window: PlatformWindow, app: AppState, display: Display) -> None:
        self.platform_window = platform_window
        self.app = app
        self.display = display
        self.layout = Layout(app, display)
        self.controls = Controls(app, self.layout.commands)
        self.input = InputHandler(self.layout, self.controls, app)
        platform_window.connect(self.layout, self.input)
        self._pending_frame_count = LAYOUT_FRAME_COUNT
        self._needs_tooltip_check = False
        self._compile_slot = TaskSlot(app.tasks, "Compiling")
        self._compiled_view: View | None = None
        self._last_valid_view = app.viewport.view
        self._image_revision = app.viewport.image_revision
        app.add_geometry_listener(lambda _: self._update_title())
        self._update_title()

    @property
    def should_exit(self) -> bool:
        return self.app.quit_controller.should_exit

    @property
    def is_idle(self) -> bool:
        return self.is_settled and not self.app.player.is_playing

    @property
    def is_settled(self) -> bool:
        """Whether the window is idle, apart from the playback of an event."""
        return not (self._has_pending_frames or self.app.tasks.active_tasks)

    @property
    def is_image_complete(self) -> bool:
        is_current = self._image_revision == self.app.viewport.image_revision
        return is_current and self.display.is_complete and not self._compile_slot.is_active

    @property
    def _has_pending_frames(self) -> bool:
        is_refining = not (
            self.display.is_complete or self._compile_slot.is_active or self.app.player.is_playing
        )
        return is_refining or self._is_interacting

    @property
    def _is_interacting(self) -> bool:
        app = self.app
        return (
            self.controls.is_flying
            or app.viewport.is_in_flight
            or app.tasks.has_step_tasks
            or self.platform_window.has_queued_input
            or self._pending_frame_count > 0
        )

    def step(self) -> None:
        """Handle input, waiting for it if there is nothing to draw, and draw if necessary."""
        platform_window = self.platform_window
        app = self.app
        was_idle = self.is_idle
        geometry_revision = app.document.revision
        is_animating = (self._has_pending_frames or app.player.is_playing) and all(
            platform_window.size
        )
        timeout = BUSY_TIMEOUT_SECONDS if app.tasks.active_tasks else IDLE_TIMEOUT_SECONDS
        platform_window.poll_events(timeout=0 if is_animating else timeout)
        if platform_window.pop_close_request():
            app.quit_controller.request()
        if platform_window.needs_redraw:
            self._needs_tooltip_check = True
        elif was_idle and self._needs_tooltip_check:  # a tooltip appears once the cursor stops
            self._needs_tooltip_check = False
            platform_window.needs_redraw = platform_window.has_pending_tooltip
        if app.update() or platform_window.needs_redraw:
            platform_window.needs_redraw = False
            self._pending_frame_count = LAYOUT_FRAME_COUNT
        if app.ui.confirmation:
            platform_window.restore()
        if all(platform_window.size) and not self.is_idle:
            if self._is_interacting or app.player.is_playing or app.tasks.active_tasks:
                self.draw()
            elif self._advance_display():  # with software OpenGL, a frame costs more than a band
                self._pending_frame_count = max(self._pending_frame_count, 1)
        if app.document.revision != geometry_revision:
            gc.collect()  # a traceback's reference cycle can keep the old geometry's files open

    def draw(self) -> None:
        app = self.app
        platform_window = self.platform_window
        layout = self.layout
        controls = self.controls
        controls.pixel_ratio = platform_window.pixel_ratio
        with app.notifications.catch_errors():
            now = time.perf_counter()
            controls.advance_flight(now)
            app.viewport.advance_flight(now)
            app.player.advance(now)
        with platform_window.open_imgui_frame(), app.notifications.catch_errors():
            layout.draw(platform_window.size)
            app.viewport.resize(layout.area.size)
            self.input.update_hover()
            controls.handles = layout.draw_overlays(controls.cursor, dragging=controls.is_dragging)
        was_complete = self.display.is_complete
        with app.document.backend.launch_gate.close():  # a simulation would delay every step
            self._advance_display()
            self.paint()
        platform_window.swap_buffers()
        # The status bar was laid out before the image became complete.
        is_status_stale = self.display.is_complete and not was_complete
        self._pending_frame_count = max(self._pending_frame_count - 1, int(is_status_stale))

    def finish_image(self) -> None:
        self.app.player.pause()
        self.draw()
        while not self.is_image_complete:
            self.step()

    def paint(self) -> None:
        area = self.layout.area
        bottom = self.platform_window.size[1] - area.top - area.height
        self.display.blit(self.platform_window.framebuffer, area.left, bottom)
        self.platform_window.render_imgui()

    def _update_title(self) -> None:
        self.platform_window.set_title(f"rayloupe: {self.app.document.file_name}")

    def _compile_if_needed(self) -> bool:
        """Compile any kernel that the view lacks in a task, and return whether to wait for it."""
        view = self.app.viewport.view
        if not (compile_kernels := self.app.document.renderer.get_compile_task(view)):
            return False
        if not self._compile_slot.is_active and self._compiled_view != view:
            self._compiled_view = view
            self._compile_slot.start(lambda _: compile_kernels())
        return self._compile_slot.is_active

    def _advance_display(self) -> bool:
        """Return whether the image or its state changed."""
        app = self.app
        viewport = self.app.viewport
        event = self.app.events.visible_event
        if self._image_revision != viewport.image_revision:
            self._image_revision = viewport.image_revision
            self.display.refinement.restart()
        previous_errors = app.notifications.error_text
        try:
            if self._compile_if_needed():
                return False
            pixel_ratio = self.platform_window.pixel_ratio
            renderer = app.document.renderer
            is_changed = self.display.advance(renderer, viewport.view, event, pixel_ratio)
            self._last_valid_view = viewport.view
            return is_changed
        except Exception as exception:
            app.notifications.show_exception(exception)
            viewport.restore_view(self._last_valid_view)
            self.display.abort()
            if event and not self.display.has_event(event):
                app.events.set_visible(False)  # so that the geometry can still be drawn
            if app.notifications.error_text != previous_errors:
                self._pending_frame_count = LAYOUT_FRAME_COUNT
            return True


@contextmanager
def _forward_warnings(notifications: Notifications) -> Iterator[None]:
    """Show Python warnings in the status bar as well as on the terminal."""
    with warnings.catch_warnings():
        show_on_terminal = warnings.showwarning

        def show_warning(message: Warning | str, *location: Any) -> None:
            notifications.show_warning(str(message))
            show_on_terminal(message, *location)

        warnings.showwarning = show_warning  # type: ignore[assignment]
        warnings.simplefilter("always", UserWarning)
        yield


@contextmanager
def _shorten_switch_interval() -> Iterator[None]:
    """Shorten the GIL switch interval: a task must reacquire the GIL after every kernel launch."""
    previous_interval = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(previous_interval)


@contextmanager
def attach_window(
    platform_window: PlatformWindow,
    document: GeometryDocument,
    view: View,
    refinement: Refinement,
    *,
    event: EventEntry | None = None,
    stream: EventStream | None = None,
    is_size_in_pixels: bool = True,
    panels: bool = True,
) -> Iterator[Window]:
    """Start the application in `platform_window`, on the resolved `view`.

    The size of `view` is that of the viewport. Without `is_size_in_pixels`, it is in points, which
    scale with the screen's density.
    """
    with document.backend.prioritize_thread():  # so that frames overtake a simulation
        display = Display(document.renderer, view.size, refinement)
        app = AppState(
            document,
            view,
            display.render_offscreen,
            event=event,
            stream=stream,
            are_panels_visible=panels,
            wake=platform_window.wake,
        )
        try:
            with _forward_warnings(app.notifications), _shorten_switch_interval():
                window = Window(platform_window, app, display)
                platform_window.show(
                    view.size, window.layout.get_margins(), exact=is_size_in_pixels
                )
                yield window
        finally:
            app.close()
            display.close()
    platform_window.hide()
    app.tasks.join_threads(JOIN_TIMEOUT_SECONDS)


@contextmanager
def open_window(
    document: GeometryDocument,
    view: View,
    refinement: Refinement,
    *,
    vsync: bool = True,
    **options: Any,
) -> Iterator[Window]:
    """Open a desktop window, and call `attach_window` with `options`."""
    from .glfw_window import open_glfw_window

    if compile_kernels := document.renderer.get_compile_task(view):
        compile_kernels()  # before the window appears
    del compile_kernels  # it would keep the renderer alive after its geometry is replaced
    with (
        open_glfw_window(view.size, vsync=vsync) as platform_window,
        attach_window(platform_window, document, view, refinement, **options) as window,
    ):
        yield window
