"""Overrides as text, mappings and JSON files, and their conversion to "KEY=VALUE" assignments."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...core.errors import InputError
from ...readers.curves import format_table, is_table
from ...storage.input_files import read_json
from ...storage.versions import check_format_version

OverrideSource: TypeAlias = Mapping[str, Any] | str | PathLike[str]
OverridesLike: TypeAlias = OverrideSource | Sequence[OverrideSource]

FORMAT_VERSION = 1
SENSORS_KEY = "sensors"
ASSIGNMENTS_KEY = "overrides"  # of a list of "KEY=VALUE" texts, as results record them
ATTACHMENT_FIELDS = ("skin", "border")
NONE_VALUE = "none"
# The sections of a properties file, with the prefix that each adds to its names.
SECTION_PREFIXES = {"materials": "material:", "surfaces": "surface:", "constants": "constant:"}
OWNER_PREFIXES = ("material:", "surface:")
COMMENT_KEYS = ("comment", "$schema")
MAX_QUOTED_LENGTH = 80


def _is_glob_key(key: str) -> bool:
    return key == SENSORS_KEY or key.endswith(tuple(f".{name}" for name in ATTACHMENT_FIELDS))


class Override(NamedTuple):
    """One assignment. It is self-contained: a table from a file is part of `value`."""

    key: str  # NAME.PROPERTY, the name of a GDML constant, or SENSORS_KEY
    value: str
    source_paths: tuple[Path, ...] = ()

    def __str__(self) -> str:
        return f"{self.key}={self.value}"

    @property
    def constant_name(self) -> str | None:
        """The GDML constant that it assigns, if any."""
        is_constant = "." not in self.key and self.key != SENSORS_KEY
        return self.key.removeprefix(SECTION_PREFIXES["constants"]) if is_constant else None

    @property
    def is_cumulative(self) -> bool:
        """Whether it adds to the earlier assignments of its key, instead of replacing them."""
        return _is_glob_key(self.key)

    def format_message(self, cause: object) -> str:
        source = f"{self.source_paths[0].name}: " if self.source_paths else ""
        return f"{source}override {str(self)[:MAX_QUOTED_LENGTH]}: {cause}"


def _format_globs(value: Any) -> str:
    """Return globs, or pairs of globs, as text: "A;B" or "A,B;C,D"."""
    if value is None or isinstance(value, str):
        return NONE_VALUE if value is None else value.strip()
    if not isinstance(value, list | tuple):
        raise InputError(f"it must be a glob or a list of globs, got {value}")
    return ";".join(
        ",".join(map(str, item)) if isinstance(item, list | tuple) else str(item) for item in value
    )


def create_override(key: str, value: Any, json_path: Path | None = None) -> Override:
    """Return the assignment of `value`, in any form, that was read from `json_path` if set."""
    key = key.strip()
    paths = [json_path] if json_path else []
    try:
        if _is_glob_key(key):
            text = _format_globs(value)
            if key.endswith(".border") and "," not in text and text.count(";") == 1:
                text = text.replace(";", ",")  # one pair that is not nested in a list
        elif is_table(value) and "." in key:
            text, table_path = format_table(value, json_path.parent if json_path else Path())
            paths += [table_path.absolute()] if table_path else []
        elif isinstance(value, bool | np.bool_):
            text = str(int(value))
        else:
            text = NONE_VALUE if value is None else str(value).strip()
    except InputError as error:
        source = f"{json_path.name}: " if json_path else ""
        raise InputError(f"{source}override {key}: {error}") from error
    return Override(key, text, tuple(paths))


def _flatten_mapping(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        key = f"{prefix}{name}"
        if name in COMMENT_KEYS:
            continue
        needs_mapping = key in SECTION_PREFIXES or (prefix in OWNER_PREFIXES and "." not in key)
        if needs_mapping and not isinstance(value, Mapping):
            raise InputError(f"overrides: '{name}' must map names to values, got {value!r:.80}")
        if key in SECTION_PREFIXES:
            yield from _flatten_mapping(value, SECTION_PREFIXES[key])
        elif key == ASSIGNMENTS_KEY and isinstance(value, list):
            yield from (str(text).partition("=")[::2] for text in value)
        elif isinstance(value, Mapping) and (prefix or "." not in key):
            items = value.items()
            yield from ((f"{key}.{k}", item) for k, item in items if k not in COMMENT_KEYS)
        else:
            yield key, value


def _read_source(source: OverrideSource) -> Iterator[Override]:
    if isinstance(source, str) and "=" in source and not source.lower().endswith(".json"):
        key, _, text = source.partition("=")
        yield create_override(key, text)
    elif isinstance(source, Mapping):
        yield from (create_override(key, value) for key, value in _flatten_mapping(source))
    else:
        path = Path(source).expanduser().absolute()
        if not path.exists():
            raise InputError(f"{source}: no such properties file, and not NAME.PROPERTY=VALUE")
        fields = read_json(path)
        check_format_version(path, "properties", fields.pop("version", 1), FORMAT_VERSION)
        yield from (create_override(key, value, path) for key, value in _flatten_mapping(fields))


def read_overrides(overrides: OverridesLike) -> list[Override]:
    """Return the assignments in `overrides`, in order. Files are read, but no name is checked."""
    sources = [overrides] if isinstance(overrides, Mapping | str | PathLike) else overrides
    return [override for source in sources for override in _read_source(source)]
