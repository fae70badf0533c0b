"""The copies that a list of globs matches, as a graph about as small as the volume hierarchy.

A node is a volume, together with the globs that match its placement's names and the state that each
path glob has reached on the path to it. Only volumes on matching paths have more than a few nodes.
"""

import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import cast

import numpy as np

from ..core.arrays import Array
from ..core.user_warnings import warn_user
from ..core.weak_cache import host_cache
from .geometry import Geometry, find_daughter_indices
from .glob_search import has_match
from .globs import Glob
from .name_index import get_name_indices

NO_MATCH_MESSAGE = "'{}' matches no volume, material or path"
GRAPH_CACHE_SIZE = 8

MatchStates = frozenset[tuple[int, int]]  # pairs of a glob index and a position in its pattern


def _group_rows(keys: Array, masks: Iterable[Array]) -> tuple[Array, Array]:
    """Group the rows that are equal in the integer `keys` and in all the boolean `masks`.

    Returns:
        The first row of each group, and the group index of each row.
    """
    codes = keys.astype(np.int64)
    for mask in masks:
        if codes.max() >> 60:  # renumber before the codes overflow
            codes = np.unique(codes, return_inverse=True)[1]
        codes = 2 * codes + mask
    return np.unique(codes, return_index=True, return_inverse=True)[1:]


class MatchGraph:
    """A graph of N nodes for G globs. It is cached per geometry, and does not refer to it.

    The daughter of node `n` with placement record `r` is node `table[offsets[n] + r]`.

    Attributes:
        globs: The G parsed globs.
        matched: (G, N) bool: whether each glob matches each node.
        volumes: (N,) the volume index of each node.
        world: The node of the world.
        world_placement: The index of the world's placement, which follows the model's records.
    """

    def __init__(self, geometry: Geometry, patterns: tuple[str, ...], ignore_case: bool) -> None:
        self.globs = [Glob(pattern) for pattern in patterns]
        self.world_placement = len(geometry.model.placements)
        self._glob_indices = {pattern: index for index, pattern in enumerate(patterns)}
        self._ignore_case = ignore_case
        self._model = geometry.model
        self._tables = geometry.tables
        self._name_indices = get_name_indices(geometry) if patterns else {}
        self._record_volumes = np.append(
            geometry.model.placements["volume"], len(geometry.volumes) - 1
        )
        name_matches = [self._match_names(glob) for glob in self.globs]

        # Base nodes, which lie on no glob's path, come first. Each later node is a base node with
        # match states.
        base_records, self._base_nodes = _group_rows(
            self._record_volumes, (mask for mask in name_matches if mask.any())
        )
        self._base_node_count = len(base_records)
        self._path_nodes: dict[tuple[int, MatchStates], int] = {}
        self._path_node_queue: list[tuple[int, MatchStates]] = []
        self._expand_paths(geometry, self._record_volumes[base_records])

        path_records = base_records[[base_node for base_node, _ in self._path_nodes]]
        node_records = np.append(base_records, path_records)
        self.volumes = self._record_volumes[node_records]
        matched = np.array([mask[node_records] for mask in name_matches], bool)
        self.matched = matched.reshape(-1, len(node_records))
        for (_, states), node in self._path_nodes.items():
            for glob, position in states:
                self.matched[glob, node] |= position in self.globs[glob].accepting

    def _match_names(self, glob: Glob) -> Array:
        """Return the mask of the placement records with a name that `glob` matches."""
        record_mask = np.zeros(len(self._record_volumes), bool)
        for scope, name_index in self._name_indices.items():
            if glob.scope not in ("", scope):
                continue
            mask = name_index.match(f"{glob.pattern}/", self._ignore_case)
            if mask is not None:
                record_mask |= mask if scope == "placement" else mask[self._record_volumes]
        return record_mask

    def _get_or_add_node(self, base_node: int, states: MatchStates) -> int:
        if not states:
            return base_node
        key = (base_node, states)
        if key not in self._path_nodes:
            self._path_nodes[key] = self._base_node_count + len(self._path_nodes)
            self._path_node_queue.append(key)
        return self._path_nodes[key]

    def _advance_states(
        self, mother_states: MatchStates, records: slice, extra_states: MatchStates = frozenset()
    ) -> Array:
        """Return the node of each of the sibling `records`. All of them get `extra_states` too."""
        mask_by_state: dict[tuple[int, int], Array] = {}
        for glob, start in mother_states:
            for position, pattern in self.globs[glob].get_transitions(start):
                mask = self._name_indices["placement"].match(pattern, self._ignore_case, records)
                if mask is not None:
                    state = (glob, position)
                    mask_by_state[state] = mask_by_state.get(state, False) | mask
        base_nodes = self._base_nodes[records]
        first_rows, groups = _group_rows(base_nodes, mask_by_state.values())
        nodes = []
        for row in first_rows.tolist():
            states = extra_states.union(state for state, mask in mask_by_state.items() if mask[row])
            nodes.append(self._get_or_add_node(int(base_nodes[row]), states))
        return np.asarray(np.array(nodes)[groups])

    def _expand_paths(self, geometry: Geometry, base_node_volumes: Array) -> None:
        """Add the nodes on the globs' paths, and link every node to its daughters.

        Nodes with the same daughter nodes share a daughter list. The first V lists are those of
        the volumes, and contain base nodes.
        """
        volumes = geometry.volumes
        initial_states = frozenset((i, 0) for i, glob in enumerate(self.globs) if glob.is_path)
        # A path may begin with the name of the world, or of one of its daughters.
        self.world = int(self._advance_states(initial_states, slice(-1, None), initial_states)[0])

        mothers, records = geometry.mother_daughter_pairs
        table_parts = [self._base_nodes]
        table_size = len(self._base_nodes)
        edge_lists = [mothers]
        list_offsets = [0] * len(volumes)
        node_lists = base_node_volumes.tolist()
        list_indices: dict[tuple[int, MatchStates], int] = {}
        for base_node, states in self._path_node_queue:  # _advance_states appends to the queue
            volume = int(base_node_volumes[base_node])
            first, count = volumes[volume].first, volumes[volume].count
            open_states = frozenset(
                (glob, position) for glob, position in states if position < self.globs[glob].end
            )
            key = (volume, open_states)
            if count and open_states and key not in list_indices:
                list_indices[key] = len(list_offsets)
                table_parts.append(self._advance_states(open_states, slice(first, first + count)))
                edge_lists.append(np.full(count, len(list_offsets)))
                list_offsets.append(table_size - first)
                table_size += count
            node_lists.append(list_indices.get(key, volume))
        self._node_lists = np.array(node_lists)
        self._list_count = len(list_offsets)
        self.table = np.concatenate(table_parts)
        self.offsets = np.array(list_offsets)[self._node_lists]

        # The distinct (daughter list, node) edges, with their multiplicities.
        edge_nodes = np.concatenate([self._base_nodes[records], *table_parts[1:]])
        edge_codes, self._edge_counts = np.unique(
            np.concatenate(edge_lists) * len(node_lists) + edge_nodes, return_counts=True
        )
        self._edge_lists, self._edge_nodes = np.divmod(edge_codes, len(node_lists))

    def get_glob(self, pattern: str) -> Glob:
        """Return the parsed form of `pattern`, which must be one of the graph's patterns."""
        return self.globs[self._glob_indices[pattern]]

    def get_matches(self, pattern: str) -> Array:
        """Return the (N,) mask of the nodes that `pattern`, one of the graph's, matches."""
        return np.asarray(self.matched[self._glob_indices[pattern]])

    def get_daughter_nodes(self, node: int) -> Array:
        """Return the node of each daughter of `node`, in placement order."""
        volume = self._model.description.volumes[self.volumes[node]]
        first = self.offsets[node] + volume.first
        return self.table[first : first + volume.count]

    def get_node(self, id: int) -> int:
        """Return the node of the placed volume with this id."""
        node = self.world
        for index in find_daughter_indices(self._tables, id):
            node = int(self.get_daughter_nodes(node)[index])
        return node

    def count_subtree_matches(self, node_mask: Array) -> Array:
        """Return (N,): how many descendants of one copy of each node are in `node_mask`."""
        totals = np.zeros(len(node_mask), np.int64)
        level_counts = node_mask.astype(np.int64)
        while level_counts.any():
            list_sums = np.zeros(self._list_count, np.int64)
            edge_sums = self._edge_counts * level_counts[self._edge_nodes]
            np.add.at(list_sums, self._edge_lists, edge_sums)
            level_counts = list_sums[self._node_lists]
            totals += level_counts
        return totals

    def iterate_copy_ids(self, node_mask: Array, *, nested: bool = True) -> Iterator[int]:
        """Yield, in ascending order, the ids of the copies of the nodes in the (N,) `node_mask`.

        If `nested` is False, skip the descendants of each yielded copy.
        """
        has_match = node_mask | (self.count_subtree_matches(node_mask) > 0)
        id_offsets = self._tables.placements["id_offset"]

        def visit_node(node: int, id: int) -> Iterator[int]:
            if node_mask[node]:
                yield id
                if not nested:
                    return
            daughters = self.get_daughter_nodes(node)
            first = self._model.description.volumes[self.volumes[node]].first
            for index in np.flatnonzero(has_match[daughters]):
                yield from visit_node(daughters[index], id + int(id_offsets[first + index]))

        return visit_node(self.world, 0)


