"""The Scan class: the table of a scan's points, and its plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.table import Table
from ...storage.plot_files import create_figure, save_figure
from ...storage.table_files import save_table

FORMAT_VERSION = 1
MAX_LABEL_LENGTH = 30
LOGARITHMIC_RATIO = 50  # of the largest value to the smallest, above which an axis is logarithmic


def format_label(value: float | str) -> str:
    return value[:MAX_LABEL_LENGTH] if isinstance(value, str) else f"{value:.6g}"


def get_short_name(key: str) -> str:
    """Return the property in the key of a parameter, without its material or surface."""
    return key.rpartition(".")[2]


def _has_text(values: Sequence[float | str]) -> bool:
    return any(isinstance(value, str) for value in values)


def create_column(labels: Sequence[float | str]) -> Array:
    return np.array(labels, object if _has_text(labels) else float)


class Series(NamedTuple):
    """The points that differ only in the parameter on the horizontal axis, sorted along it."""

    label: str
    x: Array
    detected_fraction: Array
    error: Array


class PlotData(NamedTuple):
    axis_label: str
    tick_labels: list[str]  # of x = 0, 1, ... if the values are not numbers; otherwise empty
    is_logarithmic: bool
    series: list[Series]


@dataclass(frozen=True, eq=False, repr=False)
class Scan(Table):
    """The result of `scan`: a `Table` with a row for each point.

    Attributes:
        columns: `value`, or with several parameters, one column named after each; then
            `detected_fraction`, its standard `error`, and the counts `detected`, `photons` and
            `generated`. `photons` includes those that wavelength shifters add.
        summary: What `scan --json` prints: `parameters`, `rows`, `seed`, `overrides` and others.
    """

    summary: dict[str, Any]

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The `value` (a list, for several parameters), results and `fates` of each point."""
        return list(self.summary["rows"])

    def save(self, output: str | PathLike[str]) -> None:
        """Write the table.

        Args:
            output: The path of a .csv, .json or .root file.
        """
        save_table(Path(output).expanduser(), self, "scan", self.summary)

    def get_plot_data(self) -> PlotData:
        """Return the curves of `plot`, against the numeric parameter with the most values."""
        keys = self.summary["parameters"]
        columns = [column.tolist() for column in self.columns.values()][: len(keys)]
        ranks = [(len(set(c)) > 1, not _has_text(c), len(set(c))) for c in columns]
        axis = ranks.index(max(ranks))
        values = columns[axis]
        ticks = list(dict.fromkeys(values)) if _has_text(values) else []
        x = np.array(list(map(ticks.index, values)) if ticks else values, float)
        other_axes = [] if self.summary["paired"] else sorted(set(range(len(keys))) - {axis})
        rows_by_values: dict[tuple[Any, ...], list[int]] = {}
        for row in np.argsort(x, kind="stable").tolist():
            rows_by_values.setdefault(tuple(columns[i][row] for i in other_axes), []).append(row)
        names = list(map(get_short_name, keys))
        names = names if len(set(names)) == len(keys) else keys
        series = [
            Series(
                ", ".join(f"{names[i]}={format_label(columns[i][rows[0]])}" for i in other_axes),
                x[rows],
                self["detected_fraction"][rows],
                self["error"][rows],
            )
            for rows in rows_by_values.values()
        ]
        is_logarithmic = bool(0 < LOGARITHMIC_RATIO * x.min() < x.max())
        unit = self.summary["units"][axis]
        axis_label = f"{keys[axis]}, {unit}" if unit else keys[axis]
        return PlotData(axis_label, list(map(format_label, ticks)), is_logarithmic, series)

    def plot(self, output: str | PathLike[str] | None = None) -> Any:
        """Plot the detected fraction, with its errors.

        Args:
            output: The path of a .png, .pdf or .svg file to write, if any.

        Returns:
            The Matplotlib figure.
        """
        figure = create_figure()
        data = self.get_plot_data()
        axes = figure.subplots()
        line_style = "none" if data.tick_labels else "-"
        for label, x, y, error in data.series:
            axes.errorbar(x, y, error, marker="o", linestyle=line_style, capsize=3, label=label)
        if data.tick_labels:
            axes.set_xticks(range(len(data.tick_labels)), data.tick_labels, parse_math=False)
        if data.is_logarithmic:
            axes.set_xscale("log")
        axes.set_xlabel(data.axis_label, parse_math=False)
        axes.set_ylabel("detected fraction")
        axes.grid(alpha=0.3)
        for text in axes.legend().get_texts() if len(data.series) > 1 else ():
            text.set_parse_math(False)
        if output is not None:
            save_figure(figure, Path(output).expanduser())
        return figure
