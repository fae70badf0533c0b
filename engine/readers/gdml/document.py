"""The XML of one GDML file and of its external entities. Nothing is fetched from a network."""

import os
import re
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import quote, unquote, urlsplit

from lxml import etree

from ...core.errors import InputError
from ...geometry.builder import ModelBuilder
from ...geometry.model import SourceLocation
from ..source_files import SourceFiles

Element: TypeAlias = Any  # an lxml element
_ENTITY_PATH = re.compile(rb"(<!ENTITY\s+(?:%\s+)?\S+\s+SYSTEM\s+[\"'])([^\"']*)")
_SECTION = re.compile(rb"<(define|materials|solids|structure|setup)\b|&\w+;")
SKIPPED_ENTITY_ERRORS = ("ERR_INVALID_URI", "WAR_UNDECLARED_ENTITY", "IO_LOAD_ERROR")
MAX_ELEMENTS = 8_000_000  # a parsed element takes about 400 bytes
MAX_16_BIT_LINE = 65535
UNAVAILABLE_ENTITY = "unavailable_entity"  # tag of the element that replaces such an entity


class _EntityResolver(etree.Resolver):
    """Reads external entities from local files, and substitutes a placeholder for any other."""

    def __init__(self, sources: SourceFiles) -> None:
        self.sources = sources
        self.texts: dict[Path, bytes] = {}
        self.errors: dict[str, str] = {}  # by URL: why the entity is unavailable

    def resolve(self, url: str, _public_id: str, context: Any) -> Any:  # type: ignore[override]
        try:
            text = self._read_entity(url)
        except InputError as error:
            self.errors[url] = str(error)
            text = etree.tostring(etree.Element(UNAVAILABLE_ENTITY, url=quote(url)))
        return self.resolve_string(text, context, base_url=url)

    def _read_entity(self, url: str) -> bytes:
        parts = urlsplit(url)
        if parts.scheme not in ("", "file"):
            raise InputError(f"the entity {url} is not a local file, and nothing is fetched")
        path = Path(unquote(parts.path, errors="surrogateescape"))
        if path not in self.texts:
            self.texts[path] = self.sources.read(self.sources.register_file(path))
        return self.texts[path]


def _create_parser(entities: _EntityResolver, **options: Any) -> Any:
    parser: Any = etree.XMLParser(
        no_network=True, remove_comments=True, remove_pis=True, huge_tree=True, **options
    )
    parser.resolvers.add(entities)
    return parser


def get_line_number(element: Element) -> int:
    line: int = element.sourceline or 0
    if line < MAX_16_BIT_LINE:
        return line
    # Above 16 bits, libxml2 stores only the line on which the text after the tag ends.
    trailing_text: str = (element.text if len(element) or element.text else element.tail) or ""
    return line - trailing_text.count("\n")


def _quote_entity_paths(text: bytes) -> bytes:
    """Percent-encode entity paths: libxml2 requires URLs, which have no spaces or accents."""
    return _ENTITY_PATH.sub(lambda match: match[1] + quote(match[2], "/:%").encode(), text)


def _repair_ending(text: bytes, error: Any) -> bytes | None:
    """Return text to parse in recovery mode if the first `error` follows the whole geometry.

    Geant4 keeps what precedes an XML error, so it reads such a file.
    """
    if error.code == etree.ErrorTypes.ERR_DOCUMENT_END:
        return text
    head, closing_tag, tail = text.rpartition(b"</setup>")
    is_after_setup = closing_tag and (error.lineno or 0) > head.count(b"\n") + 1
    return head + closing_tag if is_after_setup and not _SECTION.search(tail) else None


def _get_signature(element: Element) -> tuple[object, ...]:
    """Return a key that identifies `element` in separate parses of the same entity."""
    return element.tag, element.sourceline, *element.values()


