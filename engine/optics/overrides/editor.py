"""Application of overrides to a copy of a geometry's materials, surfaces and sensors."""

from copy import copy
from typing import TypeVar

import msgspec

from ...core.errors import InputError
from ...core.suggestions import suggest_name
from ...geometry.geometry import Geometry
from ...geometry.globs import Glob, strip_pointer_suffixes
from ...geometry.model import OVERRIDES_LABEL, Border, Description, Material, OpticalSurface, Skin
from ...readers.gdml.surfaces import SCHEMA_DEFAULT_VALUE, SCHEMA_DEFAULTS
from ..property_checks import FILM_NAMES, KNOWN_NAMES, MATERIAL_NAMES, SURFACE_NAMES, SYNONYMS
from ..surfaces import GAUSSIAN_MODELS
from .attachments import check_glob, find_border_pairs, find_skin_volumes
from .parsing import ATTACHMENT_FIELDS, NONE_VALUE, SENSORS_KEY, Override
from .values import SURFACE_FIELDS, Owner, parse_surface_field, set_property

OwnerT = TypeVar("OwnerT", Material, OpticalSurface)

SURFACE_KEYS = {*SURFACE_FIELDS, *ATTACHMENT_FIELDS}
VALUE_ALIASES = ("sigma_alpha", "polish")


def get_property_names(kind: str) -> set[str]:
    """Return the names that an override may set on a "material" or a "surface"."""
    if kind == "material":
        return KNOWN_NAMES - SURFACE_NAMES - FILM_NAMES
    return KNOWN_NAMES - MATERIAL_NAMES | SURFACE_KEYS


def _split_key(key: str) -> tuple[tuple[str, ...], str, str]:
    """Return the kinds of owner that `key` may name, its glob of names, and its property."""
    glob, _, field = key.rpartition(".")
    scope, _, scoped_glob = glob.partition(":")
    field = "value" if field.strip() in VALUE_ALIASES else field.strip()
    if scope in ("material", "surface") and scoped_glob:
        return (scope,), scoped_glob, field
    return ("material", "surface"), glob.strip(), field


def _split_globs(text: str) -> list[str]:
    globs = [glob.strip() for glob in text.split(";") if glob.strip()]
    if not globs:
        raise InputError("it needs at least one glob")
    return globs


def _copy_owner(owners: list[OwnerT], index: int) -> OwnerT:
    """Replace `owners[index]` with a copy that can be changed, and return that."""
    owner = owners[index] = copy(owners[index])
    owner.properties = dict(owner.properties)
    owner.property_sources = dict(owner.property_sources)
    owner.property_errors = dict(owner.property_errors)
    return owner


