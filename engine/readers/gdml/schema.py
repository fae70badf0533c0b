"""Warnings about unknown or misplaced attributes and elements, which Geant4 ignores silently."""

import difflib
from collections import defaultdict

from lxml import etree

from ...geometry.solids.catalogue import PRIMITIVES
from . import units
from .document import UNAVAILABLE_ENTITY, Element
from .parameterisations import DIMENSION_ATTRIBUTES, PARAMETERISED_KINDS
from .scope import Scope, format_attribute

_UNIT_ATTRIBUTES = "lunit aunit"
_FACET_ATTRIBUTES = "vertex1 vertex2 vertex3 type lunit"
_MAX_LISTED_LINES = 5

# By tags: the attributes of the schema and of Geant4's reader. Any element may also have a name.
_ATTRIBUTES_BY_TAGS = {
    "position rotation scale firstposition firstrotation": "x y z unit type",
    "positionref rotationref scaleref firstpositionref firstrotationref first second solid "
    "solidref materialref volumeref physvolref world Dref Tref Pref MEEref RLref ALref": "ref",
    "constant variable": "value",
    "quantity D T P MEE RL AL atom width offset": "value unit type",
    "matrix": "coldim values",
    "loop": "for from to step",
    "isotope element": "formula state N Z",
    "material": "formula state Z",
    "fraction composite": "ref n",
    "property": "ref value",  # properties.py warns about a value without a ref
    "opticalsurface": "model finish type value",
    "union subtraction intersection multiUnion multiUnionNode scaledSolid displacedSolid "
    "tessellated": _UNIT_ATTRIBUTES,
    "reflectedSolid": f"{_UNIT_ATTRIBUTES} solid sx sy sz rx ry rz dx dy dz",
    "triangular": _FACET_ATTRIBUTES,
    "quadrangular": f"{_FACET_ATTRIBUTES} vertex4",
    "zplane": "rmin rmax z",
    "rzpoint": "r z",
    "twoDimVertex": "x y",
    "section": "zOrder zPosition xOffset yOffset scalingFactor",
    "physvol": "copynumber",
    "file": "volname",
    "replicavol": "number copy_num_start copy_num_step",
    "direction": "x y z rho phi",
    "divisionvol": "axis number width offset unit",
    "paramvol": "ncopies",
    "parameters": "number",
    "skinsurface bordersurface": "surfaceproperty",
    "auxiliary": "auxtype auxvalue auxunit",
    "setup": "version",
    "define materials solids structure userinfo expression volume assembly replicate_along_axis "
    "parameterised_position_size": "",
}


def _list_parameters(kind: str) -> list[str]:
    primitive = PRIMITIVES[kind]
    return f"{primitive.lengths} {primitive.angles} {primitive.numbers}".split()


def _list_dimensions(kind: str) -> list[str]:
    attribute_names = DIMENSION_ATTRIBUTES.get(kind, {})
    return [attribute_names.get(name, name) for name in _list_parameters(kind)]


def _build_attribute_table() -> dict[str, set[str]]:
    table = {
        tag: {"name", *attributes.split()}
        for tags, attributes in _ATTRIBUTES_BY_TAGS.items()
        for tag in tags.split()
    }
    common_attributes = {"name", *_UNIT_ATTRIBUTES.split()}
    table |= {kind: {*common_attributes, *_list_parameters(kind)} for kind in PRIMITIVES}
    table["tet"] |= {"vertex1", "vertex2", "vertex3", "vertex4"}
    for kind in PARAMETERISED_KINDS:
        row_count = ["numRZ"] if PRIMITIVES[kind].row else []
        table[f"{kind}_dimensions"] = {*common_attributes, *_list_dimensions(kind), *row_count}
    return table


ATTRIBUTES = _build_attribute_table()

# The valid children of those elements whose other children Geant4 skips without a message.
CHILDREN = {kind: primitive.row for kind, primitive in PRIMITIVES.items()} | {
    "xtru": "twoDimVertex section",
    "tessellated": "triangular quadrangular",
    "material": "property D Dref T Tref P Pref MEE MEEref RL RLref AL ALref "
    "atom fraction composite",
    "opticalsurface": "property",
    "divisionvol": "volumeref",
    "paramvol": "volumeref parameterised_position_size loop",
    "parameterised_position_size": "parameters loop",
    "bordersurface": "physvolref",
    "setup": "world",
}

# The schema's default is 0 for these dimensions, and 1 for the others. zcut is checked with solids.
_OPTIONAL_DIMENSIONS = {"StartPhi", "startphi", "starttheta", "startPhi", "zcut1", "zcut2"}


def _suggest_name(name: str, candidates: set[str]) -> str:
    by_lower_case = {candidate.lower(): candidate for candidate in sorted(candidates)}
    matches = difflib.get_close_matches(name[:100].lower(), by_lower_case, 1)
    return f"; did you mean '{by_lower_case[matches[0]]}'?" if matches else ""


