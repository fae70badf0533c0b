"""The copies that a volume or surface torch selects, as a tree that a kernel descends at random."""

from typing import NamedTuple

import numpy as np

from ...backends import Backend, KernelArguments
from ...backends.structs import get_dtypes
from ...core.arrays import Array, DeviceArray
from ...core.errors import InputError
from ...geometry.geometry import Geometry
from ...geometry.match_graph import NO_MATCH_MESSAGE, find_unmatched_globs
from ...geometry.selection import VolumeSelection
from .cell_covers import create_covers, upload_cells

OWN_COVER = -1  # the placement of a branch that ends the descent
MIN_ACCEPTANCE = 2e-5  # of trials; the kernel's limit of 2 ** 20 then loses 1 photon in 1e9


class EmissionTree(NamedTuple):
    arguments: KernelArguments  # the kernels' `EmissionTree`
    material_indices: Array  # of the volumes that emit


class _TreeBuilder:
    """Accumulates nodes, each after those that its branches lead to."""

    def __init__(self) -> None:
        self._branches: list[Array] = []
        self._cdfs: list[Array] = []

    def add_node(self, placements: Array, targets: Array, weights: Array) -> int:
        """Add a node with the branches whose weight is positive, and return its index."""
        is_used = weights > 0
        self._branches.append(np.column_stack([placements[is_used], targets[is_used]]))
        self._cdfs.append(compute_cdf(weights[is_used]))
        return len(self._cdfs) - 1

    def upload_nodes(self, backend: Backend, cells: KernelArguments) -> KernelArguments:
        def upload_pairs(pairs: Array, struct: str) -> DeviceArray:
            return backend.to_device(
                pairs.astype(np.int32).ravel().view(get_dtypes("double")[struct])
            )

        counts = np.array([len(cdf) for cdf in self._cdfs])
        ranges = np.column_stack([np.cumsum(counts) - counts, counts])
        return KernelArguments(
            "EmissionTree",
            cells=cells,
            nodes=upload_pairs(ranges, "BranchRange"),
            branches=upload_pairs(np.concatenate(self._branches), "Branch"),
            branch_cdf=backend.to_device(np.concatenate(self._cdfs)),
            root=len(counts) - 1,
        )


def compute_cdf(weights: Array) -> Array:
    """Return, for each of the (N,) `weights`, the fraction of their sum that precedes it."""
    sums = np.cumsum(weights, dtype=float)
    return np.append(0, sums[:-1] / sums[-1])


def _create_tree(
    geometry: Geometry, backend: Backend, globs: tuple[str, ...], is_surface: bool
) -> EmissionTree:
    if unmatched_globs := find_unmatched_globs(geometry, globs):
        raise InputError(f"the torch's volumes: {NO_MATCH_MESSAGE.format(unmatched_globs[0])}")
    selection = VolumeSelection.from_globs(geometry, globs)
    graph, is_selected = selection.graph, selection.node_mask
    volume_indices = np.unique(selection.volume_indices)
    cover_set = create_covers(geometry, backend, volume_indices, is_surface=is_surface)
    node_covers = np.searchsorted(volume_indices, graph.volumes).clip(max=len(volume_indices) - 1)

    # The trial weight and the size of each node: first its own, and then with its descendants.
    totals = np.column_stack([cover_set.weights, cover_set.sizes])[node_covers]
    totals[~is_selected | (totals[:, 1] == 0)] = 0
    material_indices = np.unique(cover_set.covers["material"][node_covers[totals[:, 0] > 0]])
    nodes = np.flatnonzero(totals[:, 0] + graph.count_subtree_matches(totals[:, 0] > 0))
    tree_indices = np.zeros(len(totals), int)
    builder = _TreeBuilder()
    for node in nodes[np.argsort(graph.volumes[nodes], kind="stable")].tolist():  # daughters first
        daughters = graph.get_daughter_nodes(node)
        first_placement = geometry.volumes[graph.volumes[node]].first
        tree_indices[node] = builder.add_node(
            np.append(first_placement + np.arange(len(daughters)), OWN_COVER),
            np.append(tree_indices[daughters], node_covers[node]),
            np.append(totals[daughters, 0], totals[node, 0]),
        )
        totals[node] += totals[daughters].sum(axis=0)

    weight, size = totals[graph.world]
    subject = f"the torch's volumes {', '.join(globs)}"
    if not size:
        raise InputError(
            f"{subject} are empty, or filled by their daughters; PATH/** selects all descendants"
        )
    if size < MIN_ACCEPTANCE * weight:
        raise InputError(
            f"{subject} are too sparse to sample: the fraction of accepted trials is "
            f"{size / weight:.1g}, and the limit is {MIN_ACCEPTANCE:g}"
        )
    builder.add_node(np.array([graph.world_placement]), tree_indices[[graph.world]], np.ones(1))
    cells = upload_cells(backend, cover_set.covers, cover_set.corners)
    return EmissionTree(builder.upload_nodes(backend, cells), material_indices)


def get_emission_tree(
    geometry: Geometry, backend: Backend, globs: tuple[str, ...], *, is_surface: bool
) -> EmissionTree:
    """Return the tree for the interiors or the surfaces of the copies that `globs` select.

    It is cached by `backend`, and shared among the geometries that differ only in overrides.
    """
    base = geometry.base
    key = (EmissionTree, globs, is_surface)
    return backend.cache.get(base, key, lambda: _create_tree(base, backend, globs, is_surface))
