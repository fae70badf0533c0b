"""Comparison of a report with a baseline report, so that only new or deeper overlaps fail."""

import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from ..core.arrays import Array
from ..core.errors import InputError
from ..geometry.geometry import Geometry
from ..geometry.globs import strip_pointer_suffixes
from ..storage.input_files import read_json
from ..storage.versions import check_format_version
from .identity import MATCH_RULES
from .report import FORMAT_VERSION, Overlap, OverlapReport, PlacementKey, Status

NEAREST_COUNT = 8  # candidates that are compared with each overlap, for each rule
DEEPER_FACTOR = (
    1.02  # of the baseline depth, which another back end may measure slightly differently
)


class _FormatHeader(msgspec.Struct):
    format: int = FORMAT_VERSION


def read_report(path: str | PathLike[str]) -> OverlapReport:
    """Return the report in the file `path`, as written by `rayloupe overlaps --json`."""
    description = "a report of `overlaps --json`"
    fields = read_json(Path(path).expanduser(), description)
    try:
        version = msgspec.convert(fields, _FormatHeader).format
        check_format_version(path, "overlap report", version, FORMAT_VERSION)
        return msgspec.convert(fields, OverlapReport)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: not {description}: {error}") from error


def _normalize_path(path: str) -> str:
    """Remove pointer and #N suffixes, which change when a file is exported or reordered."""
    return re.sub(r"#\d+(?=/|$)", "", strip_pointer_suffixes(path))


def _group_by_names(overlaps: list[Overlap]) -> dict[tuple[str, ...], list[Overlap]]:
    groups: dict[tuple[str, ...], list[Overlap]] = {}
    for overlap in overlaps:
        key = (overlap.kind, *sorted(map(_normalize_path, (overlap.a, overlap.b))))
        groups.setdefault(key, []).append(overlap)
    return groups


def _find_nearest(current: list[Array], baseline: list[Array]) -> Iterator[tuple[int, int]]:
    """Yield index pairs of each current vector and its nearest baseline ones, closest first."""
    from scipy.spatial import KDTree  # slow to import

    count = min(NEAREST_COUNT, len(baseline))
    distances, indices = KDTree(baseline).query(current, range(1, count + 1))
    for flat_index in np.argsort(distances, axis=None, kind="stable").tolist():
        yield flat_index // count, int(indices.flat[flat_index])


def _pair_keys(
    overlap: Overlap, previous: Overlap
) -> Iterator[list[tuple[PlacementKey, PlacementKey]]]:
    """Yield the corresponding keys for each assignment of the two sides to each other."""
    sides = [(previous.a, previous.a_keys), (previous.b, previous.b_keys)]
    for (a, a_keys), (_, b_keys) in (sides, sides[::-1]):
        if _normalize_path(a) == _normalize_path(overlap.a):
            yield [
                (key, other)
                for keys, others in ((overlap.a_keys, a_keys), (overlap.b_keys, b_keys))
                for key in keys
                for other in others
                if key.level == other.level
            ]


def _get_keys(overlap: Overlap) -> tuple[PlacementKey, ...]:
    return overlap.a_keys + overlap.b_keys


def _has_unique_names(overlap: Overlap) -> bool:
    return all(key.count == 1 for key in _get_keys(overlap))


def _match_by_keys(current: list[Overlap], baseline: list[Overlap]) -> Iterator[tuple[int, int]]:
    """Yield index pairs of overlaps between the same placements, the best evidence first."""
    for get_feature, is_match in MATCH_RULES:
        features = (
            [np.sum(list(map(get_feature, _get_keys(overlap))), axis=0) for overlap in overlaps]
            for overlaps in (current, baseline)
        )
        for i, j in _find_nearest(*features):
            if any(
                all(a.count == b.count == 1 or is_match(a, b) for a, b in keys)
                for keys in _pair_keys(current[i], baseline[j])
            ):
                yield i, j


def _match_by_witness(
    current: list[Overlap], baseline: list[Overlap], geometry: Geometry
) -> Iterator[tuple[int, int]]:
    """Match a version 1 report, whose only other evidence is the paths and the witness point."""

    def is_witness_inside(overlap: Overlap, previous: Overlap) -> bool:
        paths = (overlap.a, overlap.b) if overlap.kind == "sibling" else (overlap.a,)
        boxes = (geometry.get_world_bounds(geometry.find(path)) for path in paths)
        point = np.array(previous.point)
        margin = previous.depth_mm
        return all(
            ((low - margin <= point) & (point <= high + margin)).all() for low, high in boxes
        )

    points = ([np.array(overlap.point) for overlap in overlaps] for overlaps in (current, baseline))
    for i, j in _find_nearest(*points):
        if _has_unique_names(current[i]) or is_witness_inside(current[i], baseline[j]):
            yield i, j
    index_by_paths = {frozenset((overlap.a, overlap.b)): j for j, overlap in enumerate(baseline)}
    for i, overlap in enumerate(current):
        if (paths := frozenset((overlap.a, overlap.b))) in index_by_paths:
            yield i, index_by_paths[paths]


def _match_overlaps(
    current: list[Overlap], baseline: list[Overlap], geometry: Geometry
) -> dict[int, int]:
    """Return, by index into `current`, the index of the same overlap in `baseline`."""
    if not (current and baseline):
        return {}
    if len(current) == len(baseline) == 1 and all(map(_has_unique_names, current + baseline)):
        return {0: 0}
    has_keys = all(overlap.a_keys for overlap in baseline)
    candidates = (
        _match_by_keys(current, baseline)
        if has_keys
        else _match_by_witness(current, baseline, geometry)
    )
    matches: dict[int, int] = {}
    matched_baseline = set()
    for i, j in candidates:
        if i not in matches and j not in matched_baseline:
            matches[i] = j
            matched_baseline.add(j)
        if len(matches) == min(len(current), len(baseline)):
            break
    return matches


def _get_status(overlap: Overlap, previous: Overlap, tolerance: float) -> Status:
    if overlap.depth_mm > max(previous.depth_mm * DEEPER_FACTOR, previous.depth_mm + tolerance):
        return "deeper"
    return "new" if overlap.copies > previous.copies else "known"


def compare_with_baseline(
    report: OverlapReport, baseline: OverlapReport, geometry: Geometry
) -> OverlapReport:
    """Return `report`, of `geometry`, with each overlap's status set and `fixed` filled in."""
    unmatched_groups = _group_by_names(baseline.overlaps)
    statuses = {}
    for names, current in _group_by_names(report.overlaps).items():
        previous = unmatched_groups.get(names, [])
        matches = _match_overlaps(current, previous, geometry)
        for i, j in matches.items():
            statuses[current[i]] = _get_status(current[i], previous[j], report.tolerance_mm)
        matched = set(matches.values())
        unmatched_groups[names] = [
            overlap for j, overlap in enumerate(previous) if j not in matched
        ]

    # An overlap counts as fixed only if this check could have reported it.
    scope = strip_pointer_suffixes(report.search.within)
    fixed = [
        overlap
        for group in unmatched_groups.values()
        for overlap in group
        if overlap.depth_mm > report.tolerance_mm
        and ("/" not in scope or strip_pointer_suffixes(overlap.a).startswith(f"{scope}/"))
    ]
    overlaps = [
        replace(overlap, status=statuses.get(overlap, "new")) for overlap in report.overlaps
    ]
    return replace(report, overlaps=overlaps, fixed=fixed)
