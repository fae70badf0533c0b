"""The kernels that draw one kind of view, with the geometry's tables in the form that they read."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from ..backends import Kernel, KernelArguments, KernelSpec
from ..core.arrays import Array
from ..geometry.geometry import Geometry
from ..geometry.tables import GeometryTables
from ..navigation.device_geometry import DeviceGeometry
from .kernels import BEAM_KERNEL, CAPPED_KERNEL, GRID_KERNEL, OPAQUE_KERNEL


def encode_float_pairs(values: Sequence[float] | Array) -> Array:
    """Return a float64 array whose bytes are a FloatPair of cuda/geometry/wide.h for each value."""
    values = np.asarray(values, np.float64)
    pairs = np.empty((*values.shape, 2), np.float32)
    pairs[..., 0] = values
    pairs[..., 1] = values - pairs[..., 0]
    return pairs.view(np.float64)[..., 0]


def _upload_float_pair_tables(tables: GeometryTables, device: DeviceGeometry) -> KernelArguments:
    placements, bvh_frames = tables.placements.copy(), tables.bvh_frames.copy()
    for frames in (placements["frame"], bvh_frames):
        for name in ("axes", "origin"):
            frames[name] = encode_float_pairs(frames[name])
    to_device = device.backend.to_device
    return device.arguments.copy(placements=to_device(placements), bvh_frames=to_device(bvh_frames))


def uses_float_pairs(device: DeviceGeometry, spec: KernelSpec) -> bool:
    """Return whether `spec` avoids float64: on a GPU for its speed, and on a CPU for packets."""
    backend = device.backend
    if device.precision == "double" or (backend.has_hardware_traversal and spec.traversal):
        return False
    return spec != GRID_KERNEL if backend.on_gpu else spec in (OPAQUE_KERNEL, CAPPED_KERNEL)


class RenderPipeline:
    """A render kernel and its beam kernel. It does not refer to the Geometry object.

    Attributes:
        geometry: `struct GeometryTables`, for these kernels.
        has_float_pairs: Whether every `wide` field of a Scene must be from `encode_float_pairs`.
        has_beams: Whether the beam kernel runs first. RT cores traverse from the root instead.
        kernels: The render kernel, and then any beam kernel. It is empty before `compile_kernels`.
    """

    def __init__(self, geometry: Geometry, device: DeviceGeometry, spec: KernelSpec) -> None:
        self.device = device
        self.has_float_pairs = uses_float_pairs(device, spec)
        self.has_beams = not (device.backend.has_hardware_traversal and spec.traversal)
        self.geometry = device.arguments
        if self.has_float_pairs:
            upload = partial(_upload_float_pair_tables, geometry.tables, device)
            self.geometry = device.backend.cache.get(geometry, RenderPipeline, upload)
        self.kernels: list[Kernel] = []
        self._specs = [spec, BEAM_KERNEL] if self.has_beams else [spec]

    def compile_kernels(self) -> None:
        """Compile the kernels in parallel, unless they are compiled. Any thread may call it."""
        if not self.kernels:
            features = {"FLOAT_PAIRS": 1} if self.has_float_pairs else {}
            with ThreadPoolExecutor() as pool:
                get_kernel = self.device.get_kernel
                self.kernels = list(
                    pool.map(lambda spec: get_kernel(spec, **features), self._specs)
                )
