"""The slow work before the first frame: loading, framing and compiling. It needs no OpenGL."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from ...bookmarks.resolution import list_view_inputs, merge_bookmark_options
from ...engine import View, load
from ...engine.backends import Backend, select_backend
from ...engine.events.event import EventLike
from ...engine.optics.precompilation import start_photon_compilation
from ...engine.readers.loader import GeometryLike
from ...engine.rendering.renderer import Renderer
from ...engine.rendering.view_resolution import resolve_view
from ...engine.storage.outputs import check_outputs
from .document import GeometryDocument, GeometryLoader
from .event_state import EventEntry, load_event_entry
from .file_loader import compile_view_kernels
from .simulation_settings import SimulationSettings

DEFAULT_VIEW = View(size=(960, 840), gizmo=True)
MUON_FRAME_STYLE = {"photons": "points", "trail": 3.0, "time": 26.0}
MUON_GPU_STYLE = {"sensors": "charge"}


@dataclass(frozen=True)
class LaunchOptions:
    """Arguments of `view`, which documents them."""

    geometry: GeometryLike | GeometryLoader
    view: View | None
    changes: dict[str, Any]
    event: EventLike | None
    samples: int | None
    screenshot: str | PathLike[str] | None
    bookmark: str | PathLike[str] | None
    bookmarks: str | PathLike[str] | None
    reopen: GeometryLoader | None
    muon: bool
    backend: str | Backend
    threads: int | None
    is_interactive: bool

    @property
    def base_view(self) -> View:
        """The view to which `changes` apply if there is no bookmark, at the requested size."""
        view = self.view or (DEFAULT_VIEW if self.is_interactive else View())
        return view.but(size=self.changes.get("size", view.size))

    @property
    def is_size_in_pixels(self) -> bool:
        has_view = self.view is not None or self.bookmark is not None
        return has_view or "size" in self.changes or not self.is_interactive


@dataclass(frozen=True)
class InitialState:
    """What the application starts with. Only `document` refers to the geometry."""

    document: GeometryDocument
    view: View  # resolved
    event: EventEntry | None
    samples: int | None
    simulation: SimulationSettings | None  # to run once the window is open


def _create_initial_state(
    options: LaunchOptions, begin_stage: Callable[[str], None]
) -> InitialState:
    """Do the work that `options` require, calling `begin_stage` with the title of each step."""
    begin_stage("Loading the geometry")
    source = options.geometry
    geometry = source() if callable(source) else load(source, keep_going=True)
    reopen = options.reopen or (source if callable(source) else None)
    bookmark, bookmarks = options.bookmark, options.bookmarks
    event, samples = options.event, options.samples
    if bookmark is None:
        view = options.base_view.but(**options.changes)
    else:
        overrides = {"view": options.view, "event": event, "samples": samples} | options.changes
        saved = merge_bookmark_options(geometry, bookmark, bookmarks, overrides)
        view, event, samples = saved["view"], saved.get("event"), saved.get("samples")
    inputs = list_view_inputs(geometry, bookmark, bookmarks, {"event": event, "view": view})
    check_outputs(options.screenshot, inputs=inputs)
    entry = None
    if event is not None:
        begin_stage("Reading the event")
        entry = load_event_entry(event)

    begin_stage("Starting the back end")
    backend = select_backend(options.backend, threads=options.threads)
    renderer = Renderer(geometry, backend)  # a task may use the resources of `get_renderer`
    document = GeometryDocument(renderer, reopen, None if bookmarks is None else Path(bookmarks))
    if options.muon:
        start_photon_compilation(geometry, backend)
    begin_stage("Compiling kernels and framing the detector")
    home_view = resolve_view(renderer, view)
    simulation = None
    if options.muon:  # it crosses the whole detector, whatever the requested view shows
        default_view = DEFAULT_VIEW.but(size=view.size)
        overview = home_view if view == default_view else resolve_view(renderer, default_view)
        simulation = SimulationSettings.create_muon(overview, backend)
        entry = None if options.is_interactive else EventEntry(simulation.run(geometry, backend))
        # Markers for a GPU's many hits would hide the detector, and so would whole tracks.
        style = {} if options.is_interactive else dict(MUON_FRAME_STYLE)
        if backend.on_gpu:
            style |= MUON_GPU_STYLE
        home_view = home_view.but(**{name: style[name] for name in style.keys() - options.changes})
    compile_view_kernels(renderer, home_view)
    return InitialState(document, home_view, entry, samples, simulation)


class InitialStateLoader:
    """Creates the initial state in a thread that does not delay the exit of the process.

    Attributes:
        stage: The title of the current step.
    """

    def __init__(self, options: LaunchOptions) -> None:
        self.options = options
        self.stage = ""
        self._start_time = time.perf_counter()
        self._is_cancelled = False
        self._future: Future[InitialState] = Future()
        threading.Thread(target=self._run, name="Loading", daemon=True).start()

    @property
    def elapsed_seconds(self) -> float:
        return time.perf_counter() - self._start_time

    def wait(self, timeout: float) -> bool:
        """Wait for up to `timeout` seconds, and return whether the thread has ended."""
        return bool(wait([self._future], timeout).done)

    def get_result(self) -> InitialState:
        """Wait for the initial state and return it, or raise the thread's exception."""
        return self._future.result()

    def cancel(self) -> None:
        """End the thread before its next step."""
        self._is_cancelled = True

    def _begin_stage(self, stage: str) -> None:
        if self._is_cancelled:
            raise CancelledError
        self.stage = stage

    def _run(self) -> None:
        try:
            self._future.set_result(_create_initial_state(self.options, self._begin_stage))
        except BaseException as error:
            self._future.set_exception(error)
