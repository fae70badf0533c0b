"""Warnings about suspect solids: bad meshes, empty booleans and subtractions with no effect."""

from itertools import compress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ..backends import Backend
from ..backends.structs import get_constants
from ..core.arrays import Array
from ..geometry.affine import compose_affine
from ..geometry.geometry import Geometry
from ..geometry.meshes import has_negative_volume, is_closed
from ..geometry.model import Mesh, Model, Operand, Solid, Volume, collect_operands
from ..geometry.solids.catalogue import format_solid_message
from ..geometry.solids.compilation import EMPTY_BOOLEAN
from ..geometry.tables import build_tables
from .pairs import create_solid_pairs
from .proofs import prove_pairs
from .search import search_pairs

MAX_EMPTY_LEVELS = 8  # of operands that are searched for the cause of an empty boolean
CONFIRMATION_EFFORT = 16
MAX_RIGID_DISTORTION = 1e-13


class OperandPair(NamedTuple):
    first: Operand
    second: Operand
    is_difference: bool = False  # search `first` outside `second`, not their intersection


def _describe_mesh_defect(mesh: Mesh) -> str:
    """Return the cause for a warning about `mesh`, or "" if it is valid."""
    if not is_closed(mesh):
        return "the mesh is open, so it has no inside and overlaps with it cannot be trusted"
    is_inverted = has_negative_volume(mesh.vertices[mesh.triangles])
    return "the mesh is inside out: its facets face inwards" if is_inverted else ""


def _find_subtraction_bases(solids: list[Solid]) -> list[Operand]:
    """Return, for each solid, the first operand of its chain of subtractions, or itself."""
    bases: list[Operand] = []
    for index, solid in enumerate(solids):
        if solid.kind == "subtraction":
            first = solid.operands[0]
            base = bases[first.solid]
            bases.append(Operand(base.solid, compose_affine(first.matrix, base.matrix)))
        else:
            bases.append(Operand(index))
    return bases


def _select_bounded(solids: list[Solid], indices: list[int]) -> list[int]:
    """Return those of `indices` with no "planes" solid, which may be open, among their operands."""
    has_planes: list[bool] = []
    for solid in solids:
        is_inherited = any(has_planes[operand.solid] for operand in solid.operands)
        has_planes.append(solid.kind == "planes" or is_inherited)
    return [index for index in indices if not has_planes[index]]


def _create_operand_geometry(model: Model, operands: list[Operand]) -> Geometry:
    """Return a geometry with one unplaced volume for each of `operands`, transform included."""
    solids = model.description.solids
    used_indices = sorted(collect_operands(solids, {operand.solid for operand in operands}))
    new_indices = {old: new for new, old in enumerate(used_indices)}
    used_solids = [solids[index] for index in used_indices]
    used_solids += [Solid("", "displaced", operands=[operand]) for operand in operands]
    new_solids = []
    for solid in used_solids:
        renumbered = [
            Operand(new_indices[operand.solid], operand.matrix) for operand in solid.operands
        ]
        new_solids.append(replace(solid, operands=renumbered))
    volumes = [Volume("", index, len(used_indices) + index, 0) for index in range(len(operands))]
    description = replace(model.description, solids=new_solids, volumes=volumes, warnings=[])
    operand_model = Model(description, model.placements[:0], model.meshes)
    return Geometry("", operand_model, build_tables(operand_model))


def _split_rigid_transforms(operands: list[Operand]) -> tuple[list[Operand], Array]:
    """Return `operands` without their rigid transforms, and those transforms as (N, 3, 4).

    A solid that is used at many positions is then compiled only once.
    """
    matrices = np.reshape([operand.matrix for operand in operands], (-1, 3, 4))
    rotations = matrices[:, :, :3]
    is_rigid = np.abs(rotations @ rotations.mT - np.eye(3)).max(axis=(1, 2)) < MAX_RIGID_DISTORTION
    matrices[~is_rigid] = np.eye(3, 4)
    remainders = [
        Operand(operand.solid) if is_split else operand
        for operand, is_split in zip(operands, is_rigid, strict=True)
    ]
    return remainders, matrices


