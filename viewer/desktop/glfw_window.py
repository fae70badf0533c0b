"""A GLFW window with an OpenGL context and imgui."""

import ctypes
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# imgui-bundle must come first: it points pyGLFW at the one copy of GLFW that both then use.
from imgui_bundle import imgui  # isort: skip
import glfw

from ...engine import MissingRequirementError
from ..gl import INSTALL_HINT, register_context
from .input import InputHandler
from .layout import Layout
from .platform_window import PlatformWindow, open_imgui_context

Listener = Callable[..., None]

BUTTONS = {
    glfw.MOUSE_BUTTON_LEFT: "left",
    glfw.MOUSE_BUTTON_RIGHT: "right",
    glfw.MOUSE_BUTTON_MIDDLE: "middle",
}
KEY_NAMES = {
    **{code: chr(code).lower() for code in range(glfw.KEY_A, glfw.KEY_Z + 1)},
    **{first + n: str(n) for first in (glfw.KEY_0, glfw.KEY_KP_0) for n in range(10)},
    **{glfw.KEY_F1 + n: f"f{n + 1}" for n in range(12)},
    glfw.KEY_ESCAPE: "escape",
    glfw.KEY_SPACE: "space",
    glfw.KEY_COMMA: "comma",
    glfw.KEY_PERIOD: "period",
    glfw.KEY_HOME: "home",
    glfw.KEY_LEFT_SHIFT: "shift",
    glfw.KEY_RIGHT_SHIFT: "shift",
}
MODIFIER_MASKS = {
    "ctrl": glfw.MOD_CONTROL | glfw.MOD_SUPER,
    "shift": glfw.MOD_SHIFT,
    "alt": glfw.MOD_ALT,
}
REDRAW_CALLBACKS = (
    glfw.set_char_callback,
    glfw.set_framebuffer_size_callback,
    glfw.set_window_refresh_callback,
    glfw.set_window_content_scale_callback,
)
MAX_SCREEN_FRACTION = 0.94  # leaves space for window decorations

_is_open = threading.Event()
_close_lock = threading.Lock()


def wake_event_loop() -> None:
    """Interrupt the window's wait for events, if a window is open. Thread-safe."""
    with _close_lock:
        if _is_open.is_set():
            glfw.post_empty_event()


class GlfwWindow(PlatformWindow):
    def __init__(self, handle: Any) -> None:
        super().__init__(wake_event_loop)
        self.handle = handle
        self._update_size()
        self._update_style_scale()

    def _update_size(self) -> None:
        """Cache the size for one frame, because each query is a round trip to the X server."""
        width, height = glfw.get_framebuffer_size(self.handle)
        self.size = width, height
        # Window coordinates are pixels under X11, and points under Wayland and macOS.
        self._pixels_per_unit = float(width / max(glfw.get_window_size(self.handle)[0], 1)) or 1.0

    @property
    def pixel_ratio(self) -> float:
        return float(glfw.get_window_content_scale(self.handle)[0])

    @property
    def framebuffer(self) -> int:
        return 0

    def pop_close_request(self) -> bool:
        is_requested = bool(glfw.window_should_close(self.handle))
        if is_requested:
            glfw.set_window_should_close(self.handle, False)
            self.needs_redraw = True
        return is_requested

    def restore(self) -> None:
        if glfw.get_window_attrib(self.handle, glfw.ICONIFIED):
            glfw.restore_window(self.handle)

    def show(
        self, viewport_size: tuple[int, int], margins: tuple[int, int], *, exact: bool
    ) -> None:
        scale = (1.0 if exact else self.pixel_ratio) / self._pixels_per_unit
        size = [
            round(scale * side) + margin
            for side, margin in zip(viewport_size, margins, strict=True)
        ]
        if not exact and (monitor := glfw.get_primary_monitor()):
            work_area = glfw.get_monitor_workarea(monitor)[2:]
            size = [
                min(side, int(MAX_SCREEN_FRACTION * limit))
                for side, limit in zip(size, work_area, strict=True)
            ]
        glfw.set_window_size(self.handle, *size)
        glfw.show_window(self.handle)
        self._update_size()

    def hide(self) -> None:
        glfw.hide_window(self.handle)

    def set_title(self, title: str) -> None:
        glfw.set_window_title(self.handle, title.encode(errors="replace").decode())

    def connect(self, layout: Layout, handler: InputHandler) -> None:
        def on_key(code: int, _scancode: int, action: int, modifier_bits: int) -> None:
            name = KEY_NAMES.get(code, "")
            if action == glfw.RELEASE:
                handler.release_key(name)
            elif action == glfw.PRESS:
                modifiers = [key for key, mask in MODIFIER_MASKS.items() if modifier_bits & mask]
                handler.press_key(name, (name and glfw.get_key_name(code, 0)) or "", modifiers)

        def on_button(button: int, action: int, _modifier_bits: int) -> None:
            if action == glfw.RELEASE:
                handler.release_button(BUTTONS.get(button, ""), *self.event_times)
            else:
                handler.press_button(BUTTONS.get(button, ""))

        def wrap_listener(listener: Listener | None) -> Listener:
            def callback(_window: Any, *arguments: Any) -> None:
                self.needs_redraw = True
                if listener:
                    with layout.app.notifications.catch_errors():
                        listener(*arguments)

            return callback

        listeners: dict[Any, Listener] = {
            glfw.set_key_callback: on_key,
            glfw.set_mouse_button_callback: on_button,
            glfw.set_cursor_pos_callback: handler.move_cursor,
            glfw.set_cursor_enter_callback: lambda flag: handler.set_cursor_inside(bool(flag)),
            glfw.set_scroll_callback: lambda _horizontal, notches: handler.scroll(notches),
            glfw.set_drop_callback: handler.drop_files,
        }
        handler.set_cursor(*glfw.get_cursor_pos(self.handle))
        for install in (*listeners, *REDRAW_CALLBACKS):
            install(self.handle, wrap_listener(listeners.get(install)))
        # imgui's callbacks chain to those installed above.
        imgui.backends.glfw_install_callbacks(_get_address(self.handle))

    def _dispatch_events(self, timeout: float) -> None:
        if timeout:
            glfw.wait_events_timeout(timeout)
        else:
            glfw.poll_events()
        self._update_size()

    def _begin_platform_frame(self) -> None:
        imgui.backends.glfw_new_frame()

    def swap_buffers(self) -> None:
        glfw.swap_buffers(self.handle)


