"""Benchmarks the window: first frame, orbiting, panels, event playback and simulation latency."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from ...engine import RayloupeError, View
from ...engine.diagnostics.benchmarks.context import (
    BenchmarkContext,
    BenchmarkScene,
    format_image_size,
)
from ...engine.diagnostics.benchmarks.photons import simulate_torch
from ...engine.diagnostics.benchmarks.timing import Timing
from ...engine.readers.demo import DEMO_SCALES
from ...engine.rendering.image_api import get_renderer
from ...engine.rendering.renderer import DEFAULT_SAMPLES
from ...engine.rendering.view_resolution import resolve_view
from ..app import navigation
from ..app.document import GeometryDocument
from ..app.event_state import EventEntry
from ..app.initial_state import DEFAULT_VIEW
from ..display.refinement import Refinement
from .commands import get_backend_flags, measure_command

if TYPE_CHECKING:
    from ..desktop.window import Window

WARM_UP_FRAMES = 15
MEASURED_FRAMES = 60
RADIANS_PER_FRAME = 0.01  # radians


def _get_frame_counts(context: BenchmarkContext) -> tuple[int, int]:
    """Return the number of warm-up frames, and the total number of frames."""
    return (1, 3) if context.tiny else (WARM_UP_FRAMES, WARM_UP_FRAMES + MEASURED_FRAMES)


def _create_view(context: BenchmarkContext) -> View:
    return View(
        size=context.select_image_size((2560, 1440) if context.backend.on_gpu else (1280, 720))
    )


@contextmanager
def _open_scene_window(
    context: BenchmarkContext, scene: BenchmarkScene, view: View, samples: int, *, panels: bool
) -> Iterator["Window"]:
    from ..desktop.window import open_window

    renderer = get_renderer(scene.geometry, context.backend, None)
    view = resolve_view(renderer, view)
    refinement = Refinement(samples)
    with open_window(
        GeometryDocument(renderer), view, refinement, vsync=False, panels=panels
    ) as window:
        yield window
        if window.app.notifications.error_text:
            raise RayloupeError(window.app.notifications.error_text)


def _draw_frame(window: "Window") -> None:
    from ..gl import GL

    window.platform_window.poll_events()
    window.draw()
    GL.glFinish()


def _benchmark_orbit(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    warm_up_count, frame_count = _get_frame_counts(context)
    seconds = []
    row_counts = []
    start = time.perf_counter()
    with _open_scene_window(
        context, scene, _create_view(context), DEFAULT_SAMPLES, panels=False
    ) as window:
        _draw_frame(window)
        open_seconds = time.perf_counter() - start
        app = window.app
        centre = np.array(app.viewport.view.look)
        for _ in range(frame_count):
            app.viewport.set_view(
                navigation.orbit_view(app.viewport.view, centre, RADIANS_PER_FRAME, 0)
            )
            seconds.append(context.stopwatch.measure_once(lambda: _draw_frame(window)))
            row_counts.append(window.display.compositor.traced_size[1])
        size = format_image_size(app.viewport.view.size)
        task = f"{size} window, {window.display.pixels.transfer_mode}"
    yield scene.create_duration("open a window, to its first frame", open_seconds)
    yield scene.create_timing(
        f"{task}, orbiting", 1 / statistics.mean(seconds[warm_up_count:]), "frames/s"
    )
    yield scene.create_timing(
        "rows traced meanwhile", statistics.median(row_counts[warm_up_count:]), "rows"
    )


def _benchmark_panels(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    """Measure the CPU time to lay out and tessellate the panels, without rasterising them.

    The last volume is selected and revealed, and the cursor is over a new pixel in each frame.
    """
    warm_up_count, frame_count = _get_frame_counts(context)
    seconds = []
    last_volume = scene.geometry.placed(scene.geometry.placed_volumes - 1)
    view = DEFAULT_VIEW.but(
        size=context.select_image_size(DEFAULT_VIEW.size), selected=last_volume.path
    )
    with _open_scene_window(context, scene, view, 1, panels=True) as window:
        while not window.is_idle:
            window.step()
        for frame in range(frame_count):
            start = time.thread_time()
            with window.platform_window.open_imgui_frame():
                window.layout.draw(window.platform_window.size)
                window.layout.draw_overlays((2.0 * frame, 0.0), dragging=False)
            seconds.append(time.thread_time() - start)
    yield scene.create_timing(
        "panels, hovering", 1e3 * statistics.median(seconds[warm_up_count:]), "ms a frame"
    )


def _benchmark_playback(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    """Measure the frame rate of one complete playback in each drawing style."""
    count = context.select_count(cpu=20_000, gpu=1_000_000, tiny=100)
    warm_up_count, frame_count = _get_frame_counts(context)
    with _open_scene_window(context, scene, _create_view(context), 1, panels=False) as window:
        app = window.app

        def simulate_and_show() -> None:
            event = simulate_torch(scene, context.backend, count, record=count, resident=True)
            app.events.show_event(EventEntry(event))
            app.viewport.update_view(photons="points", time=sum(app.player.time_range) / 4)
            _draw_frame(window)

        first_frame_seconds = context.stopwatch.measure_median(simulate_and_show)
        timings = [
            scene.create_duration(
                f"simulate {count:,} photons, to a first frame", first_frame_seconds
            )
        ]
        window.finish_image()
        views_by_style = {
            "as points": app.viewport.view,
            "with trails": app.viewport.view.but(trail=app.player.default_trail),
            "with lit sensors": app.viewport.view.but(sensors="charge"),
        }
        for name, view in views_by_style.items():
            seconds = []
            for batch_size in (warm_up_count, frame_count - warm_up_count):
                start = time.perf_counter()
                for event_time in np.linspace(*app.player.time_range, batch_size).tolist():
                    app.viewport.set_view(view.but(time=event_time))
                    _draw_frame(window)
                seconds.append((time.perf_counter() - start) / batch_size)
            timings.append(scene.create_timing(f"playing them {name}", 1 / seconds[-1], "frames/s"))
    yield from timings


def _benchmark_simulation_latency(
    context: BenchmarkContext, scene: BenchmarkScene
) -> Iterator[Timing]:
    """Measure the time from Run in the Simulate panel to the first frame with the new event."""
    from ..gl import GL

    with _open_scene_window(
        context, scene, _create_view(context), DEFAULT_SAMPLES, panels=True
    ) as window:
        app = window.app
        simulation = window.app.simulation
        if context.tiny:
            simulation.update_settings(count=100, record=100)

        def measure_run() -> float:
            for _ in range(_get_frame_counts(context)[0]):
                window.step()
            previous_event = app.events.event
            start = time.perf_counter()
            simulation.update_settings(seed=simulation.settings.seed + 1)
            simulation.run()
            while app.events.event is previous_event and not app.notifications.error_text:
                window.step()
            GL.glFinish()
            return time.perf_counter() - start

        measure_run()  # compiles the kernels
        seconds = context.stopwatch.repeat_measurement(measure_run)
    settings = simulation.settings
    task = f"click to picture, {settings.count:,} photons, {settings.record:,} drawn"
    yield scene.create_duration(task, seconds)


def benchmark_window(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    yield from _benchmark_orbit(context, scene)
    flags = (
        "--frames",
        1,
        "--size",
        format_image_size(_create_view(context).size),
        *get_backend_flags(context),
    )
    seconds = measure_command(context, "view", scene.source, *flags)
    yield scene.create_duration("rayloupe view, for one frame", seconds)
    yield from _benchmark_panels(context, scene)
    if scene.source in DEMO_SCALES:
        yield from _benchmark_playback(context, scene)
        yield from _benchmark_simulation_latency(context, scene)
