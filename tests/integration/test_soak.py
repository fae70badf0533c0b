"""A short version of benchmarks/endurance.py, and a check that reloads free their resources."""

import gc
import threading
import weakref

import pytest

from rayloupe import engine
from rayloupe.engine.backends import host_copy
from rayloupe.viewer.app.event_state import EventEntry
from support.optics import create_point_torch
from support.soak import VIEW, create_tank_gdml, open_soak
from support.usage import measure_opengl_usage
from support.window_driver import open_window_driver

pytestmark = pytest.mark.slow

ROUND_COUNT = 4
ACTIONS_PER_ROUND = 120
# Allowed growth between two measurements of the same state. Panels allocate when they are first
# shown, and retain a few earlier geometries, each of which keeps its cached arrays open.
MAX_GROWTH = {
    "heap_mb": 60,
    "python_objects": 15_000,
    "threads": 3,
    "files": 80,
    "gl_objects": 8,
    "gl_mb": 0.2,
    "gpu_arrays_mb": 20,
}


def start_all_threads(pool):
    """Fill a thread pool, which otherwise grows on demand and would look like a leak."""
    barrier = threading.Barrier(pool._max_workers)
    list(pool.map(barrier.wait, [60] * barrier.parties))


def test_random_input_causes_no_internal_error_or_leak(display, backend):
    start_all_threads(engine.select_backend("cpu")._thread_pool)
    start_all_threads(host_copy._get_thread_pool())
    with open_soak(backend, seed=0) as soak:
        samples = []
        for _ in range(ROUND_COUNT):
            for _ in range(ACTIONS_PER_ROUND):
                soak.run_action()
            samples.append(soak.measure_usage())
        assert not soak.internal_errors, soak.internal_errors[0]
        assert soak.app.live.stream.received_count > 20
    checked_names = [name for name in MAX_GROWTH if backend.on_gpu or not name.startswith("gpu")]
    growth = {name: samples[-1][name] - samples[0][name] for name in checked_names}
    assert all(growth[name] <= MAX_GROWTH[name] for name in growth), growth


def test_reload_frees_old_geometry_and_comparison_images(display, backend, write_file):
    path = write_file(create_tank_gdml(1))
    view = VIEW.but(size=(200, 700))
    a, b = (
        engine.simulate(path, torch=create_point_torch(n), record=n, backend=backend)
        for n in (50, 60)
    )
    with open_window_driver(path, backend, view, event=a, samples=1) as driver:
        driver.app.events.set_reference(EventEntry(b))
        driver.show_panel("Compare")
        usages = []
        geometries = []
        gc.disable()
        try:
            for _ in range(5):
                driver.send("key F5")
                geometries.append(weakref.ref(driver.app.document.geometry))
                usages.append(measure_opengl_usage())
        finally:
            gc.enable()
        assert usages[1] == usages[-1]
        assert [geometry() for geometry in geometries[:-2]] == [None] * 3
