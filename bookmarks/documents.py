"""Encoding and parsing of the versioned JSON in bookmark files and PNG metadata."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from json.encoder import encode_basestring
from typing import Any, TypeAlias, TypeVar

import msgspec

from ..engine import InputError
from ..engine.core.user_warnings import warn_user
from ..engine.rendering.grid_reference import InMemoryGrid
from ..engine.storage.versions import FormatVersionError, check_format_version

T = TypeVar("T")
Json: TypeAlias = dict[str, Any]

MAX_LISTED_FIELDS = 5  # in the warning about unknown fields
LITERALS = {None: "null", False: "false", True: "true"}  # json.dumps is slow for one scalar


def _encode_custom_type(value: Any) -> Any:
    return value.name if isinstance(value, InMemoryGrid) else value.item()


def to_json_value(value: object) -> Any:
    """Convert dataclasses, tuples, bytes and NumPy scalars to JSON types, recursively."""
    return json.loads(json.dumps(msgspec.to_builtins(value, enc_hook=_encode_custom_type)))


def format_json(value: Any, indent: str = "") -> str:
    """Return `value` as JSON with one field per line, and each list of scalars on one line."""
    # A file name that is not UTF-8 decodes to lone surrogates, which must be escaped.
    return _format_value(value, indent).encode(errors="backslashreplace").decode()


def _format_value(value: Any, indent: str = "") -> str:
    if isinstance(value, str):
        return encode_basestring(value)
    inner_indent = indent + "  "
    if isinstance(value, dict) and value:
        lines = [
            f"{inner_indent}{encode_basestring(key)}: {_format_value(item, inner_indent)}"
            for key, item in value.items()
        ]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        lines = [inner_indent + _format_value(item, inner_indent) for item in value]
        return "[\n" + ",\n".join(lines) + f"\n{indent}]"
    if isinstance(value, list):
        return f"[{', '.join(map(_format_value, value))}]"
    if value in (math.inf, -math.inf):
        return "1e999" if value > 0 else "-1e999"  # JSON has no literal for infinity
    if value is None or isinstance(value, bool):
        return LITERALS[value]
    return repr(value) if value == value else "NaN"


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> Json:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"duplicate key '{key}'")
    return fields


def _find_unknown_fields(actual: Any, known: Any, json_path: str) -> Iterator[str]:
    """Yield the JSON path of each key in `actual` that is not in `known`."""
    if isinstance(actual, dict) and isinstance(known, dict):
        for key, value in actual.items():
            if key not in known:
                yield f"{json_path}.{key}"
            elif value and isinstance(value, dict | list):
                yield from _find_unknown_fields(value, known[key], f"{json_path}.{key}")
    elif isinstance(actual, list) and isinstance(known, list | tuple):
        for index, (item, known_item) in enumerate(zip(actual, known, strict=False)):
            yield from _find_unknown_fields(item, known_item, f"{json_path}[{index}]")


def parse_document(
    text: bytes | str, schema: type[T], header: Json, source: object
) -> tuple[Json, T]:
    """Parse and validate a JSON document, and warn about fields that `schema` lacks.

    Args:
        text: The JSON text.
        schema: Dataclass to convert the document to.
        header: The expected "format", and the latest supported "version".
        source: Name of the document in messages.

    Returns:
        The document as parsed, and as an instance of `schema`.
    """
    try:
        document = json.loads(text, object_pairs_hook=_reject_duplicate_keys)
        if not isinstance(document, dict) or document.get("format") != header["format"]:
            raise ValueError(f'"format" is not "{header["format"]}"')
        check_format_version(source, header["format"], document.get("version"), header["version"])
        content = msgspec.convert(document, schema)
    except FormatVersionError:
        raise
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{source}: damaged, or not a rayloupe file: {error}") from error

    unknown = list(_find_unknown_fields(document, header | msgspec.to_builtins(content), "$"))
    if unknown:
        listing = ", ".join(unknown[:MAX_LISTED_FIELDS])
        if len(unknown) > MAX_LISTED_FIELDS:
            listing += f" and {len(unknown) - MAX_LISTED_FIELDS} more"
        warn_user(f"{source}: unknown fields are preserved but unused: {listing}")
    return document, content
