"""The properties of each volume that follow from its daughters, computed from the leaves up."""

from typing import NoReturn

import numpy as np

from ..backends.structs import get_constants, get_dtypes
from ..core.arrays import Array
from ..core.errors import InputError
from .bvh import BvhInput, create_padded_bounds
from .extents import (
    compute_subtree_extent,
    find_tighter_axes,
    get_max_coordinates,
    transform_extents,
)
from .model import Model

MAX_DEPTH = 200
MAX_PLACED_VOLUMES = 2**62
MAX_COORDINATE_MM = 1e15


def _create_placement_records(matrices: Array, volumes: Array) -> Array:
    constants = get_constants()
    rotations = matrices[:, :, :3]
    is_rotated = (rotations != np.eye(3)).any(axis=(1, 2))
    determinant = np.einsum("ij,ij->i", np.cross(rotations[:, 0], rotations[:, 1]), rotations[:, 2])
    records = np.zeros(len(matrices), get_dtypes("double")["Placement"])
    records["frame"]["axes"] = rotations.transpose(0, 2, 1)
    records["frame"]["origin"] = matrices[:, :, 3]
    records["volume"] = volumes
    records["id_offset"] = 1
    records["flags"] = is_rotated * constants["ROTATED"] + (determinant < 0) * constants["MIRRORED"]
    return records


def _raise_volume_error(model: Model, index: int, cause: str) -> NoReturn:
    """Raise InputError for the volume at `index`. The outside is reported as the world."""
    volumes = model.description.volumes
    volume = volumes[min(index, len(volumes) - 1)]
    source = model.description.format_source(volume.source)
    raise InputError(f'{source}: <volume name="{volume.name}">: {cause}')


class Hierarchy:
    """The per-volume arrays have V + 1 rows: the last is for the space outside the world.

    Attributes:
        placements: (P + 2,) of Placement: the model's, then the world's and the outside's.
        daughter_ranges: The first placement index and the daughter count of each volume.
        subtree_extents: EXTENT of each volume with all its descendants.
        subtree_sizes: The number of placed volumes in each subtree, including its root.
        depths: The number of levels in each subtree.
        bvh_inputs: The daughters' boxes, for each distinct range of daughters.
        bvh_indices: Each volume's index into `bvh_inputs`, or -1 without daughters.
        bvh_axes: (3, 3) axes, for each BVH that is not aligned with its volume's frame.
        bvh_frames: Each volume's index into `bvh_axes`, or -1.
    """

    def __init__(self, model: Model, solid_extents: Array) -> None:
        volumes = model.description.volumes
        world, outside = len(volumes) - 1, len(volumes)
        identity = np.eye(3, 4)[None]
        self._matrices = np.concatenate([model.placements["matrix"], identity, identity])
        self._placement_volumes = np.append(model.placements["volume"], [world, outside])
        self.placements = _create_placement_records(self._matrices, self._placement_volumes)
        self.daughter_ranges = [(volume.first, volume.count) for volume in volumes]
        self.daughter_ranges.append((len(model.placements), 1))
        self.subtree_extents = np.concatenate([solid_extents, solid_extents[-1:]])
        self.subtree_sizes = np.ones(outside + 1, np.int64)
        self.depths = np.ones(outside + 1, np.int64)
        self.bvh_inputs: list[BvhInput] = []
        self.bvh_indices = np.full(outside + 1, -1)
        self.bvh_axes: list[Array] = []
        self.bvh_frames = np.full(outside + 1, -1)
        # The records of one parameterised volume, one for each size, share their daughters.
        self._bvh_owner_by_first_daughter: dict[int, int] = {}

        # Written so that NaN is out of range.
        is_solid_in_range = (
            np.maximum(get_max_coordinates(self.subtree_extents), self.subtree_extents["radius"])
            < MAX_COORDINATE_MM
        )
        for index, (first, count) in enumerate(self.daughter_ranges):
            daughters = slice(first, first + count)
            is_in_range = is_solid_in_range[index] and (
                not count or np.abs(self._matrices[daughters]).max() < MAX_COORDINATE_MM
            )
            if not is_in_range:
                _raise_volume_error(model, index, f"it reaches beyond {MAX_COORDINATE_MM:g} mm")
            if count:
                self._add_daughters(index, daughters)
            if self.depths[index] > MAX_DEPTH + (index == outside):
                _raise_volume_error(model, index, f"volumes are nested over {MAX_DEPTH} deep")
            if self.subtree_sizes[index] < 0:
                cause = f"it contains over {MAX_PLACED_VOLUMES:.1e} placed volumes"
                _raise_volume_error(model, index, cause)

    def _add_daughters(self, index: int, daughters: slice) -> None:
        """Fill in the rows of volume `index`. Its subtree size is set to -1 on overflow."""
        volumes = self._placement_volumes[daughters]
        matrices = self._matrices[daughters]
        sizes = self.subtree_sizes[volumes]
        extents = self.subtree_extents.take(volumes)
        self.placements["id_offset"][daughters] = 1 + np.cumsum(sizes) - sizes
        has_overflow = sizes.sum(dtype=float) >= MAX_PLACED_VOLUMES
        self.subtree_sizes[index] = -1 if has_overflow else 1 + sizes.sum()
        self.depths[index] = 1 + self.depths[volumes].max()
        low, high = transform_extents(extents, matrices)
        self.subtree_extents[index] = compute_subtree_extent(
            self.subtree_extents[index], extents, matrices, low, high
        )

        owner = self._bvh_owner_by_first_daughter.setdefault(daughters.start, index)
        if owner != index:
            self.bvh_indices[index] = self.bvh_indices[owner]
            self.bvh_frames[index] = self.bvh_frames[owner]
            return
        axes = find_tighter_axes(extents, matrices)
        if axes is not None:
            self.bvh_frames[index] = len(self.bvh_axes)
            self.bvh_axes.append(axes)
            low, high = transform_extents(extents, axes @ matrices)
        self.bvh_indices[index] = len(self.bvh_inputs)
        self.bvh_inputs.append(BvhInput(create_padded_bounds(low, high), daughters.start))

    def compute_scene_stack_size(self, bvh_stack_sizes: Array) -> int:
        """Return the maximum, over all paths, of the summed stack sizes of the BVHs on a path."""
        stack_sizes = np.zeros(len(self.daughter_ranges), np.int64)
        for index, (first, count) in enumerate(self.daughter_ranges):
            if count:
                daughter_size = stack_sizes[self._placement_volumes[first : first + count]].max()
                stack_sizes[index] = bvh_stack_sizes[self.bvh_indices[index]] + daughter_size
        return int(stack_sizes[-1])
