"""The reader of a complete GDML geometry: the main file and the files that it includes."""

import os
from pathlib import Path
from typing import NamedTuple

from ...core.errors import InputError
from ...core.suggestions import suggest_name
from ...geometry.builder import ModelBuilder
from ...geometry.model import Model
from ..base import Reader, ReadOptions
from ..source_files import ABSENT, SourceFiles, compute_file_digest
from .assemblies import Assembly, Placeable
from .colours import Colour, parse_colour, read_named_styles, read_volume_colour
from .constants import find_constants, is_referenced, replace_constants
from .defines import read_defines
from .document import UNAVAILABLE_ENTITY, Document, Element
from .material_references import has_undefined_material_data
from .materials import MaterialReader
from .schema import check_schema
from .scope import Scope
from .solids import SolidReader
from .structure import StructureReader

MAX_INCLUDE_DEPTH = 32
DEFAULT_SETUP = "Default"


class _ParsedFile(NamedTuple):
    scope: Scope
    worlds: dict[str, Element]  # the <world> element of each <setup>, by the setup's name

    def get_world_reference(self, setup: str | None) -> Element:
        """Return the <world> of `setup`, or for None, that of the only or the default setup."""
        root = self.scope.document.root
        if not self.worlds:
            raise self.scope.create_error(root, "it has no <setup> with a <world>")
        name = setup or (next(iter(self.worlds)) if len(self.worlds) == 1 else DEFAULT_SETUP)
        if name not in self.worlds:
            choices = ", ".join(self.worlds)
            raise self.scope.create_error(
                root, f"no <setup> is named '{name}': choose from {choices} with --setup"
            )
        return self.worlds[name]


def _get_real_path(path: Path) -> Path:
    """Resolve symbolic links. Unlike `Path.resolve`, this does not raise for a cycle of links."""
    return Path(os.path.realpath(path))


def _check_entities(document: Document) -> None:
    """Warn about an unavailable entity that contains material data, and raise for any other."""
    for placeholder in document.unavailable_entities:
        parent = placeholder.getparent()
        is_material_data = placeholder.xpath("ancestor::materials | ancestor::opticalsurface") or (
            (parent is document.root or parent.tag == "define")
            and has_undefined_material_data(document.root)
        )
        if not is_material_data:
            raise InputError(document.describe_entity(placeholder))
        document.builder.warn_deferred(document.describe_entity(placeholder))


def _read_setup(scope: Scope, setup: Element, worlds: dict[str, Element]) -> None:
    name = setup.get("name", "")
    for world in setup.iterchildren("world"):
        if worlds.get(name, world).get("ref") != world.get("ref"):
            scope.warn(world, "duplicate world: as in Geant4, only the last one is used")
        worlds[name] = world


