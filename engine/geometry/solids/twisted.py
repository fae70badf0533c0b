"""Builders of the GDML solids whose sides may be ruled surfaces: arb8, trap and the twisted solids.

Parameters have GDML's names. Lengths are in mm and angles in radians.
"""

import math
from collections.abc import Sequence

from ..affine import create_z_rotation
from . import polygons
from .faceted import (
    PLANARITY_TOLERANCE,
    build_frustum,
    compute_face_plane,
    get_axis_slopes,
    get_end_planes,
    get_plane_distance,
    get_side_faces,
    get_side_planes,
    get_slanted_rings,
    get_trapezoid_corners,
)
from .polygons import Point
from .profiles import is_full_turn
from .revolved import build_hyperbolic_shell
from .shapes import (
    Extent,
    Leaf,
    Shape,
    add_warning,
    build_half_spaces,
    build_intersection,
    build_union,
    check_dimensions,
    compute_points_extent,
    create_box_extent,
    create_cylinder_extent,
    require_positive,
    require_radii,
    transform_shape,
)

# A RULED leaf's box is larger than its solid by this factor, so that the box's faces are never hit.
RULED_BOX_SCALE = 1.01


def _build_ruled_leaf(
    coefficients: tuple[float, ...],
    solid_extent: Extent,
    twist_rate: float = 0.0,
    drift: Point = (0.0, 0.0),
) -> Leaf:
    """Return one side of a solid. See Ruling in cuda/geometry/records.h for the parameters."""
    half_width = RULED_BOX_SCALE * solid_extent.radius
    half_height = RULED_BOX_SCALE * max(-solid_extent.low[2], solid_extent.high[2])
    half_size = (half_width, half_width, half_height)
    extent = create_box_extent((-half_width, -half_width, -half_height), half_size)
    return Leaf("RULED", extent, [(*coefficients, twist_rate, *drift)], half_size)


def _compute_ruling_coefficients(
    a: Point, b: Point, c: Point, d: Point, half_z: float
) -> tuple[float, ...]:
    """Return a Ruling's coefficients for the edge from a to b at -half_z, and d to c at +half_z."""

    def fit_line(bottom: float, top: float) -> tuple[float, float]:
        return (bottom + top) / 2, (top - bottom) / (2 * half_z)

    length = max(math.dist(a[:2], b[:2]), math.dist(c[:2], d[:2]))
    x = fit_line(a[0], d[0])
    y = fit_line(a[1], d[1])
    nx = fit_line((b[1] - a[1]) / length, (c[1] - d[1]) / length)
    ny = fit_line((a[0] - b[0]) / length, (d[0] - c[0]) / length)
    constant = -(nx[0] * x[0] + ny[0] * y[0])
    linear = -(nx[0] * x[1] + nx[1] * x[0] + ny[0] * y[1] + ny[1] * y[0])
    quadratic = -(nx[1] * x[1] + ny[1] * y[1])
    return (*nx, *ny, constant, linear, quadratic)


def _check_convex_quadrilateral(ring: Sequence[Point]) -> None:
    orientations = [
        polygons.compute_orientation(ring[i - 2], ring[i - 1], ring[i]) for i in range(4)
    ]
    max_edge_length = max(math.dist(*edge) for edge in polygons.get_edges(ring))
    is_convex = min(orientations) > -max(1e-6, polygons.ROUNDING_TOLERANCE * max_edge_length)
    check_dimensions(is_convex, "its ends must be convex, and have the same winding order")


def _join_quadrilaterals(bottom: Sequence[Point], top: Sequence[Point], half_z: float) -> Shape:
    middle = [((a[0] + b[0]) / 2, (a[1] + b[1]) / 2) for a, b in zip(bottom, top, strict=True)]
    areas = [polygons.compute_area(ring) for ring in (bottom, middle, top)]
    check_dimensions(max(map(abs, areas)) > 0, "it has no volume")
    if sum(areas) < 0:
        bottom, top = bottom[::-1], top[::-1]
    _check_convex_quadrilateral(bottom)
    _check_convex_quadrilateral(top)

    extent = compute_points_extent([*bottom, *top])
    planes = get_end_planes(-half_z, half_z)
    ruled_sides = []
    for face in get_side_faces(bottom, top):
        plane = compute_face_plane(*face)
        if plane is None:
            continue
        if get_plane_distance(plane, face[0]) <= polygons.TOLERANCE:
            planes.append(plane)
        else:
            coefficients = _compute_ruling_coefficients(*face, half_z)
            ruled_sides.append(_build_ruled_leaf(coefficients, extent))
    return build_intersection(build_half_spaces(*planes), *ruled_sides, extent=extent)


def build_arb8(dz: float, **vertices: float) -> Shape:
    """Return an arb8. `vertices` has v1x, v1y to v4y at -dz, and v5x to v8y at +dz."""
    require_positive(dz=dz)
    bottom = [(vertices[f"v{i}x"], vertices[f"v{i}y"], -dz) for i in range(1, 5)]
    top = [(vertices[f"v{i}x"], vertices[f"v{i}y"], dz) for i in range(5, 9)]
    return _join_quadrilaterals(bottom, top, dz)


