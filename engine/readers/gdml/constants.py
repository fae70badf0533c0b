"""Replacement of the values of a GDML file's constants, before the file is read."""

from collections.abc import Mapping

from ..quantities import has_unit, normalize_expression
from .document import Element

CONSTANT_TAGS = ("constant", "variable", "quantity", "expression")


def find_constants(root: Element) -> list[Element]:
    """Return the elements below `root` that define a named number."""
    return [element for define in root.iter("define") for element in define.iter(*CONSTANT_TAGS)]


def is_referenced(root: Element, name: str) -> bool:
    """Return whether any expression or reference below `root` may contain `name`."""
    query = "//@*[contains(., $name)][name() != 'name'] | //expression[contains(., $name)]"
    return bool(root.xpath(query, name=name))


def replace_constants(root: Element, values: Mapping[str, str]) -> None:
    """Replace the expression of each constant that `values` names.

    A <quantity> keeps its unit, unless the new expression has one.
    """
    for element in find_constants(root):
        text = values.get(element.get("name", "").strip())
        if text is None:
            continue
        if element.tag == "expression":
            element.text = normalize_expression(text)
        else:
            element.set("value", normalize_expression(text))
        if has_unit(text):
            element.attrib.pop("unit", None)