class _GeometryReader:
    """The state that the main file shares with the files that it includes."""

    def __init__(self, sources: SourceFiles, constants: dict[str, str]) -> None:
        self._sources = sources
        self._constants = constants
        self._builder = ModelBuilder()
        self._materials = MaterialReader(self._builder)
        self._solids = SolidReader(self._builder)
        self._structure = StructureReader(
            self._builder, self._materials, self._solids, self._read_include
        )
        self._palette: dict[str, Colour | None] = {}  # the <color> elements in <extension>
        # All of these paths have their symbolic links resolved.
        self._include_stack: list[Path] = []
        self._parsed_files: dict[Path, _ParsedFile] = {}
        self._include_errors: dict[Path, InputError] = {}

    def read_model(self, text: bytes, setup: str | None) -> Model:
        main_file = self._read_file(self._sources.main_path, text)
        scope = main_file.scope
        reference = main_file.get_world_reference(setup)
        world = self._structure.get_root(scope, reference, scope)
        if isinstance(world, Assembly):
            world = self._structure.create_world(scope, reference, world)
        if self._constants:
            self._record_constants()
        self._assign_colours()
        self._materials.warn_undefined()
        return self._builder.build_model(world)

    def _record_constants(self) -> None:
        """Store the replaced constants in the model, and check that each has an effect."""
        roots = [file.scope.document.root for file in self._parsed_files.values()]
        names = [item.get("name", "").strip() for root in roots for item in find_constants(root)]
        for name in self._constants:
            if name not in names:
                raise InputError(
                    f"no GDML constant is named '{name}'; {suggest_name(name, names)} "
                    "(a property is set as NAME.PROPERTY)"
                )
            if not any(is_referenced(root, name) for root in roots):
                self._builder.warn(f"overriding '{name}' has no effect: the file never uses it")
        self._builder.description.constants = self._constants

    def _read_file(self, path: Path, text: bytes) -> _ParsedFile:
        scope = Scope(Document(path, text, self._sources, self._builder))
        root = scope.document.root
        if not root.tag.startswith("gdml") and root.find("structure") is None:
            raise scope.create_error(root, "this is not GDML: the root element must be <gdml>")
        _check_entities(scope.document)
        check_schema(scope)
        if self._constants:
            replace_constants(root, self._constants)
        real_path = _get_real_path(path)
        self._include_stack.append(real_path)
        try:
            self._parsed_files[real_path] = _ParsedFile(scope, self._read_sections(scope))
        finally:
            self._include_stack.pop()
        return self._parsed_files[real_path]

    def _read_sections(self, scope: Scope) -> dict[str, Element]:
        """Read all sections, and return the <world> element of each setup by the setup's name."""
        worlds: dict[str, Element] = {}
        for section in scope.document.root:
            if section.tag == "define":
                read_defines(scope, section)
            elif section.tag == "materials":
                self._materials.read_section(scope, section)
            elif section.tag == "solids":
                self._solids.read_section(scope, section)
            elif section.tag == "structure":
                self._structure.read_section(scope, section)
            elif section.tag == "setup":
                _read_setup(scope, section, worlds)
            elif section.tag == "userinfo":
                self._builder.description.auxiliary += scope.read_auxiliary(section)
            elif section.tag == "extension":
                for element in section.iterchildren("color"):
                    colour = parse_colour(element.get(channel, "1") for channel in "RGBA")
                    self._palette[element.get("name", "")] = colour
            elif section.tag != UNAVAILABLE_ENTITY:
                raise scope.create_unknown_element_error(section)
        return worlds

    def _find_include(self, scope: Scope, element: Element) -> Path:
        # Geant4 searches only the working directory, which by convention is the main file's.
        sources = self._sources
        directories = (
            self._include_stack[0].parent,
            sources.main_path.parent,
            scope.document.path.parent,
        )
        name = scope.read_name(element)
        candidates = [
            directory / (name + suffix) for suffix in ("", ".gz") for directory in directories
        ]
        path = sources.find_first_existing(candidates)
        geant4_path = sources.find_in_working_directory(name)
        if geant4_path is None:
            return path
        digest = compute_file_digest(path)
        if digest == ABSENT:
            return geant4_path
        if digest != compute_file_digest(sources.register_file(geant4_path)):
            scope.warn(
                element,
                f"{sources.get_label(path)} is read, but Geant4 would read the different file of "
                "that name in the working directory",
            )
        return path

    def _load_include(self, scope: Scope, element: Element) -> _ParsedFile:
        """Return the file that the <file> `element` names, and read it on first use."""
        path = self._find_include(scope, element)
        real_path = _get_real_path(path)
        if real_path in self._include_stack:
            raise scope.create_error(element, "circular include: the file would contain itself")
        if len(self._include_stack) >= MAX_INCLUDE_DEPTH:
            raise scope.create_error(element, f"includes are nested over {MAX_INCLUDE_DEPTH} deep")
        if real_path in self._include_errors:
            raise self._include_errors[real_path]
        if real_path in self._parsed_files:
            return self._parsed_files[real_path]
        try:
            text = self._sources.read(path)
        except InputError as error:
            raise scope.create_error(element, str(error)) from error
        try:
            return self._read_file(path, text)
        except InputError as error:
            self._include_errors[real_path] = error
            raise

    def _read_include(self, scope: Scope, element: Element) -> Placeable:
        included = self._load_include(scope, element)
        if element.get("volname"):
            return self._structure.get_root(scope, element, included.scope, "volname")
        reference = included.get_world_reference(None)
        return self._structure.get_root(included.scope, reference, included.scope)

    def _assign_colours(self) -> None:
        styles = read_named_styles(self._builder.description.auxiliary)
        for index, logical in enumerate(self._builder.logicals):
            volume = logical.volume
            palette_colour = self._palette.get(self._structure.colour_names.get(index, ""))
            volume.colour = palette_colour or read_volume_colour(volume.auxiliary, styles)


def read_gdml(sources: SourceFiles, text: bytes, options: ReadOptions) -> Model:
    """Return the model of a GDML geometry.

    Args:
        sources: Locates included files and entities, and records their digests.
        text: The content of `sources.main_path`.
        options: The <setup> to read (by default the only one, or "Default"), and new constants.
    """
    return _GeometryReader(sources, dict(options.constants)).read_model(text, options.setup)


def _is_gdml_file(path: Path) -> bool:
    """Accept any suffix: GDML is also saved as .xml, and parsing gives a more specific error."""
    return path.exists() and not path.is_dir()


def _read_gdml_file(sources: SourceFiles, options: ReadOptions) -> Model:
    return read_gdml(sources, sources.read(sources.main_path), options)


GDML_READER = Reader("GDML file", _is_gdml_file, _read_gdml_file)
