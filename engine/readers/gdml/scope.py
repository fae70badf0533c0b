"""Scope, which reads attribute values, references, transforms and loops within one GDML file."""

import difflib
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import TypeVar

from ...core.arrays import Vector
from ...core.errors import InputError
from ...geometry.affine import ORIGIN, UNIT_SCALE
from ...geometry.model import Auxiliary, SourceLocation
from . import units
from .document import Document, Element
from .expressions import Evaluator, ExpressionError
from .material_references import find_material_identifiers

T = TypeVar("T")

MAX_LOOPED_ELEMENTS = 2_000_000
MAX_LOOPED_CHARACTERS = 200_000_000
MAX_NESTING = 100
MAX_SUGGESTIONS = 20  # for each file, since each suggestion searches all names
MAX_QUOTED_LENGTH = 80  # of an attribute value in a message
MAX_ATTRIBUTE_VALUE = 1e100  # so that no unit or copy count makes a value overflow
# By kind of vector: the units of the correct dimension, and those of the other kind's dimension.
VECTOR_UNITS = {"position": units.LENGTHS, "rotation": units.ANGLES, "scale": None}
MISMATCHED_UNITS = {"position": units.ANGLES, "rotation": units.LENGTHS, "scale": {}}


def strip_pointer_suffix(name: str) -> str:
    """Return `name` without the object address ("0x...") that Geant4's exporter appends."""
    return name.partition("0x")[0]


def format_attribute(element: Element, key: str) -> str:
    """Return `key="value"` for a message, with a long value truncated."""
    text = element.get(key, "")
    if len(text) > MAX_QUOTED_LENGTH:
        text = f"{text[: MAX_QUOTED_LENGTH - 3]}..."
    return f'{key}="{text}"'


def _parse_literal_vector(attributes: dict[str, str]) -> Vector | None:
    """Return x, y and z if all are number literals in range: the fast path for generated files."""
    try:
        x_text, y_text, z_text = attributes["x"], attributes["y"], attributes["z"]
        x, y, z = float(x_text), float(y_text), float(z_text)
    except (KeyError, ValueError):
        return None
    is_in_range = abs(x) + abs(y) + abs(z) <= MAX_ATTRIBUTE_VALUE
    # Python accepts "1_0" as a number, but GDML does not.
    return (x, y, z) if is_in_range and "_" not in x_text + y_text + z_text else None


def _count_loop_characters(loop: Element) -> int:
    """Return the length of the text and attributes in one iteration, excluding inner loops."""
    elements = (element for child in loop if child.tag != "loop" for element in child.iter())
    return sum(
        len((element.text or "").strip()) + sum(map(len, element.values())) for element in elements
    )


