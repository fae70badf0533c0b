"""Queries that tell material data, whose errors are deferred, from geometry data in a document."""

import re

from lxml import etree

from .document import Element

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*")


def _list_identifiers(element: Element) -> list[str]:
    texts = [text for key, text in element.items() if key != "name"]
    return _IDENTIFIER.findall(" ".join([*texts, element.text or ""]))


def find_material_identifiers(root: Element) -> set[str]:
    """Return the names that materials, surfaces and matrices use, directly or through defines."""
    identifiers: set[str] = set()
    for owner in root.iter("materials", "opticalsurface", "matrix"):
        for element in owner.iter(etree.Element):
            identifiers.update(_list_identifiers(element))
    for define in reversed(list(root.iter("constant", "variable", "quantity", "expression"))):
        is_inside_materials = next(define.iterancestors("materials"), None) is not None
        if is_inside_materials or define.get("name") in identifiers:
            identifiers.update([define.get("name", ""), *_list_identifiers(define)])
    return identifiers


def has_undefined_material_data(root: Element) -> bool:
    """Return whether <materials>, a referenced material or a property's matrix is missing."""
    names = {element.get("name") for element in root.iter("material", "matrix", "constant")}
    references = {element.get("ref", "") for element in root.iter("materialref", "property")}
    return root.find("materials") is None or any(
        not name.startswith("G4_") for name in references - names
    )