def _get_address(handle: Any) -> int:
    return ctypes.cast(handle, ctypes.c_void_p).value or 0


def _describe_missing_display() -> str:
    display = os.environ.get("DISPLAY")
    if wayland_display := os.environ.get("WAYLAND_DISPLAY"):  # imgui-bundle's GLFW is X11 only
        return (
            f"the window needs an X display, got WAYLAND_DISPLAY={wayland_display} and "
            f"DISPLAY={display or 'unset'}: install or enable XWayland, and set DISPLAY"
        )
    return f"display {display} cannot be opened" if display else "there is no display"


def _create_window(size: tuple[int, int]) -> Any:
    glfw.ERROR_REPORTING = "ignore"
    if not glfw.init():
        raise MissingRequirementError(
            f"{_describe_missing_display()}. Add --web to use the window in a browser; "
            "`rayloupe render` makes images without one"
        )
    hints = {
        glfw.CONTEXT_VERSION_MAJOR: 3,
        glfw.CONTEXT_VERSION_MINOR: 3,
        glfw.OPENGL_PROFILE: glfw.OPENGL_CORE_PROFILE,
        glfw.OPENGL_FORWARD_COMPAT: True,
        glfw.DEPTH_BITS: 0,
        glfw.STENCIL_BITS: 0,
        glfw.VISIBLE: False,
    }
    for hint, value in hints.items():
        glfw.window_hint(hint, value)
    if not (handle := glfw.create_window(*size, "rayloupe", None, None)):
        cause = os.fsdecode(glfw.get_error()[1] or b"")
        glfw.terminate()
        raise MissingRequirementError(
            f"no window with OpenGL 3.3 can be opened ({cause}). {INSTALL_HINT}"
        )
    return handle


@contextmanager
def open_glfw_window(
    size: tuple[int, int] = (64, 64), *, vsync: bool = True
) -> Iterator[GlfwWindow]:
    """Yield a hidden window with a current OpenGL context and an imgui context."""
    handle = _create_window(size)
    glfw.make_context_current(handle)
    glfw.swap_interval(int(vsync))
    try:
        with register_context(), open_imgui_context():
            imgui.backends.glfw_init_for_opengl(_get_address(handle), False)
            _is_open.set()
            try:
                yield GlfwWindow(handle)
            finally:
                with _close_lock:
                    _is_open.clear()
                imgui.backends.glfw_shutdown()
    finally:
        glfw.terminate()
