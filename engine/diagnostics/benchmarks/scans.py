"""The benchmark of a scan against separate simulations."""

from collections.abc import Iterator
from functools import partial

from ...optics.scans.simulation import scan
from ...optics.surface_layout import get_surface_layout
from .context import BenchmarkContext, BenchmarkScene
from .photons import SMALL_EVENT_PHOTONS, simulate_torch
from .timing import Timing

POINT_COUNT = 10


def benchmark_scan(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    """Vary one material by 1%, so that each point has the work of one ordinary simulation."""
    materials = scene.geometry.model.description.materials
    used_materials = [materials[i] for i in get_surface_layout(scene.geometry).used_materials]
    material = max(used_materials, key=lambda material: len(material.properties))
    if "RINDEX" not in material.properties:
        return
    vary = f"material:{material.name}.RINDEX=x1:x1.01:{POINT_COUNT}"
    count = context.select_count(cpu=2000 * context.backend.threads, gpu=10**6, tiny=10)
    simulate_torch(scene, context.backend, SMALL_EVENT_PHOTONS)  # compiles the kernels
    measure = context.stopwatch.measure_median
    run_seconds = measure(partial(simulate_torch, scene, context.backend, count))
    scan_seconds = measure(
        partial(scan, scene.geometry, vary, torch=scene.torch, count=count, backend=context.backend)
    )
    name = f"scan of {POINT_COUNT} points of {count:,} photons, over {POINT_COUNT} warm runs"
    yield scene.create_timing(name, scan_seconds / (POINT_COUNT * run_seconds), "times")
