"""Benchmarks of the CPU back end with all threads against one thread."""

from collections.abc import Iterator

from ...backends import select_backend
from ...rendering.view import View
from .context import BenchmarkContext, BenchmarkScene, format_image_size
from .features import measure_frame_seconds
from .photons import measure_photon_rate
from .timing import Timing


def benchmark_thread_scaling(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    parallel = select_backend("cpu") if context.backend.on_gpu else context.backend
    serial = select_backend("cpu", threads=1)
    suffix = f"on {parallel.threads} CPU threads"

    view = View(size=context.select_image_size((1280, 720)))
    parallel_seconds = measure_frame_seconds(scene, view, parallel, context.stopwatch)
    serial_seconds = measure_frame_seconds(scene, view, serial, context.stopwatch)
    task = f"{format_image_size(view.size)} frame {suffix}"
    timing = scene.create_duration(task, parallel_seconds)
    yield timing.with_reference("one thread", 1e3 * serial_seconds)

    if scene.torch:
        parallel_rate = measure_photon_rate(scene, parallel, context.stopwatch)
        serial_rate = measure_photon_rate(scene, serial, context.stopwatch)
        timing = scene.create_timing(f"photons {suffix}", parallel_rate / 1e6, "million/s")
        yield timing.with_reference("one thread", serial_rate / 1e6)
