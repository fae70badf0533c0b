"""Proofs that a placement touches neither its mother nor a sibling.

A photon that leaves such a placement is known to be in the mother. Without a proof, it searches for
faces that touch the one it crossed.
"""

import numpy as np

from ..core.arrays import Array, expand_ranges
from .containment import prove_pairs
from .tables import GeometryTables

MAX_CANDIDATES = 2000
MAX_SIBLING_PAIRS = 100_000


def estimate_areas(volumes: Array) -> Array:
    """Return half the area of the bounding box of each volume's solid, in mm^2."""
    bounds = volumes["solid"]["bounds"]
    x, y, z = (bounds["high"] - bounds["low"]).astype(float).T
    return np.asarray(x * y + y * z + z * x)


def find_isolated_placements(tables: GeometryTables, copy_counts: Array) -> Array:
    """Return the indices of isolated placements, among those with the largest total area.

    `copy_counts` is (V + 1,): the number of copies of each volume in the world. The daughters of a
    volume with 0 are skipped.
    """
    firsts, counts = tables.daughter_ranges["first"][:-1], tables.daughter_ranges["count"][:-1]
    daughters, mothers = expand_ranges(firsts, counts * (copy_counts[:-1] > 0))
    areas = estimate_areas(tables.volumes)[tables.placements["volume"]]
    order = np.argsort(-areas[daughters] * copy_counts[mothers] / counts[mothers])[:MAX_CANDIDATES]
    order = order[np.cumsum(counts[mothers[order]]) <= MAX_SIBLING_PAIRS]
    daughters, mothers = daughters[order], mothers[order]
    is_contained = prove_pairs(tables.kernel_arrays, mothers, daughters)
    daughters, mothers = daughters[is_contained], mothers[is_contained]

    siblings, owners = expand_ranges(firsts[mothers], counts[mothers])
    is_other = siblings != daughters[owners]
    siblings, owners = siblings[is_other], owners[is_other]
    # Subdividing the smaller solid needs fewer cells.
    pairs = np.stack([daughters[owners], siblings])
    smaller, larger = np.where(areas[pairs[0]] <= areas[pairs[1]], pairs, pairs[::-1])
    is_separate = prove_pairs(tables.kernel_arrays, mothers[owners], smaller, larger)
    # The few pairs that remain share the whole budget of cells.
    owners, smaller, larger = (array[~is_separate] for array in (owners, smaller, larger))
    is_separate = prove_pairs(tables.kernel_arrays, mothers[owners], smaller, larger)
    return np.delete(daughters, owners[~is_separate])
