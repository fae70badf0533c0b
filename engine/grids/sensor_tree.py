"""The placement id and copy number of every sensor, in a table as small as the volume hierarchy.

Each volume that has sensors owns a range of positions, one for each sensor in depth-first order. A
row covers the positions from its `start` to the next row's: the volume itself, or one daughter. The
last row refers to the world, and its `start` ends the world's range.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.arrays import Array

SENSOR_TREE_DTYPE = np.dtype(
    [
        ("start", "i8"),
        ("daughter_start", "i8"),  # the first position of the daughter's volume, or IS_SENSOR
        ("id_offset", "i8"),
        ("copy", "i4"),
        ("is_repeated", "i4"),  # whether the mother has several placements of this daughter
    ]
)
SENSOR_IDENTITY_DTYPE = np.dtype([("placement", "i8"), ("copy", "i4")])
IS_SENSOR = -1
SENSORS_PER_BATCH = 1 << 16  # keeps the temporary arrays in a core's cache


def _count_sensors(tree: Array) -> int:
    return int(tree["start"][-1] - tree["daughter_start"][-1])


def get_sensor_count(arrays: Mapping[str, Any]) -> int:
    """Return the number of sensors in the `arrays` of a light map."""
    if "sensor_tree" in arrays:
        return _count_sensors(arrays["sensor_tree"][-1:])
    return len(arrays["sensors"])


def create_sensor_table(tree: Array) -> Array:
    """Return the SENSOR_IDENTITY_DTYPE row of each sensor index.

    The copy number is that of the innermost repeated placement, or else that of the sensor.
    """
    starts, daughter_starts, id_offsets, copies, is_repeated = (
        np.ascontiguousarray(tree[name]) for name in SENSOR_TREE_DTYPE.names or ()
    )
    table = np.zeros(_count_sensors(tree), SENSOR_IDENTITY_DTYPE)
    for first in range(0, len(table), SENSORS_PER_BATCH):
        batch = table[first : first + SENSORS_PER_BATCH]
        positions = daughter_starts[-1] + np.arange(first, first + len(batch))
        has_repeated = np.zeros(len(batch), bool)
        for _ in range(len(tree)):  # a bound on the depth, even if a stored tree has a cycle
            rows = starts.searchsorted(positions, "right") - 1
            descends = daughter_starts[rows] != IS_SENSOR
            if not descends.any():
                break
            positions += (daughter_starts[rows] - starts[rows]) * descends
            batch["placement"] += id_offsets[rows]
            is_row_repeated = is_repeated[rows] != 0
            takes_copy = descends & (is_row_repeated | ~has_repeated)
            np.copyto(batch["copy"], copies[rows], where=takes_copy)
            has_repeated |= is_row_repeated
    return table
