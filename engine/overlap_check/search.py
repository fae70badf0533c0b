"""The narrow phase: the penetration search of cuda/overlaps/overlaps.cu on pairs of solids."""

from collections.abc import Iterator

import numpy as np

from ..backends import Backend, KernelArguments, KernelSpec
from ..backends.structs import get_constants, get_dtypes
from ..core.arrays import Array, concatenate_ranges
from ..geometry.geometry import Geometry
from ..navigation.device_geometry import get_device_geometry
from .pairs import create_solid_boxes

OVERLAPS_KERNEL = KernelSpec("overlaps/overlaps.cu")
PARTS_PER_THREAD = 2048  # per launch; on a CPU this bounds the delay of progress and of Ctrl-C
MAX_PARTS_PER_LAUNCH = 1 << 18
# Parts run on every n-th thread, with n as large as keeps the launch within TARGET_WAVE_COUNT
# times the back end's thread count, and at most WARP_SIZE.
WARP_SIZE = 32
TARGET_WAVE_COUNT = 8
FEATURES_PER_PART = 4  # a pair with more features is subdivided
MAX_BASE_SUBDIVISION_DEPTH = 6  # at effort 1


def _estimate_feature_counts(geometry: Geometry) -> Array:
    """Return (V,): the approximate number of separate regions at which each solid can overlap."""
    tables = geometry.tables
    operations = tables.operations
    kinds = get_constants()
    is_revolved = operations["kind"] == kinds["REVOLVED"]
    is_mesh = operations["kind"] == kinds["MESH"]
    weights = (operations["kind"] < kinds["GROUP"]).astype(float)  # 1 for each leaf
    weights[is_revolved] += operations["count"][is_revolved] / 8
    mesh_roots, mesh_indices = np.unique(operations["first"][is_mesh], return_inverse=True)
    mesh_node_counts = np.diff(mesh_roots, append=len(tables.nodes))
    weights[is_mesh] = np.sqrt(mesh_node_counts)[mesh_indices]
    cumulative_weights = np.append(0, np.cumsum(weights))
    solids = tables.volumes["solid"]
    return np.asarray(cumulative_weights[solids["end"]] - cumulative_weights[solids["first"]])


def deduplicate_pairs(geometry: Geometry, pairs: Array) -> tuple[Array, Array]:
    """Merge the SolidPair records that have the same solids and relative transform.

    Returns:
        The distinct records, and for each of `pairs` its index among them.
    """
    programs = geometry.tables.volumes["solid"]["first"]
    # The rounding is far smaller than SURFACE_TOLERANCE, by which a witness is inside both solids.
    axes = np.rint(pairs["b_in_a"]["axes"].reshape(-1, 9) * 1e12)
    origins = np.rint(pairs["b_in_a"]["origin"] * 1e8)
    solids = np.column_stack([programs[pairs["a"]], programs[pairs["b"]], pairs["is_mother"]])
    rows = np.ascontiguousarray(np.hstack([solids, axes, origins]) + 0.0)  # removes -0.0
    keys = rows.view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]
    _, first_rows, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return pairs[first_rows], inverse


def _merge_part_results(results: Array, pair_indices: Array) -> Array:
    """Return one OverlapResult for each pair: its deepest part, or that with the smallest gap.

    `pair_indices` gives the pair of each of `results`, in ascending order.
    """
    starts = np.flatnonzero(np.diff(pair_indices, prepend=-1))
    order = np.lexsort((results["gap"], -results["depth"], pair_indices))
    merged = results[order[starts]]
    merged["spacing"] = np.maximum.reduceat(results["spacing"], starts)
    merged["start_count"] = np.add.reduceat(results["start_count"], starts)
    return np.asarray(merged)


def set_subdivision_depths(geometry: Geometry, pairs: Array, effort: int) -> Array:
    """Return a copy of the SolidPair records, with more parts for solids with more features."""
    feature_counts = _estimate_feature_counts(geometry)
    mean_feature_counts = np.sqrt(feature_counts[pairs["a"]] * feature_counts[pairs["b"]])
    base_depths = np.ceil(np.log2(mean_feature_counts / FEATURES_PER_PART))
    base_depths = np.clip(base_depths, 0, MAX_BASE_SUBDIVISION_DEPTH).astype(np.int64)
    pairs = pairs.copy()
    pairs["subdivision_depth"] = base_depths + (effort - 1).bit_length()
    return pairs


def search_pairs(
    geometry: Geometry,
    backend: Backend,
    pairs: Array,
    *,
    tolerance: float,
    effort: int = 1,
    gap_width: float | None = None,
) -> Iterator[Array]:
    """Search pairs of solids for overlaps.

    Args:
        geometry: The geometry whose volumes `pairs` refers to.
        backend: The back end that runs the kernel.
        pairs: (N,) of SolidPair.
        tolerance: The depth in mm that an overlap must exceed.
        effort: The factor by which to multiply the number of start points.
        gap_width: The largest gap to measure, in mm; None measures no gaps.

    Yields:
        Arrays of OverlapResult, one for each launch, whose concatenation corresponds to `pairs`.
    """
    dtypes = get_dtypes("double")
    device = get_device_geometry(geometry, backend, "double")
    if not len(pairs):
        return
    pairs = set_subdivision_depths(geometry, pairs, effort)
    params = KernelArguments(
        "OverlapParams",
        geometry=device.arguments,
        boxes=backend.to_device(create_solid_boxes(geometry)),
        pairs=backend.to_device(pairs),
        tolerance=tolerance,
        gap_width=-1 if gap_width is None else gap_width,
    )
    part_counts = 1 << pairs["subdivision_depth"].astype(np.int64)
    parts_per_launch = min(PARTS_PER_THREAD * backend.threads, MAX_PARTS_PER_LAUNCH)
    launch_indices = np.cumsum(part_counts) // parts_per_launch
    for batch in np.split(np.arange(len(pairs)), np.flatnonzero(np.diff(launch_indices)) + 1):
        if not len(batch):
            continue
        parts = np.empty(part_counts[batch].sum(), dtypes["PairPart"])
        parts["pair"] = np.repeat(batch, part_counts[batch])
        parts["part"] = concatenate_ranges(part_counts[batch])
        stride = int(np.clip(TARGET_WAVE_COUNT * backend.threads // len(parts), 1, WARP_SIZE))
        results = backend.zeros((len(parts),), dtypes["OverlapResult"])
        params.update(parts=backend.to_device(parts), results=results, stride=stride)
        device.get_kernel(OVERLAPS_KERNEL)(params, 0, stride * len(parts))
        yield _merge_part_results(backend.to_host(results, dtypes["OverlapResult"]), parts["pair"])
