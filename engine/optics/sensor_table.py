"""The public function `tabulate_sensors`: each sensor's position, channel, hits and times."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from ..core.arrays import Array
from ..core.table import Table
from ..core.validation import validate_choice
from ..events.event import Event, EventLike, count_photons, load_event
from ..events.losses import estimate_fractions
from ..events.sensor_hits import SensorHits
from ..readers.loader import GeometryLike
from .sensor_layout import SensorLayout


def _get_bin_centres(event: Event, bin_ends: Array) -> Array:
    """Return the centres of the time bins with these ends; NaN for underflow and overflow."""
    bin_count, start_time, end_time = event.summary["time_bins"]
    is_in_range = (bin_ends > start_time) & (bin_ends <= end_time)
    return np.where(is_in_range, bin_ends - (end_time - start_time) / bin_count / 2, np.nan)


def _summarize_hits(
    event: Event, chunks: Iterable[tuple[Array, SensorHits]], row_count: int
) -> dict[str, Array]:
    """Return the columns that depend on `event`. Each chunk has the table row of each hit."""
    counts, means, squares = np.zeros((3, row_count))
    first_times = np.full(row_count, np.inf)
    for rows, (_, times, weights) in chunks:
        centres = _get_bin_centres(event, times) if len(event.sensor) else times
        if len(event.sensor):  # an overflow is never the first of several hits
            times = np.where(np.isinf(times), times, centres)
        with np.errstate(invalid="ignore"):
            np.minimum.at(first_times, rows, times)
        # The parallel form of Welford's algorithm keeps the spread of late times accurate.
        new_counts = np.bincount(rows, weights, row_count)
        new_means = np.bincount(rows, weights * centres, row_count) / np.maximum(new_counts, 1)
        new_fractions = new_counts / np.maximum(counts + new_counts, 1)
        squares += np.bincount(rows, weights * (centres - new_means[rows]) ** 2, row_count)
        squares += (new_means - means) ** 2 * counts * new_fractions
        means += (new_means - means) * new_fractions
        counts += new_counts
    generated_count = event.summary.get("generated") or count_photons(event.genstep)
    efficiencies, errors = estimate_fractions(counts, generated_count)
    return {
        "hits": counts.astype(np.int64),
        "efficiency": np.where(generated_count, efficiencies, np.nan),
        "error": np.where(generated_count, errors, np.nan),
        "first_time": np.where(np.isfinite(first_times), first_times, np.nan),
        "mean_time": np.where(counts, means, np.nan),
        "time_spread": np.sqrt(squares / np.where(counts, counts, np.nan)),
    }


def tabulate_sensors(
    geometry: GeometryLike,
    event: EventLike | None = None,
    *,
    by: Literal["sensor", "channel"] = "sensor",
    sensors: Sequence[str] = (),
) -> Table:
    """List the sensors of a geometry, with their hits in an event.

    Args:
        geometry: A loaded geometry, or anything that `load` accepts.
        event: An event of this geometry, or its directory. Its hits may be stored, merged or
            counted.
        by: "sensor" gives a row for each sensor index. "channel" gives a row for each channel id.
        sensors: Globs of additional sensor volumes, as for `simulate`. Those that the event's
            summary records need not be repeated.

    Returns:
        A table. Its first columns are `index`, `path`, `placement`, `copy` and `channel` (-1 for
        none) by sensor, or `channel` and `sensor_count` by channel. Then follow the position `x`,
        `y` and `z` in mm. With an event, it also has `hits`; `efficiency`, which is hits per
        generated photon, and its `error`; and `first_time`, `mean_time` and `time_spread` in ns.
    """
    validate_choice("by", by, "sensor", "channel")
    loaded_event = None if event is None else load_event(event)
    layout = SensorLayout(geometry, loaded_event, sensors)
    positions = layout.compute_origins().T
    if by == "sensor":
        rows = np.arange(len(layout))
        columns = {
            "index": rows,
            "path": np.array(layout.sensors.get_paths(rows), object),
            "placement": layout.placements,
            "copy": layout.copies,
            "channel": layout.find_channels(),
        }
    else:
        channels, rows, sizes = np.unique(
            layout.find_channels(), return_inverse=True, return_counts=True
        )
        columns = {"channel": channels, "sensor_count": sizes}
        positions = np.array([np.bincount(rows, values) / sizes for values in positions])
    columns |= dict(zip("xyz", positions, strict=True))
    if loaded_event:
        chunks = layout.iterate_hits(loaded_event)
        row_chunks = ((rows[indices], hits) for indices, hits in chunks)
        columns |= _summarize_hits(loaded_event, row_chunks, positions.shape[1])
    return Table(columns)
