"""Several points of a scan as one Workload, whose items are the photons of each point in turn."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from ...backends import Backend
from ...execution.workload import Arrays, Workload, WorkloadRunner
from ...geometry.geometry import Geometry
from ..config import SimulationConfig
from ..fates import FATES
from ..workload import PhotonRunner, PhotonWorkload


class ScanPoint(NamedTuple):
    geometry: Geometry
    config: SimulationConfig  # it counts hits, so a point has no rows


class ScanWorkload(Workload):
    """Its tallies are `fates` (points, FATES), and `births_without_rindex` of all points.

    The points' geometries have one base, so a worker receives and uploads its tables only once.
    """

    def __init__(self, points: Sequence[ScanPoint], *, is_remote: bool) -> None:
        self.points = points
        self.starts = [0, *accumulate(point.config.inputs.photon_count for point in points)]
        self.count = self.starts[-1]
        self._is_remote = is_remote

    def find_point(self, item: int) -> int:
        """Return the index of the point that has the item with index `item`."""
        return min(bisect_right(self.starts, item), len(self.points)) - 1

    def create_runner(self, geometry: Geometry, backend: Backend) -> WorkloadRunner:
        return ScanRunner(self, backend)

    def get_max_chunk_size(self, first: int) -> int:
        index = self.find_point(first)
        workload = PhotonWorkload(self.points[index].config, is_remote=self._is_remote)
        return workload.get_max_chunk_size(first - self.starts[index])


class ScanRunner(WorkloadRunner):
    """Holds the track states of one point at a time."""

    def __init__(self, workload: ScanWorkload, backend: Backend) -> None:
        self._workload = workload
        self._backend = backend
        self._runners: dict[int, PhotonRunner] = {}
        runner = self._get_runner(0)
        self.min_chunk_size = runner.min_chunk_size
        self.warnings = runner.warnings
        material_count = len(workload.points[0].geometry.model.description.materials)
        self._tallies = {
            "fates": np.zeros((len(workload.points), len(FATES)), np.uint64),
            "births_without_rindex": np.zeros(material_count, np.uint64),
        }

    def _get_runner(self, index: int) -> PhotonRunner:
        if index not in self._runners:
            self._runners.clear()
            geometry, config = self._workload.points[index]
            self._runners[index] = PhotonRunner(config, geometry, self._backend)
        return self._runners[index]

    def _run_point(self, index: int, items: range, progress: Callable[[int], None]) -> None:
        start = self._workload.starts[index]
        photons = self._workload.points[index].config.inputs.photons
        chunk = range(items.start - start, items.stop - start)
        inputs = None if photons is None else photons[chunk.start : chunk.stop]
        runner = self._get_runner(index)
        initial_seconds = runner.seconds
        for _ in runner.run_chunk(chunk, inputs, lambda count: progress(start + count)):
            pass
        self.seconds += runner.seconds - initial_seconds
        tallies = runner.take_tallies()
        self._tallies["fates"][index] += tallies["fates"][0]
        self._tallies["births_without_rindex"] += tallies["births_without_rindex"]

    def run_chunk(
        self, chunk: range, inputs: Any, progress: Callable[[int], None]
    ) -> Iterator[Arrays]:
        starts = self._workload.starts
        for index in range(len(self._workload.points)):
            if items := range(max(chunk.start, starts[index]), min(chunk.stop, starts[index + 1])):
                self._run_point(index, items, progress)
        yield from ()

    def take_tallies(self) -> Arrays:
        tallies = self._tallies
        self._tallies = {name: np.zeros_like(sums) for name, sums in tallies.items()}
        return tallies
