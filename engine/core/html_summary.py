"""The short tables with which notebooks display results."""

import html
from collections.abc import Sequence

MAX_ROWS = 15
MAX_CELL_LENGTH = 300  # characters


def _format_value(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_format_value, value))
    if isinstance(value, float):
        return f"{value:.6g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _format_row(cells: Sequence[object], tag: str) -> str:
    texts = [_format_value(cell) for cell in cells]
    texts = [
        text if len(text) <= MAX_CELL_LENGTH else f"{text[:MAX_CELL_LENGTH]}…" for text in texts
    ]
    cells = [f'<{tag} style="text-align:left">{html.escape(text)}</{tag}>' for text in texts]
    return f"<tr>{''.join(cells)}</tr>"


def format_html_summary(
    title: str, rows: Sequence[Sequence[object]], columns: Sequence[str] = ()
) -> str:
    """Return a table of the first MAX_ROWS `rows`, in which every value is literal text."""
    lines = [_format_row(columns, "th")] if columns and rows else []
    lines += [_format_row(row, "td") for row in rows[:MAX_ROWS]]
    footer = f"and {len(rows) - MAX_ROWS:,} more rows" if len(rows) > MAX_ROWS else ""
    # The classes prevent MathJax from typesetting names that contain dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><b>{html.escape(title)}</b>'
        f"<table>{''.join(lines)}</table>{footer}</div>"
    )
