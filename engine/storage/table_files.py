"""A Table as a CSV, JSON or ROOT file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.table import Table
from .files import write_atomically
from .root_files import ROOT_SUFFIX, check_root_output, is_root_path, open_root_writer

TABLE_SUFFIXES = (".csv", ".json", ROOT_SUFFIX)


def check_table_output(path: Path) -> None:
    """Raise, before any work starts, if `save_table` could not write `path`."""
    if path.suffix.lower() not in TABLE_SUFFIXES or path.is_dir():
        raise InputError(f"{path}: a table's file must end in one of {', '.join(TABLE_SUFFIXES)}")
    if not path.absolute().parent.is_dir():
        raise InputError(f"{path}: no such directory")
    if is_root_path(path):
        check_root_output(path, overwrite=True)


def save_table(
    path: Path, table: Table, name: str, summary: Mapping[str, Any] | None = None
) -> None:
    """Write `table` in the format of the suffix of `path`.

    A ROOT file has a TTree called `name`, and `summary`. A JSON file has `summary`, or by default
    the rows under the key `name`.
    """
    check_table_output(path)
    if is_root_path(path):
        with open_root_writer(path, summary or {}) as writer:
            writer.write_tree(name, [table.columns])
        return
    if path.suffix.lower() == ".json":
        text = json.dumps(summary or {name: table.to_rows()}, indent=1) + "\n"
    else:
        text = table.to_csv()
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, "utf-8", "backslashreplace")