def _create_graph_cache(geometry: Geometry) -> Callable[[tuple[str, ...], bool], MatchGraph]:
    geometry_reference = weakref.ref(geometry)  # a value in host_cache must not keep it alive

    @lru_cache(GRAPH_CACHE_SIZE)
    def get_graph(patterns: tuple[str, ...], ignore_case: bool) -> MatchGraph:
        return MatchGraph(cast(Geometry, geometry_reference()), patterns, ignore_case)

    return get_graph


def get_match_graph(
    geometry: Geometry, patterns: Iterable[str], *, ignore_case: bool = False
) -> MatchGraph:
    """Return the graph for the globs in `patterns`. Recent graphs are cached, for restyling."""
    base = geometry.base
    get_graph = host_cache.get(base, MatchGraph, lambda: _create_graph_cache(base))
    return get_graph(tuple(patterns), ignore_case)


def find_outermost_matches(
    geometry: Geometry, patterns: Sequence[str], max_count: int
) -> list[int]:
    """Return the ids of the matching copies with no matching ancestor; [] if over `max_count`."""
    graph = get_match_graph(geometry, patterns)
    outermost_ids = graph.iterate_copy_ids(graph.matched.max(axis=0), nested=False)
    ids = list(islice(outermost_ids, max_count + 1))
    return ids if len(ids) <= max_count else []


def find_unmatched_globs(geometry: Geometry, patterns: Sequence[str]) -> list[str]:
    """Return those of `patterns` that match no placed volume."""
    return [pattern for pattern in patterns if not has_match(geometry, pattern)]


def warn_unmatched(references: Iterable[str]) -> None:
    """Issue a warning for each glob or path in `references`, which match nothing."""
    for reference in references:
        warn_user(NO_MATCH_MESSAGE.format(reference))