def _explain_attribute(element: Element, key: str) -> str:
    allowed = ATTRIBUTES[element.tag]
    if key == "unit" and "lunit" in allowed:
        return f"; did you mean '{'aunit' if element.get(key) in units.ANGLES else 'lunit'}'?"
    if key == "ref" and f"{element.tag}ref" in ATTRIBUTES:
        return f"; did you mean <{element.tag}ref>?"
    parent = element.getparent()
    if hint := _suggest_name(key, allowed):
        return hint
    if key in ATTRIBUTES.get(parent.tag, ()):
        return f"; it belongs on <{parent.tag}>"
    return f"; its attributes are {', '.join(sorted(allowed))}"


def _is_redundant_unit(element: Element, key: str) -> bool:
    """Return whether the misplaced unit attribute `key` equals the unit that is in effect."""
    if key not in ("unit", "lunit", "aunit") or element.tag in ("D", "T", "P", "MEE", "atom"):
        return False
    text = element.get(key)
    if "unit" in ATTRIBUTES[element.tag]:
        effective_unit = element.get("unit")
    else:
        solid = element if "lunit" in ATTRIBUTES[element.tag] else element.getparent()
        effective_unit = solid.get("aunit" if text in units.ANGLES else "lunit")
    value = units.parse_unit(text)
    return value is not None and value == units.parse_unit(effective_unit or "mm")


def _warn_grouped(scope: Scope, elements: list[Element], message: str) -> None:
    """Warn once for all `elements`, since a generated file may repeat a mistake many times."""
    if len(elements) > 1:
        locations = [
            scope.format_source(scope.document.get_source(element))
            for element in elements[1:_MAX_LISTED_LINES]
        ]
        ellipsis = ", ..." if len(elements) > _MAX_LISTED_LINES else ""
        message += f" (and {len(elements) - 1:,} more: {', '.join(locations)}{ellipsis})"
    scope.warn(elements[0], message)


def _check_attributes(scope: Scope, signatures: set[tuple[str, ...]]) -> None:
    unknown_keys: dict[str, set[str]] = defaultdict(set)
    for tag, *keys in signatures:
        if tag in ATTRIBUTES:
            # An attribute in an XML namespace belongs to an extension.
            unknown_keys[tag].update(
                key for key in keys if key not in ATTRIBUTES[tag] and not key.startswith("{")
            )
    tags = [tag for tag, keys in unknown_keys.items() if keys]
    if not tags:
        return
    occurrences: dict[tuple[str, str], list[Element]] = defaultdict(list)
    for element in scope.document.root.iterdescendants(tags):
        for key in element.attrib:
            if key in unknown_keys[element.tag] and not _is_redundant_unit(element, key):
                occurrences[element.tag, key].append(element)
    for (tag, key), elements in occurrences.items():
        message = (
            f"{format_attribute(elements[0], key)} is ignored, as in Geant4: <{tag}> has no "
            f"attribute '{key}'{_explain_attribute(elements[0], key)}"
        )
        _warn_grouped(scope, elements, message)


def _check_children(scope: Scope, tags: set[str]) -> None:
    parent_tags = tags & CHILDREN.keys()
    if not parent_tags:
        return
    valid_children = {tag: {UNAVAILABLE_ENTITY, *CHILDREN[tag].split()} for tag in parent_tags}
    occurrences: dict[tuple[str, str], list[Element]] = defaultdict(list)
    for parent in scope.document.root.iterdescendants(*parent_tags):
        for child in parent:
            if child.tag not in valid_children[parent.tag]:
                occurrences[parent.tag, child.tag].append(child)
    for (parent_tag, tag), elements in occurrences.items():
        hint = _suggest_name(tag, set(CHILDREN[parent_tag].split()))
        message = f"ignored, as in Geant4: <{parent_tag}> has no child <{tag}>{hint}"
        _warn_grouped(scope, elements, message)


def _check_dimensions(scope: Scope, tags: set[str]) -> None:
    for kind in PARAMETERISED_KINDS:
        tag = f"{kind}_dimensions"
        if tag not in tags:
            continue
        elements = list(scope.document.root.iter(tag))
        for key in _list_dimensions(kind):
            incomplete_elements = [element for element in elements if element.get(key) is None]
            if incomplete_elements and key not in _OPTIONAL_DIMENSIONS:
                message = (
                    f"{key} is missing, and is read as 0: Geant4 uses 1 when it validates against "
                    "the schema, and 0 otherwise"
                )
                _warn_grouped(scope, incomplete_elements, message)


def check_schema(scope: Scope) -> None:
    """Warn about each unknown or misplaced attribute and child element of the document."""
    # A large file has few distinct signatures, so only this pass visits every element.
    elements = scope.document.root.iter(etree.Element)
    signatures = {(element.tag, *element.keys()) for element in elements}
    tags = {signature[0] for signature in signatures}
    _check_attributes(scope, signatures)
    _check_children(scope, tags)
    _check_dimensions(scope, tags)
