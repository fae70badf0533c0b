"""Conversion of a shape into a binary CSG tree, with all transforms moved to the leaves.

A chain of unions, or of subtractions from one solid, is first flattened into a list of operands.
These are sorted by position into a balanced tree with a box on each subtree, which forms a BVH.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce

from ..affine import IDENTITY, Affine, compose_affine
from .shapes import (
    INFINITE_EXTENT,
    Boolean,
    Extent,
    Leaf,
    Shape,
    Transformed,
    intersect_extents,
    merge_extents,
    transform_extent,
)

FRAMES_PER_LEAF = 8  # upper bound on the Python stack depth of the conversion

PlacedShape = tuple[Shape, Affine]  # with the transform from its frame to the solid's


@dataclass(slots=True)
class CsgLeaf:
    leaf: Leaf
    matrix: Affine  # from the leaf's frame to the solid's
    extent: Extent
    stack_size: int = 1  # the number of values on the stack while it is evaluated


@dataclass(slots=True)
class CsgNode:
    """The union or the intersection of two trees. An intersection may complement the second."""

    is_union: bool
    first: "CsgLeaf | CsgNode"
    second: "CsgLeaf | CsgNode"
    is_second_excluded: bool
    extent: Extent
    stack_size: int


CsgTree = CsgLeaf | CsgNode


def _create_node(
    is_union: bool, first: CsgTree, second: CsgTree, *, is_second_excluded: bool = False
) -> CsgNode:
    combine_extents = merge_extents if is_union else intersect_extents
    extent = combine_extents(first.extent, INFINITE_EXTENT if is_second_excluded else second.extent)
    # The operand that needs the larger stack is evaluated first (Sethi-Ullman numbering).
    stack_size = max(first.stack_size, second.stack_size) + (first.stack_size == second.stack_size)
    return CsgNode(is_union, first, second, is_second_excluded, extent, stack_size)


def _build_balanced_union(trees: Sequence[CsgTree]) -> CsgTree:
    if len(trees) == 1:
        return trees[0]
    if len(trees) > 2 and all(tree.extent.is_bounded for tree in trees):
        centres_by_axis = [
            [tree.extent.low[axis] + tree.extent.high[axis] for tree in trees] for axis in range(3)
        ]
        centres = max(centres_by_axis, key=lambda values: max(values) - min(values))
        trees = [trees[index] for index in sorted(range(len(trees)), key=centres.__getitem__)]
    middle = len(trees) // 2
    first = _build_balanced_union(trees[:middle])
    second = _build_balanced_union(trees[middle:])
    return _create_node(True, first, second)


def _flatten_booleans(
    is_union: bool, pending: list[PlacedShape]
) -> tuple[list[PlacedShape], list[PlacedShape]]:
    """Return the operands and the excluded shapes of nested booleans of one type."""
    operands: list[PlacedShape] = []
    excluded: list[PlacedShape] = []
    while pending:
        shape, matrix = pending.pop()
        if isinstance(shape, Transformed):
            pending.append((shape.shape, compose_affine(matrix, shape.matrix)))
        elif isinstance(shape, Boolean) and shape.is_union == is_union and shape.extent is None:
            pending += [(operand, matrix) for operand in shape.operands]
            excluded += [(operand, matrix) for operand in shape.excluded]
        else:
            operands.append((shape, matrix))
    return operands, excluded


def _build_union_tree(shapes: list[PlacedShape]) -> CsgTree:
    operands, _ = _flatten_booleans(True, shapes)
    return _build_balanced_union([_build_tree(*operand) for operand in operands])


def _build_tree(shape: Shape, matrix: Affine) -> CsgTree:
    while isinstance(shape, Transformed):
        matrix = compose_affine(matrix, shape.matrix)
        shape = shape.shape
    if isinstance(shape, Leaf):
        return CsgLeaf(shape, matrix, transform_extent(shape.extent, matrix))
    operands = [(operand, matrix) for operand in shape.operands]
    if shape.is_union:
        return _build_union_tree(operands)
    operands, excluded = _flatten_booleans(False, operands)
    excluded += [(operand, matrix) for operand in shape.excluded]
    tree = reduce(partial(_create_node, False), [_build_tree(*operand) for operand in operands])
    if excluded:
        tree = _create_node(False, tree, _build_union_tree(excluded), is_second_excluded=True)
    if shape.extent is not None:
        tree.extent = intersect_extents(tree.extent, transform_extent(shape.extent, matrix))
    return tree


@contextmanager
def _raise_recursion_limit(frame_count: int) -> Iterator[None]:
    """Allow `frame_count` more frames. This is safe: pure Python calls use no C stack."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + frame_count)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def build_csg_tree(shape: Shape) -> CsgTree:
    """Return the tree for `shape`, in the shape's frame."""
    if isinstance(shape, Leaf):
        return CsgLeaf(shape, IDENTITY, shape.extent)
    with _raise_recursion_limit(FRAMES_PER_LEAF * shape.leaf_count):
        return _build_tree(shape, IDENTITY)
