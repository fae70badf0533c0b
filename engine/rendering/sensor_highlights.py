"""Colours for the sensors that an event hit, by charge or by first hit time."""

import numpy as np

from ..backends import Backend
from ..backends.structs import get_dtypes
from ..core.arrays import Array
from ..events.event import Event
from ..events.sensor_hits import collect_sensor_hits
from ..geometry.geometry import Geometry
from .palette import get_ramp_colours
from .view import View


def _find_housings(geometry: Geometry, ids: Array) -> Array:
    """Return the deepest repeated placement on each id's path: the PMT, not its photocathode."""
    is_repeated = geometry.is_repeated
    housing_ids = ids.copy()
    for indices, records, ancestor_ids in geometry.iterate_path_levels(ids):
        housing_ids[indices[is_repeated[records]]] = ancestor_ids[is_repeated[records]]
    return housing_ids


class SensorHighlights:
    """The hits of one event, grouped by sensor housing.

    Attributes:
        housings: (H,) ascending placement ids of the housings that were hit.
        time_range: The first-hit times in ns at the two ends of the colour ramp.
        max_charge: The largest photon count of a housing, and at least 1.
    """

    def __init__(self, geometry: Geometry, event: Event, backend: Backend) -> None:
        ids, times, photon_counts = collect_sensor_hits(geometry, event, backend)
        valid = np.flatnonzero((ids >= 0) & (ids < geometry.placed_volumes))
        time_order = valid[np.argsort(times[valid])]
        sensor_ids, hit_sensors = np.unique(ids[time_order], return_inverse=True)
        self.housings, sensor_housings = np.unique(
            _find_housings(geometry, sensor_ids), return_inverse=True
        )
        housing_volumes = geometry.get_volume_indices(self.housings)
        self._subtree_sizes = geometry.tables.subtree_sizes[housing_volumes]

        self._hit_housings = sensor_housings[hit_sensors]
        self._hit_times = times[time_order].astype(float)
        self._hit_photon_counts = photon_counts[time_order].astype(float)
        self._first_times = np.full(len(self.housings), np.inf)
        np.minimum.at(self._first_times, self._hit_housings, self._hit_times)

        finite_times = self._first_times[np.isfinite(self._first_times)]
        self.time_range = (
            tuple(np.percentile(finite_times, (0, 95))) if len(finite_times) else (0.0, 0.0)
        )
        self.max_charge = float(self.compute_charges(len(time_order)).max(initial=1))
        self._cached_result: tuple[tuple[str, int], Array] | None = None

    def compute_charges(self, hit_count: int) -> Array:
        """Return the (H,) photon counts of the housings from the earliest `hit_count` hits."""
        return np.bincount(
            self._hit_housings[:hit_count],
            weights=self._hit_photon_counts[:hit_count],
            minlength=len(self.housings),
        )

    def get_highlights(self, view: View) -> Array:
        """Return SensorHighlight records, sorted by id, for the hits up to `view.time`.

        The same array is returned until that set of hits or `view.sensors` changes.
        """
        end_time = np.inf if view.time is None else view.time
        hit_count = int(self._hit_times.searchsorted(end_time, "right"))
        key = view.sensors, hit_count
        if self._cached_result is None or self._cached_result[0] != key:
            self._cached_result = key, self._create_highlights(*key)
        return self._cached_result[1]

    def _create_highlights(self, quantity: str, hit_count: int) -> Array:
        charges = self.compute_charges(hit_count)
        is_hit = charges > 0
        if quantity == "charge":
            levels = np.log(charges[is_hit]) / np.log(max(self.max_charge, 2))
        else:
            start_time, end_time = self.time_range
            levels = (self._first_times[is_hit] - start_time) / max(end_time - start_time, 1e-9)
        highlights = np.zeros(len(levels), get_dtypes("float")["SensorHighlight"])
        highlights["first"] = self.housings[is_hit]
        highlights["end"] = (self.housings + self._subtree_sizes)[is_hit]
        highlights["colour"] = get_ramp_colours(levels).view(np.uint32)[:, 0]
        return highlights
