"""A length measured in the viewport, in mm."""

import math
from dataclasses import dataclass

import numpy as np

from ...engine.core.arrays import Vector, to_vector
from ..units import format_exact_length


@dataclass(frozen=True)
class Measurement:
    description: str
    start: Vector
    end: Vector
    is_stale: bool = False  # the geometry has been reloaded since

    @property
    def length(self) -> float:
        return math.dist(self.start, self.end)

    @property
    def displacement(self) -> Vector:
        return to_vector(np.subtract(self.end, self.start))

    @property
    def label(self) -> str:
        return f"{self.description} (before the reload)" if self.is_stale else self.description

    def __str__(self) -> str:
        return f"{format_exact_length(self.length)}: {self.label}"
