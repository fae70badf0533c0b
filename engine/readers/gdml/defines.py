"""The <define> section: constants, variables, quantities, expressions, matrices and vectors."""

import math

from ...core.errors import InputError
from . import units
from .document import UNAVAILABLE_ENTITY, Element
from .expressions import ExpressionError, ExpressionOverflowError
from .scope import VECTOR_UNITS, Scope

MAX_MATRIX_VALUES = 10_000_000
MAX_CAUSE_LENGTH = 500  # of an error that a later error quotes


def read_defines(scope: Scope, section: Element) -> None:
    """Add the definitions in `section` to `scope`."""
    vector_keys: set[tuple[str, str]] = set()
    for element in scope.iterate_children(section):
        tag = element.tag
        name = scope.read_name(element)
        if tag in VECTOR_UNITS:
            vector = scope.read_vector(element, tag, allow_any_unit=False)
            is_duplicate = (tag, name) in vector_keys and not scope.loop_depth
            if is_duplicate and vector != scope.vectors[tag][name]:
                scope.warn(element, f"duplicate {tag}: as in Geant4, only the last one is used")
            scope.vectors[tag][name] = vector
            vector_keys.add((tag, name))
        elif tag != UNAVAILABLE_ENTITY:
            try:
                _define_value(scope, element, name)
            except ExpressionError as error:
                located_error = scope.create_error(element, str(error))
                _handle_error(scope, element, name, located_error, cause=error)
            except InputError as error:
                _handle_error(scope, element, name, error, cause=error.__cause__)


def _handle_error(
    scope: Scope, element: Element, name: str, error: InputError, cause: BaseException | None
) -> None:
    """Defer `error` to the uses of `name`, or raise it.

    It is deferred if `name` is material data, or if `cause` is an overflow, which Geant4 accepts.
    """
    if scope.matrix_value_count > MAX_MATRIX_VALUES:
        raise error
    if isinstance(cause, ExpressionOverflowError):
        scope.evaluator.overflowed_names.add(name)
    elif element.tag != "matrix" and name not in scope.material_identifiers:
        raise error
    scope.evaluator.errors[name] = scope.defer_error(error)[-MAX_CAUSE_LENGTH:]
    if element.tag == "matrix":
        scope.matrices.pop(name, None)
    elif name not in units.CONSTANTS:
        scope.evaluator.values.pop(name, None)


def _define_value(scope: Scope, element: Element, name: str) -> None:
    tag = element.tag
    evaluator = scope.evaluator
    if tag in ("constant", "variable", "quantity"):
        unit = scope.read_unit(element, "unit", None) if tag == "quantity" else 1.0
        evaluator.define(name, scope.read_number(element, "value", max_magnitude=math.inf) * unit)
        if tag == "variable":
            evaluator.variables.add(name)
    elif tag == "expression":
        evaluator.define(name, evaluator.evaluate(element.text or ""))
    elif tag == "matrix":
        _define_matrix(scope, element, name)
    else:
        raise scope.create_unknown_element_error(element)


def _define_matrix(scope: Scope, element: Element, name: str) -> None:
    """Define the matrix `name`, and each entry as a constant: name_i, or name_i_j."""
    texts = element.get("values", "").split() or ["0"]
    scope.matrix_value_count += len(texts)
    if scope.matrix_value_count > MAX_MATRIX_VALUES:
        raise scope.create_error(
            element, f"the file's matrices exceed the limit of {MAX_MATRIX_VALUES:,} values"
        )
    values = list(map(scope.evaluator.evaluate, texts))
    column_count = scope.read_integer(element, "coldim")
    if column_count < 1 or len(values) % column_count:
        raise scope.create_error(
            element,
            f"coldim={column_count} must be positive and divide the value count {len(values)}",
        )
    rows = [values[start : start + column_count] for start in range(0, len(values), column_count)]
    if not scope.loop_depth and scope.matrices.get(name, rows) != rows:
        scope.warn(element, "duplicate matrix: it replaces the earlier one; Geant4 rejects it")
    scope.matrices[name] = rows
    if column_count in (1, len(values)):
        names = (f"{name}_{i}" for i in range(len(values)))
    else:
        names = (f"{name}_{i // column_count}_{i % column_count}" for i in range(len(values)))
    scope.evaluator.values.update(zip(names, values, strict=True))
