"""Applies the `msgspec.Meta` constraints in a dataclass's annotations to an instance."""

from collections.abc import Iterable
from dataclasses import fields
from functools import cache
from numbers import Real
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import msgspec

from ..core.errors import InputError


class _Constraint(NamedTuple):
    name: str
    default: object
    description: str  # completes "NAME must be ..."
    schema: Any  # a Struct of this one field: msgspec compiles a Struct's types only once


def _describe_constraint(annotation: Any) -> str | None:
    """Return the rule that `annotation` states, or None if it states none."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return _describe_constraint(arguments[0])
    if origin is Annotated:
        return str(arguments[1].description)
    if origin is Literal:
        return f"one of {', '.join(arguments)}"
    return "True or False" if annotation is bool else None


@cache
def _get_constraints(cls: Any) -> list[_Constraint]:
    constraints = []
    for field in fields(cls):
        if description := _describe_constraint(field.type):
            schema = msgspec.defstruct(field.name, [("value", field.type)], array_like=True)
            constraints.append(_Constraint(field.name, field.default, description, schema))
    return constraints


def _to_builtin(value: Any) -> Any:
    """Convert arrays, NumPy scalars and other iterables to the types that msgspec accepts."""
    if value is None or type(value) in (float, int, bool, str):
        return value
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Iterable):
        return [_to_builtin(item) for item in value]
    return float(value) if isinstance(value, Real) else value


def apply_constraints(instance: Any, name_prefix: str = "") -> None:
    """Validate the constrained fields of a frozen dataclass, and convert them to their types.

    A field is constrained if it is a bool, a Literal, or Annotated with a `msgspec.Meta` whose
    `description` states the rule. Errors name the field, after `name_prefix`.
    """
    cls: type = type(instance)
    for name, default, description, schema in _get_constraints(cls):
        value = getattr(instance, name)
        if value is default:
            continue
        try:
            converted = msgspec.convert((_to_builtin(value),), schema, strict=False).value
        except msgspec.ValidationError:
            raise InputError(f"{name_prefix}{name} must be {description}, not {value}") from None
        object.__setattr__(instance, name, converted)
