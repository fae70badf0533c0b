"""Affine transforms as tuples, which are several times faster than NumPy for single transforms."""

import math
from typing import TypeAlias

from ..core.arrays import Vector

Affine: TypeAlias = tuple[float, ...]  # three rows of four: p' = M p + t, with t in the last column

ORIGIN: Vector = (0.0, 0.0, 0.0)
UNIT_SCALE: Vector = (1.0, 1.0, 1.0)
IDENTITY: Affine = (1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0)


def create_affine(
    position: Vector = ORIGIN,
    angles: Vector = ORIGIN,
    scale: Vector = UNIT_SCALE,
    *,
    passive: bool = False,
) -> Affine:
    """Return the transform that scales, rotates about x, y and z in that order, and translates.

    Args:
        position: The translation, in mm.
        angles: The rotation about each axis, in radians.
        scale: The scale factor along each axis.
        passive: Whether `angles` rotate the frame instead of the body, which inverts the rotation.
    """
    x, y, z = position
    u, v, w = scale
    if angles == ORIGIN:
        return (u, 0.0, 0.0, x, 0.0, v, 0.0, y, 0.0, 0.0, w, z)
    sx, sy, sz = math.sin(angles[0]), math.sin(angles[1]), math.sin(angles[2])
    cx, cy, cz = math.cos(angles[0]), math.cos(angles[1]), math.cos(angles[2])
    a, b, c = cz * cy, cz * sy * sx - sz * cx, cz * sy * cx + sz * sx
    d, e, f = sz * cy, sz * sy * sx + cz * cx, sz * sy * cx - cz * sx
    g, h, i = -sy, cy * sx, cy * cx
    if passive:
        b, c, f, d, g, h = d, g, h, b, c, f  # transpose
    return (a * u, b * v, c * w, x, d * u, e * v, f * w, y, g * u, h * v, i * w, z)


def create_z_rotation(angle: float) -> Affine:
    """Return the active rotation about z by `angle` radians."""
    return create_affine(angles=(0.0, 0.0, angle))


def compose_affine(outer: Affine, inner: Affine) -> Affine:
    """Return the transform that applies `inner` and then `outer`."""
    if outer == IDENTITY:
        return inner
    if inner == IDENTITY:
        return outer
    a, b, c, x, d, e, f, y, g, h, i, z = inner
    rows: Affine = ()
    for p, q, r, t in (outer[:4], outer[4:8], outer[8:]):
        rows += (
            p * a + q * d + r * g,
            p * b + q * e + r * h,
            p * c + q * f + r * i,
            p * x + q * y + r * z + t,
        )
    return rows


def invert_affine(matrix: Affine) -> Affine:
    """Return the inverse of `matrix`, which must not be singular."""
    a, b, c, x, d, e, f, y, g, h, i, z = matrix
    adjugate = (
        (e * i - f * h, c * h - b * i, b * f - c * e),
        (f * g - d * i, a * i - c * g, c * d - a * f),
        (d * h - e * g, b * g - a * h, a * e - b * d),
    )
    scale = 1 / (a * adjugate[0][0] + b * adjugate[1][0] + c * adjugate[2][0])
    rows: Affine = ()
    for p, q, r in adjugate:
        rows += (p * scale, q * scale, r * scale, -(p * x + q * y + r * z) * scale)
    return rows
