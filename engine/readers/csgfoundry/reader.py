"""The translation of a CSGFoundry into a model, with one logical volume for each prim.

Opticks stores no volume names, so each volume has the name of its solid.
"""

from collections.abc import Iterator

import msgspec
import numpy as np

from ...core.arrays import Array
from ...geometry.builder import Daughter, ModelBuilder
from ...geometry.model import Border, Description, Model, Volume
from ..base import Reader
from ..source_files import SourceFiles
from .boundaries import Boundary, read_boundaries
from .directory import FoundryDirectory, get_node_path, to_column_matrices
from .hierarchy import Hierarchy, read_hierarchy
from .inference import infer_hierarchy
from .prims import PrimReader

DEFAULT_BOUNDARY = Boundary(0, 0, None, None)  # for a directory that names no boundaries
FLOAT64_INSTANCES_FILE = "SSim/stree/inst.npy"
ORTHOGONALITY_TOLERANCE = 1e-3


def _read_groups(foundry: FoundryDirectory) -> list[range]:
    """Return the range of prims in each group."""
    groups = [foundry.get_prim_range(group) for group in range(len(foundry.groups))]
    grouped_prims = [prim for prims in groups for prim in prims]
    if not groups or grouped_prims != list(range(len(foundry.prims))):
        raise foundry.create_error(
            "solid.npy", f"the solids must partition the {len(foundry.prims)} prims in order"
        )
    return groups


def _read_instances(foundry: FoundryDirectory) -> tuple[Array, Array]:
    """Return the group (I,) and the rigid transform (I, 3, 4) of each instance."""
    groups = foundry.instances.view(np.int32)[:, 7] - foundry.is_2022
    rows = foundry.instances
    if foundry.has_file(FLOAT64_INSTANCES_FILE):
        float64_rows = foundry.read_array(FLOAT64_INSTANCES_FILE)
        if float64_rows.shape == (len(rows), 4, 4):
            rows = float64_rows
    matrices = to_column_matrices(rows)
    rotations = matrices[:, :, :3]
    max_error = np.abs(rotations.mT @ rotations - np.eye(3)).max(initial=0)
    if not (max_error < ORTHOGONALITY_TOLERANCE and np.isfinite(matrices).all()):
        raise foundry.create_error(
            "inst.npy", "each instance's matrix must be a finite rotation and translation"
        )
    if not (len(groups) and ((groups >= 0) & (groups < len(foundry.groups))).all()):
        raise foundry.create_error(
            "inst.npy",
            f"expected one or more instances, each of one of the {len(foundry.groups)} solids",
        )
    left, _, right = np.linalg.svd(rotations)  # float32 rotations are not exactly orthogonal
    matrices[:, :, :3] = left @ right
    return groups, matrices


def _get_boundary(foundry: FoundryDirectory, boundaries: list[Boundary], prim: int) -> Boundary:
    if not boundaries:
        return DEFAULT_BOUNDARY
    root_node = foundry.prims[prim, 1] % len(foundry.nodes)
    index = int(foundry.nodes.view(np.uint32)[root_node, 6])
    if index >= len(boundaries):
        raise foundry.create_error(
            "node.npy",
            f"prim {prim}: boundary {index} is out of range: there are {len(boundaries)}",
        )
    return boundaries[index]


def _list_placements(
    foundry: FoundryDirectory,
    hierarchy: Hierarchy,
    instance_groups: Array,
    instance_matrices: Array,
    origins: Array,
) -> Iterator[tuple[int, int, int, list[float]]]:
    """Return the prim, mother, copy number and flattened (3, 4) transform of each placement."""
    roots = [0, *foundry.first_prims[foundry.is_instanced]]
    inner_prims = np.setdiff1d(np.arange(len(origins)), roots)
    instances = np.flatnonzero(foundry.is_instanced[instance_groups])
    prims = np.append(inner_prims, foundry.first_prims[instance_groups[instances]])
    mothers = np.append(hierarchy.prim_mothers[inner_prims], hierarchy.instance_mothers[instances])
    copy_numbers = np.append(
        hierarchy.prim_copy_numbers[inner_prims], hierarchy.instance_copy_numbers[instances]
    )
    local_origins = np.column_stack([origins, np.ones(len(origins))])[prims, :, None]
    instance_origins = instance_matrices[instances] @ local_origins[len(inner_prims) :]
    identities = np.broadcast_to(np.eye(3, 4), (len(inner_prims), 3, 4))
    matrices = np.concatenate([identities, instance_matrices[instances]])
    matrices[:, :, 3] = (
        np.vstack([origins[inner_prims] + 0.0, instance_origins[..., 0]]) - origins[mothers]
    )
    columns = prims, mothers, copy_numbers, matrices.reshape(-1, 12)
    return zip(*(column.tolist() for column in columns), strict=True)


