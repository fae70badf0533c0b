"""Lookup of the optical surface between two placed volumes, with the transport kernel's code."""

from collections.abc import Sequence

import numpy as np

from ..backends import Backend, KernelArguments, KernelSpec
from ..backends.structs import get_constants
from ..geometry.geometry import Geometry
from ..navigation.device_geometry import get_device_geometry
from .regions import build_region_tables

SURFACE_QUERY_KERNEL = KernelSpec("optics/surface_query.cu")


def _upload_region_tables(geometry: Geometry, backend: Backend) -> KernelArguments:
    tables = build_region_tables(geometry)
    return KernelArguments(
        "Optics",
        regions=backend.to_device(tables.regions),
        borders=backend.to_device(tables.borders),
    )


def _get_navigation_path(geometry: Geometry, id: int) -> list[int]:
    """Return the kernels' placement indices from the outside down to the placed volume `id`."""
    placements = geometry.model.placements
    path = [len(placements) + 1, len(placements)]  # the outside and the world
    volume = geometry.volumes[-1]
    for daughter_index in geometry.get_daughter_indices(id):
        path.append(volume.first + daughter_index)
        volume = geometry.volumes[placements["volume"][path[-1]]]
    return path


def find_surface_names(
    geometry: Geometry, crossings: Sequence[tuple[int, int]], backend: Backend
) -> list[str | None]:
    """Return the name of the optical surface for each crossing, or None if it has none.

    Args:
        geometry: The geometry. Its optical properties need not be valid.
        crossings: The ids of the placed volumes that are exited and entered, both inside the world.
        backend: The back end that runs the kernel.
    """
    surfaces = geometry.model.description.surfaces
    if not (surfaces and crossings):
        return [None] * len(crossings)
    paths = [_get_navigation_path(geometry, id) for crossing in crossings for id in crossing]
    path_stride = max(map(len, paths))
    padded_paths = [path + [0] * (path_stride - len(path)) for path in paths]

    device = get_device_geometry(geometry, backend, "double")
    optics = backend.cache.get(
        geometry, _upload_region_tables, lambda: _upload_region_tables(geometry, backend)
    )
    params = KernelArguments(
        "SurfaceQueryParams",
        geometry=device.arguments,
        optics=optics,
        paths=backend.to_device(np.array(padded_paths, np.int32)),
        depths=backend.to_device(np.array([len(path) - 1 for path in paths], np.int32)),
        path_stride=path_stride,
        surfaces=backend.empty((len(crossings),), np.int32),
    )
    kernel = device.get_kernel(SURFACE_QUERY_KERNEL, OPTICS=get_constants()["USES_MIRRORED"])
    kernel(params, 0, len(crossings))
    indices = backend.to_host(params["surfaces"]).tolist()
    return [surfaces[index].name if index >= 0 else None for index in indices]
