"""The LightMap class, and the estimators that convert its counts to probabilities."""

from collections.abc import Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..storage.root_files import is_root_path
from . import storage
from .grid import Grid
from .photon_library import DEFAULT_CHANNEL_ORDER, check_library_arrays, write_photon_library
from .sensor_tree import create_sensor_table, get_sensor_count
from .storage import check_map_output

PROBABILITY = "detection probability"
COUNTS = ("detected", "hits", "squares")
ROWS_PER_CHUNK = 1 << 24


def estimate_probability(detected: Array, born: Array) -> tuple[Array, Array]:
    """Return `detected / born` and its error; both are NaN where `born` is 0.

    The error is half the width of the Wilson interval, which unlike sqrt(p q / n) is never zero.
    """
    trials = np.where(born > 0, born, np.nan)
    probability = detected / trials
    return probability, np.sqrt(trials * probability * (1 - probability) + 0.25) / (trials + 1)


class LightMap(Grid):
    """The probability that a photon emitted in each voxel produces a hit.

    Hits by its wavelength-shifted secondaries count too. docs/maps.md lists the map's `arrays`.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        shapes = {name: self.arrays[name].shape for name in ("born", *COUNTS)}
        for name, shape in shapes.items():
            if shape != self.shape:
                raise InputError(
                    f"a light map's '{name}' must have the shape of its values, {self.shape}, "
                    f"got {shape}"
                )
        row_starts = self.arrays.get("row_starts")
        if row_starts is not None:
            row_shapes = {self.arrays[name].shape for name in ("row_sensor", "row_detected")}
            if row_starts.shape != (self.values.size + 1,) or row_shapes != {(row_starts[-1],)}:
                raise InputError(
                    "a light map's row_starts must have one entry per voxel, followed by the "
                    "length of row_sensor and row_detected"
                )

    @property
    def born(self) -> Array:
        """The number of photons that were emitted in each voxel, (NX, NY, NZ)."""
        return np.asarray(self.arrays["born"])

    @property
    def sensor_count(self) -> int:
        """The length of `sensors`, which is known without expanding that array."""
        return get_sensor_count(self.arrays)

    @cached_property
    def sensors(self) -> Array:
        """(S,) records of placement id and copy number. A sensor index is a row of this array."""
        if "sensor_tree" in self.arrays:
            return create_sensor_table(np.asarray(self.arrays["sensor_tree"]))
        return np.asarray(self.arrays["sensors"])

    @cached_property
    def sensor_paths(self) -> dict[int, str]:
        """The placement path of each sensor index; empty for a map from release 0.2.0."""
        if "sensor_paths" not in self.arrays:
            return {}
        return {index: path.decode() for index, path in self.arrays["sensor_paths"][:].tolist()}

    def save(
        self,
        output: str | PathLike[str],
        *,
        overwrite: bool = False,
        channel_order: str = DEFAULT_CHANNEL_ORDER,
    ) -> None:
        """Write the map atomically.

        Args:
            output: A path as for `Grid.save`, or F.root for a LArSoft photon library, with the
                whole map in the directory F.grid beside it.
            overwrite: Whether to replace an earlier map.
            channel_order: The keys by which sensors are sorted into the channels of F.root: world
                axes, with a minus sign for descending order; or "index".
        """
        path = Path(output).expanduser()
        if is_root_path(path):
            check_library_arrays(self.arrays, channel_order)
        super().save(check_map_output(path, overwrite=overwrite), overwrite=overwrite)
        if is_root_path(path):
            write_photon_library(path, self, self.sensor_paths, channel_order)

    def serialize(self) -> tuple[storage.Header, dict[str, Any]]:
        """Return the header and the named arrays that `save` writes."""
        header, arrays = super().serialize()
        if "sensor_tree" in arrays:
            header["version"] = storage.VERSION
        return header, arrays

    def sensor(self, index: int) -> Grid:
        """Return the map of one sensor. This requires a map that was computed with `per_sensor`.

        Args:
            index: The sensor's row in `sensors`.

        Returns:
            The probability of a hit on that sensor, for each voxel.
        """
        values, error = estimate_probability(self._get_counts(index)["detected"], self.born)
        return self._create_grid(values, error, PROBABILITY, index)

    def mean_hits(self, sensor: int | None = None) -> Grid:
        """Return the mean number of hits per emitted photon.

        Args:
            sensor: A row in `sensors`, or None for all sensors together.

        Returns:
            The mean for each voxel. It exceeds the detection probability only if wavelength
            shifters multiply photons.
        """
        counts = self._get_counts(sensor)
        trials = np.where(self.born > 0, self.born, np.nan)
        mean = counts["hits"] / trials
        squared_deviations = np.maximum(counts["squares"] - counts["hits"] * mean, 0)
        # Regularised as in estimate_probability, so that both agree if no photon multiplies.
        error = np.sqrt(squared_deviations + 0.25) / (trials + 1)
        return self._create_grid(mean, error, "hits per photon", sensor)

    def pattern(self, point: Any) -> tuple[Array, Array]:
        """Return the hit pattern of light that is emitted in one voxel.

        Args:
            point: (3,) world coordinates in mm, which select the voxel.

        Returns:
            The probability (S,) of a hit on each sensor, and its error (S,); NaN outside the box.
        """
        indices, is_inside = self.find_voxel(point)
        voxel = np.ravel_multi_index(tuple(indices), self.shape)
        rows = slice(*self._get_row_starts()[voxel : voxel + 2].tolist())
        detected = np.zeros(self.sensor_count)
        detected[self.arrays["row_sensor"][rows]] = self.arrays["row_detected"][rows]
        return estimate_probability(detected, self.born.flat[voxel] * is_inside)

    def _create_grid(self, values: Array, error: Array, quantity: str, sensor: int | None) -> Grid:
        if sensor is not None:
            quantity += f" of sensor {sensor}"
        return Grid(values, self.low, self.high, quantity, "", error, self.details)

    def _get_row_starts(self) -> Array:
        if "row_starts" not in self.arrays:
            raise InputError("this map has only totals: it was computed without per_sensor")
        return np.asarray(self.arrays["row_starts"])

    def _get_counts(self, sensor: int | None) -> Mapping[str, Array]:
        """Return the COUNTS arrays (NX, NY, NZ) of `sensor`, or of all sensors if it is None."""
        if sensor is None:
            return self.arrays
        row_starts = self._get_row_starts()
        if sensor not in range(self.sensor_count):
            raise InputError(f"a sensor must be from 0 to {self.sensor_count - 1}, not {sensor}")
        counts = {name: np.zeros(self.shape, np.uint64) for name in COUNTS}
        for start in range(0, row_starts[-1], ROWS_PER_CHUNK):
            chunk = slice(start, start + ROWS_PER_CHUNK)
            rows = np.flatnonzero(self.arrays["row_sensor"][chunk] == sensor)
            voxels = np.searchsorted(row_starts, start + rows, "right") - 1
            detected = self.arrays["row_detected"][chunk][rows]
            for name, array in counts.items():
                # If no photon multiplies, all three counts are equal and only one is stored.
                has_column = name != "detected" and f"row_{name}" in self.arrays
                array.flat[voxels] = (
                    self.arrays[f"row_{name}"][chunk][rows] if has_column else detected
                )
        return counts
