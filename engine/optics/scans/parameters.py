"""The parameters that a scan varies, and their values."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from os import PathLike
from typing import Any, TypeAlias

import msgspec
import numpy as np

from ...core.errors import InputError
from ...core.suggestions import suggest_name
from ...readers.quantities import NUMBER, has_unit, parse_quantity
from ..overrides.parsing import Override, create_override
from ..overrides.values import SCALE_FACTOR, get_dimension
from ..sources.torch import Torch

VaryLike: TypeAlias = Mapping[str, Any] | Sequence[str]

MAX_POINTS = 100_000
SOURCE_PREFIXES = ("source.", "torch.")
AXES = ("x", "y", "z")
SOURCE_UNITS = {"wavelength": "nm", "half_angle": "deg", "time": "ns"} | dict.fromkeys(
    (*AXES, "position", "radius"), "mm"
)
SPECTRUM_FIELDS = ("wavelength", "spectrum")
_BOUND = rf"(x?)([-+]?{NUMBER})([^:;]*)"
_RANGE = re.compile(rf"{_BOUND}:{_BOUND}:(\d+)")
_SEPARATOR = re.compile(r",(?![^(]*\))")  # a comma outside parentheses


def _expand_range(text: str) -> list[str]:
    """Return the values of FIRST:LAST:COUNT, or `[text]` if it is a single value."""
    match = _RANGE.fullmatch(text.replace(" ", ""))
    if not match:
        return [text]
    prefix, first, first_unit, _, last, unit, count = match.groups()
    if first_unit not in ("", unit) or not 2 <= float(count) <= MAX_POINTS:
        raise InputError(
            f"the range '{text}' must be FIRST:LAST:COUNT, with one unit and a count from 2 to "
            f"{MAX_POINTS:,}"
        )
    numbers = np.linspace(float(first), float(last), int(count))
    return [f"{prefix}{number:.12g}{unit}" for number in numbers]


@dataclass(frozen=True)
class Parameter:
    """An override's key, or "source." and a field of the torch, with the values that it takes."""

    key: str
    values: tuple[Any, ...]

    @property
    def source_field(self) -> str | None:
        return self.key.partition(".")[2] if self.key.startswith(SOURCE_PREFIXES) else None

    @property
    def unit(self) -> str:
        """The unit of its labels: "factor" for multiples of a property, or "" if it is unknown."""
        if all(SCALE_FACTOR.fullmatch(str(value)) for value in self.values):
            return "factor"
        if field := self.source_field:
            return SOURCE_UNITS.get(field.partition(".")[0], "")
        dimension = get_dimension(self.key.rpartition(".")[2]) if "." in self.key else None
        return next((unit for unit in ("mm", "ns") if unit in (dimension or ())), "")

    def get_label(self, value: Any) -> float | str:
        """Return `value` as a number in mm, ns or nm, or as a scale factor; or else as text."""
        text = str(value) if self.source_field else self.get_override(value).value
        scale = SCALE_FACTOR.fullmatch(text)
        with suppress(InputError):
            number = parse_quantity(scale[1] if scale else text)
            unit = SOURCE_UNITS.get(self.source_field or "") if has_unit(text) else None
            return float(f"{number / parse_quantity(unit or 1):.15g}")
        return str(value) if isinstance(value, str | PathLike) else text

    def get_override(self, value: Any) -> Override:
        return create_override(self.key, value)

    def update_torch(self, torch: dict[str, Any], value: Any) -> None:
        """Set the parameter's field in the description of a torch."""
        name, _, axis = str(self.source_field).partition(".")
        if name in AXES:
            name, axis = "position", name
        fields = [field.name for field in msgspec.structs.fields(Torch)]
        if name not in fields:
            raise InputError(f"{self.key}: unknown source parameter; {suggest_name(name, fields)}")
        if isinstance(value, str):
            value = self.get_label(value)
        if axis:
            if axis not in AXES or np.shape(torch.get(name, ())) != (3,):
                raise InputError(f"{self.key}: the torch's {name} has no component '{axis}'")
            value = [value if a == axis else old for a, old in zip(AXES, torch[name], strict=True)]
        if name in SPECTRUM_FIELDS:  # a torch has only one of them
            torch.update(dict.fromkeys(SPECTRUM_FIELDS))
        torch[name] = value


def _create_parameter(key: str, values: Any) -> Parameter:
    if isinstance(values, str):
        items = filter(None, map(str.strip, _SEPARATOR.split(values)))
        values = [value for item in items for value in _expand_range(item)]
    if not isinstance(values, Sequence | np.ndarray) or not len(values) or not key.strip():
        raise InputError(
            f"vary needs NAME.PROPERTY=V1,V2,..., got '{key}' with the values {values}"
        )
    return Parameter(key.strip(), tuple(values))


def read_parameters(vary: VaryLike) -> list[Parameter]:
    """Return the parameters in a mapping of keys to values, or in texts "KEY=V1,V2,..."."""
    if isinstance(vary, Mapping):
        parameters = [_create_parameter(str(key), values) for key, values in vary.items()]
    else:
        texts = [vary] if isinstance(vary, str) else vary
        parameters = [_create_parameter(*text.partition("=")[::2]) for text in texts]
    keys = [parameter.key for parameter in parameters]
    if not keys or len(set(keys)) < len(keys):
        raise InputError(f"vary needs at least one parameter, and each only once, got {keys}")
    return parameters


def list_points(parameters: list[Parameter], *, paired: bool) -> list[tuple[Any, ...]]:
    """Return the values of each point: all combinations, or with `paired`, those of one index."""
    counts = [len(parameter.values) for parameter in parameters]
    if paired and len(set(counts)) > 1:
        raise InputError(f"paired parameters need the same number of values, got {counts}")
    point_count = counts[0] if paired else math.prod(counts)
    if point_count > MAX_POINTS:
        raise InputError(f"a scan may have at most {MAX_POINTS:,} points, got {point_count:,}")
    values = [parameter.values for parameter in parameters]
    return list(zip(*values, strict=True) if paired else product(*values))
