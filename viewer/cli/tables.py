"""Printing of tables on the terminal."""

from typing import Any

from ...engine.core.table import Table
from .output import escape_control_characters

MAX_PRINTED_LOSSES = 12


def _format_cell(value: Any) -> str:
    if value is None:
        return "-"
    return f"{value:.6g}" if isinstance(value, float) else escape_control_characters(str(value))


def print_table(table: Table) -> None:
    """Print aligned columns under their names: text on the left, and numbers on the right."""
    rows = table.to_rows()
    columns = []
    for name, column in table.columns.items():
        cells = [_format_cell(name), *(_format_cell(row[name]) for row in rows)]
        width = max(map(len, cells))
        justify = str.ljust if column.dtype.kind in "OU" else str.rjust
        columns.append([justify(cell, width) for cell in cells])
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())


def print_largest_losses(losses: Table) -> None:
    print_table(losses.select_rows(slice(MAX_PRINTED_LOSSES)))
    if remainder := losses["count"][MAX_PRINTED_LOSSES:].sum():
        print(f"The other {remainder:,} photons are in smaller rows: see `rayloupe losses`.")
