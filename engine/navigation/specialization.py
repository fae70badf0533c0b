"""Generation of straight-line boundary searches for the volumes that matter most.

The code calls the functions of cuda/geometry/pieces.h with literal arguments, which the compiler
folds. It gives the same bits as the code that reads the tables, which serves all other volumes.
"""

import math
from typing import Any

import numpy as np

from ..backends.structs import get_constants
from ..core.arrays import Array, expand_ranges
from ..geometry.isolation import estimate_areas

MAX_GENERATED_PIECES = 96  # bounds the compile time
MAX_CANDIDATES = 200


def _format_literal(value: Any) -> str:
    """Return the C++ initializer of a NumPy scalar, struct or array."""
    if value.dtype.names and not value.shape:
        return "{" + ", ".join(_format_literal(value[name]) for name in value.dtype.names) + "}"
    if value.shape:
        return "{" + ", ".join(map(_format_literal, value)) + "}"
    if value.dtype.kind != "f":
        return f"{value}{'u' * (value.dtype.kind == 'u')}"
    number = float(value)
    return f"{number.hex()}f" if math.isfinite(number) else f"{'-' * (number < 0)}INFINITY"


def _format_crossing(solid: Any, pieces: Array) -> str:
    """Return the statements that map `query` to a Transition of `solid`."""
    spans = [
        f"intersect_piece(geometry, {_format_literal(piece)}, query)"
        for piece in pieces[solid["first_piece"] :][: solid["piece_count"]]
    ]
    if solid["flags"] & get_constants()["IS_CONVEX"]:
        return f"return find_convex_transition({spans[0]}, query);"
    indexed_spans = ",\n".join(
        f"make_piece_span({span}, {index})" for index, span in enumerate(spans)
    )
    return (
        f"const FloatSolid solid = {_format_literal(solid)};\n"
        "if (is_solid_missed(solid, query)) return Transition{INFINITY, 0};\n"
        f"const PieceSpan spans[] = {{{indexed_spans}}};\n"
        f"return find_transition(geometry, solid, spans, {len(spans)}, query);"
    )


def _format_search(volume: Any, volumes: Array, placements: Array, pieces: Array) -> str:
    def format_arguments(solid: Any) -> str:
        crossing = _format_crossing(solid, pieces)
        return f"{_format_literal(solid)}, [&](const PieceQuery& query) {{\n{crossing}\n}}"

    lines = [f"search.visit_own_solid({format_arguments(volume['solid'])});"]
    for daughter in _get_listed_daughters(volume):
        placement = placements[daughter]
        lines.append(
            f"search.visit_daughter({daughter}, {_format_literal(placement)}, "
            f"{format_arguments(volumes['solid'][placement['volume']])});"
        )
    return "\n".join(lines)


def _get_listed_daughters(volume: Any) -> range:
    first, count = int(volume["first_daughter"]), int(volume["daughter_count"])
    return range(first, first + count * (count <= get_constants()["MAX_LISTED_DAUGHTERS"]))


def _estimate_step_counts(
    volumes: Array, placements: Array, copy_counts: Array
) -> tuple[Array, Array]:
    """Return the relative number of steps in each volume, and of tests of it from a BVH.

    For isotropic light, the number of rays that cross a face is proportional to its area.
    """
    areas = estimate_areas(volumes)
    daughters, mothers = expand_ranges(volumes["first_daughter"], volumes["daughter_count"])
    daughter_volumes = placements["volume"][daughters]
    daughter_areas = areas[daughter_volumes] * copy_counts[mothers]
    uses_bvh = volumes["daughter_count"][mothers] > get_constants()["MAX_LISTED_DAUGHTERS"]
    return (
        areas * copy_counts + np.bincount(mothers, daughter_areas, len(volumes)),
        np.bincount(daughter_volumes, daughter_areas * uses_bvh, len(volumes)),
    )


def generate_search_code(
    volumes: Array, placements: Array, pieces: Array, copy_counts: Array
) -> str:
    """Return the definitions of the two functions that cuda/navigation/float_search.h declares.

    Args:
        volumes: (V + 1,) of FloatVolume. Their `function` fields are set to select the code.
        placements: The FloatPlacement rows.
        pieces: The Piece rows.
        copy_counts: (V + 1,) the number of copies of each volume in the world.
    """
    constants = get_constants()
    solids = volumes["solid"]
    step_counts, test_counts = _estimate_step_counts(volumes, placements, copy_counts)
    step_counts[(solids["flags"] & constants["IS_PROXY"] > 0) | (solids["piece_count"] == 0)] = 0
    # Neighbouring threads often test different convex solids, which the tables serve with one path.
    test_counts[solids["flags"] & constants["IS_CONVEX"] > 0] = 0
    weights = np.concatenate([step_counts, test_counts])

    search_cases: list[str] = []
    solid_cases: list[str] = []
    remaining_pieces = MAX_GENERATED_PIECES
    for candidate in np.argsort(-weights, kind="stable")[:MAX_CANDIDATES].tolist():
        is_solid, index = divmod(candidate, len(volumes))
        daughters = range(0) if is_solid else _get_listed_daughters(volumes[index])
        piece_count = solids["piece_count"][[index, *placements["volume"][daughters]]].sum()
        if not weights[candidate] or piece_count > remaining_pieces:
            continue
        remaining_pieces -= piece_count
        if is_solid:
            solids["function"][index] = len(solid_cases)
            crossing = _format_crossing(solids[index], pieces)
            solid_cases.append(f"transition = [&] {{\n{crossing}\n}}();")
        else:
            volumes["function"][index] = len(search_cases)
            search_cases.append(_format_search(volumes[index], volumes, placements, pieces))

    def format_switch(cases: list[str]) -> str:
        labels = "".join(
            f"case {i}: {{\n{case}\nreturn true;\n}}\n" for i, case in enumerate(cases)
        )
        return f"switch (function) {{\n{labels}default: return false;\n}}"

    return (
        "DEVICE bool search_generated_volume(int function, FloatSearch& search) {\n"
        f"const FloatGeometry& geometry = search.geometry;\n{format_switch(search_cases)}\n}}\n"
        "DEVICE bool cross_generated_solid(int function, const FloatGeometry& geometry,\n"
        "const PieceQuery& query, Transition& transition) {\n"
        f"{format_switch(solid_cases)}\n}}\n"
    )
