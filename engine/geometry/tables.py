"""The arrays that kernels read, and their construction. The hierarchy is never flattened."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ..backends.structs import get_dtypes, get_pointee_dtypes
from ..core.arrays import Array
from .bvh import BvhInput, build_forest, create_padded_bounds
from .containment import compute_containment_flags
from .hierarchy import Hierarchy
from .meshes import concatenate_meshes
from .model import Mesh, Model
from .solids.compilation import compile_solids
from .solids.programs import ProgramBuilder

DAUGHTER_RANGE = np.dtype([("first", "i8"), ("count", "i8")])
MESH_RANGE = np.dtype([("root", "i8"), ("first_triangle", "i8"), ("triangle_count", "i8")])

_EMPTY_MESH = Mesh(np.empty((0, 3)), np.empty((0, 3), np.int32))


@dataclass(frozen=True, eq=False, kw_only=True)
class GeometryTables:
    """The host arrays of a geometry with V volumes, P placement records and M meshes.

    Lengths are in mm. The last row of `volumes` and of `daughter_ranges` is for the space outside
    the world. The last two rows of `placements` place the world and that space.
    """

    # The pointers of `struct GeometryTables` in cuda/geometry/records.h, in double precision.
    volumes: Array  # (V + 1,) of Volume
    placements: Array  # (P + 2,) of Placement
    bvh_frames: Array
    nodes: Array
    operations: Array
    transforms: Array
    planes: Array
    corners: Array
    rulings: Array
    triangles: Array  # (T, 3) int32 indices into `vertices`
    vertices: Array  # (N, 3) float64

    # Used on the host only.
    solid_extents: Array  # (V,) of EXTENT, around each volume's solid
    subtree_extents: Array  # (V,) of EXTENT, around each volume and its descendants
    subtree_sizes: Array  # (V,) the number of placed volumes in each subtree, including its root
    daughter_ranges: Array  # (V + 1,) of DAUGHTER_RANGE, into `placements`
    meshes: Array  # (M,) of MESH_RANGE, into `nodes` and `triangles`

    # Compile-time parameters of the kernels: see KernelVariant.
    capacities: dict[str, int]
    features: dict[str, int]

    @property
    def kernel_arrays(self) -> dict[str, Array]:
        """The arrays that `struct GeometryTables` points to, by field name."""
        return {
            name: getattr(self, name) for name in get_pointee_dtypes("GeometryTables", "double")
        }

    def to_arrays(self) -> dict[str, Array]:
        """Return every array by field name, for storage."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, Array], capacities: dict[str, int], features: dict[str, int]
    ) -> Self:
        """Return the tables for a result of `to_arrays`. The arrays are not copied."""
        return cls(**arrays, capacities=capacities, features=features)


def _create_mesh_bvh_inputs(meshes: list[Mesh]) -> list[BvhInput]:
    bvh_inputs = []
    first_triangle = 0
    for mesh in meshes:
        vertices = mesh.vertices.astype(np.float32)
        a, b, c = (vertices[mesh.triangles[:, corner]] for corner in range(3))
        low = np.minimum(np.minimum(a, b), c)
        high = np.maximum(np.maximum(a, b), c)
        bvh_inputs.append(BvhInput(create_padded_bounds(low, high), first_triangle))
        first_triangle += len(mesh.triangles)
    return bvh_inputs


def build_tables(model: Model) -> GeometryTables:
    """Return the tables of `model`, and add warnings about solids to `model.description.warnings`.

    Raises:
        InputError: A solid is invalid, or the hierarchy exceeds a limit.
    """
    dtypes = get_dtypes("double")
    programs = ProgramBuilder()
    solids, solid_extents = compile_solids(model, programs)
    hierarchy = Hierarchy(model, solid_extents)
    mesh_bvh_inputs = _create_mesh_bvh_inputs(programs.meshes)
    forest = build_forest(hierarchy.bvh_inputs + mesh_bvh_inputs)
    first_mesh_bvh = len(hierarchy.bvh_inputs)
    mesh_roots = forest.roots[first_mesh_bvh:]

    daughter_ranges = np.array(hierarchy.daughter_ranges, DAUGHTER_RANGE)
    volumes = np.zeros(len(daughter_ranges), dtypes["Volume"])
    volumes["solid"][:-1] = solids
    volumes["daughter_count"] = daughter_ranges["count"]
    volumes["root"] = np.where(
        daughter_ranges["count"] == 1,
        ~daughter_ranges["first"],
        forest.roots[hierarchy.bvh_indices],
    )
    volumes["bvh_frame"] = hierarchy.bvh_frames
    bvh_frames = np.zeros(len(hierarchy.bvh_axes), dtypes["Frame"])
    bvh_frames["axes"] = np.reshape(hierarchy.bvh_axes, (-1, 3, 3))

    combined_mesh = concatenate_meshes([_EMPTY_MESH, *programs.meshes])
    meshes = np.zeros(len(mesh_roots), MESH_RANGE)
    meshes["root"] = mesh_roots
    meshes["first_triangle"] = [bvh.first_item for bvh in mesh_bvh_inputs]
    meshes["triangle_count"] = [len(bvh.bounds) for bvh in mesh_bvh_inputs]

    tables = GeometryTables(
        volumes=volumes,
        placements=hierarchy.placements,
        bvh_frames=bvh_frames,
        nodes=forest.nodes,
        **programs.build_arrays(mesh_roots),
        triangles=combined_mesh.triangles,
        vertices=combined_mesh.vertices,
        solid_extents=solid_extents,
        subtree_extents=hierarchy.subtree_extents[:-1],
        subtree_sizes=hierarchy.subtree_sizes[:-1],
        daughter_ranges=daughter_ranges,
        meshes=meshes,
        capacities={
            "MAX_DEPTH": int(hierarchy.depths[-1]),
            "VOLUME_STACK": int(forest.stack_sizes[:first_mesh_bvh].max()),
            "SCENE_STACK": hierarchy.compute_scene_stack_size(forest.stack_sizes),
            "MESH_STACK": int(forest.stack_sizes[first_mesh_bvh:].max(initial=1)),
            "BOOLEAN_STACK": programs.stack_size,
        },
        features={"LEAF_KINDS": programs.leaf_kinds},
    )
    volumes["flags"][:-1] = compute_containment_flags(tables.kernel_arrays, daughter_ranges[:-1])
    return tables
