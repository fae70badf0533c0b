"""Benchmarks of loading, rendering, ray tracing and overlap checking, through the Python API."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...backends import Backend
from ...inspection.pixel_pick import pick
from ...inspection.ray_queries import probe, trace
from ...inspection.tree import search
from ...overlap_check.check import overlaps
from ...readers.loader import load
from ...rendering.image_api import get_renderer, render
from ...rendering.renderer import DEFAULT_SAMPLES
from ...rendering.view import Box, Style, View, Wedge
from ...rendering.view_resolution import resolve_view
from .context import BenchmarkContext, BenchmarkScene, format_image_size
from .timing import Stopwatch, Timing

TRANSLUCENT_OPACITY = 0.3


def measure_frame_seconds(
    scene: BenchmarkScene, view: View, backend: Backend, stopwatch: Stopwatch
) -> float:
    """Return the time to launch and finish one frame, with one ray per pixel and no readback."""
    renderer = get_renderer(scene.geometry, backend, None)
    view = resolve_view(renderer, view)
    buffers = renderer.allocate_buffers(view.size)

    def draw_frame() -> None:
        renderer.draw(view, buffers)
        backend.synchronize()

    return stopwatch.measure_median(draw_frame)


def _benchmark_views(
    context: BenchmarkContext, scene: BenchmarkScene, views: dict[str, View]
) -> Iterator[Timing]:
    for name, view in views.items():
        seconds = measure_frame_seconds(scene, view, context.backend, context.stopwatch)
        yield scene.create_duration(f"{format_image_size(view.size)} frame, {name}", seconds)


def generate_random_rays(
    scene: BenchmarkScene, backend: Backend, count: int
) -> dict[str, np.ndarray]:
    """Return (`count`, 3) origins, uniform in the detector's bounds, and isotropic directions."""
    defaults = get_renderer(scene.geometry, backend, None).scene_defaults
    rng = np.random.default_rng(0)
    return {
        "origin": rng.uniform(defaults.low, defaults.high, (count, 3)),
        "direction": rng.normal(size=(count, 3)),
    }


def benchmark_loading(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    render_source = partial(
        render, scene.source, size=context.image_size, samples=1, backend=context.backend
    )
    tasks: dict[str, Callable[[], object]] = {
        "read and translate": partial(load, scene.source, cache=False),
        "open from the cache": partial(load, scene.source),
        f"from the cache to a first {format_image_size(context.image_size)} picture": render_source,
    }
    for name, task in tasks.items():
        yield scene.create_duration(name, context.stopwatch.measure_median(task))


def benchmark_default_frame(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    yield from _benchmark_views(context, scene, {"default view": View(size=context.image_size)})


def benchmark_translucency(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    view = View(size=context.image_size).but(styles=[Style("*", opacity=TRANSLUCENT_OPACITY)])
    yield from _benchmark_views(context, scene, {"default view, translucent": view})


def benchmark_images(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    """Time complete images, including the copy to the host."""
    renderer = get_renderer(scene.geometry, context.backend, None)
    view = resolve_view(renderer, View(size=context.image_size))
    draw = partial(render, scene.geometry, view, backend=context.backend)
    name = f"{format_image_size(view.size)} picture"
    measure_median = context.stopwatch.measure_median
    yield scene.create_duration(f"{name}, {DEFAULT_SAMPLES} samples", measure_median(draw))
    draw_with_effects = partial(draw, samples=1, edges=True, occlusion=True)
    yield scene.create_duration(f"{name}, edges and occlusion", measure_median(draw_with_effects))


def benchmark_sections(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    defaults = get_renderer(scene.geometry, context.backend, None).scene_defaults
    low, high = defaults.low, defaults.high
    base_view = View(size=context.image_size)
    middle = low + 0.499 * (high - low)  # the exact centre often lies on a face
    views = {
        "plane cut": base_view.but(cuts=[(-1, 0, 0, -middle[0])]),
        "box cut": base_view.but(box=Box(tuple(low), tuple(middle), remove=True)),
        "wedge cut": base_view.but(wedge=Wedge(centre=tuple(middle))),
        "slice": base_view.but(slice=True),
    }
    yield from _benchmark_views(context, scene, views)


def benchmark_picking(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    geometry = scene.geometry
    measure_median = context.stopwatch.measure_median
    renderer = get_renderer(geometry, context.backend, None)
    view = resolve_view(renderer, View(size=context.image_size))
    points = itertools.cycle(np.random.default_rng(0).uniform(0.3, 0.7, (32, 2)) * view.size)

    def pick_path() -> str | None:
        picked = pick(renderer, view, *next(points))
        return geometry.placed(picked.id).path if picked else None

    yield scene.create_duration("pick a pixel, and find its path", measure_median(pick_path))
    defaults = renderer.scene_defaults
    probe_diagonal = partial(probe, geometry, defaults.low, defaults.high, backend=context.backend)
    yield scene.create_duration("probe from corner to corner", measure_median(probe_diagonal))
    search_name = partial(search, geometry, geometry.volumes[0].name)
    yield scene.create_duration("search for a name", measure_median(search_name))


def benchmark_rays(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    backend = context.backend
    count = context.select_count(cpu=200_000, gpu=4_000_000, tiny=100)
    host_rays = generate_random_rays(scene, backend, count)
    device_rays = {name: backend.to_device(array) for name, array in host_rays.items()}

    def measure_seconds(rays: dict[str, np.ndarray]) -> float:
        def trace_rays() -> None:
            trace(scene.geometry, rays["origin"], rays["direction"], backend=backend)
            backend.synchronize()

        return context.stopwatch.measure_median(trace_rays)

    rate = count / measure_seconds(device_rays)
    yield scene.create_timing("trace", rate / 1e6, "million rays/s")
    if backend.on_gpu:
        rate = count / measure_seconds(host_rays)
        yield scene.create_timing("trace, host to host", rate / 1e6, "million rays/s")
    one_ray = {name: array[:1] for name, array in host_rays.items()}
    yield scene.create_duration("trace one ray", measure_seconds(one_ray))


def measure_overlap_seconds(scene: BenchmarkScene, backend: Backend, stopwatch: Stopwatch) -> float:
    return stopwatch.measure_median(lambda: overlaps(scene.geometry, backend=backend))


def benchmark_overlap_check(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    yield scene.create_duration(
        "overlaps", measure_overlap_seconds(scene, context.backend, context.stopwatch)
    )
