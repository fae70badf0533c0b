"""The configuration of voxel scores, and the conversion of their integer sums to grids."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.validation import to_string_tuple
from ..geometry.geometry import Geometry
from .grid import Grid
from .voxels import DEFAULT_VOXELS, Voxels, resolve_box

LENGTH = "length"
FATE_OF_SCORE = {"absorbed": "AB", "surface": "SA", "detected": "SD"}
QUANTITIES = {
    "absorbed": "photons absorbed",
    LENGTH: "track length",
    "surface": "photons absorbed at surfaces",
    "detected": "photons detected",
}
BATCH_COUNT = 16
MAX_VOXELS = 1 << 24
# Lengths are summed in fixed point. A batch can cross a voxel 2**38 times without overflow.
UNITS_PER_VOXEL_DIAGONAL = 1 << 26


@dataclass(frozen=True)
class ScoreConfig:
    """The quantities to score, and their voxels."""

    names: tuple[str, ...]  # keys of QUANTITIES
    voxels: Voxels
    batches: int  # photon i is summed in batch i % batches, for the variance estimate

    @classmethod
    def from_arguments(
        cls,
        geometry: Geometry,
        names: Sequence[str],
        box: Any,
        region: str | None,
        voxels: Any,
        *,
        multiplies: bool,
    ) -> Self | None:
        """Validate the score options of `simulate`. Return None if `names` is empty.

        Args:
            geometry: The geometry. Its world's bounding box is the default box.
            names: Keys of QUANTITIES.
            box: The low and high corners in mm, or None.
            region: A glob or path whose bounding box is used instead, or None.
            voxels: One voxel count for all axes, three counts, or None for the default.
            multiplies: Whether wavelength shifters can produce several photons from one.
        """
        names = tuple(dict.fromkeys(to_string_tuple(names)))
        for name in names:
            if name not in QUANTITIES:
                raise InputError(f"a score must be one of {', '.join(QUANTITIES)}, not '{name}'")
        if not names:
            if any(option is not None for option in (box, region, voxels)):
                raise InputError("score_box, score_region and score_voxels require a score")
            return None
        box = resolve_box(geometry, box, region)
        if box is None:
            box = geometry.get_world_bounds(geometry.placed(0))
        voxel_counts = DEFAULT_VOXELS if voxels is None else voxels
        # A photon that ends only once adds 0 or 1, so the variance is binomial without batches.
        batch_count = BATCH_COUNT if multiplies or LENGTH in names else 1
        return cls(
            names, Voxels.from_arguments(box, voxel_counts, max_count=MAX_VOXELS), batch_count
        )

    @property
    def word_count(self) -> int:
        """The number of 64-bit sums."""
        return len(self.names) * self.batches * self.voxels.count

    @property
    def units_per_mm(self) -> float:
        """The fixed-point scale of the track length sums."""
        return UNITS_PER_VOXEL_DIAGONAL / float(np.linalg.norm(self.voxels.size))

    def create_grids(self, sums: Array, generated: int) -> dict[str, Grid]:
        """Return each score's grid, from the `sums` (word_count,) of `generated` photons."""
        voxels = self.voxels
        sums_by_score = sums.reshape(len(self.names), self.batches, *voxels.shape)
        grids = {}
        for name, batch_sums in zip(self.names, sums_by_score, strict=True):
            scale = 1 / self.units_per_mm if name == LENGTH else 1.0
            total = batch_sums.sum(axis=0, dtype=np.float64)
            grids[name] = Grid(
                scale * total,
                voxels.low,
                voxels.high,
                quantity=QUANTITIES[name],
                unit="mm" if name == LENGTH else "",
                error=scale * np.sqrt(self._estimate_variance(batch_sums, total, generated)),
                details={"generated": generated},
            )
        return grids

    def _estimate_variance(self, batch_sums: Array, total: Array, photon_count: int) -> Array:
        if self.batches == 1:
            return np.asarray(total * (1 - total / max(photon_count, 1)))
        nonempty_count = min(self.batches, photon_count)
        if nonempty_count < 2:
            return np.full(total.shape, np.nan)
        weighted_squares = np.zeros(total.shape)
        for batch in range(nonempty_count):
            fraction = len(range(batch, photon_count, self.batches)) / photon_count
            weighted_squares += (batch_sums[batch] - fraction * total) ** 2 / fraction
        return weighted_squares / (nonempty_count - 1)
