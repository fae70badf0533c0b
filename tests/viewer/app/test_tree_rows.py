"""The indexing of a partly expanded volume tree."""

import numpy as np

from rayloupe import engine
from rayloupe.engine.geometry.tree import get_child_nodes, get_root_node
from rayloupe.viewer.app.tree_rows import TreeRows


def test_rows_match_a_depth_first_traversal():
    geometry = engine.load("demo:small")
    rng = np.random.default_rng(5)
    rows = TreeRows(geometry)

    def list_rows(node, depth):
        yield node, depth
        for child in get_child_nodes(geometry, node) if node.id in rows.expanded_nodes else ():
            yield from list_rows(child, depth + 1)

    for placement_id in rng.integers(geometry.placed_volumes, size=12).tolist():
        assert rows.get_row(rows.reveal(placement_id))[0].id == placement_id
        if (other := rows.get_row(int(rng.integers(rows.row_count)))[0]).children:
            rows.toggle(other)
        assert [rows.get_row(row) for row in range(rows.row_count)] == list(
            list_rows(get_root_node(geometry), 0)
        )
