"""Sorted indices of a geometry's placement, volume and material names, for matching globs."""

import sys
from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache, partial

import numpy as np

from ..core.arrays import Array
from ..core.weak_cache import host_cache
from .geometry import Geometry
from .globs import compile_glob, get_literal_prefix, strip_pointer_suffixes

SEARCH_CACHE_SIZE = 64


def _match_names(names: list[str], pattern: str, ignore_case: bool, start: int, stop: int) -> Array:
    """Return the mask of the `names` that match `pattern`, testing only those in [start, stop)."""
    mask = np.zeros(len(names), bool)
    is_literal = not ignore_case and get_literal_prefix(pattern) == pattern
    match = pattern.__eq__ if is_literal else compile_glob(pattern, ignore_case).match
    mask[start:stop] = list(map(bool, map(match, names[start:stop])))
    return mask


class NameIndex:
    """The names of N items. An item has one name in each of `columns`.

    Each name is stored with a trailing slash, both with and without its pointer suffixes.
    """

    def __init__(self, *columns: Iterable[str]) -> None:
        aliases = [[f"{name}/" for name in column] for column in columns]
        aliases += [[strip_pointer_suffixes(name) for name in column] for column in aliases]
        self._names = sorted(set().union(*aliases))
        self.has_inner_slash = any("/" in name[:-1] for name in self._names)
        index_by_name = {name: index for index, name in enumerate(self._names)}
        self._name_indices = np.array(
            [[index_by_name[name] for name in column] for column in aliases], np.int32
        )
        self._match_names = lru_cache(SEARCH_CACHE_SIZE)(partial(_match_names, self._names))

    def match(self, pattern: str, ignore_case: bool, items: slice = slice(None)) -> Array | None:
        """Return the mask of the `items` with a name that matches `pattern`; None if none has."""
        name_indices = self._name_indices[:, items]
        if pattern in ("*", "**", "*/", "**/"):
            return np.ones(name_indices.shape[1], bool)
        # Only names with the pattern's literal prefix can match, and usually there are none.
        prefix = "" if ignore_case else get_literal_prefix(pattern)
        start = bisect_left(self._names, prefix)
        stop = bisect_left(self._names, prefix + chr(sys.maxunicode))
        if start == stop:
            return None
        mask = self._match_names(pattern, ignore_case, start, stop)[name_indices].any(axis=0)
        return np.asarray(mask) if mask.any() else None


def get_name_indices(geometry: Geometry) -> dict[str, NameIndex]:
    """Return the index for each glob scope, which is built on first use.

    The items of "placement" are the placement records and then the world. The items of "volume"
    and "material" are the volumes.
    """
    return host_cache.get(geometry.base, NameIndex, lambda: _build_name_indices(geometry))


def _build_name_indices(geometry: Geometry) -> dict[str, NameIndex]:
    description = geometry.model.description
    volumes = geometry.volumes
    physvols = geometry.model.placements["physvol"].tolist()
    names = [description.physvol_names[physvol] for physvol in physvols]
    labels = names.copy()
    mothers = {volume.first: index for index, volume in enumerate(volumes) if volume.count > 1}
    for first, mother in mothers.items():
        labels[first : first + volumes[mother].count] = geometry.get_daughter_labels(mother)
    return {
        "placement": NameIndex([*names, geometry.world_label], [*labels, volumes[-1].name]),
        "volume": NameIndex(volume.name for volume in volumes),
        "material": NameIndex(description.materials[volume.material].name for volume in volumes),
    }
