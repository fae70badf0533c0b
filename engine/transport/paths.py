"""Tables of navigation paths in device memory: see cuda/transport/paths.h."""

import numpy as np

from ..backends import Backend, KernelArguments, KernelSpec
from ..core.arrays import Array
from ..geometry.geometry import Geometry
from ..navigation.device_geometry import get_device_geometry

INITIAL_PATHS_KERNEL = KernelSpec(
    "transport/initial_paths.cu", block_size=128, resident_threads=384
)
SECTOR_WORDS = 8
CPU_CACHE_LINE_WORDS = 16


def get_path_stride(geometry: Geometry, backend: Backend) -> int:
    """Return the number of int32 words in a row that holds a path of any depth in `geometry`."""
    max_depth = geometry.tables.capacities["MAX_DEPTH"]
    stride = -(-max_depth // SECTOR_WORDS) * SECTOR_WORDS  # a GPU reads whole cache sectors
    # On a CPU, padding prevents false sharing between threads.
    return stride if backend.on_gpu else stride + CPU_CACHE_LINE_WORDS


def create_path_table(geometry: Geometry, backend: Backend, row_count: int) -> KernelArguments:
    """Return a PathTable with `row_count` uninitialised rows."""
    stride = get_path_stride(geometry, backend)
    placements = backend.empty((row_count * stride,), np.int32)
    return KernelArguments("PathTable", placements=placements, stride=stride)


def find_initial_paths(geometry: Geometry, backend: Backend, points: Array) -> KernelArguments:
    """Return a PathTable with the path to each of `points`, (N, 3) in mm in the world frame."""
    device = get_device_geometry(geometry, backend, "double")
    paths = create_path_table(geometry, backend, len(points))
    params = KernelArguments(
        "InitialPathsParams",
        geometry=device.arguments,
        points=backend.to_device(points, np.float64),
        paths=paths,
    )
    device.get_kernel(INITIAL_PATHS_KERNEL)(params, 0, len(points))
    return paths
