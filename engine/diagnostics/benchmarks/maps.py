"""Benchmarks of light map simulation and rendering."""

from collections.abc import Iterator
from functools import partial
from typing import get_args

from ...core.errors import InputError
from ...core.user_warnings import warn_user
from ...optics.light_maps.simulation import light_map
from ...readers.demo import DEMO_SCALES
from ...rendering.image_api import get_renderer
from ...rendering.view import GridAs, View
from .context import BenchmarkContext, BenchmarkScene, format_image_size
from .features import measure_frame_seconds
from .timing import Timing

WAVELENGTH = 420  # nm, for a geometry that may have no scintillator


def benchmark_light_maps(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    backend = context.backend
    # In the central part of the detector, nearly every sampled position emits a photon.
    defaults = get_renderer(scene.geometry, backend, None).scene_defaults
    margin = (defaults.high - defaults.low) / 4
    simulate_map = partial(
        light_map,
        scene.geometry,
        box=(defaults.low + margin, defaults.high - margin),
        wavelength=None if scene.source in DEMO_SCALES else WAVELENGTH,
        backend=backend,
    )
    try:
        simulate_map(voxels=4, photons=10)  # compiles the kernels
    except InputError as error:
        warn_user(f"no map of {scene.label} is timed: {error}")
        return

    voxels = context.select_count(cpu=16, gpu=64, tiny=4)
    photons = context.select_count(cpu=200, gpu=10_000, tiny=10)
    start = context.stopwatch.get_time()
    grid = simulate_map(voxels=voxels, photons=photons)
    seconds = context.stopwatch.get_time() - start
    task = f"{voxels}x{voxels}x{voxels} map, {photons:,} photons a voxel"
    yield scene.create_timing(task, seconds, "s")
    emission_rate = int(grid.born.sum()) / seconds
    yield scene.create_timing("photons born in it", emission_rate / 1e6, "million/s")

    for mode in get_args(GridAs):
        view = View(size=context.image_size).but(grid=grid, grid_as=mode)
        seconds = measure_frame_seconds(scene, view, backend, context.stopwatch)
        task = f"{format_image_size(view.size)} frame, with it as a {mode}"
        yield scene.create_duration(task, seconds)