class Document:
    """The parsed XML of the file `path`, with the source file and line of each element."""

    def __init__(
        self, path: Path, text: bytes, sources: SourceFiles, builder: ModelBuilder
    ) -> None:
        self.path = path
        self.builder = builder
        self._label = sources.get_label(path)
        self._file_index = builder.add_file(self._label)
        if text.count(b"<") - text.count(b"</") > MAX_ELEMENTS:
            raise InputError(f"{self._label}: it exceeds the limit of {MAX_ELEMENTS:,} elements")
        entities = _EntityResolver(sources)
        self._entity_errors = entities.errors
        self.root = self._parse_text(_quote_entity_paths(text), entities)
        self.unavailable_entities: list[Element] = (
            list(self.root.iter(f"{{*}}{UNAVAILABLE_ENTITY}")) if entities.errors else []
        )
        if self.root.nsmap.get(None):
            for element in self.root.iter(etree.Element):
                element.tag = etree.QName(element).localname
        self._entity_file_indices = self._index_entity_elements(entities)

    def _index_entity_elements(self, entities: _EntityResolver) -> dict[tuple[object, ...], int]:
        """Return the file index of each element in an entity, by signature.

        libxml2 reports the line of such an element within its entity, but not the entity's file.
        """
        file_indices: dict[tuple[object, ...], int] = {}
        for path, text in entities.texts.items():
            file_index = self.builder.add_file(entities.sources.get_label(path))
            if not text:
                continue
            wrapper = f'<!DOCTYPE x [<!ENTITY x SYSTEM "{path.absolute().as_uri()}">]><x>&x;</x>'
            parser = _create_parser(entities, resolve_entities=True, recover=True)
            fragment = etree.fromstring(wrapper, parser)
            if fragment is not None:
                elements = fragment.iterdescendants(etree.Element)
                file_indices |= dict.fromkeys(map(_get_signature, elements), file_index)
        return file_indices

    def _parse_text(self, text: bytes, entities: _EntityResolver) -> Element:
        url = self.path.absolute().as_uri()
        parser = _create_parser(entities, resolve_entities=True)
        try:
            root = etree.fromstring(text, parser, base_url=url)
        except etree.XMLSyntaxError as error:
            error_url = urlsplit(error.filename or "")
            error_path = self.path
            if error_url.scheme == "file":
                error_path = Path(os.fsdecode(unquote(error_url.path)))
            location = f"{entities.sources.get_label(error_path)}:{error.lineno}"
            repaired = _repair_ending(text, error) if error_path.name == self.path.name else None
            if repaired is None:
                cause = next(iter(entities.errors.values()), f"not well-formed XML: {error.msg}")
                raise InputError(f"{location}: {cause}") from error
            self.builder.warn(f"{location}: text after the geometry is ignored, as in Geant4")
            parser = _create_parser(entities, resolve_entities=True, recover=True)
            root = etree.fromstring(repaired, parser, base_url=url)
        for log_entry in parser.error_log:  # for libxml2, a skipped entity is only a warning
            if log_entry.type_name in SKIPPED_ENTITY_ERRORS:
                raise InputError(f"{self._label}:{log_entry.line}: <!ENTITY>: {log_entry.message}")
        if root is None:
            raise InputError(f"{self._label}:1: not well-formed XML: it has no root element")
        return root

    def describe_entity(self, placeholder: Element) -> str:
        """Return where an unavailable entity is referenced, and why it is unavailable."""
        cause = self._entity_errors.get(unquote(placeholder.get("url", "")), "it is unavailable")
        return f"{self.describe_element(placeholder.getparent())}: <!ENTITY>: {cause}"

    def get_source(self, element: Element) -> SourceLocation:
        file_index = self._file_index
        if self._entity_file_indices:
            file_index = self._entity_file_indices.get(_get_signature(element), file_index)
        return file_index, get_line_number(element)

    def describe_element(self, element: Element) -> str:
        """Return the file, line and tag of `element`, with its name or its nearest ancestor's."""
        location = self.builder.description.format_source(self.get_source(element))
        for ancestor in (element, *element.iterancestors()):
            if name := ancestor.get("name"):
                named_tag = f'<{ancestor.tag} name="{name}">'
                if ancestor is element:
                    return f"{location}: {named_tag}"
                return f"{location}: <{element.tag}> in {named_tag}"
        return f"{location}: <{element.tag}>"
