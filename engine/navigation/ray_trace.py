"""Tracing of rays to their first volume boundaries."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backends import Backend
from ..backends.structs import Precision
from ..core.arrays import Array, DeviceArray, is_gpu_array, to_host_array
from ..core.errors import InputError
from ..geometry.geometry import Geometry
from .device_geometry import get_device_geometry
from .ray_step import step_rays


@dataclass(frozen=True, repr=False)
class Trace:
    """The first boundary of each of N rays.

    The arrays are CuPy arrays if the rays were, except for the names.

    Attributes:
        distance: (N,) distance to the boundary in mm; inf if the ray misses the world.
        normal: (N, 3) unit normal, pointing out of the region that the ray leaves; NaN on a miss.
        before_id: (N,) id of the placed volume that contains the origin; -1 outside the world.
        after_id: (N,) id of the deepest placed volume just beyond the boundary.
    """

    distance: DeviceArray
    normal: DeviceArray
    before_id: DeviceArray
    after_id: DeviceArray
    _names: Array
    _before_name_indices: DeviceArray
    _after_name_indices: DeviceArray

    def __repr__(self) -> str:
        return f"<Trace of {len(self.distance):,} rays>"

    @property
    def before(self) -> Array:
        """(N,) name of the logical volume that contains the origin; empty outside the world."""
        return self._get_names(self._before_name_indices)

    @property
    def after(self) -> Array:
        """(N,) name of the logical volume just beyond the boundary; empty outside the world."""
        return self._get_names(self._after_name_indices)

    def _get_names(self, indices: DeviceArray) -> Array:
        indices = to_host_array(indices)
        is_used = np.zeros(len(self._names), bool)
        is_used[indices] = True
        # Blanking the unused names gives the narrowest string dtype.
        names = np.array(np.where(is_used, self._names, "").tolist())
        return np.asarray(names[indices])


def _upload_vectors(values: Any, name: str, backend: Backend) -> DeviceArray:
    try:
        array = values if is_gpu_array(values) else np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be numbers of shape (N, 3): {error}") from error
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2) or array.shape[-1] != 3:
        raise InputError(f"{name} must be numbers of shape (N, 3), not {array.dtype} {array.shape}")
    return backend.to_device(array.reshape(-1, 3), np.float64)


def trace_rays(
    geometry: Geometry,
    origin: Any,
    direction: Any,
    backend: Backend,
    precision: Precision = "double",
) -> Trace:
    """Return the first boundary of each ray.

    Args:
        geometry: The geometry to trace.
        origin: (N, 3) or (3,) positions in mm, on the host or a GPU.
        direction: (N, 3) or (3,) vectors of any non-zero length.
        backend: The back end that runs the kernel.
        precision: The floating-point type in which solids are intersected.
    """
    origins = _upload_vectors(origin, "origin", backend)
    directions = _upload_vectors(direction, "direction", backend)
    if len(origins) != len(directions) and 1 not in (len(origins), len(directions)):
        raise InputError(f"there are {len(origins):,} origins but {len(directions):,} directions")

    outputs = step_rays(get_device_geometry(geometry, backend, precision), origins, directions)
    if not (is_gpu_array(origin) or is_gpu_array(direction)):
        outputs = {name: backend.to_host(array) for name, array in outputs.items()}
    return Trace(
        distance=outputs["distance"],
        normal=outputs["normal"],
        before_id=outputs["before_id"],
        after_id=outputs["after_id"],
        _names=geometry.volume_names,
        _before_name_indices=outputs["before"],
        _after_name_indices=outputs["after"],
    )
