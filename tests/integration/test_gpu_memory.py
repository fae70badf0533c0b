"""Out-of-memory errors at each allocation in turn and, on a GPU, at increasing pool limits."""

import gc
import itertools
import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.live.client import Client
from rayloupe.engine.rendering.image_api import get_renderer
from rayloupe.viewer.app.event_state import EventEntry
from rayloupe.viewer.display.refinement import Refinement
from support.live_events import create_point_gensteps, has_same_hits
from support.optics import create_point_torch
from support.soak import VIEW, create_tank_gdml
from support.usage import measure_opengl_usage
from support.window_driver import open_window_driver

COMMANDS = {
    "render": "render tank.gdml --size 300x200 --edges --opacity Bead=0.5 -o out/a.png",
    "trace": "trace tank.gdml rays.npz -o out/a.npz",
    "overlaps": "overlaps tank.gdml --json",
    "simulate": "simulate tank.gdml --torch torch.json --histories --record 9 -o out/event",
    "counts": "simulate tank.gdml --torch torch.json --hits counts -o out/event",
    "map": "map tank.gdml --voxels 3 --photons 20 --wavelength 420 -o out/map",
}


class OutOfMemoryError(MemoryError):
    __module__ = "cupy.cuda.memory"  # imitates an error from a CuPy temporary, outside the back end


@contextmanager
def _limit_allocation_count(backend, max_count):
    allocation_counter = itertools.count()

    def limit_allocator(allocate):
        def allocate_or_fail(*arguments, **options):
            if next(allocation_counter) >= max_count:
                raise OutOfMemoryError("Out of memory allocating 512 bytes")
            return allocate(*arguments, **options)

        return allocate_or_fail

    with pytest.MonkeyPatch.context() as patch:
        for name in ("empty", "zeros", "to_device"):
            patch.setattr(type(backend), name, limit_allocator(getattr(type(backend), name)))
        yield


@contextmanager
def _limit_pool_size(_backend, step):
    import cupy

    gc.collect()
    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    # Fill the free parts of existing blocks, which would allow allocations beyond the limit.
    filler_blocks = []
    pool.set_limit(max(pool.total_bytes(), 1))
    for size in (1 << power for power in range(34, 8, -1)):
        while pool.free_bytes() >= size:
            try:
                filler_blocks.append(pool.malloc(size))
            except MemoryError:
                break
    pool.set_limit(pool.total_bytes() + int(512 * 1.5**step))
    try:
        yield
    finally:
        pool.set_limit(0)


@pytest.fixture(params=["allocations", "pool"])
def memory_limits(request, backend):
    """An iterator of context managers, each with a higher memory limit than the last."""
    if request.param == "pool" and not backend.on_gpu:
        pytest.skip("only a GPU has a pool")
    limit_memory = _limit_pool_size if request.param == "pool" else _limit_allocation_count
    return (limit_memory(backend, step) for step in range(300))


@pytest.fixture
def tank(write_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_file(json.dumps(create_point_torch(3000)), "torch.json")
    np.savez("rays.npz", origin=np.zeros((5000, 3)), direction=np.ones((5000, 3)))
    return write_file(create_tank_gdml(3), "tank.gdml")


def _read_results(stdout):
    files = sorted(Path("out").rglob("*.np[yz]")) + sorted(Path("out").glob("*.png"))
    contents = [
        [array.tobytes() for array in np.load(file).values()]
        if file.suffix == ".npz"
        else file.read_bytes()
        for file in files
    ]
    return contents or json.loads(stdout)["overlaps"]


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_command_succeeds_or_prints_one_error(name, memory_limits, tank, backend, run_cli):
    def run_command():
        shutil.rmtree("out", ignore_errors=True)
        Path("out").mkdir()
        return run_cli(*COMMANDS[name].split(), "--backend", backend.name)

    expected = _read_results(run_command()[1])
    failure_count = 0
    for memory_limit in memory_limits:
        with memory_limit:
            status, stdout, stderr = run_command()
        if status != 2:
            break
        failure_count += 1
        assert stderr.count("error:") == 1 and "memory" in stderr.splitlines()[-1], stderr
        assert not list(Path("out").glob("[!.]*"))
    assert failure_count > 0 and _read_results(stdout) == expected


def test_server_rejects_event_and_recovers(memory_limits, tank, backend):
    with (
        engine.serve(tank, listen="ipc://socket", backend=backend, report=lambda _: None) as server,
        Client(server.address) as client,
    ):
        expected = client.simulate(gensteps=create_point_gensteps())
        for memory_limit in memory_limits:
            try:
                with memory_limit:
                    actual = client.simulate(gensteps=create_point_gensteps())
                break
            except engine.InputError as error:
                assert "the GPU has too little free memory" in str(error)
        assert server.refused > 0 and has_same_hits(actual, expected)


@pytest.mark.slow
def test_window_reports_error_and_recovers_without_leaks(memory_limits, tank, backend, display):
    def simulate_event():
        return engine.simulate(tank, torch=create_point_torch(300), record=300, backend=backend)

    with open_window_driver(
        tank, backend, VIEW, event=simulate_event(), samples=1, panels=False
    ) as driver:
        app, display = driver.app, driver.window.display
        driver.wait_until_settled()
        expected = display.compositor.read_pixels()
        expected_usage = measure_opengl_usage()
        errors = []
        for memory_limit in memory_limits:
            event = simulate_event()
            with memory_limit:
                app.events.show_event(EventEntry(event))
                app.events.set_visible(True)
                app.notifications.dismiss_errors()
                driver.resize(VIEW.size[0] + 9, VIEW.size[1])
            errors.append(app.notifications.error_text)
            app.events.set_visible(True)
            driver.resize(*VIEW.size)
            assert (display.compositor.read_pixels() == expected).all()
            assert measure_opengl_usage() == expected_usage
            if not errors[-1]:
                break
        assert errors[:-1] and all("too little free memory" in text for text in errors[:-1])


def test_opengl_out_of_memory_is_reported(egl, monkeypatch):
    from rayloupe.viewer.display.progressive import Display
    from rayloupe.viewer.gl import GL
    from rayloupe.viewer.gl.headless import open_headless_context

    calls = itertools.count()
    allocate = GL.glTexImage2D

    def fail_third_allocation(*arguments):
        if next(calls) == 2:
            raise GL.GLError(err=GL.GL_OUT_OF_MEMORY)
        allocate(*arguments)

    monkeypatch.setattr(GL, "glTexImage2D", fail_third_allocation)
    with open_headless_context():
        with pytest.raises(MemoryError, match="OpenGL has too little"):
            Display(get_renderer("demo:small", "cpu", None), (64, 64), Refinement(1))
        assert measure_opengl_usage()["gl_mb"] == 0


@pytest.mark.slow
def test_opengl_errors_raise_immediately_in_every_context(egl, display, tank):
    from rayloupe.viewer.gl import GL
    from rayloupe.viewer.gl.headless import open_headless_context

    for open_context in [
        open_headless_context,
        lambda: open_window_driver(tank, "cpu", VIEW, panels=False),
    ] * 2:
        with open_context(), pytest.raises(GL.GLError):
            GL.glBindBuffer(GL.GL_TEXTURE_2D, 0)
