"""A program that takes a GPU index, and prints the speed of OptiX relative to CUDA on that GPU."""

import math
import sys
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..backends import Backend, create_gpu_backend
from ..core.arrays import Array, DeviceArray
from ..core.errors import MissingRequirementError
from ..geometry.geometry import Geometry
from ..navigation.device_geometry import get_device_geometry
from ..navigation.ray_step import step_rays
from ..readers.loader import load
from ..rendering.renderer import Renderer
from ..rendering.view import View
from ..rendering.view_resolution import resolve_view

GEOMETRY = "demo:sphere"
VIEW = View(size=(1920, 1080), overlaps=False)
RAY_COUNT = 1 << 20
SENSOR_RADIUS = 19_000  # mm, just in front of the sensors
REPEATS = 5
MIN_AGREEMENT = 0.9999  # the two compilers round differently at silhouettes

Task = Callable[[], DeviceArray]  # runs to completion and returns placement ids


def _create_frame_task(geometry: Geometry, backend: Backend) -> Task:
    renderer = Renderer(geometry, backend)
    view = resolve_view(renderer, VIEW)
    buffers = renderer.allocate_buffers(VIEW.size)

    def draw() -> DeviceArray:
        renderer.draw(view, buffers)
        backend.synchronize()
        return buffers["volume"]

    return draw


def _create_step_task(geometry: Geometry, backend: Backend) -> Task:
    """Return a task that steps isotropic rays, which are as incoherent as photons."""
    outwards, directions = np.random.default_rng(0).normal(size=(2, RAY_COUNT, 3))
    origins = SENSOR_RADIUS * outwards / np.linalg.norm(outwards, axis=1, keepdims=True)
    rays = backend.to_device(origins), backend.to_device(directions)
    device = get_device_geometry(geometry, backend, "double")
    return lambda: step_rays(device, *rays)["after_id"]


def measure_optix_speedup(device_index: int) -> float:
    """Return the geometric mean of OptiX's speedup over CUDA for a frame and a batch of steps."""
    geometry = load(GEOMETRY)

    def warm_up(
        create_task: Callable[[Geometry, Backend], Task], backend_name: str
    ) -> tuple[Task, Array]:
        backend = create_gpu_backend(backend_name, device_index)
        task = create_task(geometry, backend)
        return task, backend.to_host(task())

    with ThreadPoolExecutor(4) as pool:  # compiles in parallel
        futures = [
            (pool.submit(warm_up, create_task, "optix"), pool.submit(warm_up, create_task, "cuda"))
            for create_task in (_create_frame_task, _create_step_task)
        ]
    create_gpu_backend("cuda", device_index)  # makes it this thread's current device too
    speedups = []
    for optix_future, cuda_future in futures:
        optix_task, optix_ids = optix_future.result()
        cuda_task, cuda_ids = cuda_future.result()
        agreement = np.mean(optix_ids == cuda_ids)
        if agreement < MIN_AGREEMENT:
            raise MissingRequirementError(f"OptiX and CUDA agree on only {agreement:.3%} of rays")
        optix_seconds = _measure_seconds(optix_task)
        speedups.append(_measure_seconds(cuda_task) / optix_seconds)
    return math.sqrt(math.prod(speedups))


def _measure_seconds(task: Task) -> float:
    return min(timeit.repeat(task, repeat=REPEATS, number=1))


if __name__ == "__main__":
    print(measure_optix_speedup(int(sys.argv[1])))
