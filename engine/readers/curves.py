"""Tables of a value by photon energy or wavelength, from text, JSON values or CSV files.

Every form is first converted to text such as "400*nm:0.9;500*nm:0.95", which needs no file.
"""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ..core.arrays import Array
from ..core.constants import EV_PER_MEV, HC
from ..core.errors import InputError
from .quantities import (
    ANGLES,
    ENERGIES,
    LENGTHS,
    TIMES,
    Dimension,
    has_unit,
    normalize_expression,
    parse_quantity,
)

FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
MAX_FILE_BYTES = 1 << 22
PHOTON_RANGE_EV = (0.01, 1000.0)
# Photon energies and wavelengths without a unit are identified by these disjoint ranges.
IMPLICIT_UNIT_RANGES = {"nm": (60.0, 2500.0), "eV": (1.0, 50.0), "MeV": (1e-7, 5e-5)}
_HEADER_UNITS = {*LENGTHS, *ENERGIES, *TIMES, *ANGLES, "%"}
_CASELESS_UNITS = {unit.lower(): unit for unit in ("nm", "um", "mm", "cm", "m", "eV")}
_ARBITRARY_UNIT = re.compile(r"a\.? ?u\.?|arb.*|rel.*|norm.*|counts?|fraction|-|1", re.IGNORECASE)
_DATA_CELL = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d[^A-Za-z]*(e[-+]?\d+)?\s*\*?\s*\S{0,3}", re.I)

Cells = list[tuple[str, str]]


class TableText(NamedTuple):
    text: str
    path: Path | None  # the file that the table was read from


@dataclass(frozen=True, eq=False)
class Curve:
    rows: Array  # (N, 2) of ascending photon energy (MeV) and value
    is_by_wavelength: bool
    path: Path | None


class _TableFields(msgspec.Struct, forbid_unknown_fields=True):
    """A table as a JSON object: `values` by `energy` (eV) or `wavelength` (nm), or a `file`."""

    energy: list[float | str] | None = None
    wavelength: list[float | str] | None = None
    values: list[float | str] | None = None
    file: str | None = None
    column: str | None = None
    unit: str = ""  # of the values


def is_table(value: Any) -> bool:
    """Return whether `value` has one of the forms that `format_table` accepts."""
    if isinstance(value, str):
        return ":" in value or value.strip().lower().endswith(FILE_SUFFIXES)
    return isinstance(value, Mapping | PathLike | list | tuple) or np.ndim(value) > 0


def _append_unit(cell: object, unit: str) -> str:
    text = str(cell)
    return normalize_expression(text if has_unit(text) or "%" in text else f"{text} {unit}")


def _find_unit(heading: str) -> str:
    """Return the unit in a heading such as "length [cm]", "length (cm)" or "length_cm"."""
    heading = heading.replace("\N{MICRO SIGN}", "u").replace("\N{GREEK SMALL LETTER MU}", "u")
    if brackets := re.search(r"[(\[]\s*(.*?)\s*[)\]]$", heading):
        unit = _CASELESS_UNITS.get(brackets[1].lower(), brackets[1])
        return "" if _ARBITRARY_UNIT.fullmatch(unit) else unit
    last_word = re.split(r"[\s_/]+|(?=%)", heading)[-1]
    last_word = _CASELESS_UNITS.get(last_word.lower(), last_word)
    if last_word in _HEADER_UNITS:
        return last_word
    if re.match("wave|lambda", heading, re.IGNORECASE):
        return "nm"
    return "eV" if "energy" in heading.lower() else ""


def _split_lines(lines: list[str]) -> list[list[str]]:
    """Return the cells of each line, with decimal points. The data rows determine the delimiter."""
    data = "\n".join(line for line in lines if re.match(r'[\s",;]*[.,]?\d', line))
    delimiter = next((symbol for symbol in ";\t," if symbol in data), None)
    if delimiter is None:
        return [re.split(r"(?<![#\s])\s+(?![\s(\[])", line.strip()) for line in lines]
    rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter)]
    if delimiter == "," or "." in data:
        return rows
    return [[cell.replace(",", ".") for cell in row] for row in rows]


def _is_number(cell: str) -> bool:
    return bool(_DATA_CELL.fullmatch(cell))


def _find_header_and_data(rows: list[list[str]]) -> tuple[list[str], dict[int, list[str]]]:
    """Return the headings, and the rows of numbers by line number. Titles are skipped."""
    first_column = min((row.index(cell) for row in rows for cell in row if cell), default=0)
    lines = {number: row[first_column:] for number, row in enumerate(rows, 1) if any(row)}
    data = {number: row for number, row in lines.items() if _is_number(row[0])}
    if not data:
        raise InputError("the file has no row of numbers in UTF-8 text")
    first_line = min(data)
    titles = {n: row for n, row in lines.items() if n < first_line and any(row[1:])}
    header = titles[max(titles)] if titles else []
    for number, row in lines.items():
        is_in_data = number > first_line and number not in data and row != header
        has_values = row is header and all(map(_is_number, filter(None, row[1:])))
        if (is_in_data or has_values) and not row[0].startswith("#"):
            raise InputError(f"line {number} must start with a number, got '{row[0][:40]}'")
    return [heading.lstrip("# ") for heading in header], data


def _select_column(headings: list[str], rows: list[list[str]], column: str | None) -> int:
    indices = {index for row in rows for index in range(1, len(row)) if _is_number(row[index])}
    if column is None and len(indices) == 1:
        return indices.pop()
    names = [re.sub(r"\s*[(\[].*", "", heading) for heading in headings]
    if column not in names[1:]:
        raise InputError(
            f'a table needs two columns of numbers, or {{"file": ..., "column": NAME}} to select '
            f"the values; got {len(indices) + 1}, column={column} and the headings {headings}"
        )
    return names.index(column, 1)


