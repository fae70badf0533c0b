"""Validated access to the optical properties of one material or surface."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..core.arrays import Array
from ..core.constants import EV_PER_MEV
from ..core.errors import InputError
from ..geometry.model import Description, Material, OpticalSurface
from .lookup import MAX_TABLE_VALUE

WarningCallback: TypeAlias = Callable[[str], None]


class PropertyReader:
    """Reads and validates the properties of `owner`.

    Reading a property raises any error that the geometry reader deferred for it. Messages include
    the file and line when `description` is given.
    """

    def __init__(
        self,
        owner: Material | OpticalSurface,
        warn: WarningCallback,
        description: Description | None = None,
    ) -> None:
        self.owner = owner
        self.properties = owner.properties
        self._warn = warn
        self._description = description

    def _format_message(self, key: str, cause: str) -> str:
        kind = "material" if isinstance(self.owner, Material) else "optical surface"
        message = f"{kind} '{self.owner.name}': {key} {cause}"
        if self._description is None:
            return message
        source = self.owner.property_sources.get(key, self.owner.source)
        return f"{self._description.format_source(source)}: {message}"

    def create_error(self, key: str, cause: str) -> InputError:
        return InputError(self._format_message(key, cause))

    def warn(self, key: str, cause: str) -> None:
        self._warn(self._format_message(key, cause))

    def _get_rows(self, key: str) -> list[list[float]] | None:
        if message := self.owner.definition_error or self.owner.property_errors.get(key):
            raise InputError(message)
        return self.properties.get(key)

    def read_curve(self, key: str, *, positive: bool = False) -> Array | None:
        """Return (N, 2) rows of photon energy (eV) and value, or None if `key` is not a table.

        Values must not be negative, nor zero if `positive` is set.
        """
        if self._get_rows(key) is None:
            return None
        rows = np.array(self.properties[key], float)
        if rows.ndim != 2 or rows.shape[1] != 2:
            self.warn(key, "has no column of energies, so it is ignored, as in Geant4")
            return None
        if not (np.isfinite(rows).all() and (rows[:, 0] >= 0).all()):
            raise self.create_error(key, "has a negative energy, or a value that is not finite")
        min_value = rows[:, 1].min()
        if min_value < 0 or (positive and min_value == 0):
            rule = "must be positive" if positive else "must not be negative"
            raise self.create_error(key, f"{rule}, got {min_value:g}")
        lower_bound = 1 / MAX_TABLE_VALUE if positive else 0  # keeps the reciprocal finite
        rows.clip((0, lower_bound), (MAX_TABLE_VALUE / EV_PER_MEV, MAX_TABLE_VALUE), out=rows)
        rows[:, 0] *= EV_PER_MEV
        return rows

    def read_curve_or_default(self, key: str, default: float) -> Array | float:
        curve = self.read_curve(key)
        return default if curve is None else curve

    def read_spectrum(self, *keys: str) -> Array | None:
        """Return the curve of the first key that has one, or None if its integral is zero."""
        for key in keys:
            curve = self.read_curve(key)
            if curve is not None:
                is_line = len(curve) == 1
                has_light = curve[:, 1].any() and (is_line or np.ptp(curve[:, 0]) > 0)
                return curve if has_light else None
        return None

    def read_constant(
        self,
        key: str,
        default: float | None = None,
        bounds: tuple[float, float] = (0, MAX_TABLE_VALUE),
    ) -> float:
        """Return a scalar in the closed interval `bounds`. It is required if `default` is None."""
        rows = self._get_rows(key)
        if rows is None or len(rows[0]) != 1:
            if default is None:
                raise self.create_error(key, "is required, as a matrix of one column")
            if rows is not None:
                self.warn(key, "must be a matrix of one column, so it is ignored, as in Geant4")
            return default
        if not bounds[0] <= rows[0][0] <= bounds[1]:
            raise self.create_error(
                key, f"must be from {bounds[0]:g} to {bounds[1]:g}, got {rows[0][0]:g}"
            )
        return rows[0][0]

    def read_complex_index(self, prefix: str = "") -> list[Array | float] | None:
        """Return the table columns of the real and imaginary refractive index, or None.

        Only a film layer, which has a `prefix`, may omit the imaginary part.
        """
        real = self.read_curve(f"{prefix}REALRINDEX", positive=True)
        imaginary = self.read_curve(f"{prefix}IMAGINARYRINDEX")
        if real is None or (imaginary is None and not prefix):
            return None
        return [real, 0.0 if imaginary is None else imaginary]
