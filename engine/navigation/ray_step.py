"""The launch of cuda/navigation/trace.cu on device arrays."""

import numpy as np

from ..backends import KernelArguments, KernelSpec
from ..core.arrays import DeviceArray
from ..core.errors import InputError
from .device_geometry import DeviceGeometry
from .traversal import BOUNDARY_PROGRAMS

TRACE_KERNEL = KernelSpec("navigation/trace.cu", traversal=BOUNDARY_PROGRAMS)
RAYS_PER_LAUNCH = 1 << 22  # bounds the delay before Ctrl-C takes effect
SCALAR_OUTPUT_DTYPES = {
    "distance": "f8",
    "before": "i4",
    "after": "i4",
    "before_id": "i8",
    "after_id": "i8",
}


def step_rays(
    device: DeviceGeometry, origins: DeviceArray, directions: DeviceArray
) -> dict[str, DeviceArray]:
    """Step N rays to their first boundaries.

    Args:
        device: The geometry on the back end to use.
        origins: (N, 3) float64 positions in mm, or (1, 3) for all rays, on the device.
        directions: (N, 3) or (1, 3) float64 vectors of any non-zero length, on the device.

    Returns:
        The output arrays of TraceParams in cuda/navigation/records.h, by field name, on the device.
    """
    backend = device.backend
    ray_count = len(directions) if len(origins) == 1 else len(origins)
    outputs = {
        name: backend.empty((ray_count,), dtype) for name, dtype in SCALAR_OUTPUT_DTYPES.items()
    }
    outputs["normal"] = backend.empty((ray_count, 3), np.float32)
    params = KernelArguments(
        "TraceParams",
        device.precision,
        geometry=device.arguments,
        origin=origins,
        direction=directions,
        origin_stride=len(origins) > 1,
        direction_stride=len(directions) > 1,
        bad_ray=backend.to_device(np.array([-1], np.int64)),
        **outputs,
    )
    for first in range(0, ray_count, RAYS_PER_LAUNCH):
        device.get_kernel(TRACE_KERNEL)(params, first, min(first + RAYS_PER_LAUNCH, ray_count))
        backend.synchronize()
    invalid_ray = int(backend.to_host(params["bad_ray"])[0])
    if invalid_ray >= 0:
        raise InputError(
            f"ray {invalid_ray} has no direction, or a coordinate that is not a finite number"
        )
    return outputs
