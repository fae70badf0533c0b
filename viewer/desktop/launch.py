"""`view`: opens the window and runs its frame loop."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...engine import Geometry, InputError, MissingRequirementError, View
from ...engine.backends import Backend
from ...engine.events.event import EventLike
from ...engine.readers.loader import GeometryLike
from ...engine.rendering.image_api import validate_samples
from ...engine.rendering.renderer import DEFAULT_SAMPLES
from ..app.initial_state import InitialStateLoader, LaunchOptions
from ..app.live import create_event_stream
from ..app.map_controller import embed_computed_map
from ..app.recent_files import add_recent_file
from ..app.simulation_settings import SimulationSettings
from ..app.ui_state import SIMULATE_PANEL
from ..display.refinement import Refinement
from ..export.image_files import get_image_format, save_image

if TYPE_CHECKING:
    from .platform_window import PlatformWindow
    from .window import Window

log = logging.getLogger("rayloupe")


def view(
    geometry: GeometryLike | Callable[[], Geometry] = "demo:small",
    view: View | None = None,
    *,
    event: EventLike | None = None,
    samples: int | None = None,
    frames: int | None = None,
    screenshot: str | PathLike[str] | None = None,
    bookmark: str | PathLike[str] | None = None,
    bookmarks: str | PathLike[str] | None = None,
    reopen: Callable[[], Geometry] | None = None,
    watch: str | PathLike[str] | None = None,
    listen: str | None = None,
    keys: str | PathLike[str] | None = None,
    muon: bool = False,
    backend: str | Backend = "auto",
    threads: int | None = None,
    platform_window: Any = None,
    **changes: Any,
) -> View:
    """Show a geometry in the interactive window, until the window is closed.

    Volumes with invalid solids are omitted, and listed in the Volumes panel.

    Args:
        geometry: A Geometry, a path, a demo name such as "demo:small", or a function that loads
            a geometry. The window shows its progress while the geometry loads.
        view: The initial camera, sections and appearance. Its `size` is that of the viewport
            between the panels. The default frames the detector.
        event: An Event to display, or its directory.
        samples: The number of rays averaged in each pixel that lies on an edge.
        frames: Draw this many frames with no panels, one sample per frame, and then return.
        screenshot: An image file in which to save the last frame.
        bookmark: The name of a bookmark, or the path of a saved PNG, to use instead of `view`.
        bookmarks: The bookmark file to use. The default is the geometry's.
        reopen: Loads the geometry again when its files change. The default repeats the first load.
        watch: A directory whose new subdirectories are displayed as events.
        listen: An address at which to receive events: "tcp://HOST:PORT" or "ipc://PATH".
        keys: The directory from `rayloupe keys`, required if `listen` is not a local address.
        muon: Whether to simulate a muon that crosses the detector when the window opens.
        backend: "auto", "cpu", "cuda", "optix" or a Backend.
        threads: The thread count of the CPU back end. The default is all usable cores.
        platform_window: An open PlatformWindow to draw in, instead of a new desktop window.
        **changes: Fields of View, which override those of `view`.

    Returns:
        The view that was displayed last.
    """
    from .loading_screen import show_loading_screen
    from .window import attach_window

    validate_samples(DEFAULT_SAMPLES if samples is None else samples)
    if frames is not None and frames < 1:
        raise InputError(f"frames must be 1 or more, got {frames}")
    if screenshot is not None:
        get_image_format(Path(screenshot))
    is_interactive = frames is None
    options = LaunchOptions(
        geometry=geometry,
        view=view,
        changes=changes,
        event=event,
        samples=samples,
        screenshot=screenshot,
        bookmark=bookmark,
        bookmarks=bookmarks,
        reopen=reopen,
        muon=muon,
        backend=backend,
        threads=threads,
        is_interactive=is_interactive,
    )
    with ExitStack() as stack:
        loader = InitialStateLoader(options)
        stack.callback(loader.cancel)
        platform_window = platform_window or _open_desktop_window(stack, loader)
        state = (
            show_loading_screen(platform_window, loader) if is_interactive else loader.get_result()
        )
        if state is None:
            platform_window.hide()
            return options.base_view
        document = state.document
        backend = document.backend
        stream = None
        if (watch, listen, keys) != (None, None, None):
            sources = {"watch": watch, "listen": listen, "keys": keys}
            stream = create_event_stream(
                document.geometry, backend, platform_window.wake, **sources
            )
            stack.enter_context(stream)
        window = stack.enter_context(
            attach_window(
                platform_window,
                document,
                state.view,
                Refinement(state.samples or DEFAULT_SAMPLES, is_progressive=is_interactive),
                event=state.event,
                stream=stream,
                is_size_in_pixels=options.is_size_in_pixels,
                panels=is_interactive,
            )
        )
        log.info("back end: %s; pixels: %s", backend, window.display.pixels.transfer_mode)
        for source in stream.sources if stream else ():
            log.info("taking events from %s", source.address)
        if frames is None:
            add_recent_file(document.geometry.name)
            _run_until_quit(window, state.simulation)
        else:
            _draw_frames(window, frames)
        window.layout.save()
        if screenshot is not None:
            if is_interactive:
                window.finish_image()
            rgba = window.display.compositor.read_pixels()
            save_image(rgba, Path(screenshot), window.app.viewport.view)
        while window.app.tasks.has_active_writes:  # a key can start one during `frames`
            window.step()
        return embed_computed_map(window.app.viewport.view)


def _open_desktop_window(stack: ExitStack, loader: InitialStateLoader) -> "PlatformWindow":
    try:
        from .glfw_window import open_glfw_window

        return stack.enter_context(open_glfw_window())
    except MissingRequirementError:
        loader.get_result()  # invalid input is reported before a missing display
        raise


def _run_until_quit(window: "Window", initial_simulation: SimulationSettings | None) -> None:
    if initial_simulation:
        window.app.simulation.reset(initial_simulation)
        window.app.simulation.run()
        window.app.ui.request_panel(SIMULATE_PANEL)
        window.draw()  # so that this request is handled before the event requests its own panel
    window.draw()
    while not window.should_exit:
        window.step()


def _draw_frames(window: "Window", frame_count: int) -> None:
    window.draw()
    for _ in range(1, frame_count):
        window.platform_window.poll_events()
        window.app.live.poll()
        window.draw()
