"""Searching the placement tree by name, without enumerating every copy."""

from dataclasses import dataclass
from itertools import islice

from ..core.validation import check_argument
from ..geometry.globs import escape_glob
from ..geometry.match_graph import get_match_graph
from ..geometry.tree import TreeNode, get_ancestry
from ..readers.loader import GeometryLike, load


@dataclass(frozen=True, repr=False)
class SearchResult:
    """The result of `search`.

    Attributes:
        nodes: The first `limit` matching copies, in depth-first order.
        total: The number of matching copies.
    """

    nodes: list[TreeNode]
    total: int

    def __repr__(self) -> str:
        first = f", first {self.nodes[0].path}" if self.nodes else ""
        return f"<SearchResult of {self.total:,} copies, {len(self.nodes):,} in nodes{first}>"


def search(geometry: GeometryLike, text: str, limit: int = 200) -> SearchResult:
    """Find the copies whose placement, volume or material name contains `text`, ignoring case.

    Args:
        geometry: A Geometry, or anything that `load` accepts.
        text: The substring to find. If it contains a slash, paths are searched too. If it contains
            `*` or `?`, it is a glob.
        limit: The maximum number of copies to list.

    Returns:
        The first matches and the total number of matches.
    """
    check_argument(limit >= 0, "limit", "0 or more", limit)
    geometry = load(geometry)
    text = text.strip()
    if not text:
        return SearchResult([], 0)
    pattern = text if "*" in text or "?" in text else f"*{escape_glob(text)}*"
    graph = get_match_graph(geometry, [pattern], ignore_case=True)
    matches = graph.get_matches(pattern)
    total = matches[graph.world] + graph.count_subtree_matches(matches)[graph.world]
    ids = islice(graph.iterate_copy_ids(matches), limit)
    return SearchResult([get_ancestry(geometry, id)[-1] for id in ids], int(total))
