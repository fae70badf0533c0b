"""A program that times a new process's first image and first event, excluding Python imports."""

import time
from importlib import import_module

from ...backends import select_backend
from ...backends.selection import configure_cupy_cache
from ...optics.precompilation import start_photon_compilation
from ...optics.simulation import simulate
from ...optics.sources.torch import create_torch_gensteps
from ...readers.loader import load
from ...rendering.image_api import render
from .photons import SMALL_EVENT_PHOTONS
from .requests import StartupRequest
from .subprocesses import Measurements, handle_request


def _measure_startup(request: StartupRequest) -> Measurements:
    if request.backend != "cpu":
        configure_cupy_cache()
        import_module("cupy")
    start = time.perf_counter()
    backend = select_backend(request.backend)
    geometry = load(request.source)
    if request.torch:  # as the window does when it opens with an event
        start_photon_compilation(geometry, backend)
    render(geometry, size=request.size, samples=1, backend=backend)
    seconds = {"picture": time.perf_counter() - start}
    if request.torch:
        gensteps = create_torch_gensteps(request.torch, SMALL_EVENT_PHOTONS)
        simulate(geometry, gensteps=gensteps, backend=backend)
        seconds["event"] = time.perf_counter() - start
    return seconds


if __name__ == "__main__":
    handle_request(StartupRequest, _measure_startup)
