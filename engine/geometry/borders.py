"""Detection of border surfaces whose two placements provably never touch."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from ..backends.structs import get_constants
from ..core.arrays import Array
from ..core.weak_cache import host_cache
from .extents import transform_extents
from .geometry import Geometry

MIN_GAP_MM = 1e-6
MAX_COPY_COUNT = 256  # of one placement within one container; with more, contact is assumed
MAX_WARNING_COUNT = 10

# By container volume: the (N,) volumes of some copies, and their (N, 4, 4) transforms into it.
Copies: TypeAlias = dict[int, tuple[Array, Array]]


def get_world_physvol(geometry: Geometry) -> int:
    """Return the physvol by which borders name the world, or -1: only a CSGFoundry's can."""
    return 0 if geometry.model.description.is_foundry else -1


class _ContactTest:
    """A conservative test of whether two placements can touch.

    A container is the world, or a volume whose daughters lie strictly inside it. A copy can touch
    only its nearest container, and other copies with the same nearest container.
    """

    def __init__(self, geometry: Geometry) -> None:
        self._placements = geometry.model.placements
        self._extents = geometry.tables.solid_extents
        flags = geometry.tables.volumes["flags"][:-1]
        self._is_container = flags & get_constants()["CONTAINS_DAUGHTERS"] > 0
        self._is_container[-1] = True
        self._mothers, self._records = geometry.mother_daughter_pairs
        self._volumes = self._placements["volume"][self._records]  # ascending
        physvols = self._placements["physvol"][self._records]
        self._physvol_order = np.argsort(physvols, kind="stable")
        self._sorted_physvols = physvols[self._physvol_order]
        self._copies_by_mother: dict[int, Copies | None] = {}

    def get_rows(self, physvol: int) -> Array:
        """Return the indices into `Geometry.mother_daughter_pairs` that belong to `physvol`."""
        start, end = self._sorted_physvols.searchsorted(np.array([physvol, physvol + 1], np.int32))
        return self._physvol_order[start:end]

    def _locate_mother(self, volume: int) -> Copies | None:
        if self._is_container[volume]:
            return {volume: (np.array([volume]), np.eye(4)[None])}
        if volume not in self._copies_by_mother:
            start, end = self._volumes.searchsorted(np.array([volume, volume + 1], np.int32))
            self._copies_by_mother[volume] = self._locate_copies(np.arange(start, end))
        return self._copies_by_mother[volume]

    def _locate_copies(self, rows: Array) -> Copies | None:
        """Return the copies of the placements in `rows`; None if there are over MAX_COPY_COUNT."""
        if len(rows) > MAX_COPY_COUNT:
            return None
        parts: dict[int, list[tuple[Array, Array]]] = defaultdict(list)
        for row in rows:
            if (mothers := self._locate_mother(int(self._mothers[row]))) is None:
                return None
            matrix = np.vstack([self._placements["matrix"][self._records[row]], (0, 0, 0, 1)])
            for container, (_, transforms) in mothers.items():
                volumes = np.full(len(transforms), self._volumes[row])
                parts[container].append((volumes, transforms @ matrix))
        copies: Copies = {}
        for container, container_parts in parts.items():
            volumes, transforms = map(np.concatenate, zip(*container_parts, strict=True))
            if len(volumes) > MAX_COPY_COUNT:
                return None
            copies[container] = (volumes, transforms)
        return copies

    def _find_separated(self, first: tuple[Array, Array], second: tuple[Array, Array]) -> Array:
        """Return (N, M): whether a face of each first copy's box separates each second copy's."""
        first_volumes, first_transforms = first
        second_volumes, second_transforms = second
        second_to_first = np.linalg.inv(first_transforms)[:, None] @ second_transforms
        first_extents = self._extents.take(np.repeat(first_volumes, len(second_volumes)))
        second_extents = self._extents.take(np.tile(second_volumes, len(first_volumes)))
        low, high = transform_extents(second_extents, second_to_first.reshape(-1, 4, 4)[:, :3])
        gaps = np.maximum(low - first_extents["high"], first_extents["low"] - high).max(axis=1)
        return np.asarray(gaps.reshape(len(first_volumes), -1) > MIN_GAP_MM)

    def may_touch(self, first_rows: Array, second_rows: Array) -> bool:
        if max(len(first_rows), len(second_rows)) > MAX_COPY_COUNT:
            return True
        first_volumes = set(self._volumes[first_rows].tolist())
        second_volumes = set(self._volumes[second_rows].tolist())
        if first_volumes.intersection(self._mothers[second_rows].tolist()):
            return True
        if second_volumes.intersection(self._mothers[first_rows].tolist()):
            return True
        first, second = self._locate_copies(first_rows), self._locate_copies(second_rows)
        if first is None or second is None:
            return True
        if first_volumes & second.keys() or second_volumes & first.keys():
            return True
        is_same_placement = np.array_equal(first_rows, second_rows)
        for container in first.keys() & second.keys():
            a, b = first[container], second[container]
            is_separated = self._find_separated(a, b) | self._find_separated(b, a).T
            if is_same_placement:  # a copy has no border with itself
                np.fill_diagonal(is_separated, True)
            if not is_separated.all():
                return True
        return False


def find_touching_pairs(
    geometry: Geometry, pairs: Iterable[tuple[int, int]]
) -> list[tuple[int, int]]:
    """Return those `pairs` of physvols that may touch. The result for each pair is cached."""
    base = geometry.base
    test = host_cache.get(base, _ContactTest, lambda: _ContactTest(base))
    results = host_cache.get(base, find_touching_pairs, dict[tuple[int, int], bool])

    def may_touch(pair: tuple[int, int]) -> bool:
        if pair not in results:
            results[pair] = test.may_touch(*map(test.get_rows, pair))
        return results[pair]

    return list(filter(may_touch, pairs))


def check_borders(geometry: Geometry) -> list[str]:
    """Return warnings, with file and line, for the border surfaces that no photon can cross.

    The test is conservative: it assumes that volumes do not overlap, and compares only boxes.
    """
    description = geometry.model.description
    if not description.borders or description.is_foundry:  # its borders join mother and daughter
        return []
    pairs = ((border.leaving, border.entering) for border in description.borders)
    touching_pairs = set(find_touching_pairs(geometry, pairs))
    names = description.physvol_names
    messages = []
    for border in description.borders:
        if (border.leaving, border.entering) not in touching_pairs:
            source = description.format_source(border.source)
            messages.append(
                f"{source}: border surface '{border.name}' has no effect: the placements "
                f"'{names[border.leaving]}' and '{names[border.entering]}' never touch"
            )
    if (excess := len(messages) - MAX_WARNING_COUNT) > 0:
        messages[MAX_WARNING_COUNT:] = [f"{excess:,} more border surfaces have no effect"]
    return messages
