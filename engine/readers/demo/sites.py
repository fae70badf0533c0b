"""The positions of PMTs and struts on the wall, as unit directions (N, 3) from the centre."""

import math

import numpy as np

from ...core.arrays import Array

LARGE_HALF_WIDTH = 266.0  # mm, including clearance
SMALL_HALF_WIDTH = 41.5


def _get_ring_directions(theta: float, count: int, phase: float) -> Array:
    """Return `count` directions at the polar angle `theta`, rotated by `phase` spacings."""
    phi = 2 * np.pi * (np.arange(count) + phase) / count
    sin_theta = math.sin(theta)
    z = np.full(count, math.cos(theta))
    return np.column_stack([sin_theta * np.cos(phi), sin_theta * np.sin(phi), z])


def _get_ring_capacity(theta: float, pitch: float) -> int:
    """Return how many sites fit at the polar angle `theta`, at least `pitch` rad apart."""
    return int(math.pi / math.asin(math.sin(pitch / 2) / math.sin(theta)))


def _get_staggered_theta(theta: float, count: int, pitch: float) -> float:
    """Return the polar angle of the next ring, if it is offset by half a spacing in phi."""
    axial = math.cos(theta)
    radial = math.sin(theta) * math.cos(math.pi / count)
    clearance = math.acos(min(1, math.cos(pitch) / math.hypot(axial, radial)))
    return math.atan2(radial, axial) + clearance


def _get_gap_theta(base_theta: float, apex_theta: float, count: int) -> float:
    """Return the polar angle of the circumcentre of two base ring sites and one apex ring site."""
    radial = math.sin(apex_theta) - math.sin(base_theta) * math.cos(math.pi / count)
    return math.atan2(math.cos(base_theta) - math.cos(apex_theta), radial) % math.pi


def _mirror_hemisphere(rings: list[Array]) -> Array:
    north = np.concatenate(rings)
    return np.concatenate([north, north[::-1] * (1, 1, -1)])


def get_wall_sites(radius: float) -> tuple[Array, Array]:
    """Return the sites of large PMTs on a sphere of `radius` mm, and of small PMTs between them.

    Rings run from each pole to the equator. Each ring is staggered against the previous one, with
    the same count, until the packing is too sparse; a new band then starts a full pitch further on.
    Each PMT lies inside a cone from the origin and no two cones intersect, so nothing overlaps.
    """
    large_angle = math.asin(LARGE_HALF_WIDTH / radius)
    small_angle = math.asin(SMALL_HALF_WIDTH / radius)
    pitch = 2.005 * large_angle
    max_theta = (math.pi - pitch) / 2

    large_rings = [_get_ring_directions(0, 1, 0)]
    small_rings = []
    theta = 1.01 * pitch
    count = _get_ring_capacity(theta, pitch)
    phase = 0.0
    while theta <= max_theta:
        large_rings.append(_get_ring_directions(theta, count, phase))
        next_theta = _get_staggered_theta(theta, count, pitch)
        is_sparse = _get_ring_capacity(theta, pitch) > 1.01 * count + 10
        if is_sparse or next_theta - theta < 0.65 * pitch:
            theta += pitch
            count = _get_ring_capacity(theta, pitch)
            phase = 0.0
            continue
        for base, apex, phase_shift in ((theta, next_theta, 0.5), (next_theta, theta, 0.0)):
            gap_theta = _get_gap_theta(base, apex, count)
            if (
                theta < gap_theta < next_theta <= max_theta
                and abs(gap_theta - apex) >= large_angle + small_angle
                and abs(gap_theta - base) >= small_angle
            ):
                small_rings.append(_get_ring_directions(gap_theta, count, phase + phase_shift))
        theta = next_theta
        phase += 0.5
    return _mirror_hemisphere(large_rings), _mirror_hemisphere(small_rings)


def subsample_directions(directions: Array, count: int) -> Array:
    """Return at most `count` of `directions`, at evenly spaced indices."""
    count = min(count, len(directions))
    return directions[np.arange(count) * len(directions) // count]


def select_strut_indices(sites: Array, count: int, min_abs_y: float) -> list[int]:
    """Return the indices of the sites nearest to a Fibonacci spiral of `count` points.

    Only sites with |y| > `min_abs_y` qualify, because the guide tube lies in the plane y = 0.
    """
    steps = np.arange(count)
    y = (1 - (2 * steps + 1) / count) * (1 - min_abs_y)
    y += np.copysign(min_abs_y, y)
    radii = np.sqrt(1 - y * y)
    phi = steps * math.pi * (3 - math.sqrt(5))
    targets = np.column_stack([radii * np.cos(phi), y, radii * np.sin(phi)])
    candidate_indices = np.flatnonzero(np.abs(sites[:, 1]) > min_abs_y)
    candidates = sites[candidate_indices]
    return sorted({int(candidate_indices[np.argmax(candidates @ target)]) for target in targets})
