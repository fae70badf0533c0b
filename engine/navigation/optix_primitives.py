"""The boxes and triangles that OptiX traverses, enlarged so that float32 cannot miss a solid."""

from dataclasses import dataclass

import numpy as np

from ..backends.optix.abi import INSTANCE
from ..backends.structs import create_struct, get_constants, get_dtypes
from ..core.arrays import Array, expand_ranges
from ..geometry.tables import GeometryTables

MAX_LINEAR_DAUGHTERS = 4  # too few for a trace to pay off; at most DaughterQueue::CAPACITY
LARGE_MESH_TRIANGLES = 128  # for a smaller mesh, a separate trace costs more than it saves
BOX_PADDING = 3e-6  # relative to a group's radius; covers rounding of the ray and of the frame
TRIANGLE_PADDING = 1e-4  # relative to a mesh's radius
SOLID_ROUNDING = 1e-6  # relative error of a solid's coordinates when it is intersected in float32
MIN_PADDING = 1e-6  # mm
TRIANGLE_BATCH_SIZE = 1 << 14


@dataclass(frozen=True)
class DaughterInstances:
    """An instance of the cube [-1, 1]^3 for each daughter of a volume with many daughters."""

    traversables: Array  # a Traversable for each volume, with no handle
    instances: Array  # an INSTANCE for each placement, with no handle
    inner_boxes: Array  # (placements, 3) half-sizes, relative to the cube's


def _compute_norms(vectors: Array) -> Array:
    norms: Array = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return norms


def find_large_meshes(tables: GeometryTables) -> Array:
    """Return the rows of `tables.meshes` that get hardware triangles."""
    meshes: Array = tables.meshes[tables.meshes["triangle_count"] >= LARGE_MESH_TRIANGLES]
    return meshes


def get_hit_groups(tables: GeometryTables) -> Array:
    """Return the HitGroup of each volume."""
    constants = get_constants()
    solids = tables.volumes["solid"]
    is_large_mesh = np.isin(tables.operations["first"], find_large_meshes(tables)["root"])
    is_large_mesh &= tables.operations["kind"] == constants["MESH"]
    preceding_counts = np.append(0, np.cumsum(is_large_mesh))
    has_large_mesh = preceding_counts[solids["end"]] > preceding_counts[solids["first"]]
    return np.select(
        [has_large_mesh, tables.daughter_ranges["count"] > 0],
        [constants["LARGE_MESH_HIT"], constants["MOTHER_HIT"]],
        constants["NO_DAUGHTERS_HIT"],
    )


def build_daughter_instances(tables: GeometryTables) -> DaughterInstances:
    """Return the instances for every volume with more than MAX_LINEAR_DAUGHTERS daughters."""
    traversables = np.zeros(len(tables.daughter_ranges), get_dtypes("double")["Traversable"])
    traversables["first"] = tables.daughter_ranges["first"]
    traversables["count"] = tables.daughter_ranges["count"]
    instances = np.zeros(len(tables.placements), INSTANCE)
    inner_boxes = np.zeros((len(tables.placements), 3), np.float32)
    mothers = np.flatnonzero(traversables["count"] > MAX_LINEAR_DAUGHTERS)
    if not mothers.size:
        return DaughterInstances(traversables, instances, inner_boxes)

    # A group is a distinct range of daughters: the sizes of a parameterised volume share one.
    group_firsts, first_indices, group_of_mother = np.unique(
        traversables["first"][mothers], return_index=True, return_inverse=True
    )
    group_mothers = mothers[first_indices]
    group_sizes = traversables["count"][group_mothers]
    group_starts = np.cumsum(group_sizes) - group_sizes
    placements, groups = expand_ranges(group_firsts, group_sizes)
    bvh_axes = np.concatenate([tables.bvh_frames["axes"], np.eye(3)[None]])  # -1 is the identity
    group_axes = bvh_axes[tables.volumes["bvh_frame"][group_mothers]]

    # Each daughter's oriented box, and each group's bounding sphere, in the group's axes.
    volumes = tables.placements["volume"][placements]
    frames = tables.placements["frame"][placements]
    low = tables.subtree_extents["low"][volumes]
    high = tables.subtree_extents["high"][volumes]
    half_sizes = (high - low) / 2
    axes = group_axes[groups] @ frames["axes"].transpose(0, 2, 1)
    centres = np.einsum("nij,nj->ni", group_axes[groups], frames["origin"])
    centres += np.einsum("nij,nj->ni", axes, (high + low) / 2)
    aligned_half_sizes = np.einsum("nij,nj->ni", np.abs(axes), half_sizes)
    group_low = np.minimum.reduceat(centres - aligned_half_sizes, group_starts)
    group_high = np.maximum.reduceat(centres + aligned_half_sizes, group_starts)
    group_centres = (group_high + group_low) / 2
    group_radii = _compute_norms(group_high - group_low) / 2

    max_coordinates = np.maximum(-low, high).max(axis=1)
    padding = BOX_PADDING * group_radii[groups] + SOLID_ROUNDING * max_coordinates + MIN_PADDING
    cube_half_sizes = half_sizes + 2 * padding[:, None]
    inner_boxes[placements] = (half_sizes + padding[:, None]) / cube_half_sizes
    instances["transform"][placements, :, :3] = axes * cube_half_sizes[:, None]
    instances["transform"][placements, :, 3] = centres - group_centres[groups]
    instances["id"][placements] = placements
    instances["visibility"][placements] = 1
    instances["hit_group"][placements] = get_hit_groups(tables)[volumes]

    centres_in_mother = np.einsum("nij,ni->nj", group_axes, group_centres)
    padded_radii = group_radii + 4 * np.maximum.reduceat(padding, group_starts)
    traversables["centre"][mothers] = centres_in_mother[group_of_mother]
    traversables["axes"][mothers] = group_axes[group_of_mother]
    traversables["radius"][mothers] = padded_radii[group_of_mother]
    return DaughterInstances(traversables, instances, inner_boxes)