def _add_borders(description: Description, boundary: Boundary, mother: int, prim: int) -> None:
    crossings = ((boundary.outer_surface, mother, prim), (boundary.inner_surface, prim, mother))
    for surface, leaving, entering in crossings:
        if surface is not None:
            name = description.surfaces[surface].name
            description.borders.append(Border(name, surface, leaving, entering))


def read_foundry(sources: SourceFiles) -> Model:
    """Return the model of the CSGFoundry whose node.npy is `sources.main_path`."""
    foundry = FoundryDirectory(sources)
    builder = ModelBuilder()
    builder.add_file(foundry.path.name)
    builder.description.is_foundry = True
    groups = _read_groups(foundry)
    boundaries = read_boundaries(foundry, builder)

    # A prim's logical volume and physvol have its index. All instances share that physvol.
    solids = []
    prim_boundaries = []
    origins = np.zeros((len(foundry.prims), 3))
    for group, prims in enumerate(groups):
        for prim in prims:
            reader = PrimReader(foundry, builder, prim)
            solid, origins[prim] = reader.read_solid(group, prim - prims.start)
            boundary = _get_boundary(foundry, boundaries, prim)
            solids.append(solid)
            prim_boundaries.append(boundary)
            builder.add_logical(Volume(reader.name, -1, solid, boundary.inner_material))
            builder.add_physvol(f"{reader.name}_PV")

    instance_groups, matrices = _read_instances(foundry)
    hierarchy = read_hierarchy(foundry, instance_groups)
    if hierarchy is None:
        materials = np.array(
            [(boundary.outer_material, boundary.inner_material) for boundary in prim_boundaries]
        )
        hierarchy = infer_hierarchy(
            foundry, builder, solids, origins, materials, instance_groups, matrices
        )

    mother_daughter_pairs = set()
    placements = _list_placements(foundry, hierarchy, instance_groups, matrices, origins)
    for prim, mother, copy_number, matrix in placements:
        if mother < 0 or mother == prim:
            raise foundry.create_error(
                "prim.npy", f"prim {prim} has no mother, but only the world (prim 0) may have none"
            )
        builder.logicals[mother].daughters.append(Daughter(prim, prim, copy_number, tuple(matrix)))
        mother_daughter_pairs.add((mother, prim))

    # The borders are added last, because `build_model` removes those that enter the world.
    model = builder.build_model(0)
    for mother, prim in sorted(mother_daughter_pairs):
        _add_borders(model.description, prim_boundaries[prim], mother, prim)
    return model


def _restore_version_1(sources: SourceFiles, model: Model) -> Model:
    """Return `model` as release 0.2.0 read it: with its materials, and no border into the world."""
    builder = ModelBuilder()
    read_boundaries(FoundryDirectory(sources), builder, as_version_1=True)
    placed_physvols = set(model.placements["physvol"].tolist())
    borders = [border for border in model.description.borders if border.entering in placed_physvols]
    materials = builder.description.materials
    description = msgspec.structs.replace(model.description, materials=materials, borders=borders)
    return Model(description, model.placements, model.meshes)


CSGFOUNDRY_READER = Reader(
    "CSGFoundry directory (with node.npy)",
    can_read=lambda path: path.is_dir() and get_node_path(path).is_file(),
    read=lambda sources, _options: read_foundry(sources),
    find_main_file=get_node_path,
    restore_version_1=_restore_version_1,
)
