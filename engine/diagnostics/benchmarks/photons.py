"""Benchmarks of photon simulation, with each kind of output."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

from ...backends import Backend
from ...events.event import Event
from ...live.serve_api import serve
from ...optics.simulation import simulate
from ...optics.sources.torch import create_torch_gensteps
from ...storage.files import create_temp_directory
from .context import BenchmarkContext, BenchmarkScene
from .timing import Stopwatch, Timing

SMALL_EVENT_PHOTONS = 1000
SERVED_EVENT_PHOTONS = 10_000
MAX_PHOTONS = 100_000_000
MAX_PHOTONS_WITH_HITS = 20_000_000  # over a gigabyte, if every photon is detected
MAX_RECORDED_PHOTONS = 250_000  # half a gigabyte


def simulate_torch(scene: BenchmarkScene, backend: Backend, count: int, **options: Any) -> Event:
    """Return an event of `count` photons from the scene's torch. `options` go to `simulate`."""
    assert scene.torch
    gensteps = create_torch_gensteps(scene.torch, count)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "there is no sensor")
        return simulate(scene.geometry, gensteps=gensteps, backend=backend, **options)


def measure_photon_rate(
    scene: BenchmarkScene,
    backend: Backend,
    stopwatch: Stopwatch,
    max_count: int = MAX_PHOTONS_WITH_HITS,
    **options: Any,
) -> float:
    """Return the photons per second of complete calls to `simulate`."""
    return stopwatch.measure_rate(
        partial(simulate_torch, scene, backend, **options), SMALL_EVENT_PHOTONS, max_count
    )


def benchmark_outputs(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    backend = context.backend
    stopwatch = context.stopwatch

    def measure(name: str, max_count: int = MAX_PHOTONS_WITH_HITS, **options: Any) -> Timing:
        rate = measure_photon_rate(scene, backend, stopwatch, max_count, **options)
        return scene.create_timing(f"photons, {name}", rate / 1e6, "million/s")

    yield measure("counting hits", MAX_PHOTONS, hits="counts")
    yield measure("keeping hits")
    yield measure("with histories", histories=True)
    yield measure("recording every track", MAX_RECORDED_PHOTONS, record=MAX_RECORDED_PHOTONS)
    yield measure("scoring track length", MAX_PHOTONS, hits="counts", score=["length"])
    with create_temp_directory() as temp_directory:
        yield measure("writing hits", output=temp_directory / "event", overwrite=True)
    seconds = stopwatch.measure_median(partial(simulate_torch, scene, backend, SMALL_EVENT_PHOTONS))
    yield scene.create_duration(f"event of {SMALL_EVENT_PHOTONS:,} photons", seconds)


def benchmark_server(context: BenchmarkContext, scene: BenchmarkScene) -> Iterator[Timing]:
    from ...live.client import Client

    assert scene.torch
    gensteps = create_torch_gensteps(scene.torch, SERVED_EVENT_PHOTONS)
    with create_temp_directory() as temp_directory:
        address = f"ipc://{temp_directory}/socket"
        with (
            serve(scene.geometry, listen=address, backend=context.backend, report=lambda _: None),
            Client(address) as client,
        ):
            seconds = context.stopwatch.measure_median(lambda: client.simulate(gensteps=gensteps))
    yield scene.create_duration(
        f"event of {SERVED_EVENT_PHOTONS:,} photons, there and back", seconds
    )
