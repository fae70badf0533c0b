"""An event's summary, and the warnings that follow from its tallies."""

from typing import Any

import numpy as np

from ..core.arrays import Array, to_host_array
from ..events.event import FORMAT_VERSION
from ..geometry.geometry import Geometry
from .config import SimulationConfig
from .fates import label_fate_counts
from .sources.genstep_source import format_material

MAX_TIME_SPACING = 0.01  # ns between adjacent float32 times, without a warning
CHECKED_HIT_COUNT = 1 << 16
ABNORMAL_FATES = {
    "CAPPED": "reached the limit on steps (see --max-steps)",
    "LOST": "were lost in the geometry",
    "OUTSIDE": "started outside the world",
    "INVALID": "could not be generated from their gensteps",
}


def get_fate_warnings(fates: dict[str, int]) -> list[str]:
    """Return a warning for each abnormal fate in the `fates` of a summary."""
    return [
        f"{fates[fate]:,} photon(s) {description}, and are counted as {fate}"
        for fate, description in ABNORMAL_FATES.items()
        if fate in fates
    ]


def describe_missing_rindex(geometry: Geometry, birth_counts: Array) -> list[str]:
    """Return a warning for each material with a count in the `births_without_rindex` tally."""
    return [
        f"{format_material(geometry, index)} has no RINDEX, and {birth_counts[index]:,} photon(s) "
        "start in it: they end at its first boundary. Add RINDEX, or move the source"
        for index in np.flatnonzero(birth_counts).tolist()
    ]


def describe_omitted_states(summary: dict[str, Any]) -> list[str]:
    """Return a warning if an event has more photons than rows of final states."""
    omitted_count = summary["photons"] - summary["generated"]
    if not omitted_count:
        return []
    return [
        f"photon.npy has a row for each generated photon, so it lacks the {omitted_count:,} "
        "additional photon(s) from WLSMEANNUMBERPHOTONS"
    ]


def _measure_time_spacing(times: Array) -> tuple[float, float]:
    """Return the largest magnitude in a sample of `times`, and float32's spacing at it."""
    stride = len(times) // CHECKED_HIT_COUNT + 1
    max_time = float(np.abs(to_host_array(times[::stride])).max(initial=0))
    return max_time, float(np.spacing(np.float32(max_time)))


def describe_coarse_source(rows: Array, *, are_gensteps: bool) -> list[str]:
    """Return a warning if gensteps or photons have late times, and store them only as float32."""
    if rows.dtype != np.float32 or getattr(rows, "origin", None) is not None:
        return []
    max_time, spacing = _measure_time_spacing(rows[:, 1 if are_gensteps else 0, 3])
    if not spacing > MAX_TIME_SPACING:
        return []
    advice = (
        "pass genstep_origin, or save the float64 `gensteps.origin` as F_origin.npy beside F.npy"
        if are_gensteps
        else "pass the photons as float64"
    )
    return [
        f"source times reach {max_time:.3g} ns, but are float32, with a resolution of "
        f"{spacing:.3g} ns: {advice}"
    ]


def describe_coarse_times(hit_time: Array) -> list[str]:
    """Return a warning if float32 rounds a sample of these times, in ns, significantly."""
    max_time, spacing = _measure_time_spacing(hit_time)
    if not spacing > MAX_TIME_SPACING:
        return []
    return [
        f"hit times reach {max_time:.3g} ns, where the float32 time in hit.npy has a resolution of "
        f"{spacing:.3g} ns: use the float64 array hit_time"
    ]


def create_summaries(
    config: SimulationConfig, fate_counts: Array, backend_name: str, hardware: str
) -> list[dict[str, Any]]:
    """Return the summary of each event in `config`. `fate_counts` is (events, FATES)."""
    inputs = config.inputs
    summaries = []
    for (seed, event_number, _), generated_count, counts in zip(
        inputs.event_ranges.tolist(), inputs.event_photon_counts, fate_counts.tolist(), strict=True
    ):
        summary = {
            "format": FORMAT_VERSION,
            "photons": sum(counts),
            "generated": generated_count,
            "seed": seed,
            "event": event_number,
            "backend": backend_name,
            "hardware": hardware,
            "fates": label_fate_counts(counts),
            "wls_delay": config.physics.wls_delay,
            "reemission": config.applies_reemission,
        }
        if config.time_bins:
            summary["time_bins"] = list(config.time_bins)
        if config.merge_window:
            summary["merge_window"] = config.merge_window
        if config.physics.sensors:
            summary["sensors"] = list(config.physics.sensors)
        if curves := config.physics.collection_curves:
            summary["collection_efficiency"] = {
                glob: [list(row) for row in rows] for glob, rows in curves
            }
        summaries.append(summary)
    return summaries


def format_summary(summary: dict[str, Any]) -> str:
    """Return the photon count, duration and fates of an event, as one line."""
    fates = ", ".join(f"{count:,} {fate}" for fate, count in summary["fates"].items())
    return f"{summary['photons']:,} photons in {summary['seconds']['total']:.3g} s: {fates}"
