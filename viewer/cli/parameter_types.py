"""Click parameter types for vectors, counts and paths."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

_SEPARATOR = r"\s*[,x\N{MULTIPLICATION SIGN}]\s*|\s+"


class VectorType(click.ParamType):  # type: ignore[type-arg]
    """Numbers in a form such as X,Y,Z or WxH. Brackets and spaces are accepted."""

    def __init__(self, metavar: str) -> None:
        self.name = metavar

    def get_metavar(self, *_: Any, **__: Any) -> str:
        return self.name

    def convert(self, value: str, param: Any, ctx: Any) -> tuple[float, ...]:
        text = value.lower().replace("\N{MINUS SIGN}", "-").strip(" ()[]")
        components = re.split(_SEPARATOR, text)
        with suppress(ValueError):
            if len(components) == len(re.split(_SEPARATOR, self.name)):
                return tuple(map(float, components))
        raise click.BadParameter(f"it must be {self.name}, not '{value}'", ctx, param)


class _VoxelCountsType(VectorType):
    """A voxel count for each axis, or one count for all three."""

    def convert(self, value: str, param: Any, ctx: Any) -> tuple[float, ...]:
        with suppress(ValueError):
            return (float(value),) * 3
        return super().convert(value, param, ctx)


class _CountType(click.ParamType):  # type: ignore[type-arg]
    """An integer, which may be written as 1e9 or 1_000_000."""

    name = "N"

    def convert(self, value: str, param: Any, ctx: Any) -> int:
        with suppress(ValueError, OverflowError):
            if float(value).is_integer():
                return int(float(value))
        raise click.BadParameter(f"it must be an integer, not '{value}'", ctx, param)


PATH = click.Path(path_type=Path, readable=False)
COUNT = _CountType()
POINT = VectorType("X,Y,Z")
PLANE = VectorType("NX,NY,NZ,D")
CORNERS = VectorType("X1,Y1,Z1,X2,Y2,Z2")
VOXEL_COUNTS = _VoxelCountsType("IxJxK")
