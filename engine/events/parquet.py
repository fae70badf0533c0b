"""Export of an event's hits as a Parquet table."""

from pathlib import Path
from typing import Any

import numpy as np

from ..core.optional_imports import require_extra
from .event import Event

PARQUET_FILE = "hit.parquet"
ROWS_PER_GROUP = 1 << 20


def import_pyarrow() -> Any:
    with require_extra("parquet", "Parquet needs pyarrow"):
        import pyarrow
        import pyarrow.parquet

    return pyarrow


def _create_table(event: Event, rows: slice) -> Any:
    pyarrow = import_pyarrow()
    columns = event.get_hit_columns(rows)
    table = pyarrow.table({name: np.ascontiguousarray(columns[name]) for name in columns})
    if event.get_paths is None or "sensor_index" not in columns:
        return table
    sensor_indices, codes = np.unique(columns["sensor_index"], return_inverse=True)
    paths = pyarrow.array([event.sensor_paths[i] for i in sensor_indices.tolist()], "string")
    path_column = pyarrow.DictionaryArray.from_arrays(codes.astype(np.int32), paths)
    return table.append_column("sensor_path", path_column)


def write_parquet(path: Path, event: Event) -> None:
    """Write one row per hit of `event` to `path`, with the columns listed in docs/formats.md."""
    schema = _create_table(event, slice(0)).schema
    with import_pyarrow().parquet.ParquetWriter(path, schema) as writer:
        for start in range(0, len(event.hit), ROWS_PER_GROUP):
            writer.write_table(_create_table(event, slice(start, start + ROWS_PER_GROUP)))
