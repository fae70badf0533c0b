"""A geometry's OptiX acceleration structures: one for each set of daughters and large mesh."""

from functools import cached_property
from threading import Lock

import numpy as np

from ..backends import Backend, KernelArguments
from ..backends.structs import get_dtypes
from ..backends.traversal import AccelerationBuilder
from ..core.arrays import Array
from ..geometry.tables import GeometryTables
from . import optix_primitives as primitives


class OptixScene:
    """The TraversalScene of a geometry. It allocates nothing until a back end requests it."""

    def __init__(self, tables: GeometryTables, backend: Backend) -> None:
        self.features = tables.features
        self._tables = tables
        self._backend = backend
        self._build_lock = Lock()
        self._builder: AccelerationBuilder | None = None  # owns the structures' memory
        self._launch_params: KernelArguments | None = None

    @cached_property
    def has_triangles(self) -> bool:
        return len(primitives.find_large_meshes(self._tables)) > 0

    def get_launch_params(self, builder: AccelerationBuilder) -> KernelArguments:
        with self._build_lock:
            if self._launch_params is None:
                self._launch_params = self._build_structures(builder)
                self._builder = builder
            return self._launch_params

    def _build_structures(self, builder: AccelerationBuilder) -> KernelArguments:
        daughters = _build_daughter_structures(self._tables, builder)
        meshes, mesh_of_root = _build_mesh_structures(self._tables, builder)
        to_device = self._backend.to_device
        return KernelArguments(
            "LaunchParams",
            daughter_instances=to_device(daughters.traversables),
            inner_boxes=to_device(daughters.inner_boxes),
            hit_groups=to_device(primitives.get_hit_groups(self._tables), np.int32),
            meshes=to_device(meshes),
            mesh_of_root=to_device(mesh_of_root),
        )


def _build_daughter_structures(
    tables: GeometryTables, builder: AccelerationBuilder
) -> primitives.DaughterInstances:
    daughters = primitives.build_daughter_instances(tables)
    daughters.instances["handle"] = builder.build_cube()
    ranges = np.column_stack([tables.daughter_ranges["first"], tables.daughter_ranges["count"]])
    is_traced = tables.daughter_ranges["count"] > primitives.MAX_LINEAR_DAUGHTERS
    unique_ranges, range_indices = np.unique(ranges[is_traced], axis=0, return_inverse=True)
    handles = np.array(builder.build_instances(daughters.instances, unique_ranges), np.uint64)
    daughters.traversables["handle"][is_traced] = handles[range_indices.ravel()]
    return daughters


def _build_mesh_structures(
    tables: GeometryTables, builder: AccelerationBuilder
) -> tuple[Array, Array]:
    """Return the arrays LaunchParams.meshes and LaunchParams.mesh_of_root."""
    large_meshes = primitives.find_large_meshes(tables)
    traversables = np.zeros(len(large_meshes) + 1, get_dtypes("double")["Traversable"])
    mesh_of_root = np.zeros(tables.meshes["root"].max(initial=0) + 1, np.int32)
    for index, mesh in enumerate(large_meshes, 1):
        traversables[index], corners = primitives.build_mesh_input(
            tables, mesh["first_triangle"], mesh["triangle_count"]
        )
        traversables["handle"][index] = builder.build_triangles(corners)
        mesh_of_root[mesh["root"]] = index
    return traversables, mesh_of_root
