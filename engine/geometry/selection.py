"""Sets of placed volumes, selected by globs, and the tables with which kernels test membership."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..backends.structs import get_constants, get_dtypes
from ..core.arrays import Array
from .geometry import Geometry
from .match_graph import MatchGraph, get_match_graph


class SelectionArrays(NamedTuple):
    """The arrays of `struct SelectionTable` in cuda/geometry/records.h."""

    entries: Array  # (N + 1,) of SelectionEntry: the outside, then one for each graph node
    daughter_entries: Array  # int32 indices into `entries`


@dataclass(frozen=True, eq=False)
class VolumeSelection:
    """A set of placed volumes, stored as one flag for each of the N nodes of a match graph."""

    graph: MatchGraph
    node_mask: Array  # (N,) bool

    @classmethod
    def from_globs(
        cls,
        geometry: Geometry,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        *,
        default: Array | None = None,
        extra_globs: Sequence[str] = (),
    ) -> Self:
        """Return the selection that globs make in `geometry`.

        Where several globs match a copy, the one with the most literal characters decides. On a
        tie, `include` takes precedence.

        Args:
            geometry: The geometry to select from. The result does not refer to it.
            include: Globs of the copies to select.
            exclude: Globs of the copies to deselect.
            default: (V,) bool: whether each volume is selected where no glob matches. None selects
                none of them.
            extra_globs: Further globs to match in `graph`, for `MatchGraph.get_matches`. They do
                not affect the selection.
        """
        graph = get_match_graph(geometry, sorted({*include, *exclude, *extra_globs}))
        if default is None:
            default = np.zeros(len(geometry.volumes), bool)
        node_mask = default[graph.volumes]
        rules = [(glob, False) for glob in exclude] + [(glob, True) for glob in include]
        rules.sort(key=lambda rule: graph.get_glob(rule[0]).specificity)
        for glob, is_selected in rules:
            node_mask[graph.get_matches(glob)] = is_selected
        return cls(graph, node_mask)

    @property
    def volume_indices(self) -> Array:
        """The volume index of each selected node. An index may occur more than once."""
        return np.asarray(self.graph.volumes[self.node_mask])

    def contains(self, id: int) -> bool:
        """Return whether the placed volume with this id is selected."""
        return bool(self.node_mask[self.graph.get_node(id)])

    def restrict(self, volume_mask: Array) -> Self:
        """Return the subset whose volumes are True in the (V,) bool `volume_mask`."""
        return type(self)(self.graph, self.node_mask & volume_mask[self.graph.volumes])

    def build_arrays(self) -> SelectionArrays:
        """Return the host arrays for `is_selected` in cuda/geometry/selection.h."""
        graph = self.graph
        entries = np.zeros(len(self.node_mask) + 1, get_dtypes("double")["SelectionEntry"])
        entries["flags"][1:] = get_constants()["SELECTED"] * self.node_mask
        # The outside's only daughter is the world, whose placement follows those of the model.
        entries["daughter_offset"][0] = -graph.world_placement
        entries["daughter_offset"][1:] = 1 + graph.offsets
        daughter_entries = 1 + np.append(graph.world, graph.table)
        return SelectionArrays(entries, daughter_entries.astype(np.int32))
