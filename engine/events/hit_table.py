"""The named columns of an event's hits."""

from ..core.arrays import Array

# The index of each column among a hit's 16 words.
FLOAT_COLUMNS = {
    "x": 0, "y": 1, "z": 2, "time": 3,
    "dx": 4, "dy": 5, "dz": 6,
    "px": 8, "py": 9, "pz": 10, "wavelength": 11,
}  # fmt: skip
FLAG_MASK_WORD = 15


def get_record_columns(records: Array) -> dict[str, Array]:
    """Return the fields of `hit_sensor` or `merged_hit` as columns."""
    names = records.dtype.names or ()
    return {"sensor_index" if name == "index" else name: records[name] for name in names}


def get_hit_columns(hits: Array, sensors: Array, times: Array) -> dict[str, Array]:
    """Return the columns of equally many rows of `hit`, `hit_sensor` and `hit_time`."""
    words = hits.astype("f4", copy=False).reshape(-1, 16)
    columns = get_record_columns(sensors)
    columns |= {name: words[:, index] for name, index in FLOAT_COLUMNS.items()}
    columns |= {"time": times, "flag_mask": words.view("u4")[:, FLAG_MASK_WORD]}
    if "sensor_index" in columns:
        columns["sensor_index"] = columns.pop("sensor_index")  # as the last column
    return columns
