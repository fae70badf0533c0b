"""Keys that identify a placement across versions of a geometry, among siblings of one name."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache

import numpy as np

from ..core.arrays import Array, Vector, to_vector
from ..geometry.geometry import Geometry, PlacedVolume
from ..geometry.globs import strip_pointer_suffixes
from .report import PlacementKey

# A key's position, as fractions of the bounding box. It is slightly off centre, so that it
# distinguishes placements that differ only by a rotation.
MARKER_FRACTIONS = np.array([0.503, 0.505, 0.507])


class PlacementKeys:
    """Creates the keys of one geometry's placements. Each set of siblings is analysed once."""

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        self._get_groups = cache(self._group_daughters)
        self._get_group_keys = cache(self._create_group_keys)
        self._get_ancestor_keys = cache(self._create_ancestor_keys)

    def _group_daughters(self, mother: int) -> list[list[int]]:
        """Return, for each daughter of volume `mother`, the indices of those with its name."""
        names = list(map(strip_pointer_suffixes, self._geometry.get_daughter_names(mother)))
        groups = defaultdict(list)
        for index, name in enumerate(names):
            groups[name].append(index)
        return [groups[name] for name in names]

    def _get_group_placements(self, mother: int, index: int) -> Array:
        return np.asarray(self._geometry.get_daughters(mother)[self._get_groups(mother)[index]])

    def _create_group_keys(self, mother: int, index: int, level: int) -> dict[int, PlacementKey]:
        placements = self._get_group_placements(mother, index)
        extents = self._geometry.tables.solid_extents[placements["volume"]]
        points = extents["low"] + MARKER_FRACTIONS * (extents["high"] - extents["low"])
        matrices = placements["matrix"]
        positions = np.einsum("nij,nj->ni", matrices[:, :, :3], points) + matrices[:, :, 3]
        spacings = np.zeros(1)
        if len(positions) > 1:
            from scipy.spatial import KDTree  # slow to import

            spacings = KDTree(positions).query(positions, [2])[0][:, 0]
        copies = placements["copy"].tolist()
        centroid = to_vector(positions.mean(axis=0))
        copy_counts = Counter(copies)
        rows = zip(self._get_groups(mother)[index], positions, spacings, copies, strict=True)
        return {
            daughter: PlacementKey(
                level=level,
                position=to_vector(position),
                count=len(copies),
                centroid=centroid,
                spacing_mm=float(spacing),
                copy=copy if copy_counts[copy] == 1 else None,
            )
            for daughter, position, spacing, copy in rows
        }

    def _get_key(self, mother: int, index: int, level: int) -> PlacementKey:
        first_in_group = self._get_groups(mother)[index][0]
        return self._get_group_keys(mother, first_in_group, level)[index]

    def _create_ancestor_keys(self, placed_id: int) -> tuple[tuple[PlacementKey, ...], int]:
        """Return the keys of the ambiguous placements on the path to `placed_id`, and its depth."""
        geometry = self._geometry
        path = geometry.get_daughter_indices(placed_id)
        mother = len(geometry.volumes) - 1
        keys = []
        for level, index in enumerate(path):
            volume = int(geometry.get_daughters(mother)["volume"][index])
            # Copies of one volume have the same contents, so they need not be distinguished.
            if (self._get_group_placements(mother, index)["volume"] != volume).any():
                keys.append(self._get_key(mother, index, level))
            mother = volume
        return tuple(keys), len(path)

    def get_path_keys(self, mother: PlacedVolume, placement: int) -> tuple[PlacementKey, ...]:
        """Return the keys of a daughter of `mother`, or of `mother` if `placement` is -1."""
        keys, level = self._get_ancestor_keys(mother.id)
        if placement < 0:
            return keys
        index = placement - self._geometry.volumes[mother.volume].first
        return (*keys, self._get_key(mother.volume, index, level))


def _get_position(key: PlacementKey) -> Vector:
    return key.position


def _get_copy_vector(key: PlacementKey) -> Vector:
    return key.copy or 0, 0, 0


def _get_offset(key: PlacementKey) -> Vector:
    return to_vector(np.subtract(key.position, key.centroid))


def _is_near(a: PlacementKey, b: PlacementKey, get_point: Callable[[PlacementKey], Vector]) -> bool:
    """Return whether the two points are closer than either can be to a same-named sibling's."""
    spacings = [key.spacing_mm for key in (a, b) if key.count > 1]
    spacing = max(spacings) if a.count == b.count else min(spacings)
    return math.dist(get_point(a), get_point(b)) < spacing / 2


def _has_same_position(a: PlacementKey, b: PlacementKey) -> bool:
    is_duplicate = a.position == b.position and a.copy == b.copy
    return is_duplicate or _is_near(a, b, _get_position)


def _has_same_copy(a: PlacementKey, b: PlacementKey) -> bool:
    return a.copy is not None and a.copy == b.copy and a.count == b.count


def _has_same_offset(a: PlacementKey, b: PlacementKey) -> bool:
    return a.count == b.count and _is_near(a, b, _get_offset)


# Each rule is a vector by which to find candidates, and the test that confirms one. The position
# survives reordering and renumbering; the copy number and the offset survive moving the array.
MATCH_RULES = (
    (_get_position, _has_same_position),
    (_get_copy_vector, _has_same_copy),
    (_get_offset, _has_same_offset),
)
