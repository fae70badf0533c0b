"""Proofs that a volume strictly contains its descendants, using cuda/geometry/containment.cu.

A ray from outside such a volume can skip its contents. A volume without a proof is only slower.
"""

from functools import cache

import numpy as np

from ..backends import Kernel, KernelArguments, KernelSpec, KernelVariant, select_backend
from ..backends.structs import get_constants
from ..core.arrays import Array, expand_ranges

CONTAINMENT_KERNEL = KernelSpec("geometry/containment.cu")
MIN_RELATIVE_GAP = 2e-5  # of the mother's size, as in the kernel
MAX_DAUGHTER_COUNT = 64  # no proof is attempted for a volume with more daughters
TOTAL_CELL_BUDGET = 400_000
MIN_CELLS_PER_PAIR = 50
MAX_CELLS_PER_PAIR = 20_000


@cache
def get_containment_kernel() -> Kernel:
    """Return the containment kernel for all leaf kinds, which is compiled on first use."""
    variant = KernelVariant(features={"LEAF_KINDS": -1})
    return select_backend("cpu", threads=1).compile_kernel(CONTAINMENT_KERNEL, variant)


def prove_pairs(
    kernel_arrays: dict[str, Array], mothers: Array, daughters: Array, siblings: Array | None = None
) -> Array:
    """Return whether each daughter is proven to be strictly inside its mother, as (N,) bool.

    `mothers` has volume indices, and `daughters` placement indices. If the placement indices
    `siblings` are given, the proof is instead that each daughter is strictly outside its sibling.
    """
    is_proven = np.zeros(len(mothers), np.int32)
    cells_per_pair = TOTAL_CELL_BUDGET // max(len(mothers), 1)
    arrays = {name: np.ascontiguousarray(array) for name, array in kernel_arrays.items()}
    params = KernelArguments(
        "ContainmentParams",
        geometry=KernelArguments("GeometryTables", **arrays),
        mothers=mothers.astype(np.int32),
        daughter_placements=daughters.astype(np.int32),
        siblings=None if siblings is None else siblings.astype(np.int32),
        proven=is_proven,
        max_cells=np.clip(cells_per_pair, MIN_CELLS_PER_PAIR, MAX_CELLS_PER_PAIR),
    )
    get_containment_kernel()(params, 0, len(mothers))
    return is_proven > 0


def compute_containment_flags(kernel_arrays: dict[str, Array], daughter_ranges: Array) -> Array:
    """Return the (V,) VolumeFlag bits of each volume.

    Args:
        kernel_arrays: The arrays of `struct GeometryTables`, by field name.
        daughter_ranges: (V,) of DAUGHTER_RANGE, without the space outside the world.
    """
    firsts, counts = daughter_ranges["first"], daughter_ranges["count"]
    candidates = np.flatnonzero((counts > 0) & (counts <= MAX_DAUGHTER_COUNT))
    daughters, owners = expand_ranges(firsts[candidates], counts[candidates])
    mothers = candidates[owners]
    is_proven = prove_pairs(kernel_arrays, mothers, daughters)

    contains_daughters = counts <= MAX_DAUGHTER_COUNT
    contains_daughters[mothers[~is_proven]] = False
    contains_descendants = counts == 0
    placement_volumes = kernel_arrays["placements"]["volume"]
    for volume in candidates[contains_daughters[candidates]].tolist():  # daughters come first
        daughter_volumes = placement_volumes[firsts[volume] :][: counts[volume]]
        contains_descendants[volume] = contains_descendants[daughter_volumes].all()
    constants = get_constants()
    return np.asarray(
        contains_daughters * constants["CONTAINS_DAUGHTERS"]
        + contains_descendants * constants["CONTAINS_DESCENDANTS"]
    )
