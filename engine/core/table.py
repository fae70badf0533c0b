"""A table of results with named columns."""

import csv
import io
import math
from dataclasses import dataclass
from typing import Any

from .arrays import Array
from .optional_imports import require_extra

FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def _escape_formula(cell: Any) -> Any:
    """Return `cell`, with a leading apostrophe if a spreadsheet would evaluate it."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_PREFIXES) else cell


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length. `table[name]` is a column, and `len(table)` the number of rows.

    Attributes:
        columns: The (N,) arrays, by name. A missing number is NaN, and a missing string is None.
    """

    columns: dict[str, Array]

    def __repr__(self) -> str:
        return f"<Table: {len(self):,} rows of {', '.join(self.columns)}>"

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def select_rows(self, rows: Array | slice) -> "Table":
        """Return the table of `rows`: a slice, (M,) row indices, or an (N,) boolean mask."""
        return Table({name: column[rows] for name, column in self.columns.items()})

    def to_rows(self) -> list[dict[str, Any]]:
        """Return a dictionary of Python values for each row, with None in place of NaN."""
        columns = [
            [None if isinstance(cell, float) and math.isnan(cell) else cell for cell in cells]
            for cells in (column.tolist() for column in self.columns.values())
        ]
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*columns, strict=True)]

    def to_csv(self) -> str:
        """Return the table as CSV text, with a header row. A missing value is an empty field."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(map(_escape_formula, self.columns))
        writer.writerows(map(_escape_formula, row.values()) for row in self.to_rows())
        return text.getvalue()

    def to_pandas(self) -> Any:
        """Return the table as a `pandas.DataFrame`."""
        with require_extra("analysis", "to_pandas needs pandas"):
            import pandas

        return pandas.DataFrame(self.columns)
