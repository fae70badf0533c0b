"""BVH construction, which runs cuda/geometry/bvh_build.cu on the host."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..backends import Kernel, KernelArguments, KernelSpec, select_backend
from ..backends.structs import get_dtypes
from ..core.arrays import Array

BVH_BUILD_KERNEL = KernelSpec("geometry/bvh_build.cu")
RELATIVE_PADDING = 1e-6  # several float32 roundings of a coordinate
MIN_PADDING_MM = 1e-6


class BvhInput(NamedTuple):
    """The boxes of consecutively numbered items."""

    bounds: Array  # (N,) of Bounds
    first_item: int


@dataclass(frozen=True)
class BvhForest:
    """T trees that share one array of nodes."""

    nodes: Array  # of BvhNode
    roots: Array  # (T,) indices into `nodes`
    stack_sizes: Array  # (T,) the traversal stack size that each tree needs


def create_padded_bounds(low: Array, high: Array) -> Array:
    """Return (N,) float32 Bounds that enclose the boxes with (N, 3) corners `low` and `high`."""
    padding = RELATIVE_PADDING * np.maximum(np.abs(low), np.abs(high)) + MIN_PADDING_MM
    bounds = np.empty(len(low), get_dtypes("double")["Bounds"])
    bounds["low"] = low - padding
    bounds["high"] = high + padding
    return bounds


def get_bvh_kernel() -> Kernel:
    """Return the BVH build kernel, which is compiled on first use."""
    return select_backend("cpu", threads=1).get_kernel(BVH_BUILD_KERNEL)


def build_forest(inputs: list[BvhInput]) -> BvhForest:
    """Return a forest with one tree for each of `inputs`."""
    dtypes = get_dtypes("double")
    offsets = np.cumsum([0, *(len(bounds) for bounds, _ in inputs)], dtype=np.int32)
    items = np.empty(offsets[-1], dtypes["BvhItem"])
    item_bounds, item_numbers = items["bounds"], items["item"]
    for (bounds, first_item), start, end in zip(inputs, offsets, offsets[1:], strict=False):
        item_bounds[start:end] = bounds
        item_numbers[start:end] = np.arange(first_item, first_item + len(bounds), dtype=np.int32)
    nodes = np.empty(len(items), dtypes["BvhNode"])  # the pages of unused nodes are never touched
    roots = np.empty(len(inputs) + 1, np.int32)  # the last entry is the node count
    stack_sizes = np.empty(len(inputs), np.int32)
    params = KernelArguments(
        "BvhBuildParams",
        items=items,
        offsets=offsets,
        tree_count=len(inputs),
        nodes=nodes,
        roots=roots,
        stack_sizes=stack_sizes,
    )
    get_bvh_kernel()(params, 0, 1)
    return BvhForest(nodes[: roots[-1]], roots[:-1], stack_sizes)
