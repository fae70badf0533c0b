"""Operations on arrays of extents. An extent is a box intersected with a cylinder about z."""

import numpy as np

from ..core.arrays import Array

# The corners of the box and the radius of the cylinder, in mm.
EXTENT = np.dtype([("low", "f8", 3), ("high", "f8", 3), ("radius", "f8")])

MIN_DAUGHTERS_FOR_ROTATED_AXES = 8
MAX_AXIS_SAMPLE_COUNT = 256


def transform_extents(extents: Array, matrices: Array) -> tuple[Array, Array]:
    """Return the axis-aligned bounding boxes of transformed extents.

    Args:
        extents: (N,) of EXTENT.
        matrices: (N, 3, 4) rigid transforms, with translations in mm.

    Returns:
        The (N, 3) low and high corners, in mm.
    """
    centre = (extents["high"] + extents["low"]) / 2
    half_size = (extents["high"] - extents["low"]) / 2
    x_axis, y_axis, z_axis, translation = (matrices[:, :, column] for column in range(4))
    axis_centre = translation + z_axis * centre[:, 2:]
    axial = np.abs(z_axis) * half_size[:, 2:]
    radial = np.hypot(x_axis, y_axis) * extents["radius"][:, None]
    section_centre = x_axis * centre[:, :1] + y_axis * centre[:, 1:2]
    section_half_size = np.abs(x_axis) * half_size[:, :1] + np.abs(y_axis) * half_size[:, 1:2]
    low = axis_centre - axial + np.maximum(section_centre - section_half_size, -radial)
    high = axis_centre + axial + np.minimum(section_centre + section_half_size, radial)
    return low, high


def get_max_coordinates(extents: Array) -> Array:
    """Return the (N,) largest absolute coordinate, in mm, of the box of each of `extents`."""
    return np.asarray(np.maximum(np.abs(extents["low"]), np.abs(extents["high"])).max(axis=-1))


def compute_subtree_extent(
    solid_extent: np.void, daughter_extents: Array, matrices: Array, low: Array, high: Array
) -> tuple[Array, Array, float]:
    """Return the fields of the EXTENT that encloses a volume's solid and all its daughters.

    Args:
        solid_extent: The EXTENT of the volume's solid.
        daughter_extents: (N,) of EXTENT, each in the daughter's frame.
        matrices: (N, 3, 4) transforms from the daughters' frames to the volume's frame.
        low: (N, 3) low corners from `transform_extents(daughter_extents, matrices)`.
        high: (N, 3) high corners from the same call.
    """
    farthest_corner = np.maximum(-low, high)
    box_radius = np.hypot(farthest_corner[:, 0], farthest_corner[:, 1])
    axis_ends = (
        matrices[:, :2, 3] + matrices[:, :2, 2] * daughter_extents[corner][:, 2:]
        for corner in ("low", "high")
    )
    axis_radius = np.maximum(*(np.hypot(*end.T) for end in axis_ends))
    radius = np.minimum(box_radius, axis_radius + daughter_extents["radius"]).max()
    return (
        np.minimum(solid_extent["low"], low.min(axis=0)),
        np.maximum(solid_extent["high"], high.max(axis=0)),
        max(solid_extent["radius"], radius),
    )


def _compute_total_area(low: Array, high: Array) -> float:
    x, y, z = (high - low).T
    return float(x @ y + y @ z + z @ x)


def find_tighter_axes(extents: Array, matrices: Array) -> Array | None:
    """Return (3, 3) axes, as rows, that halve the area of the daughters' boxes, or None.

    Slanted wires are the typical case. The arguments are those of `transform_extents`.
    """
    if len(matrices) < MIN_DAUGHTERS_FOR_ROTATED_AXES:
        return None
    stride = -(-len(matrices) // MAX_AXIS_SAMPLE_COUNT)
    extents, matrices = extents[::stride], matrices[::stride]
    best_axes = None
    min_area = _compute_total_area(*transform_extents(extents, matrices)) / 2
    for quartile in (1, 2, 3):
        axes = matrices[quartile * len(matrices) // 4, :, :3].T
        is_axis_aligned = np.abs(axes).max(axis=1).min() >= 1 - 1e-12
        if not is_axis_aligned:
            area = _compute_total_area(*transform_extents(extents, axes @ matrices))
            if area < min_area:
                best_axes, min_area = axes, area
    return best_axes
