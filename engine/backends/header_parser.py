"""A parser for the subset of C++ that the records.h headers use. It rejects everything else.

The subset is `#pragma once`, `#include "path"`, `//` comments, unscoped enums with optional decimal
values, and structs with one `[const] Type[*] name[length]...;` declaration for each field.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_COMMENT = re.compile(r"//.*")
_INTEGER = r"(?:0|[1-9]\d*)"  # a leading zero would be octal
_NAME = r"[A-Za-z_]\w*"
_TOP_LEVEL = re.compile(
    rf"""\#pragma\ once$
    | \#include\ "(?P<include>[^"]+)"
    | enum\s+{_NAME}\s*\{{(?P<enumerators>[^{{}}]*)\}};
    | struct\s+(?:alignas\((?P<alignment>{_INTEGER})\)\s+)?(?P<struct>{_NAME})\s*
      \{{(?P<fields>[^{{}}]*)\}};
    """,
    re.VERBOSE | re.MULTILINE,
)
_ENUMERATOR = re.compile(rf"(?P<name>{_NAME})(?:\s*=\s*(?P<value>-?{_INTEGER}))?\s*(?:,|\Z)")
_FIELD = re.compile(
    rf"(?:const\s+)?(?P<type>{_NAME})(?P<pointer>\*?)\s+(?P<name>{_NAME})"
    rf"(?P<lengths>(?:\[(?:{_INTEGER}|{_NAME})\])*);"
)
_WHITESPACE = re.compile(r"\s*")


class HeaderError(Exception):
    """A header is outside the supported subset of C++. This is a bug, not a user error."""


@dataclass(frozen=True)
class FieldDeclaration:
    name: str
    type_name: str  # for a pointer, of its elements
    is_pointer: bool
    lengths: tuple[str, ...]  # of each array dimension: an integer literal or an enumerator


@dataclass(frozen=True)
class StructDeclaration:
    name: str
    alignment: int  # in bytes, from `alignas`; 1 if there is none
    fields: tuple[FieldDeclaration, ...]


@dataclass
class Header:
    includes: list[str] = field(default_factory=list)
    constants: dict[str, int] = field(default_factory=dict)
    structs: list[StructDeclaration] = field(default_factory=list)


class _Parser:
    def __init__(self, text: str, path: str) -> None:
        self._text = _COMMENT.sub("", text)
        self._path = path

    def parse(self) -> Header:
        header = Header()
        for match in self._match_all(_TOP_LEVEL, 0, len(self._text)):
            if match["include"]:
                header.includes.append(match["include"])
            elif match["struct"]:
                fields = tuple(self._parse_fields(*match.span("fields")))
                alignment = int(match["alignment"] or 1)
                header.structs.append(StructDeclaration(match["struct"], alignment, fields))
            elif match["enumerators"]:
                header.constants.update(self._parse_enumerators(*match.span("enumerators")))
        return header

    def _parse_fields(self, start: int, end: int) -> Iterator[FieldDeclaration]:
        for match in self._match_all(_FIELD, start, end):
            lengths = tuple(re.findall(r"\w+", match["lengths"]))
            yield FieldDeclaration(match["name"], match["type"], bool(match["pointer"]), lengths)

    def _parse_enumerators(self, start: int, end: int) -> Iterator[tuple[str, int]]:
        value = -1
        for match in self._match_all(_ENUMERATOR, start, end):
            value = int(match["value"]) if match["value"] else value + 1
            yield match["name"], value

    def _match_all(self, pattern: re.Pattern[str], start: int, end: int) -> Iterator[re.Match[str]]:
        """Yield consecutive matches, which must cover text[start:end] apart from whitespace."""
        position = self._skip_whitespace(start)
        while position < end:
            match = pattern.match(self._text, position, end)
            if match is None:
                line_number = self._text.count("\n", 0, position) + 1
                line = self._text[position:end].partition("\n")[0].strip()
                raise HeaderError(f"{self._path}:{line_number}: unsupported syntax: '{line}'")
            yield match
            position = self._skip_whitespace(match.end())

    def _skip_whitespace(self, position: int) -> int:
        match = _WHITESPACE.match(self._text, position)
        return match.end() if match else position


def parse_header(text: str, path: str) -> Header:
    """Return the declarations in `text`, or raise HeaderError with `path` and the line number."""
    return _Parser(text, path).parse()