class DescriptionEditor:
    """Edits a copy of the description of `geometry`, which shares all unchanged records.

    Attributes:
        description: The edited description.
        warnings: The messages about overrides that are valid, but may not do what was intended.
    """

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry.base
        original = geometry.model.description
        self.description: Description = msgspec.structs.replace(
            original,
            files=list(dict.fromkeys([*original.files, OVERRIDES_LABEL])),
            materials=list(original.materials),
            surfaces=list(original.surfaces),
        )
        self.warnings: list[str] = []
        self._source = (self.description.files.index(OVERRIDES_LABEL), 0)

    def apply_overrides(self, overrides: list[Override]) -> None:
        """Apply `overrides` in order. None of them may assign a GDML constant."""
        self._create_surfaces(overrides)
        for override in overrides:
            try:
                self._apply_override(override)
            except InputError as error:
                raise InputError(override.format_message(error)) from error
        self.description.overrides = [*self.description.overrides, *map(str, overrides)]
        for override in overrides:
            self._check_value_alias(override)
            if override.key != SENSORS_KEY and (cause := self._find_missing_effect(override)):
                self.warnings.append(f"override of {override.key}: {cause}")

    def _get_owners(self, kind: str) -> list[Material] | list[OpticalSurface]:
        return self.description.materials if kind == "material" else self.description.surfaces

    def _match_owners(self, kind: str, glob: str) -> list[int]:
        names = [owner.name for owner in self._get_owners(kind)]
        if glob in names:  # an exact name does not also select those with other pointer suffixes
            return [index for index, name in enumerate(names) if name == glob]
        pattern = Glob(glob)
        return [index for index, name in enumerate(names) if pattern.matches_name(name)]

    def _create_surfaces(self, overrides: list[Override]) -> None:
        """Add each unknown surface that `overrides` both attach and define."""
        keys = [_split_key(override.key) for override in overrides]
        defined_names = {name for _, name, field in keys if field not in ATTACHMENT_FIELDS}
        for kinds, name, field in keys:
            is_defined = field in ATTACHMENT_FIELDS and name in defined_names and "surface" in kinds
            if is_defined and not self._match_owners("surface", name):
                fields = {"name": name, "value": SCHEMA_DEFAULT_VALUE, "source": self._source}
                surface = msgspec.convert(fields | SCHEMA_DEFAULTS, OpticalSurface)
                self.description.surfaces.append(surface)

    def _create_name_error(self, kinds: tuple[str, ...], name: str) -> InputError:
        description = self.description
        names = [owner.name for kind in kinds for owner in self._get_owners(kind)]
        hint = suggest_name(name, map(strip_pointer_suffixes, names))
        links: list[Skin | Border] = [*description.skins, *description.borders]
        if link := next((link for link in links if link.name == name), None):
            hint = f"did you mean its optical surface '{description.surfaces[link.surface].name}'?"
        if "surface" in kinds and not hint.endswith("?"):
            hint += f". A new surface needs a property, and {name}.skin or {name}.border"
        return InputError(f"no {' or '.join(kinds)} is named '{name}'; {hint}")

    def _resolve_key(self, key: str) -> tuple[str, list[int], str]:
        """Return the kind of owner that `key` names, the owners' indices, and the property."""
        kinds, glob, field = _split_key(key)
        matches = {kind: indices for kind in kinds if (indices := self._match_owners(kind, glob))}
        if not matches:
            raise self._create_name_error(kinds, glob)
        valid_kinds = [kind for kind in matches if field in get_property_names(kind)] or [
            kind
            for kind, indices in matches.items()
            if all(field in self._get_owners(kind)[index].properties for index in indices)
        ]
        if len(valid_kinds) > 1:
            raise InputError(
                f"'{glob}' names a material and a surface: write material:{key} or surface:{key}"
            )
        if valid_kinds:
            return valid_kinds[0], matches[valid_kinds[0]], field
        kind = next(iter(matches))
        if field in KNOWN_NAMES | SURFACE_KEYS:
            raise InputError(f"'{glob}' is a {kind}, and {field} is not a property of a {kind}")
        hint = suggest_name(SYNONYMS.get(field.upper(), field), sorted(get_property_names(kind)))
        raise InputError(f"unknown {kind} property '{field}'; {hint}")

    def _apply_override(self, override: Override) -> None:
        description = self.description
        if override.key == SENSORS_KEY:
            globs = _split_globs(override.value)
            for glob in globs:
                check_glob(self._geometry, glob)
            description.sensor_globs = list(dict.fromkeys(description.sensor_globs + globs))
            return
        kind, indices, field = self._resolve_key(override.key)
        for index in indices:
            if field in ATTACHMENT_FIELDS:
                self._attach_surface(index, field, override.value)
            elif kind == "material":
                self._set_property(_copy_owner(description.materials, index), field, override.value)
            elif field in SURFACE_FIELDS:
                surface = _copy_owner(description.surfaces, index)
                setattr(surface, field, parse_surface_field(field, override.value))
            else:
                self._set_property(_copy_owner(description.surfaces, index), field, override.value)

    def _set_property(self, owner: Owner, name: str, text: str) -> None:
        if text.lower() == NONE_VALUE:
            owner.properties.pop(name, None)
        else:
            set_property(owner, name, text)
        owner.property_errors.pop(name, None)
        owner.property_sources[name] = self._source
        # In Geant4, RINDEX replaces a GROUPVEL that precedes it.
        if (
            "GROUPVEL" in owner.properties
            and owner.property_sources.get("GROUPVEL") == self._source
        ):
            owner.properties["GROUPVEL"] = owner.properties.pop("GROUPVEL")

    def _attach_surface(self, index: int, field: str, text: str) -> None:
        """Attach a surface in place of any other, or detach it everywhere for NONE_VALUE."""
        description = self.description
        name = description.surfaces[index].name
        if text.lower() == NONE_VALUE and field == "skin":
            description.skins = [skin for skin in description.skins if skin.surface != index]
        elif text.lower() == NONE_VALUE:
            description.borders = [item for item in description.borders if item.surface != index]
        elif field == "skin":
            globs = _split_globs(text)
            logicals = {i for glob in globs for i in find_skin_volumes(self._geometry, glob)}
            description.skins = [
                *(skin for skin in description.skins if skin.logical not in logicals),
                *(Skin(name, index, logical, self._source) for logical in sorted(logicals)),
            ]
        else:
            globs = _split_globs(text)
            pairs = {pair for glob in globs for pair in find_border_pairs(self._geometry, glob)}
            description.borders = [
                *(b for b in description.borders if (b.leaving, b.entering) not in pairs),
                *(Border(name, index, *pair, self._source) for pair in sorted(pairs)),
            ]

    def _check_value_alias(self, override: Override) -> None:
        """Raise InputError if a surface's model gives `value` the other meaning."""
        alias = override.key.rpartition(".")[2].strip()
        for index in self._resolve_key(override.key)[1] if alias in VALUE_ALIASES else ():
            surface = self.description.surfaces[index]
            if (alias == "sigma_alpha") != (surface.model in GAUSSIAN_MODELS):
                cause = (
                    f"'{surface.name}' has the model {surface.model}, which has no {alias}: "
                    "sigma_alpha needs the model unified, and polish needs glisur"
                )
                raise InputError(override.format_message(cause))

    def _find_missing_effect(self, override: Override) -> str | None:
        description = self.description
        _, glob, field = _split_key(override.key)
        if override.value.lower() == NONE_VALUE:
            return None
        kind, indices, _ = self._resolve_key(override.key)
        if kind == "surface":
            links: list[Skin | Border] = [*description.skins, *description.borders]
            is_used = any(link.surface in indices for link in links)
            return None if is_used else f"it has no effect: '{glob}' is attached to no volume"
        if not any(volume.material in indices for volume in description.volumes):
            return f"it has no effect: no volume is made of '{glob}'"
        for material in (description.materials[index] for index in indices if field == "RINDEX"):
            names = [name for name in material.properties if name in ("RINDEX", "GROUPVEL")]
            is_overridden = material.property_sources.get("GROUPVEL") == self._source
            if names[-1:] == ["GROUPVEL"] and not is_overridden:
                return (
                    "the speed of light still comes from the file's GROUPVEL. "
                    f"{material.name}.GROUPVEL=none derives it from the new index"
                )
        return None
