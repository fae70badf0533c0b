"""`overlaps`, which runs the overlap check and assembles its report."""

import math
from collections.abc import Callable
from os import PathLike

import numpy as np

from ..backends import Backend, select_backend
from ..backends.structs import get_constants, get_dtypes
from ..core.arrays import Array
from ..core.errors import InputError
from ..geometry.borders import check_borders
from ..geometry.geometry import Geometry, PlacedVolume
from ..readers.loader import GeometryLike, load
from .baseline import compare_with_baseline, read_report
from .findings import FindingBuilder
from .pairs import count_copies, find_candidate_pairs, get_solid_pairs
from .proofs import prove_pairs
from .report import Overlap, OverlapReport, SearchStatistics
from .search import deduplicate_pairs, search_pairs
from .solid_validation import validate_solids

DEFAULT_TOLERANCE = 0.001  # mm
MAX_EFFORT = 4096

# Takes the completed fraction, and a function that returns the overlaps found so far.
PartialResultCallback = Callable[[float, Callable[[], list[Overlap]]], None]


def _validate_settings(tolerance: float, effort: int, touching: float | None) -> None:
    for name, length in (("tolerance", tolerance), ("touching", touching)):
        if length is not None and not 0 <= length < math.inf:
            raise InputError(f"{name} must be a length of 0 mm or more, not {length}")
    if effort not in range(1, MAX_EFFORT + 1):
        raise InputError(f"effort must be an integer from 1 to {MAX_EFFORT}, not {effort}")


def _compute_statistics(
    results: Array, *, effort: int, root: PlacedVolume, placement_count: int, pair_count: int
) -> SearchStatistics:
    """Return the statistics of `results`, which has an OverlapResult for each distinct pair."""
    spacings = results["spacing"][results["spacing"] > 0]
    return SearchStatistics(
        effort=effort,
        within=root.path,
        placements=placement_count,
        pairs=pair_count,
        arrangements=len(results),
        settled=len(results) - len(spacings),
        starts=int(results["start_count"].sum()),
        median_spacing_mm=float(np.median(spacings)) if len(spacings) else 0.0,
        widest_spacing_mm=float(spacings.max(initial=0)),
    )


def _collect_warnings(
    geometry: Geometry, root: PlacedVolume, volumes: list[int], backend: Backend
) -> list[str]:
    warnings = []
    if len(volumes) == 1:
        warnings.append(f"{root.path} has no daughters, so nothing was checked")
    return warnings + validate_solids(geometry, volumes, backend) + check_borders(geometry)


def overlaps(
    geometry: GeometryLike,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    effort: int = 1,
    within: str | None = None,
    touching: float | None = None,
    baseline: OverlapReport | str | PathLike[str] | None = None,
    backend: str | Backend = "auto",
    threads: int | None = None,
    progress: PartialResultCallback | None = None,
) -> OverlapReport:
    """Find siblings that intersect, and daughters that protrude from their mothers.

    Args:
        geometry: A Geometry, or anything that `load` accepts.
        tolerance: The depth in mm that an overlap must exceed to be reported.
        effort: The factor, from 1 to 4096, by which to multiply the number of start points.
        within: The path of the placed volume whose contents are checked; None checks the world.
        touching: If given, also list the pairs with a gap of up to this many mm.
        baseline: An earlier report, or the path of its JSON file, against which the status of
            each overlap is set.
        backend: "auto", "cpu", "cuda", "optix", or a result of `select_backend`.
        threads: The number of CPU threads; None uses all cores.
        progress: Called after each kernel launch with the completed fraction and a function that
            returns the overlaps found so far. It may raise an exception to stop the check.

    Returns:
        The overlaps, deepest first, with contacts, warnings and search statistics.
    """
    _validate_settings(tolerance, effort, touching)
    if not (baseline is None or isinstance(baseline, OverlapReport)):
        baseline = read_report(baseline)
    geometry = load(geometry)
    backend = select_backend(backend, threads=threads)
    root = geometry.find(within or "")
    copy_counts = count_copies(geometry, root)
    # Volumes touch if their gap is zero to within the tolerance.
    gap_width = None if touching is None else max(touching, tolerance)
    min_depth = tolerance if gap_width is None else -gap_width - 1e-9
    pairs = find_candidate_pairs(geometry, backend, copy_counts.copies, min_depth)
    distinct_pairs, result_indices = deduplicate_pairs(geometry, get_solid_pairs(geometry, pairs))
    builder = FindingBuilder(geometry, pairs, copy_counts.first_ids)

    results = np.zeros(len(distinct_pairs), get_dtypes("double")["OverlapResult"])
    results["gap"] = np.inf

    def report_progress(completed_count: int) -> None:
        if progress:
            fraction = completed_count / len(results)
            progress(fraction, lambda: builder.create_overlaps(results[result_indices]))

    # Proofs and solid validation branch too much for a GPU.
    host_backend = select_backend("cpu", threads=threads) if backend.on_gpu else backend
    unsearched = np.arange(len(results))
    if gap_width is None:  # a proof measures no gaps
        clear = get_constants()["CLEAR"]
        proofs = prove_pairs(
            geometry,
            host_backend,
            distinct_pairs,
            tolerance,
            lambda proofs: report_progress(int(np.count_nonzero(proofs == clear))),
        )
        unsearched = unsearched[proofs != clear]
    for batch in search_pairs(
        geometry,
        backend,
        distinct_pairs[unsearched],
        tolerance=tolerance,
        effort=int(effort),
        gap_width=gap_width,
    ):
        searched, unsearched = np.split(unsearched, [len(batch)])
        results[searched] = batch
        report_progress(len(results) - len(unsearched))

    volumes = np.flatnonzero(copy_counts.copies).tolist()
    pair_results = results[result_indices]
    report = OverlapReport(
        geometry=geometry.name,
        tolerance_mm=float(tolerance),
        overlaps=builder.create_overlaps(pair_results),
        touching=builder.create_contacts(pair_results),
        warnings=_collect_warnings(geometry, root, volumes, host_backend),
        search=_compute_statistics(
            results,
            effort=int(effort),
            root=root,
            placement_count=sum(geometry.volumes[volume].count for volume in volumes),
            pair_count=len(pair_results),
        ),
    )
    return report if baseline is None else compare_with_baseline(report, baseline, geometry)
