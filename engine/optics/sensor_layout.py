"""The positions and readout channels of a geometry's sensors, and the hits of each."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from ..backends import select_backend
from ..core.arrays import Array
from ..core.errors import InputError
from ..core.user_warnings import warn_user
from ..core.validation import to_string_tuple
from ..core.weak_cache import host_cache
from ..events.event import Event
from ..events.sensor_hits import SensorHits, iterate_sensor_hits
from ..geometry.geometry import Geometry
from ..geometry.globs import strip_pointer_suffixes
from ..readers.loader import GeometryLike, load
from .overrides.application import apply_overrides
from .sensors import SENSOR_DTYPE, Sensors

NO_CHANNEL = -1
MAX_SENSORS = 1 << 23
# The value of an RMG_detector entry: an id, or a colon, an id and further fields.
_CHANNEL = re.compile(r"\s*:?(\d{1,18})\s*(?:,.*)?", re.DOTALL)


def get_sensor_records(sensors: Sensors) -> Array:
    """Return an event's `sensor` array with no hits. It is cached, and must not be modified."""

    def create_records() -> Array:
        records = np.zeros(len(sensors), [*SENSOR_DTYPE.descr, ("index", "i8")])
        records[list(SENSOR_DTYPE.names or ())] = sensors.create_table()
        records["index"] = np.arange(len(records))
        return records

    return host_cache.get(
        sensors.geometry.base, (get_sensor_records, sensors.tables), create_records
    )


def _read_channels(geometry: Geometry) -> tuple[Array, Array]:
    """Return the channel of each physvol, and whether it also applies to the volumes inside it."""
    description = geometry.model.description
    entries = {
        entry.type: (int(match[1]), group.value == "optical")
        for group in description.auxiliary
        if group.type == "RMG_detector"
        for entry in group.children
        if (match := _CHANNEL.fullmatch(entry.value))
    }
    rows = np.full((len(description.physvol_names), 2), (NO_CHANNEL, False))
    for physvol, name in enumerate(description.physvol_names if entries else ()):
        if entry := entries.get(name) or entries.get(strip_pointer_suffixes(name)):
            rows[physvol] = entry
    return rows[:, 0], rows[:, 1] > 0


class SensorLayout:
    """The S sensors of a geometry, with `globs`, and the globs and overrides that `event` records.

    Attributes:
        sensors: Their numbering and paths.
        placements: (S,) ascending placement ids.
        copies: (S,) copy numbers.
    """

    def __init__(self, source: GeometryLike, event: Event | None, globs: Sequence[str]) -> None:
        summary = event.summary if event else {}
        geometry = load(source)
        overrides = [
            text for text in summary.get("overrides", ()) if text not in geometry.overrides
        ]
        geometry = apply_overrides(geometry, overrides)
        all_globs = tuple(dict.fromkeys([*summary.get("sensors", ()), *to_string_tuple(globs)]))
        self._geometry = geometry
        self.sensors = Sensors(geometry, all_globs, warn_user if globs else None)
        if len(self.sensors) > MAX_SENSORS:
            raise InputError(
                f"{geometry.name} has {len(self.sensors):,} sensors, but a sensor table or a hit "
                f"map can have at most {MAX_SENSORS:,}"
            )
        table = get_sensor_records(self.sensors)
        self.placements = np.ascontiguousarray(table["placement"])
        self.copies = table["copy"].copy()

    def __len__(self) -> int:
        return len(self.placements)

    def compute_origins(self) -> Array:
        """Return the (S, 3) origins of the sensors' frames in the world, in mm."""
        return self._geometry.compute_origins(self.placements)

    def compute_centres(self) -> Array:
        """Return the (S, 3) centres of the sensors' bounding boxes in the world, in mm."""
        volumes = self._geometry.get_volume_indices(self.placements)
        bounds = self._geometry.tables.volumes["solid"]["bounds"][volumes]
        centres = (bounds["low"].astype(float) + bounds["high"]) / 2
        return self._geometry.transform_to_world(self.placements, centres)

    def find_channels(self) -> Array:
        """Return the (S,) ids that the file's RMG_detector tags assign, or NO_CHANNEL."""
        physvol_channels, is_inherited = _read_channels(self._geometry)
        channels = np.full(len(self), NO_CHANNEL)
        for rows, records, ids in self._geometry.iterate_path_levels(self.placements):
            physvols = self._geometry.model.placements["physvol"][records]
            applies = is_inherited[physvols] | (ids == self.placements[rows])
            applies &= physvol_channels[physvols] != NO_CHANNEL
            channels[rows[applies]] = physvol_channels[physvols[applies]]
        return channels

    def iterate_hits(self, event: Event) -> Iterator[tuple[Array, SensorHits]]:
        """Yield chunks of the hits of `event`, each with the (N,) indices of their sensors."""
        for hits in iterate_sensor_hits(self._geometry, event, select_backend("cpu")):
            indices = self.placements.searchsorted(hits.placements)
            is_unknown = np.append(self.placements, -2)[indices] != hits.placements
            if not is_unknown.any():
                yield indices, hits
            elif len(event.hit_sensor) == len(event.hit):
                raise InputError(
                    f"the event has a hit in placement {hits.placements[is_unknown][0]}, which is "
                    f"not a sensor of {self._geometry.name}: give the geometry and the --sensor "
                    "options with which it was simulated"
                )
            else:  # the placements were found by tracing
                warn_user(
                    f"{is_unknown.sum():,} hit(s) of the event are omitted, because they are in no "
                    f"sensor of {self._geometry.name}: see --sensor"
                )
                yield indices[~is_unknown], SensorHits(*(column[~is_unknown] for column in hits))
