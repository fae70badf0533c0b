"""A constant-time proof that a boolean contains no point. The overlap check finds the others."""

import operator

from ..affine import invert_affine
from .csg_tree import CsgLeaf, CsgTree
from .profiles import find_convex_wall_row
from .shapes import Extent, Leaf, transform_extent


def _is_contained(extent: Extent, leaf: Leaf) -> bool:
    """Return whether `leaf` contains `extent`, which is in the leaf's frame."""
    limits = zip(leaf.extent.low, extent.low, extent.high, leaf.extent.high, strict=True)
    if not all(leaf_low <= low and high <= leaf_high for leaf_low, low, high, leaf_high in limits):
        return False
    if wall := find_convex_wall_row(leaf):
        z0, a, b, c = leaf.rows[wall][2:]
        heights = (extent.low[2] - z0, extent.high[2] - z0)
        return all(extent.radius**2 <= (a * z + 2 * b) * z + c for z in heights)
    return leaf.kind == "BOX"


def is_proven_empty(tree: CsgTree) -> bool:
    """Return True if operands' boxes are disjoint, or a subtracted convex leaf covers the rest."""
    if isinstance(tree, CsgLeaf):
        return False
    if any(map(operator.eq, tree.extent.low, tree.extent.high)):
        return True
    excluded = tree.second
    if not (tree.is_second_excluded and isinstance(excluded, CsgLeaf)):
        return False
    extent = transform_extent(tree.extent, invert_affine(excluded.matrix))
    return _is_contained(extent, excluded.leaf)
