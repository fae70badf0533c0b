"""Compilation of all the solids of a model into CSG programs, with their errors and warnings."""

import numpy as np

from ...backends.structs import get_dtypes
from ...core.arrays import Array
from ...core.errors import InputError
from ..bvh import create_padded_bounds
from ..extents import EXTENT
from ..model import Model
from .catalogue import COMPOSITES, build_shapes, format_solid_message
from .csg_tree import build_csg_tree
from .emptiness import is_proven_empty
from .programs import ProgramBuilder
from .shapes import InvalidSolidError, Shape

MAX_LEAVES = 500_000  # summed over all solids, counting an operand each time that it is used
MAX_SOLID_WARNINGS = 50
EMPTY_BOOLEAN = "the boolean is empty: it has no volume"


def _get_used_solids(model: Model) -> list[int]:
    return list(dict.fromkeys(volume.solid for volume in model.description.volumes))


def _find_oversized_solids(model: Model, shapes: list[Shape]) -> dict[int, str]:
    """Return an error for each of the largest solids, until the others fit in MAX_LEAVES."""
    indices = sorted(_get_used_solids(model), key=lambda index: shapes[index].leaf_count)
    leaf_count = sum(shapes[index].leaf_count for index in indices)
    errors = {}
    while leaf_count > MAX_LEAVES:
        index = indices.pop()
        leaf_count -= shapes[index].leaf_count
        cause = f"the solids have over {MAX_LEAVES:,} primitives in all"
        errors[index] = format_solid_message(model, model.description.solids[index], cause)
    return errors


def find_invalid_solids(model: Model) -> dict[int, str]:
    """Return the error message, by solid index, of each solid that `compile_solids` rejects."""
    shapes, errors = build_shapes(model)
    errors |= _find_oversized_solids(model, shapes)
    for index in _get_used_solids(model):
        if index not in errors and not build_csg_tree(shapes[index]).extent.is_bounded:
            solid = model.description.solids[index]
            errors[index] = format_solid_message(model, solid, "it is unbounded")
    return errors


def _record_warnings(model: Model, causes: list[tuple[int, str]]) -> None:
    """Add each (solid index, cause) to the model's warnings, unless a saved model has it."""
    solids = model.description.solids
    warnings = model.description.warnings
    messages = [format_solid_message(model, solids[index], cause) for index, cause in causes]
    messages = list(dict.fromkeys(messages))
    if (excess := len(messages) - MAX_SOLID_WARNINGS) > 0:
        messages[MAX_SOLID_WARNINGS:] = [f"and {excess:,} more warnings about solids"]
    warnings += [message for message in messages if message not in warnings]


def compile_solids(model: Model, programs: ProgramBuilder) -> tuple[Array, Array]:
    """Add each volume's solid to `programs`, and its warnings to `model.description.warnings`.

    Returns:
        (V,) of Solid and (V,) of EXTENT, with one row for each volume.

    Raises:
        InputError: A solid is invalid. The message gives its file and line.
    """
    solids = model.description.solids
    shapes, errors = build_shapes(model)
    errors = errors or _find_oversized_solids(model, shapes)
    if errors:
        raise InputError(next(iter(errors.values())))
    warning_causes = [
        (index, cause)
        for index, shape in enumerate(shapes)
        if shape.warnings and solids[index].kind not in COMPOSITES
        for cause in shape.warnings
    ]
    program_by_shape = {}
    empty_shapes = set()
    for index in _get_used_solids(model):
        shape = shapes[index]
        if shape not in program_by_shape:
            try:
                tree = build_csg_tree(shape)
                program_by_shape[shape] = programs.add_tree(tree)
            except InvalidSolidError as error:
                raise InputError(format_solid_message(model, solids[index], error)) from error
            if solids[index].operands and is_proven_empty(tree):
                empty_shapes.add(shape)
        if shape in empty_shapes and solids[index].operands:
            warning_causes.append((index, EMPTY_BOOLEAN))
    _record_warnings(model, warning_causes)

    rows = [program_by_shape[shapes[volume.solid]] for volume in model.description.volumes]
    extent_column, firsts, ends, max_coordinates, is_convex = zip(*rows, strict=True)
    extents = np.array(list(extent_column), EXTENT)
    records = np.zeros(len(rows), get_dtypes("double")["Solid"])
    records["bounds"] = create_padded_bounds(extents["low"], extents["high"])
    records["first"] = firsts
    records["end"] = ends
    records["max_coordinate"] = max_coordinates
    records["convex"] = is_convex
    return records, extents