def inflate_triangles(corners: Array, padding: float) -> Array:
    """Return (N, 3, 3) `corners`, with each edge moved outwards in its plane by >= `padding` mm."""
    # Each triangle's base, from `a` to `b`, is its longest side.
    opposite_sides = _compute_norms(np.roll(corners, 1, axis=1) - np.roll(corners, -1, axis=1))
    order = (opposite_sides.argmax(axis=1)[:, None] + np.arange(3)) % 3
    apex, a, b = np.take_along_axis(corners, order[:, :, None], axis=1).transpose(1, 0, 2)
    base = opposite_sides.max(axis=1)[:, None]
    x_axis = (b - a) / np.maximum(base, 1e-300)
    apex_x = np.einsum("ni,ni->n", apex - a, x_axis)[:, None]
    y_axis = np.cross(np.cross(x_axis, apex - a), x_axis)
    height = _compute_norms(y_axis)[:, None]
    y_axis /= np.maximum(height, 1e-300)

    # Widen a sliver first, or its sharp corners would move without bound.
    base_extension = np.maximum(padding - base / 2, 0)
    height = np.maximum(height, 2 * padding)
    left = apex_x + base_extension
    right = base - apex_x + base_extension

    # Scale about the incentre, which moves every edge by the same distance.
    perimeter = left + right + np.hypot(left, height) + np.hypot(right, height)
    inradius = (left + right) * height / perimeter
    incentre_x = (np.hypot(left, height) * right - np.hypot(right, height) * left) / perimeter
    incentre = a + (apex_x + incentre_x) * x_axis + inradius * y_axis
    offsets = (
        (-left - incentre_x) * x_axis - inradius * y_axis,
        (right - incentre_x) * x_axis - inradius * y_axis,
        (height - inradius) * y_axis - incentre_x * x_axis,
    )
    return np.stack([incentre + (1 + padding / inradius) * offset for offset in offsets], axis=1)


def build_mesh_input(tables: GeometryTables, first: int, count: int) -> tuple[Array, Array]:
    """Return a Traversable with no handle for `count` triangles from `first`, and their corners.

    The corners are (count, 3, 3) float32, enlarged, and relative to the Traversable's centre.
    """
    corners = tables.vertices[tables.triangles[first : first + count]]
    low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    centre = (high + low) / 2
    radius = float(_compute_norms(high - low)) / 2
    padding = TRIANGLE_PADDING * radius + SOLID_ROUNDING * np.abs(centre).max()
    traversable = create_struct(
        "Traversable",
        centre=centre,
        axes=np.eye(3),
        radius=radius + 100 * padding,
        first=first,
        count=count,
    )
    batches = np.array_split(corners, -(-count // TRIANGLE_BATCH_SIZE))
    inflated = [inflate_triangles(batch - centre, padding) for batch in batches]
    return traversable, np.concatenate(inflated, dtype=np.float32)
