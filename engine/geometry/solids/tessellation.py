"""Replacement of curved leaves by meshes, for the solids that the `tessellate` option selects."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import msgspec
import numpy as np

from ...core.errors import InputError
from ..globs import Glob
from ..model import Mesh, Model, Operand, Solid, collect_operands
from . import polygons
from .faceted import build_swept_mesh
from .shapes import (
    Boolean,
    Leaf,
    Shape,
    Transformed,
    build_difference,
    build_mesh_leaf,
    count_leaves,
    transform_shape,
)
from .twisted import RULED_BOX_SCALE

STEPS_PER_TURN = 120


def _tessellate_revolved(leaf: Leaf, step_count: int) -> Shape:
    first_z, first_radius2, *_ = leaf.rows[0]
    outline = [(math.sqrt(first_radius2), first_z)]
    for (start_z, *_), (end_z, radius2, middle_z, a, b, c) in pairwise(leaf.rows):
        is_curved = not math.isclose(b * b, a * c, rel_tol=1e-12)
        if is_curved:
            # Cosine spacing puts more vertices near the ends, where the radius changes fastest.
            fractions = (1 - np.cos(np.linspace(0, math.pi, step_count // 2 + 1)[1:-1])) / 2
            for z in start_z + (end_z - start_z) * fractions:
                offset = z - middle_z
                outline.append((math.sqrt(max(0, (a * offset + 2 * b) * offset + c)), z))
        outline.append((math.sqrt(radius2), end_z))
    return build_swept_mesh(polygons.simplify_polygon(outline), 0.0, math.tau, step_count)


def _tessellate_torus(leaf: Leaf, step_count: int) -> Shape:
    major_radius, *minor_radii = leaf.size
    angles = [math.tau * step / step_count for step in range(step_count)]
    meshes = []
    for radius in filter(None, minor_radii):
        circle = [(major_radius + radius * math.cos(a), radius * math.sin(a)) for a in angles]
        meshes.append(build_swept_mesh(circle, 0.0, math.tau, step_count))
    return build_difference(*meshes)


def _tessellate_ruled(leaf: Leaf, step_count: int) -> Shape:
    """Return a loft of rectangles, wider than the solid, that replace the half-plane at each z."""
    a0, a1, b0, b1, c0, c1, c2, twist_rate, *drift = leaf.rows[0]
    half_width = 3 * leaf.size[0]
    half_z = leaf.size[2] / RULED_BOX_SCALE
    z = np.linspace(-half_z, half_z, step_count + 1)[:, None]
    # An edge may have zero length at an end, where its normal is undefined.
    inner_z = np.clip(z, -half_z * (1 - 1e-6), half_z * (1 - 1e-6))
    # Points in the xy plane are complex numbers.
    normal = a0 + a1 * inner_z + 1j * (b0 + b1 * inner_z)
    distance = -(c0 + (c1 + c2 * inner_z) * inner_z) / abs(normal)
    edge = distance + 1j * np.linspace(-half_width, half_width, step_count + 1)
    ring = np.hstack([edge, edge[:, [-1, 0]] - 2 * half_width]) * normal / abs(normal)
    ring = ring * np.exp(1j * twist_rate * z) + complex(*drift) * z
    rings = np.stack(np.broadcast_arrays(ring.real, ring.imag, z), axis=-1)
    cap = np.array([(step_count + 2, i, i + 1) for i in range(step_count + 1)], np.int32)
    return build_mesh_leaf(Mesh(*polygons.triangulate_loft(rings, cap)))


_TESSELLATORS = {
    "REVOLVED": _tessellate_revolved,
    "TORUS": _tessellate_torus,
    "RULED": _tessellate_ruled,
}


def tessellate_shape(shape: Shape, step_count: int) -> Shape:
    """Return `shape` with each curved leaf replaced by a mesh of `step_count` steps per turn."""
    if isinstance(shape, Transformed):
        return transform_shape(tessellate_shape(shape.shape, step_count), shape.matrix)
    if isinstance(shape, Boolean):
        operands = [tessellate_shape(operand, step_count) for operand in shape.operands]
        excluded = [tessellate_shape(operand, step_count) for operand in shape.excluded]
        leaf_count = count_leaves([*operands, *excluded])
        return replace(shape, operands=operands, excluded=excluded, leaf_count=leaf_count)
    tessellate_leaf = _TESSELLATORS.get(shape.kind)
    return tessellate_leaf(shape, step_count) if tessellate_leaf else shape


def _select_solids(model: Model, patterns: Sequence[str]) -> set[int]:
    """Return the indices of the solids whose name, or whose volume's name, matches a glob."""
    description = model.description
    names = [(index, solid.name) for index, solid in enumerate(description.solids)]
    names += [(volume.solid, volume.name) for volume in description.volumes]
    selected = set()
    for glob in map(Glob, patterns):
        matches = {index for index, name in names if glob.matches_name(name)}
        if not matches:
            raise InputError(f"no solid or volume to tessellate matches '{glob.pattern}'")
        selected |= matches
    return selected


def tessellate_model(model: Model, patterns: Sequence[str]) -> Model:
    """Return `model` with the solids that match the globs in `patterns` marked for tessellation.

    Their operands are copied, so any other solid that uses one of them remains exact.
    """
    description = model.description
    selected = _select_solids(model, patterns)
    selected_with_operands = collect_operands(description.solids, selected)
    solids: list[Solid] = []
    # By old index: the new index of the tessellated copy, and of the copy that volumes use.
    tessellated_indices: dict[int, int] = {}
    new_indices: dict[int, int] = {}

    def add_solid(solid: Solid, operand_indices: dict[int, int], step_count: int) -> int:
        operands = [
            Operand(operand_indices[operand.solid], operand.matrix) for operand in solid.operands
        ]
        solids.append(msgspec.structs.replace(solid, operands=operands, steps=step_count))
        return len(solids) - 1

    for index, solid in enumerate(description.solids):
        if index in selected_with_operands:
            tessellated_indices[index] = add_solid(solid, tessellated_indices, STEPS_PER_TURN)
        if index in selected:
            new_indices[index] = tessellated_indices[index]
        else:
            new_indices[index] = add_solid(solid, new_indices, solid.steps)
    volumes = [
        msgspec.structs.replace(volume, solid=new_indices[volume.solid])
        for volume in description.volumes
    ]
    warning = (
        f"{len(selected)} solid(s) matching {', '.join(patterns)} are meshes, "
        f"of {STEPS_PER_TURN} steps per turn"
    )
    description = msgspec.structs.replace(
        description, solids=solids, volumes=volumes, warnings=[*description.warnings, warning]
    )
    return replace(model, description=description)
