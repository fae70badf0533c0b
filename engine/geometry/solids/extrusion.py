"""The xtru solid: a polygon that is scaled and offset at each of several z positions."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from . import polygons
from .crossings import is_self_intersecting, split_polygon
from .faceted import MAX_FACETS, MAX_PLANES, build_frustum, loft_rings
from .polygons import Point
from .shapes import Shape, add_warning, build_union, check_dimensions


def _extrude_polygon(polygon: Sequence[Point], sections: Sequence[Point]) -> Shape:
    rings = [
        [(x_offset + scale * x, y_offset + scale * y, z) for x, y in polygon]
        for z, x_offset, y_offset, scale in sections
    ]
    if len(rings) == 2 and len(polygon) <= MAX_PLANES and polygons.is_convex(polygon):
        return build_frustum(*rings)
    return loft_rings(np.array(rings), polygon)


def _split_at_steps(sections: Sequence[Point]) -> list[list[Point]]:
    """Return the runs of sections with strictly increasing z that enclose a volume."""
    runs = [[sections[0]]]
    for previous, section in pairwise(sections):
        if section[0] - previous[0] <= polygons.TOLERANCE:
            runs.append([(previous[0], *section[1:])])
        else:
            runs[-1].append(section)
    return [run for run in runs if len(run) > 1 and any(section[3] for section in run)]


def build_xtru(rows: Sequence[Point], sections: Sequence[Point]) -> Shape:
    """Return an xtru with (x, y) `rows` and (z, x offset, y offset, scale) `sections`, in mm."""
    check_dimensions(len(rows) >= 3, "it needs at least three twoDimVertex elements")
    check_dimensions(len(sections) >= 2, "it needs at least two sections")
    min_step = min(b[0] - a[0] for a, b in pairwise(sections))
    check_dimensions(min_step >= -polygons.TOLERANCE, "its sections must ascend in z")
    scales = [section[3] for section in sections]
    check_dimensions(min(scales) >= 0 or max(scales) <= 0, "scalingFactor must not change sign")
    check_dimensions(
        2 * len(rows) * len(sections) <= MAX_FACETS, f"it has over {MAX_FACETS:,} facets"
    )
    runs = _split_at_steps(sections)
    check_dimensions(
        bool(runs), "it has no volume: zPosition must increase and scalingFactor not be 0"
    )

    polygon = polygons.simplify_polygon(rows)
    is_crossed = not polygons.is_convex(polygon) and is_self_intersecting(polygon)
    faces = split_polygon(polygon) if is_crossed else [polygon]
    parts = [_extrude_polygon(face, run) for face in faces for run in runs]
    shape = parts[0] if len(parts) == 1 else build_union(*parts)
    if is_crossed:
        add_warning(shape, "its outline crosses itself; the interior follows the even-odd rule")
    if min_step <= polygons.TOLERANCE:
        add_warning(shape, "two sections have one zPosition, which Geant4 rejects; read as a step")
    return shape
