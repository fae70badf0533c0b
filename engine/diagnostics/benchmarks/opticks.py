"""Benchmarks on the scenes on which Opticks was timed, with its results as the reference."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import psutil

from ...backends.structs import get_constants
from ...core.arrays import Array, Vector
from ...optics.simulation import simulate
from ...optics.sources.torch import Torch, create_torch_gensteps
from ...rendering.view import View
from ...storage.files import create_temp_directory, get_cache_directory
from .context import DEMO_TORCH, J22, SPHERE, BenchmarkContext, BenchmarkScene, format_image_size
from .features import measure_frame_seconds
from .photons import SMALL_EVENT_PHOTONS
from .requests import StartupRequest
from .subprocesses import Measurements, run_in_subprocess
from .timing import Timing

REFERENCE_NAME = "Opticks on an H200"
REFERENCE_SIZE = (2560, 1440)
REFERENCE_PHOTONS = 100_000_000
HOST_BYTES_PER_HIT = 3 * 64  # allows for a copy, and for other processes
# Opticks's start-up times with demo:sphere.
CACHED_START_SECONDS = 0.76
FIRST_USE_SECONDS = 11.0
DRIVER_CACHE_VARIABLES = ("CUDA_CACHE_PATH", "CUPY_CACHE_DIR", "OPTIX_CACHE_PATH")

# Every volume visible, one ray per pixel, and normals as colours.
_BASE_VIEW = View(size=REFERENCE_SIZE, up=(0, 0, 1), fov=60, show=("*",), shade="normal", cuts=())
_JUNO_VIEWS = {
    "wall": _BASE_VIEW.but(eye=(18300, 3000, 1500), look=(17000, 9500, 1500), near=10),
    "centre": _BASE_VIEW.but(eye=(0, 0, 0), look=(10000, 3000, 2000), near=17900),
    "cutaway": _BASE_VIEW.but(eye=(24000, -16000, 8000), look=(0, 0, 0), near=22000),
}


def _get_juno_views(**reference_ms: float) -> dict[str, tuple[View, float]]:
    return {name: (view, reference_ms[name]) for name, view in _JUNO_VIEWS.items()}


VIEWS = {  # scene -> view name -> (view, Opticks's frame time in ms)
    SPHERE: _get_juno_views(wall=6.4, centre=13.7, cutaway=7.4),
    J22: _get_juno_views(wall=8.7, centre=14.6, cutaway=10.2),
    "epic_drich": {
        "inside": (_BASE_VIEW.but(eye=(776.5, 402.6, 2590), look=(1300, 1200, 2400), near=10), 2.2)
    },
    "epic_pfrich": {
        "cutaway": (
            _BASE_VIEW.but(eye=(1500, 600, -1200), look=(0, 0, 0), up=(0, 1, 0), near=1700),
            0.63,
        )
    },
}


@dataclass(frozen=True)
class ReferenceSource:
    """A photon source, and Opticks's results for REFERENCE_PHOTONS photons from it, if any."""

    torch: Torch
    transport_seconds: float | None = None
    event_seconds: float | None = None
    detected_fraction: float | None = None
    sensors: tuple[str, ...] = ()

    def create_gensteps(self, count: int) -> Array:
        gensteps = create_torch_gensteps(self.torch, count)
        if self.torch.shape == "disc":  # Opticks samples uniformly in radius, not in area
            gensteps[:, 4] = 0, 1, 0, 1  # the full ranges of radius and azimuth
            gensteps.view(np.uint32)[:, 5, 3] = get_constants()["DISC"]
        return gensteps


def _create_beam(position: Vector, direction: Vector, radius: float) -> Torch:
    return Torch(
        shape="disc", position=position, direction=direction, radius=radius, wavelength=420
    )


_PFRICH_SOURCE = ReferenceSource(_create_beam((350, 0, -100), (0.2, 0, 1), 100), 0.06, 7.4, 1.0)
# In both RICHes, Opticks's detected fraction differs from Geant4's and rayloupe's. Opticks treats
# the pfRICH's mirror as a sensor, so every photon is a hit; the second source has about as many.
REFERENCE_SOURCES = {
    SPHERE: [ReferenceSource(DEMO_TORCH, 10.9, 11.9, 0.1313)],
    J22: [ReferenceSource(DEMO_TORCH)],
    "epic_drich": [
        ReferenceSource(
            _create_beam((776.5, 402.6, 2590), (0.7621, 0.44, -0.475), 10), 0.14, 0.73, 0.083
        )
    ],
    "epic_pfrich": [_PFRICH_SOURCE, replace(_PFRICH_SOURCE, sensors=("*Aerogel*",))],
}


