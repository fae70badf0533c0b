"""The sequence of volumes along a line, computed by cuda/navigation/probe.cu."""

from dataclasses import dataclass

import numpy as np

from ..backends import Backend, KernelArguments, KernelSpec
from ..backends.structs import get_dtypes
from ..core.arrays import Array
from ..core.errors import InputError
from ..geometry.geometry import Geometry
from .device_geometry import DeviceGeometry, get_device_geometry

PROBE_KERNEL = KernelSpec("navigation/probe.cu")
INITIAL_CAPACITY = 1 << 10
MAX_BOUNDARIES = 1 << 20


@dataclass(frozen=True)
class ProbeSegment:
    """The part of a line that lies inside one placed volume.

    Attributes:
        id: The id of the placed volume; -1 outside the world, where the names are empty.
        volume: The name of its logical volume.
        material: The name of its material.
        start: The distance along the line at which the segment starts, in mm.
        end: The distance at which it ends, in mm.
    """

    id: int
    volume: str
    material: str
    start: float
    end: float

    @property
    def thickness(self) -> float:
        """The length of the segment, in mm."""
        return self.end - self.start


def _launch_probe(device: DeviceGeometry, origin: Array, direction: Array, length: float) -> Array:
    """Return the RaySegment records of a line, on the host."""
    backend = device.backend
    dtype = get_dtypes("double")["RaySegment"]
    params = KernelArguments(
        "ProbeParams",
        geometry=device.arguments,
        origin=origin,
        direction=direction,
        length=length,
        count=backend.empty((1,), np.int32),
    )
    for capacity in (INITIAL_CAPACITY, MAX_BOUNDARIES):
        params.update(capacity=capacity, segments=backend.empty((capacity,), dtype))
        device.get_kernel(PROBE_KERNEL)(params, 0, 1)
        segment_count = int(backend.to_host(params["count"])[0])
        if segment_count < capacity:
            return backend.to_host(params["segments"][:segment_count], dtype)
    raise InputError(f"the line crosses over {MAX_BOUNDARIES:,} boundaries")


def probe_ray(
    geometry: Geometry, origin: Array, direction: Array, length: float, backend: Backend
) -> list[ProbeSegment]:
    """Return the segments of a ray in order, omitting those of zero length.

    Args:
        geometry: The geometry to step through.
        origin: (3,) start of the ray, in mm.
        direction: (3,) unit vector.
        length: The length of the ray in mm, which may be infinite.
        backend: The back end that runs the kernel.
    """
    device = get_device_geometry(geometry, backend, "double")
    records = _launch_probe(device, origin, direction, length)
    ids = records["id"].tolist()
    volume_indices = geometry.get_volume_indices(np.maximum(records["id"], 0))
    starts = records["start"].tolist()
    ends = [*starts[1:], length]
    materials = geometry.model.description.materials
    segments = []
    for id, volume_index, start, end in zip(ids, volume_indices, starts, ends, strict=True):
        if end > start:
            volume = geometry.volumes[volume_index]
            volume_name = volume.name if id >= 0 else ""
            material_name = materials[volume.material].name if id >= 0 else ""
            segments.append(ProbeSegment(id, volume_name, material_name, start, end))
    return segments