def _read_csv(path: Path, column: str | None, unit: str) -> Cells:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"the file exceeds the limit of {MAX_FILE_BYTES >> 20} MiB")
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    headings, data = _find_header_and_data(_split_lines(lines))
    index = _select_column(headings, list(data.values()), column)
    headings += [""] * (index + 1)
    key_unit, value_unit = _find_unit(headings[0]), unit or _find_unit(headings[index])
    cells = []
    for number, row in data.items():
        cell = row[index] if index < len(row) else ""
        if not _is_number(cell):
            raise InputError(f"line {number} needs a number in column {index + 1}, got '{cell}'")
        cells.append((_append_unit(row[0], key_unit), _append_unit(cell, value_unit)))
    return cells


def _zip_columns(fields: _TableFields) -> Cells:
    keys, unit = (fields.energy, "eV") if fields.wavelength is None else (fields.wavelength, "nm")
    if not (keys and fields.values) or (fields.energy and fields.wavelength):
        raise InputError("a table needs `file`, or `values` with either `energy` or `wavelength`")
    if len(keys) != len(fields.values):
        raise InputError(f"the columns have different lengths: {len(keys)}, {len(fields.values)}")
    return [
        (_append_unit(key, unit), _append_unit(value, fields.unit))
        for key, value in zip(keys, fields.values, strict=True)
    ]


def _split_rows(rows: Any) -> Cells:
    if isinstance(rows, str):
        rows = [row.split(":") for row in re.split("[;,]", rows) if row.strip()]
    if not len(rows) or any(np.shape(row) != (2,) for row in rows):
        raise InputError("each row of a table needs a key and a value, as in 400nm:0.9;500nm:0.95")
    return [(_append_unit(key, ""), _append_unit(value, "")) for key, value in rows]


def format_table(value: Any, directory: Path) -> TableText:
    """Return a table in any form as text. A relative file name starts from `directory`."""
    if isinstance(value, PathLike) or (
        isinstance(value, str) and value.strip().lower().endswith(FILE_SUFFIXES)
    ):
        value = {"file": str(value).strip()}
    path = None
    try:
        if isinstance(value, Mapping):
            items = {name: np.asarray(item).tolist() for name, item in value.items()}
            items |= {"file": str(value["file"])} if "file" in value else {}
            fields = msgspec.convert(items, _TableFields)
            path = directory / Path(fields.file).expanduser() if fields.file else None
            cells = _read_csv(path, fields.column, fields.unit) if path else _zip_columns(fields)
        else:
            cells = _split_rows(value)
        for cell in (cell for row in cells for cell in row if re.search("[:;,]", cell)):
            raise InputError(f"'{cell[:40]}' is not a number, or its comma is ambiguous")
    except (ValueError, OSError, csv.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: {cause}" if path else str(cause)) from error
    return TableText(";".join(f"{key}:{value}" for key, value in cells), path)


def _add_implicit_unit(keys: list[str]) -> list[str]:
    if any(map(has_unit, keys)):
        return keys
    numbers = list(map(parse_quantity, keys))
    for unit, (low, high) in IMPLICIT_UNIT_RANGES.items():
        if low <= min(numbers) and max(numbers) <= high:
            return [f"{key}*{unit}" for key in keys]
    raise InputError(
        f"the first column, from {min(numbers):g} to {max(numbers):g}, needs a unit: nm or eV"
    )


def _parse_photon_energy(key: str, is_wavelength: bool) -> float:
    number = parse_quantity(key, LENGTHS if is_wavelength else ENERGIES)
    energy = HC / (number * EV_PER_MEV) if is_wavelength and number else number
    low, high = PHOTON_RANGE_EV
    if not low <= energy * EV_PER_MEV <= high:
        raise InputError(f"'{key}' is outside the photon energies from {low:g} to {high:g} eV")
    return energy


def parse_rows(text: str, key_unit: str, dimension: Dimension | None = None) -> Array:
    """Return the sorted (N, 2) rows of the table `text`, in mm, ns, MeV and radians.

    A key without a unit is in `key_unit`. The values must have `dimension`.
    """
    rows = [
        (parse_quantity(_append_unit(key, key_unit)), parse_quantity(value, dimension))
        for key, value in _split_rows(text)
    ]
    return np.array(sorted(rows, key=lambda row: row[0]))


def read_curve(value: Any, directory: Path, dimension: Dimension | None = None) -> Curve:
    """Return a table by photon energy or wavelength. The values must have `dimension`.

    `value` is the path of a CSV file, text such as "400nm:0.9;500nm:0.95", a sequence of rows, or
    a mapping with the fields of `_TableFields`.
    """
    text, path = format_table(value, directory)
    keys, values = zip(*_split_rows(text), strict=True)
    key_expressions = _add_implicit_unit(list(keys))
    is_by_wavelength = any(has_unit(key, LENGTHS) for key in key_expressions)
    rows = np.array(
        [
            (_parse_photon_energy(key, is_by_wavelength), parse_quantity(cell, dimension))
            for key, cell in zip(key_expressions, values, strict=True)
        ]
    )
    if rows[0, 0] > rows[-1, 0]:  # so that the two rows of a step keep their sides
        rows = rows[::-1]
    return Curve(rows[np.argsort(rows[:, 0], kind="stable")], is_by_wavelength, path)