def benchmark_frames(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    size = context.image_size
    for name, (view, reference_ms) in VIEWS.get(scene.stem, {}).items():
        seconds = measure_frame_seconds(
            scene, view.but(size=size), context.backend, context.stopwatch
        )
        timing = scene.create_duration(f"{format_image_size(size)} frame, {name}", seconds)
        yield timing.with_reference(
            REFERENCE_NAME, reference_ms if size == REFERENCE_SIZE else None
        )


def _benchmark_source(
    context: BenchmarkContext, scene: BenchmarkScene, source: ReferenceSource
) -> Iterator[Timing]:
    summaries = []

    def simulate_event(photon_count: int) -> None:
        gensteps = source.create_gensteps(photon_count)
        event = simulate(
            scene.geometry, gensteps=gensteps, sensors=source.sensors, backend=context.backend
        )
        summaries.append(event.summary)

    def get_detected_fraction() -> float:
        return float(summaries[-1]["fates"]["SD"] / summaries[-1]["generated"])

    simulate_event(SMALL_EVENT_PHOTONS)  # compiles the kernels
    count = context.select_count(cpu=500_000, gpu=REFERENCE_PHOTONS, tiny=SMALL_EVENT_PHOTONS)
    while count * get_detected_fraction() * HOST_BYTES_PER_HIT > psutil.virtual_memory().available:
        count //= 10
    stopwatch = context.stopwatch
    event_seconds = stopwatch.repeat_measurement(
        lambda: stopwatch.measure_once(lambda: simulate_event(count))
    )
    transport_seconds = statistics.median(
        summary["seconds"]["transport"] for summary in summaries[1:]
    )

    flags = "".join(f", --sensor {glob}" for glob in source.sensors)
    is_comparable = count == REFERENCE_PHOTONS
    rate = count / transport_seconds / 1e6
    reference_rate = source.transport_seconds and REFERENCE_PHOTONS / source.transport_seconds / 1e6
    timing = scene.create_timing(f"photon transport{flags}", rate, "million/s")
    yield timing.with_reference(REFERENCE_NAME, reference_rate if is_comparable else None)
    timing = scene.create_timing(f"event of {count:,} photons{flags}", event_seconds, "s")
    yield timing.with_reference(REFERENCE_NAME, source.event_seconds if is_comparable else None)
    timing = scene.create_timing(f"photons detected{flags}", 100 * get_detected_fraction(), "%")
    reference_percent = source.detected_fraction and 100 * source.detected_fraction
    yield timing.with_reference(REFERENCE_NAME, reference_percent)


def benchmark_photons(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    """Time events, including the copy of their hits to the host."""
    for source in REFERENCE_SOURCES.get(scene.stem, ()):
        yield from _benchmark_source(context, scene, source)


def _is_comparable(context: BenchmarkContext, scene: BenchmarkScene) -> bool:
    return scene.source == SPHERE and context.image_size == REFERENCE_SIZE


def benchmark_cached_start(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    """Time a new process that starts the back end, with its geometry and kernels cached."""
    request = StartupRequest(scene.source, context.backend.name, context.image_size, None)
    if not context.tiny:
        run_in_subprocess("startup_worker", request)  # fills the cache
    seconds = context.stopwatch.repeat_measurement(
        lambda: run_in_subprocess("startup_worker", request)["picture"]
    )
    timing = scene.create_timing(
        f"new process, to a first {format_image_size(context.image_size)} picture", seconds, "s"
    )
    yield timing.with_reference(
        REFERENCE_NAME, CACHED_START_SECONDS if _is_comparable(context, scene) else None
    )


def _measure_with_empty_caches(request: StartupRequest) -> Measurements:
    with create_temp_directory() as temp_directory:
        (temp_directory / "geometry").symlink_to(get_cache_directory("geometry").absolute())
        environment = {name: f"{temp_directory}/{name}" for name in DRIVER_CACHE_VARIABLES}
        environment["RAYLOUPE_CACHE"] = str(temp_directory)
        return run_in_subprocess("startup_worker", request, environment=environment)


def benchmark_first_use(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    """Time a new process with the geometry cached, and with empty kernel and driver caches."""
    _ = scene.geometry  # fills the geometry cache
    measurements = _measure_with_empty_caches(
        StartupRequest(scene.source, context.backend.name, context.image_size, scene.torch)
    )
    durations = {
        f"compiling kernels, to a first {milestone}": seconds
        for milestone, seconds in measurements.items()
    }
    if context.backend.on_gpu:
        auto_measurements = _measure_with_empty_caches(
            StartupRequest(scene.source, "auto", context.image_size, None)
        )
        durations["choosing a back end too, to a first picture"] = auto_measurements["picture"]
    reference_seconds = FIRST_USE_SECONDS if _is_comparable(context, scene) else None
    for task, seconds in durations.items():
        yield scene.create_timing(task, seconds, "s").with_reference(
            REFERENCE_NAME, reference_seconds
        )
