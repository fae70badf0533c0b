"""Proofs that pairs of solids overlap or are clear, from cuda/overlaps/overlap_proofs.cu."""

from collections.abc import Callable

import numpy as np

from ..backends import Backend, KernelArguments, KernelSpec
from ..core.arrays import Array
from ..core.progress import ignore_progress
from ..geometry.geometry import Geometry
from ..navigation.device_geometry import get_device_geometry
from .pairs import create_solid_boxes
from .search import set_subdivision_depths

OVERLAP_PROOFS_KERNEL = KernelSpec("overlaps/overlap_proofs.cu")
WORK_PER_PART = 4000  # a failed proof then costs about as much as the search that follows it
PAIRS_PER_THREAD = 4096  # per launch; this bounds the delay of Ctrl-C


def prove_pairs(
    geometry: Geometry,
    host_backend: Backend,
    pairs: Array,
    tolerance: float,
    progress: Callable[[Array], None] = ignore_progress,
) -> Array:
    """Return the (N,) ProofResult of each of the (N,) SolidPair records.

    A CLEAR pair has no overlap deeper than `tolerance` (mm). `progress` is called after each launch
    with the results so far, in which the remaining pairs are UNDECIDED.
    """
    results = np.zeros(len(pairs), np.int32)
    device = get_device_geometry(geometry, host_backend, "double")
    params = KernelArguments(
        "OverlapProofParams",
        geometry=device.arguments,
        boxes=create_solid_boxes(geometry),
        pairs=set_subdivision_depths(geometry, pairs, effort=1),
        tolerance=tolerance,
        work_per_part=WORK_PER_PART,
        results=results,
    )
    launch_size = PAIRS_PER_THREAD * host_backend.threads
    for first in range(0, len(pairs), launch_size):
        end = min(first + launch_size, len(pairs))
        device.get_kernel(OVERLAP_PROOFS_KERNEL)(params, first, end)
        progress(results)
    return results
