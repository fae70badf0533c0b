"""The rows of a partly expanded volume tree, indexed without listing them."""

from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from ...engine import Geometry, InputError
from ...engine.geometry.tree import TreeNode, get_ancestry, get_child_nodes, get_root_node


class _SiblingRun(NamedTuple):
    """Siblings on consecutive rows."""

    row: int
    depth: int
    mother: TreeNode
    start: int


class TreeRows:
    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.expanded_nodes: dict[int, TreeNode] = {}
        node = get_root_node(geometry)
        while node.children == 1:  # an only daughter is expanded too
            self.expanded_nodes[node.id] = node
            node = get_child_nodes(geometry, node)[0]
        if node.children:
            self.expanded_nodes[node.id] = node
        self._index_rows()

    def toggle(self, node: TreeNode) -> None:
        if self.expanded_nodes.pop(node.id, None) is None:
            self.expanded_nodes[node.id] = node
        self._index_rows()

    def expand_paths(self, paths: Iterable[str]) -> None:
        """Expand the volumes at `paths`, ignoring those that are missing or have no daughters."""
        for path in paths:
            with suppress(InputError):
                node = get_ancestry(self.geometry, self.geometry.find(path).id)[-1]
                if node.children:
                    self.expanded_nodes[node.id] = node
        self._index_rows()

    def reveal(self, placement_id: int) -> int:
        """Expand the ancestors of `placement_id`, and return its row."""
        self.expanded_nodes |= {
            node.id: node for node in get_ancestry(self.geometry, placement_id)[:-1]
        }
        self._index_rows()
        if not placement_id:
            return 0
        mother = get_ancestry(self.geometry, placement_id)[-2]
        index = self.geometry.get_daughter_indices(placement_id)[-1]
        run = next(
            run
            for run in reversed(self._sibling_runs)
            if run.mother == mother and run.start <= index
        )
        return run.row + index - run.start

    def _index_rows(self) -> None:
        expanded_daughters: dict[tuple[int, ...], dict[int, TreeNode]] = {}
        for placement_id, node in self.expanded_nodes.items():
            if indices := tuple(self.geometry.get_daughter_indices(placement_id)):
                expanded_daughters.setdefault(indices[:-1], {})[indices[-1]] = node
        self._sibling_runs: list[_SiblingRun] = []
        self.row_count = 1

        def add_runs(mother: TreeNode, indices: tuple[int, ...]) -> None:
            start = 0
            expanded = expanded_daughters.get(indices, {})
            for last in sorted({*expanded, mother.children - 1}):
                self._sibling_runs.append(
                    _SiblingRun(self.row_count, len(indices) + 1, mother, start)
                )
                self.row_count += last + 1 - start
                start = last + 1
                if last in expanded:
                    add_runs(expanded[last], (*indices, last))

        if 0 in self.expanded_nodes:
            add_runs(self.expanded_nodes[0], ())

    def get_row(self, row: int) -> tuple[TreeNode, int]:
        """Return the node at `row`, and its depth."""
        if not row:
            return get_root_node(self.geometry), 0
        run = self._sibling_runs[bisect_right(self._sibling_runs, row, key=lambda run: run.row) - 1]
        index = run.start + row - run.row
        return get_child_nodes(self.geometry, run.mother, index, index + 1)[0], run.depth