class Scope:
    """The defines of one file, and the methods that read its elements with them."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.evaluator = Evaluator()
        self.vectors: dict[str, dict[str, Vector]] = {kind: {} for kind in VECTOR_UNITS}
        self.matrices: dict[str, list[list[float]]] = {}
        self.matrix_value_count = 0
        self.loop_depth = 0
        self._iteration_count = 1  # the product over all loops that enclose the current element
        self._looped_element_count = 0
        self._looped_character_count = 0
        self._warned_units: set[str] = set()
        self._suggestion_count = 0

    @cached_property
    def material_identifiers(self) -> set[str]:
        return find_material_identifiers(self.document.root)

    def create_error(self, element: Element, cause: str) -> InputError:
        return InputError(f"{self.document.describe_element(element)}: {cause}")

    def create_unknown_element_error(self, element: Element) -> InputError:
        return self.create_error(element, f"unknown element inside <{element.getparent().tag}>")

    def _create_value_error(self, element: Element, key: str, error: ExpressionError) -> InputError:
        return self.create_error(element, f"{format_attribute(element, key)}: {error}")

    def create_unknown_name_error(
        self,
        table: Mapping[str, object],
        element: Element,
        kind: str,
        name: str,
        other_names: Iterable[str] = (),
    ) -> InputError:
        """Return the error for a reference to `name`, which is not a key of `table`."""
        if cause := self.evaluator.errors.get(name):
            return self.create_error(element, f"{kind} '{name}' is invalid: {cause}")
        hint = "it must be defined before it is used"
        self._suggestion_count += 1
        if entities := self.document.unavailable_entities:
            hint = f"it may be in a missing entity ({self.document.describe_entity(entities[0])})"
        elif self._suggestion_count <= MAX_SUGGESTIONS:
            matches = _find_similar_names(name, [*other_names, *table])
            if matches:
                hint = f"did you mean {' or '.join(map(repr, matches))}?"
        return self.create_error(element, f"unknown {kind} '{name}': {hint}")

    def warn(self, element: Element, message: str) -> None:
        self.document.builder.warn(f"{self.document.describe_element(element)}: {message}")

    def warn_duplicate(self, element: Element, kind: str, first_source: SourceLocation) -> None:
        location = self.format_source(first_source)
        self.warn(
            element, f"duplicate ignored, as in Geant4: the {kind} at {location} has the same name"
        )

    def format_source(self, source: SourceLocation) -> str:
        return self.document.builder.description.format_source(source)

    def defer_error(self, error: InputError) -> str:
        """Warn about an error that viewing can ignore, and return its message for storing."""
        self.document.builder.warn_deferred(str(error))
        return str(error)

    def read_number(
        self,
        element: Element,
        key: str,
        default: float = 0.0,
        *,
        max_magnitude: float = MAX_ATTRIBUTE_VALUE,
    ) -> float:
        """Evaluate the attribute `key`, or return `default` if `element` does not have it."""
        text = element.get(key)
        if text is None:
            return default
        try:
            value = self.evaluator.evaluate(text)
            if abs(value) > max_magnitude:
                raise ExpressionError(
                    f"the magnitude must be at most {max_magnitude:g}, got {value:g}"
                )
        except ExpressionError as error:
            raise self._create_value_error(element, key, error) from error
        return value

    def read_integer(self, element: Element, key: str, default: int = 0) -> int:
        text = element.get(key)
        try:
            return default if text is None else self.evaluator.evaluate_integer(text)
        except ExpressionError as error:
            raise self._create_value_error(element, key, error) from error

    def read_unit(
        self, element: Element, key: str, allowed: Mapping[str, float] | None, default: float = 1.0
    ) -> float:
        """Return the value in Geant4's system of the unit that the attribute `key` names.

        `allowed` is the table of units of the required dimension, or None for any dimension.
        """
        text = element.get(key)
        if text is None:
            return default
        name = text.strip()
        value = units.parse_unit(name) if allowed is None else allowed.get(name)
        if value is not None:
            return value
        value = units.get_nonstandard_unit(name, allowed)
        if value is None:
            rule = f"must be one of {', '.join(allowed)}" if allowed else "is not a known unit"
            raise self.create_error(element, f"{format_attribute(element, key)} {rule}")
        if text not in self._warned_units:
            self._warned_units.add(text)
            self.warn(
                element,
                f'{key}="{text}" is read with its conventional value throughout this file; Geant4 '
                "accepts it only if the application registers that unit",
            )
        return value

    def read_name(self, element: Element, key: str = "name") -> str:
        """Return the attribute `key`, with indices such as [i] expanded inside a loop."""
        text: str = element.get(key, "")
        try:
            return self.evaluator.expand_indices(text) if self.loop_depth else text
        except ExpressionError as error:
            raise self._create_value_error(element, key, error) from error

    def resolve_reference(
        self, table: Mapping[str, T], element: Element, kind: str, key: str = "ref"
    ) -> T:
        """Return the entry of `table` that the attribute `key` names. `kind` labels the error."""
        name = self.read_name(element, key) if self.loop_depth else element.get(key, "")
        try:
            return table[name]
        except KeyError:
            raise self.create_unknown_name_error(table, element, kind, name) from None

    def read_vector(self, element: Element, kind: str, *, allow_any_unit: bool = True) -> Vector:
        """Return the position (mm), rotation (rad) or scale in the attributes of `element`."""
        attributes = dict(element.items())
        unit_name = attributes.get("unit")
        allowed = VECTOR_UNITS[kind]
        unit = allowed.get(unit_name or "") if allowed else None
        if unit is None:
            unit = self.read_unit(element, "unit", None if allow_any_unit else allowed)
        if literals := _parse_literal_vector(attributes):
            x, y, z = literals
        else:
            default = 1.0 if kind == "scale" else 0.0
            # A position that is out of range is rejected only if it is placed.
            limit = math.inf if kind == "position" else MAX_ATTRIBUTE_VALUE
            x, y, z = (
                self.read_number(element, key, default, max_magnitude=limit) for key in "xyz"
            )
        vector = unit * x, unit * y, unit * z
        if unit_name in MISMATCHED_UNITS[kind] and any(vector):
            self.warn(
                element,
                f'unit="{unit_name}" has the wrong dimension for a {kind}; as in Geant4, it is '
                f"applied as the factor {unit:g}",
            )
        return vector

    def read_pose(
        self, element: Element, *other_tags: str
    ) -> tuple[dict[str, Vector], dict[str, Element]]:
        """Return, by tag, the vectors among the children of `element` and those in `other_tags`.

        The vectors always include "position", "rotation" and "scale". Any other child is an error.
        """
        vectors = {"position": ORIGIN, "rotation": ORIGIN, "scale": UNIT_SCALE}
        children = {}
        seen_roles = set()
        for child in element:
            tag = child.tag
            role = tag.removesuffix("ref")
            if role in seen_roles:
                self.warn(child, f"duplicate {role}: as in Geant4, only the last one is used")
            seen_roles.add(role)
            if tag in other_tags:
                children[tag] = child
            elif tag in VECTOR_UNITS:
                vectors[tag] = self.read_vector(child, tag)
            else:
                kind = role.removeprefix("first")
                if kind not in VECTOR_UNITS:
                    raise self.create_unknown_element_error(child)
                if tag.endswith("ref"):
                    vectors[role] = self.resolve_reference(self.vectors[kind], child, kind)
                else:
                    vectors[role] = self.read_vector(child, kind)
        return vectors, children

    def get_required_child(
        self, element: Element, children: Mapping[str, Element], tag: str
    ) -> Element:
        if tag not in children:
            raise self.create_error(element, f"the required child <{tag}> is missing")
        return children[tag]

    def read_auxiliary(self, element: Element) -> list[Auxiliary]:
        if element.tag == "auxiliary" and len(element):
            self._check_nesting_depth(element)
        return [
            Auxiliary(
                child.get("auxtype", ""),
                child.get("auxvalue", ""),
                child.get("auxunit", ""),
                self.read_auxiliary(child),
            )
            for child in element.iterchildren("auxiliary")
        ]

    def iterate_children(self, element: Element) -> Iterator[Element]:
        """Yield the children with loops unrolled, each while the loop variables have its values."""
        if element.tag != "volume":  # volumes are numerous, and never nested
            self._check_nesting_depth(element)
        for child in element:
            if child.tag == "loop":
                yield from self._unroll_loop(child)
            else:
                yield child

    def _check_nesting_depth(self, element: Element) -> None:
        if next(islice(element.iterancestors(), MAX_NESTING, None), None) is not None:
            raise self.create_error(element, f"elements are nested over {MAX_NESTING} deep")

    def _unroll_loop(self, loop: Element) -> Iterator[Element]:
        variable = loop.get("for", "")
        if variable not in self.evaluator.variables:
            raise self.create_error(loop, f'for="{variable}" must name a <variable>')
        values = self._read_loop_range(loop)
        self._check_loop_size(loop, len(values))
        outer_iteration_count = self._iteration_count
        self._iteration_count *= len(values)
        self.loop_depth += 1
        try:
            for value in values:
                self.evaluator.values[variable] = float(value)
                yield from self.iterate_children(loop)
        finally:  # reading continues after an invalid placement
            self._iteration_count = outer_iteration_count
            self.loop_depth -= 1

    def _read_loop_range(self, loop: Element) -> range:
        # Without "from", the loop starts at the variable's current value.
        start = self.read_integer(loop, "from" if loop.get("from") else "for")
        last = self.read_integer(loop, "to")
        step = self.read_integer(loop, "step")
        if start <= last:
            is_infinite = step <= 0
        else:
            is_infinite = step >= 0 and self.read_integer(loop, "from") > last
        if is_infinite:
            raise self.create_error(
                loop, f"the loop never ends: step={step} does not lead from={start} past to={last}"
            )
        return range(start, last + 1, step) if start <= last else range(0)

    def _check_loop_size(self, loop: Element, iteration_count: int) -> None:
        """Add the loop to the file's totals, and raise before unrolling if they exceed a limit."""
        element_count = iteration_count * sum(1 for _ in loop.iter())
        self._looped_element_count += element_count
        projected_count = max(self._looped_element_count, self._iteration_count * element_count)
        if projected_count > MAX_LOOPED_ELEMENTS * (1 + self.loop_depth):
            raise self.create_error(loop, f"loops expand to over {MAX_LOOPED_ELEMENTS:,} elements")
        self._looped_character_count += iteration_count * _count_loop_characters(loop)
        if self._looped_character_count > MAX_LOOPED_CHARACTERS:
            raise self.create_error(
                loop, f"loops expand to over {MAX_LOOPED_CHARACTERS:,} characters"
            )


def _find_similar_names(name: str, candidates: list[str]) -> list[str]:
    """Return up to 3 candidates that differ only in case or pointer suffix, or else the closest."""
    stem = strip_pointer_suffix(name).lower()
    matches = [other for other in candidates if strip_pointer_suffix(other).lower() == stem]
    return matches[:3] or difflib.get_close_matches(name[:200], candidates[-5000:], 1, 0.8)