def build_trap(
    z: float,
    theta: float,
    phi: float,
    y1: float,
    x1: float,
    x2: float,
    alpha1: float,
    y2: float,
    x3: float,
    x4: float,
    alpha2: float,
) -> Shape:
    """Return a trap. As in ROOT, an edge may have zero length and a side need not be planar."""
    lengths = {"y1": y1, "x1": x1, "x2": x2, "y2": y2, "x3": x3, "x4": x4}
    for name, length in lengths.items():
        check_dimensions(length >= 0, f"{name} must be positive, not {length:g}")
    require_positive(z=z, **{"y1 or y2": max(y1, y2), "x1, x2, x3 or x4": max(x1, x2, x3, x4)})
    bottom = get_trapezoid_corners(x1, x2, y1, alpha1)
    top = get_trapezoid_corners(x3, x4, y2, alpha2)
    bottom, top = get_slanted_rings(bottom, top, z, theta, phi)
    _, max_warp = get_side_planes(bottom, top)
    is_ruled = max_warp > polygons.ROUNDING_TOLERANCE
    shape = _join_quadrilaterals(bottom, top, z / 2) if is_ruled else build_frustum(bottom, top)
    if max_warp > PLANARITY_TOLERANCE:
        surface = "a ruled surface, as in ROOT" if is_ruled else "its mean plane"
        cause = f"a side is not flat, by {max_warp:g} mm, which Geant4 rejects"
        add_warning(shape, f"{cause}; read as {surface}")
    if zero_names := ", ".join(name for name, length in lengths.items() if not length):
        add_warning(shape, f"{zero_names} = 0, which Geant4 rejects; read as a collapsed edge")
    return shape


def build_twisted_trap(
    z: float, y1: float, x1: float, x2: float, y2: float, x3: float, x4: float, **angles: float
) -> Shape:
    """Return a twistedtrap. `angles` has PhiTwist, Theta, Phi and Alph."""
    require_positive(z=z, y1=y1, x1=x1, x2=x2, y2=y2, x3=x3, x4=x4)
    twist = angles["PhiTwist"]
    check_dimensions(
        0 < abs(twist) < math.pi / 2,
        f"PhiTwist must be between 0 and 90 degrees in magnitude, not {math.degrees(twist):g}",
    )
    bottom = get_trapezoid_corners(x1, x2, y1, angles["Alph"])
    top = get_trapezoid_corners(x3, x4, y2, angles["Alph"])
    slopes = get_axis_slopes(angles["Theta"], angles["Phi"])
    radius = max(math.hypot(*corner) for corner in (*bottom, *top)) + math.hypot(*slopes) * z / 2
    extent = create_cylinder_extent(radius, -z / 2, z / 2)
    sides = [
        _build_ruled_leaf(_compute_ruling_coefficients(*face, z / 2), extent, twist / z, slopes)
        for face in get_side_faces(bottom, top)
    ]
    slab = build_half_spaces(*get_end_planes(-z / 2, z / 2))
    return build_intersection(slab, *sides, extent=extent)


def build_twisted_trd(
    x1: float, x2: float, y1: float, y2: float, z: float, **angles: float
) -> Shape:
    """Return a twistedtrd. `angles` has PhiTwist."""
    return build_twisted_trap(z, y1, x1, x1, y2, x2, x2, Alph=0.0, Theta=0.0, Phi=0.0, **angles)


def build_twisted_box(x: float, y: float, z: float, **angles: float) -> Shape:
    """Return a twistedbox. `angles` has PhiTwist."""
    require_positive(x=x, y=y)
    return build_twisted_trd(x, x, y, y, z, **angles)


def build_twisted_tubs(
    twistedangle: float, zlen: float, nseg: float, totphi: float, phi: float, **lengths: float
) -> Shape:
    """Return a twistedtubs.

    If `zlen` is non-zero, endinnerrad and endouterrad in `lengths` define it. Otherwise
    midinnerrad, midouterrad, negativeEndz and positiveEndz do.
    """
    check_dimensions(
        abs(twistedangle) < math.pi,
        f"twistedangle must be under 180 degrees in magnitude, not {math.degrees(twistedangle):g}",
    )
    if zlen:
        end_inner, end_outer = lengths["endinnerrad"], lengths["endouterrad"]
        require_radii(end_inner, end_outer, ("endinnerrad", "endouterrad"))
        waist_factor = math.cos(twistedangle / 2)
        inner, outer = waist_factor * end_inner, waist_factor * end_outer
        bottom, top = -zlen / 2, zlen / 2
    else:
        inner, outer = lengths["midinnerrad"], lengths["midouterrad"]
        require_radii(inner, outer, ("midinnerrad", "midouterrad"))
        bottom, top = lengths["negativeEndz"], lengths["positiveEndz"]
    deltaphi = totphi / int(nseg) if int(nseg) else phi
    check_dimensions(bottom < top, f"its length must be positive, not {top - bottom:g} mm")
    check_dimensions(deltaphi > 0, f"its width in phi must be positive, not {deltaphi:g} rad")

    # Its sides are the saddle y = kappa x z, rotated about z by -deltaphi / 2 and +deltaphi / 2.
    kappa = math.tan(twistedangle / 2) / max(-bottom, top)
    shell = build_hyperbolic_shell(inner, outer, inner * kappa, outer * kappa, bottom, top)
    if is_full_turn(deltaphi):
        return shell
    sides = []
    for sign in (-1.0, 1.0):
        saddle = _build_ruled_leaf((0.0, -sign * kappa, sign, 0.0, 0.0, 0.0, 0.0), shell.extent)
        sides.append(transform_shape(saddle, create_z_rotation(sign * deltaphi / 2)))
    wedge = build_intersection(*sides) if deltaphi <= math.pi else build_union(*sides)
    return build_intersection(shell, wedge)
