"""The broad phase: the pairs of volumes whose boxes overlap, once for each logical volume."""

from dataclasses import dataclass

import numpy as np

from ..backends import Backend, KernelArguments, KernelSpec
from ..backends.structs import get_dtypes
from ..core.arrays import Array, expand_ranges
from ..core.errors import InputError
from ..geometry.geometry import Geometry, PlacedVolume
from ..navigation.device_geometry import get_device_geometry

OVERLAP_PAIRS_KERNEL = KernelSpec("overlaps/overlap_pairs.cu")
MAX_PAIRS = 8_000_000
DAUGHTERS_PER_LAUNCH = 1 << 14


@dataclass(frozen=True)
class CopyCounts:
    """The occurrences of each of the V volumes in one subtree."""

    copies: Array  # (V,) the number of copies
    first_ids: Array  # (V,) the id of the first copy, if there is one


@dataclass(frozen=True)
class CandidatePairs:
    """N pairs of two siblings, or of a daughter and its mother."""

    mother: Array  # (N,) volume index
    daughter: Array  # (N,) placement index
    sibling: Array  # (N,) a greater placement index, or -1 to pair the daughter with its mother
    copies: Array  # (N,) how often the pair occurs


def count_copies(geometry: Geometry, root: PlacedVolume) -> CopyCounts:
    """Return the occurrences of each volume in the subtree of `root`."""
    copies = np.zeros(len(geometry.volumes), np.int64)
    first_ids = np.full(len(geometry.volumes), np.iinfo(np.int64).max)
    copies[root.volume] = 1
    first_ids[root.volume] = root.id
    for index in range(root.volume, -1, -1):  # mothers follow their daughters
        volume = geometry.volumes[index]
        if volume.count and copies[index]:
            daughters = geometry.tables.placements[volume.first : volume.first + volume.count]
            np.add.at(copies, daughters["volume"], copies[index])
            np.minimum.at(first_ids, daughters["volume"], first_ids[index] + daughters["id_offset"])
    return CopyCounts(copies, first_ids)


def create_solid_boxes(geometry: Geometry) -> Array:
    """Return (V,) of Aabb: the bounding box of each volume's solid."""
    extents = geometry.tables.solid_extents
    boxes = np.empty(len(extents), get_dtypes("double")["Aabb"])
    boxes["low"] = extents["low"]
    boxes["high"] = extents["high"]
    return boxes


def _list_daughters(geometry: Geometry, copies: Array) -> tuple[Array, Array]:
    """Return a MotherDaughterPair for each daughter of each volume with non-zero `copies`.

    Also return, for each, the copy count summed over all volumes that share that daughter.
    """
    ranges = geometry.tables.daughter_ranges[:-1]
    mothers = np.flatnonzero(ranges["count"] * (copies > 0))
    firsts, counts = ranges["first"][mothers], ranges["count"][mothers]
    # The records of one parameterised volume, one for each size, share their daughters.
    _, first_in_group, groups = np.unique(firsts, return_index=True, return_inverse=True)
    group_copies = np.zeros(len(first_in_group), np.int64)
    np.add.at(group_copies, groups, copies[mothers])
    is_first_in_group = first_in_group[groups] == np.arange(len(mothers))

    daughters = np.zeros(counts.sum(), get_dtypes("double")["MotherDaughterPair"])
    daughters["placement"], owners = expand_ranges(firsts, counts)
    daughters["mother"] = mothers[owners]
    daughters["checks_siblings"] = is_first_in_group[owners]
    return daughters, group_copies[groups][owners]


def find_candidate_pairs(
    geometry: Geometry, backend: Backend, copies: Array, min_depth: float
) -> CandidatePairs:
    """Return the pairs whose boxes overlap, in a deterministic order.

    Args:
        geometry: The geometry to check.
        backend: The back end that runs the kernel.
        copies: (V,) copy counts. The daughters of a volume with no copies are skipped.
        min_depth: The depth in mm that the boxes' overlap must exceed. A negative value also
            includes the pairs within that distance.
    """
    daughters, sibling_copies = _list_daughters(geometry, copies)
    device = get_device_geometry(geometry, backend, "double")
    pair_dtype = get_dtypes("double")["CandidatePair"]
    params = KernelArguments(
        "OverlapPairsParams",
        geometry=device.arguments,
        boxes=backend.to_device(create_solid_boxes(geometry)),
        mother_daughter_pairs=backend.to_device(daughters),
        min_depth=min_depth,
        pairs=backend.empty((MAX_PAIRS,), pair_dtype),
        count=backend.zeros((1,), np.uint64),
        capacity=MAX_PAIRS,
    )
    pair_count = 0
    for first in range(0, len(daughters), DAUGHTERS_PER_LAUNCH):
        end = min(first + DAUGHTERS_PER_LAUNCH, len(daughters))
        device.get_kernel(OVERLAP_PAIRS_KERNEL)(params, first, end)
        pair_count = int(backend.to_host(params["count"])[0])
        if pair_count > MAX_PAIRS:
            raise InputError(
                f"{geometry.name}: over {MAX_PAIRS:,} pairs of volumes have overlapping bounding "
                "boxes. Use --within to check one subtree at a time"
            )

    pairs = backend.to_host(params["pairs"][:pair_count], pair_dtype)
    order = np.lexsort((pairs["sibling"], pairs["mother_daughter"]))
    rows = pairs["mother_daughter"][order]
    siblings = pairs["sibling"][order]
    mothers = daughters["mother"][rows]
    pair_copies = np.where(siblings < 0, copies[mothers], sibling_copies[rows])
    return CandidatePairs(mothers, daughters["placement"][rows], siblings, pair_copies)


def create_solid_pairs(a: Array, a_matrices: Array, b: Array, b_matrices: Array) -> Array:
    """Return (N,) of SolidPair for the (N,) volume indices `a` and `b`.

    `a_matrices` and `b_matrices` are (N, 3, 4) rigid transforms into a common frame.
    """
    records = np.zeros(len(a), get_dtypes("double")["SolidPair"])
    records["a"] = a
    records["b"] = b
    a_axes = a_matrices[:, :, :3]
    offsets = b_matrices[:, :, 3] - a_matrices[:, :, 3]
    records["b_in_a"]["axes"] = b_matrices[:, :, :3].transpose(0, 2, 1) @ a_axes
    records["b_in_a"]["origin"] = np.einsum("ni,nij->nj", offsets, a_axes)
    return records


def get_solid_pairs(geometry: Geometry, pairs: CandidatePairs) -> Array:
    """Return the SolidPair of each of `pairs`, with the daughter as `a`."""
    is_mother = pairs.sibling < 0
    a = geometry.model.placements[pairs.daughter]
    b = geometry.model.placements[pairs.sibling]
    b["volume"][is_mother] = pairs.mother[is_mother]
    b["matrix"][is_mother] = np.eye(3, 4)
    records = create_solid_pairs(a["volume"], a["matrix"], b["volume"], b["matrix"])
    records["is_mother"] = is_mother
    return records
