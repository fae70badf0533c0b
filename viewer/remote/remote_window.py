"""A window that is drawn into an EGL framebuffer, and shown by the clients of a Session."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from imgui_bundle import imgui

from ...engine import InputError
from ..app.commands import Command
from ..desktop.input import InputHandler
from ..desktop.layout import Layout
from ..desktop.platform_window import PlatformWindow, open_imgui_context
from ..gl.headless import open_headless_context
from ..gl.objects import RenderTarget, read_pixels
from ..panels.bookmarks import BookmarksPanel
from ..widgets.basic import sanitize_text
from .client_stream import Download
from .encoder import Box, Frame
from .event_queue import EventQueue
from .input_dispatch import InputDispatcher
from .protocol import GoToBookmark, Resize, Status
from .session import Drop, Session, SessionEvent

MIN_FRAME_SECONDS = 1 / 75  # replaces vertical synchronisation
MAX_PIXEL_COUNT = 16_000_000  # covers a 5K screen; a larger canvas gets a scaled frame
DEFAULT_CANVAS = Resize(1600, 900, 1.0)  # for watchers, until a controlling client connects
CSS_CURSORS = {
    imgui.MouseCursor_.text_input: "text",
    imgui.MouseCursor_.resize_all: "move",
    imgui.MouseCursor_.resize_ns: "ns-resize",
    imgui.MouseCursor_.resize_ew: "ew-resize",
    imgui.MouseCursor_.resize_nesw: "nesw-resize",
    imgui.MouseCursor_.resize_nwse: "nwse-resize",
    imgui.MouseCursor_.hand: "pointer",
}


def _limit_canvas(canvas: Resize) -> Resize:
    scale = min(math.sqrt(MAX_PIXEL_COUNT / (canvas.width * canvas.height)), 1.0)
    return Resize(int(scale * canvas.width), int(scale * canvas.height), scale * canvas.pixel_ratio)


class RemoteWindow(PlatformWindow):
    """imgui's coordinates are CSS pixels. `on_ready` is called once the application has started."""

    def __init__(self, session: Session, on_ready: Callable[[], None]) -> None:
        super().__init__(session.wake)
        self._session = session
        self._on_ready = on_ready
        self.layout: Layout | None = None
        self._handler: InputHandler | None = None
        self._dispatcher: InputDispatcher | None = None
        self._events = EventQueue()
        self._canvas = DEFAULT_CANVAS
        self._target = RenderTarget((1, 1))
        self._rgbx = read_pixels(self._target.size)
        self._title = Status().title
        self._last_frame_time = time.perf_counter()
        imgui.get_io().config_mac_osx_behaviors = False  # the client sends Command as Ctrl
        platform_io = imgui.get_platform_io()
        platform_io.platform_set_clipboard_text_fn = lambda _, text: session.send_clipboard(text)
        platform_io.platform_get_clipboard_text_fn = lambda _: (
            self._dispatcher.pasted_text if self._dispatcher else ""
        )

    @property
    def pixel_ratio(self) -> float:
        return self._canvas.pixel_ratio

    @property
    def framebuffer(self) -> int:
        return int(self._target.framebuffer)

    @property
    def has_queued_input(self) -> bool:
        return bool(self._events) or super().has_queued_input

    def show(
        self, viewport_size: tuple[int, int], margins: tuple[int, int], *, exact: bool
    ) -> None:
        """The client determines the size."""

    def hide(self) -> None:
        self._session.close()

    def restore(self) -> None:
        """A page cannot raise its own tab."""

    def set_title(self, title: str) -> None:
        self._title = sanitize_text(title)

    def pop_close_request(self) -> bool:
        return False  # the application outlives its clients

    def connect(self, layout: Layout, handler: InputHandler) -> None:
        self.layout = layout
        self._handler = handler
        self._dispatcher = InputDispatcher(handler, lambda: self.event_times)
        layout.app.notifications.add_export_listener(self._download_file)
        command = Command("File", "Download the bookmarks", "", self._download_bookmarks)
        layout.insert_command(command, before_key="f5")
        self._on_ready()

    def _download_file(self, path: Path) -> None:
        self._session.send_download(Download(sanitize_text(path.name), path.read_bytes()))

    def _download_bookmarks(self) -> None:
        assert self.layout
        bookmarks = self.layout.app.document.bookmarks
        if not bookmarks.read():
            raise InputError("there are no bookmarks to download. Key B adds one")
        self._download_file(bookmarks.source_path)

    def _dispatch_events(self, timeout: float) -> None:
        has_ready_events = self._events and self.layout
        self._events.extend(self._session.wait_for_events(0 if has_ready_events else timeout))
        self._update_size()
        while self.layout and (event := self._events.pop(is_drawing=all(self.size))):
            self.needs_redraw = True
            with self.layout.app.notifications.catch_errors():
                self._dispatch_event(event)

    def _dispatch_event(self, event: SessionEvent) -> None:
        assert self.layout and self._handler and self._dispatcher
        if callable(event):
            event()
        elif isinstance(event, Drop):
            self._handler.drop_files(event.paths)
        elif isinstance(event, GoToBookmark):
            bookmark = self.layout.app.document.bookmarks.get(event.name)
            self.layout.get_panel(BookmarksPanel).restore_bookmark(bookmark)
        else:
            self._dispatcher.dispatch(event, self.pixel_ratio)

    def _update_size(self) -> None:
        has_frame_request = self._session.pop_frame_request()
        previous = self._canvas, self.size
        if canvas := self._session.get_canvas(self._canvas):
            self._canvas = _limit_canvas(canvas)
        self.size = (self._canvas.width, self._canvas.height) if canvas else (0, 0)
        self.needs_redraw |= has_frame_request or (self._canvas, self.size) != previous

    def _begin_platform_frame(self) -> None:
        size = self._canvas.width, self._canvas.height
        if self._target.size != size:
            self._target.delete()
            self._target = RenderTarget(size)
        io = imgui.get_io()
        ratio = self.pixel_ratio
        # imgui truncates the product of these two, so the size must not round down.
        io.display_size = imgui.ImVec2(*((side + 0.01) / ratio for side in size))
        io.display_framebuffer_scale = imgui.ImVec2(ratio, ratio)
        now = time.perf_counter()
        io.delta_time = max(now - self._last_frame_time, 1e-4)
        self._last_frame_time = now

    def _update_style_scale(self) -> None:
        """The style is in points, and imgui scales it by `display_framebuffer_scale`."""

    def render_imgui(self) -> None:
        """Also read the frame back, while the frame loop still has the GPU to itself."""
        super().render_imgui()
        self._rgbx = read_pixels(self._target.size)

    def swap_buffers(self) -> None:
        rgbx = self._rgbx
        width, height = self._target.size
        frame = Frame(rgbx, Box(0, 0, width, height))
        if (layout := self.layout) and self._dispatcher:
            area = layout.area
            edges = area.left, area.top, area.left + area.width, area.top + area.height
            viewport = Box(*map(min, edges, (width, height, width, height)))
            frame = Frame(rgbx, viewport, layout.display.is_complete, self._dispatcher.input_serial)
        cursor = CSS_CURSORS.get(imgui.MouseCursor_(imgui.get_mouse_cursor()), "default")
        status = Status(self._title, cursor, imgui.get_io().want_text_input)
        self._session.publish_frame(frame, status)
        if not super().has_queued_input:
            self._events.record_frame()
        time.sleep(max(self._last_frame_time + MIN_FRAME_SECONDS - time.perf_counter(), 0))


@contextmanager
def open_remote_window(session: Session, on_ready: Callable[[], None]) -> Iterator[RemoteWindow]:
    with open_headless_context(), open_imgui_context(), closing(session):
        yield RemoteWindow(session, on_ready)
