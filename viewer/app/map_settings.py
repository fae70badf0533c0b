"""The settings of the Map panel, and the light map or score that they define."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...engine import Geometry, Grid, InputError, light_map
from ...engine.backends import Backend
from ...engine.grids.light_map import PROBABILITY
from ...engine.grids.scores import QUANTITIES
from ...engine.grids.voxels import DEFAULT_VOXELS
from ...engine.optics.light_maps.simulation import DEFAULT_PHOTONS
from ...engine.rendering.grid_reference import Corners
from .simulation_settings import SimulationSettings

SCORE_NAMES = {quantity: score for score, quantity in QUANTITIES.items()}
MAP_QUANTITIES = (PROBABILITY, *SCORE_NAMES)


@dataclass(frozen=True, kw_only=True)
class MapSettings:
    box: Corners
    quantity: str = PROBABILITY
    covers_everything: bool = True  # every emitting volume or the detector, instead of `box`
    voxels: tuple[float, float, float] = (DEFAULT_VOXELS,) * 3

    photons: int = DEFAULT_PHOTONS
    born_in: tuple[str, ...] = ()
    wavelength: float = 0.0  # 0 for each material's emission spectrum
    per_sensor: bool = False

    events: int = 20

    output: str = "map.npy"
    overwrite: bool = False

    def run(
        self,
        geometry: Geometry,
        backend: Backend,
        simulation: SimulationSettings,
        progress: Callable[[float], None],
        watch: Callable[[Grid], None],
    ) -> Grid:
        """Compute the grid, and pass each partial result to `watch`.

        A score uses the source of `simulation`. A light map uses only its seed and physics.
        """
        if self.quantity != PROBABILITY:
            return self._compute_score(geometry, backend, simulation, progress, watch)
        return light_map(
            geometry,
            box=None if self.covers_everything else self.box,
            voxels=self.voxels,
            photons=self.photons,
            born_in=self.born_in,
            wavelength=self.wavelength or None,
            per_sensor=self.per_sensor,
            progress=lambda done, total: progress(done / total),
            watch=watch,
            backend=backend,
            **simulation.get_physics_keywords(),
        )

    def _compute_score(
        self,
        geometry: Geometry,
        backend: Backend,
        simulation: SimulationSettings,
        progress: Callable[[float], None],
        watch: Callable[[Grid], None],
    ) -> Grid:
        """Return the sum over `events` consecutive event numbers."""
        name = SCORE_NAMES[self.quantity]
        total = None
        for index in range(self.events):

            def report_progress(_stage: str, done: int, count: int, index: int = index) -> None:
                progress((index + done / max(count, 1)) / self.events)

            settings = replace(
                simulation, event_number=simulation.event_number + index, events=1, record=0
            )
            scoring: dict[str, Any] = {
                "score": [name],
                "score_box": self.box,
                "score_voxels": self.voxels,
            }
            grid = settings.run(geometry, backend, report_progress, **scoring).scores[name]
            total = grid if total is None else _add_scores(total, grid)
            watch(total)
        if total is None:
            raise InputError(f"events must be 1 or more, got {self.events}")
        return total


def _add_scores(a: Grid, b: Grid) -> Grid:
    """Return the sum of two independent scores."""
    return replace(
        a,
        values=a.values + b.values,
        error=np.hypot(np.asarray(a.error), np.asarray(b.error)),
        details={"generated": a.details["generated"] + b.details["generated"]},
    )