def _find_overlapping(
    model: Model,
    operand_pairs: list[OperandPair],
    backend: Backend,
    efforts: tuple[int, ...] = (1,),
) -> Array:
    """Return whether each pair overlaps or, for a difference, protrudes."""
    if not operand_pairs:
        return np.zeros(0, bool)
    firsts, a_matrices = _split_rigid_transforms([pair.first for pair in operand_pairs])
    seconds, b_matrices = _split_rigid_transforms([pair.second for pair in operand_pairs])
    volume_indices: dict[Operand, int] = {}
    a = [volume_indices.setdefault(operand, len(volume_indices)) for operand in firsts]
    b = [volume_indices.setdefault(operand, len(volume_indices)) for operand in seconds]
    geometry = _create_operand_geometry(model, list(volume_indices))
    pairs = create_solid_pairs(np.array(a), a_matrices, np.array(b), b_matrices)
    pairs["is_mother"] = [pair.is_difference for pair in operand_pairs]
    proofs = prove_pairs(geometry, backend, pairs, tolerance=0)
    is_overlapping = np.asarray(proofs == get_constants()["OVERLAPPING"])
    undecided = np.flatnonzero(proofs == get_constants()["UNDECIDED"])
    for effort in efforts:
        batches = search_pairs(geometry, backend, pairs[undecided], tolerance=0, effort=effort)
        is_overlapping[undecided] = [depth > 0 for batch in batches for depth in batch["depth"]]
        undecided = undecided[~is_overlapping[undecided]]
    return is_overlapping


def _find_ineffective_subtractions(model: Model, indices: list[int], backend: Backend) -> list[int]:
    """Return those of the solids `indices` that subtract a solid which misses their base."""
    solids = model.description.solids
    subtractions = [
        index for index in _select_bounded(solids, indices) if solids[index].kind == "subtraction"
    ]
    bases = _find_subtraction_bases(solids)
    pairs = [OperandPair(bases[index], solids[index].operands[1]) for index in subtractions]
    return list(compress(subtractions, ~_find_overlapping(model, pairs, backend)))


def _select_empty(model: Model, indices: list[int], backend: Backend) -> list[int]:
    """Return those of the subtractions and intersections `indices` in which no point is found."""
    solids = model.description.solids
    pairs = [
        OperandPair(solid.operands[0], solid.operands[1], solid.kind == "subtraction")
        for solid in (solids[index] for index in indices)
    ]
    is_overlapping = _find_overlapping(model, pairs, backend, (1, CONFIRMATION_EFFORT))
    return list(compress(indices, ~is_overlapping))


def _get_superset_operands(solid: Solid) -> set[int]:
    """Return the indices of the operands that contain a subtraction or an intersection."""
    operands = solid.operands[:1] if solid.kind == "subtraction" else solid.operands
    return {operand.solid for operand in operands}


def _find_nonempty_solids(geometry: Geometry, volumes: list[int], backend: Backend) -> set[int]:
    """Return the indices of the composite solids of `volumes` that are proven to have a point."""
    solids = geometry.model.description.solids
    volume_by_solid = {geometry.volumes[index].solid: index for index in volumes}
    composites = [index for index in volume_by_solid if solids[index].operands]
    indices = np.array([volume_by_solid[index] for index in composites], np.int32)
    identities = np.broadcast_to(np.eye(3, 4), (len(indices), 3, 4))
    pairs = create_solid_pairs(indices, identities, indices, identities)
    proofs = prove_pairs(geometry, backend, pairs, tolerance=0)
    return set(compress(composites, proofs == get_constants()["OVERLAPPING"]))


def _find_empty_booleans(
    model: Model, indices: list[int], nonempty_indices: set[int], backend: Backend
) -> list[int]:
    solids = model.description.solids
    # An operand that contains a boolean needs a search only if the boolean is empty. That keeps
    # the cost of a chain of subtractions linear.
    supersets = {
        index: _get_superset_operands(solids[index])
        for index in _select_bounded(solids, indices)
        if solids[index].kind in ("subtraction", "intersection")
        and len(solids[index].operands) == 2
    }
    unsearched = set(supersets)
    pending = unsearched.difference(*supersets.values())
    empty_indices: list[int] = []
    for _ in range(MAX_EMPTY_LEVELS):
        unsearched -= pending
        level_indices = _select_empty(model, sorted(pending - nonempty_indices), backend)
        empty_indices += level_indices
        pending = {operand for index in level_indices for operand in supersets[index]} & unsearched
    return empty_indices


def validate_solids(geometry: Geometry, volumes: list[int], backend: Backend) -> list[str]:
    """Return a warning for each suspect solid, or operand, of the volume indices `volumes`."""
    model = geometry.model
    solids = model.description.solids
    indices = sorted(collect_operands(solids, {geometry.volumes[index].solid for index in volumes}))
    causes = {
        index: _describe_mesh_defect(model.meshes[solids[index].mesh])
        for index in indices
        if solids[index].kind == "tessellated"
    }
    for index in _find_ineffective_subtractions(model, indices, backend):
        subtracted = solids[solids[index].operands[1].solid]
        causes[index] = f'it removes nothing: "{subtracted.name}" does not intersect the base solid'
    nonempty_indices = _find_nonempty_solids(geometry, volumes, backend)
    empty_indices = _find_empty_booleans(model, indices, nonempty_indices, backend)
    causes |= dict.fromkeys(empty_indices, EMPTY_BOOLEAN)
    return [
        format_solid_message(model, solids[index], cause)
        for index, cause in sorted(causes.items())
        if cause
    ]
