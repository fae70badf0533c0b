"""The box of a grid, and its division into voxels."""

import math
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np

from ..backends.structs import create_struct
from ..core.arrays import Array, Vector
from ..core.errors import InputError
from ..geometry.geometry import Geometry
from ..geometry.selection import VolumeSelection
from .grid import validate_box_corners

DEFAULT_VOXELS = 32
MAX_BOUNDED_COPIES = 100_000


def compute_selection_bounds(geometry: Geometry, selection: VolumeSelection) -> tuple[Array, Array]:
    """Return the low and high corners (3,) in mm of the world box around all selected copies."""
    copy_ids = selection.graph.iterate_copy_ids(selection.node_mask, nested=False)
    ids = list(islice(copy_ids, MAX_BOUNDED_COPIES + 1))
    if len(ids) > MAX_BOUNDED_COPIES:
        raise InputError(
            f"the region consists of over {MAX_BOUNDED_COPIES:,} volumes: specify a box instead"
        )
    boxes = np.array([geometry.get_world_bounds(geometry.placed(id)) for id in ids])
    return boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)


def resolve_box(geometry: Geometry, box: Any, region: str | None) -> Any:
    """Return the bounding box of `region`, a glob or a path; or `box` if `region` is None."""
    if region is None:
        return box
    if box is not None:
        raise InputError("specify either a box or a region, not both")
    selection = VolumeSelection.from_globs(geometry, [region])
    if selection.node_mask.any():
        return compute_selection_bounds(geometry, selection)
    try:
        return geometry.get_world_bounds(geometry.find(region))
    except InputError as error:
        raise InputError(f"the region '{region}' matches no volume, material or path") from error


@dataclass(frozen=True)
class Voxels:
    """The box from `low` to `high`, in mm, divided into `shape` equal voxels."""

    low: Vector
    high: Vector
    shape: tuple[int, ...]

    @classmethod
    def from_arguments(cls, box: Any, counts: Any, *, max_count: int) -> Self:
        """Validate `box` (two corners in mm) and `counts` (one for all axes, or three)."""
        try:
            shape = np.broadcast_to(np.array(counts, float), 3)
        except (TypeError, ValueError):
            shape = np.zeros(3)
        if not ((shape >= 1) & (shape == np.floor(shape))).all():
            raise InputError(
                f"voxels must be one positive integer for all axes, or three, got {counts}"
            )
        voxel_count = math.prod(shape.tolist())
        if voxel_count > max_count:
            raise InputError(f"there may be at most {max_count:,} voxels, got {voxel_count:,.0f}")
        return cls(*validate_box_corners(box), tuple(map(int, shape)))

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def size(self) -> Array:
        """The size (3,) of one voxel, in mm."""
        return np.asarray(np.subtract(self.high, self.low) / self.shape)

    def create_struct(self) -> Array:
        """Return the kernels' `Voxels` struct."""
        return create_struct("Voxels", low=self.low, size=self.size, counts=self.shape)
