"""Validation of argument values. Each error gives the name, the rule and the value."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .errors import InputError

MAX_COORDINATE = 1e13  # mm


def validate_integer(name: str, value: Any, minimum: int, maximum: int) -> int:
    """Return `value` as an int, if it is integral and within [`minimum`, `maximum`]."""
    in_range = isinstance(value, int | float | np.integer) and minimum <= value <= maximum
    rule = f"an integer from {minimum} to {maximum:,}"
    check_argument(bool(in_range and value == int(value)), name, rule, value)
    return int(value)


def validate_vector(
    name: str, values: Any, count: int, max_magnitude: float = MAX_COORDINATE
) -> tuple[float, ...]:
    """Return `values` as `count` floats, if none exceeds `max_magnitude` in absolute value."""
    try:
        vector = tuple(float(value) for value in values)
    except (TypeError, ValueError):
        vector = ()
    if len(vector) != count or not all(abs(value) <= max_magnitude for value in vector):
        raise InputError(
            f"{name} must be {count} numbers of magnitude at most {max_magnitude:g}, got {values}"
        )
    return vector


def check_argument(condition: bool, name: str, rule: str, value: object) -> None:
    """Raise InputError unless `condition` holds. `rule` completes "`name` must be ..."."""
    if not condition:
        raise InputError(f"{name} must be {rule}, not {value}")


def validate_choice(name: str, value: str, *choices: str) -> str:
    check_argument(value in choices, name, " or ".join(choices), f"'{value}'")
    return value


def to_string_tuple(strings: Iterable[str]) -> tuple[str, ...]:
    """Return `strings` as a tuple. A single string is one item, not a sequence of characters."""
    return (strings,) if isinstance(strings, str) else tuple(strings)


def validate_seed(value: Any, name: str = "seed") -> int:
    return validate_integer(name, value, 0, 2**64 - 1)


def validate_event_number(value: Any, name: str = "the event number") -> int:
    return validate_integer(name, value, 0, 2**32 - 1)
