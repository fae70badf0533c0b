"""Running the points of a scan, in groups that each form a ScanWorkload."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from ...core.errors import InputError
from ...core.progress import ProgressCallback
from ...core.user_warnings import warn_user
from ...execution.config import ExecutionConfig, create_executor
from ...execution.workload import WorkRequest
from ...geometry.geometry import Geometry
from ..config import PhotonInputs, PhysicsConfig, SimulationConfig
from ..fates import FATES, label_fate_counts
from ..overrides.application import (
    load_with_overrides,
)
from ..overrides.parsing import Override
from ..sources.torch import read_torch
from ..summaries import describe_missing_rindex, get_fate_warnings
from .parameters import Parameter
from .workload import ScanPoint, ScanWorkload

MAX_POINTS_PER_WORKLOAD = 64  # whose optical tables are in device memory together
SINGLE_TIME_BIN = (1, 0.0, 1.0)

Values = tuple[Any, ...]  # of one point: one for each parameter


class ScanRun:
    """Simulates the points of a scan, and accumulates their results.

    Attributes:
        fate_counts: (points, FATES) photon counts.
        generated_counts: (points,) the number of primary photons.
        details: Entries for the summary.
    """

    def __init__(
        self,
        parameters: list[Parameter],
        points: list[Values],
        source: dict[str, Any],
        physics: PhysicsConfig,
        execution: ExecutionConfig,
    ) -> None:
        """`source` has the keywords of `PhotonInputs.from_arguments`."""
        self._parameters = parameters
        self._points = points
        self._source = source
        self._physics = physics
        self._execution = execution
        self._local_backend = execution.select_local_backend()
        self._inputs: dict[tuple[int, ...], PhotonInputs] = {}
        self._reported_warnings: set[str] = set()
        self._completed_count = 0
        self.overrides = [self._get_overrides(values) for values in points]
        self.fate_counts = np.zeros((len(points), len(FATES)), np.int64)
        self.generated_counts = np.array([self._get_inputs(v).photon_count for v in points])
        self.transport_seconds = 0.0
        self.details: dict[str, Any] = {"seed": int(self._get_inputs(points[0]).event_ranges[0][0])}

    def _get_overrides(self, values: Values) -> list[Override]:
        pairs = zip(self._parameters, values, strict=True)
        return [item.get_override(value) for item, value in pairs if not item.source_field]

    def _get_inputs(self, values: Values) -> PhotonInputs:
        pairs = zip(self._parameters, values, strict=True)
        changes = [(parameter, value) for parameter, value in pairs if parameter.source_field]
        key = tuple(id(value) for _, value in changes)  # a value may be an array
        if key not in self._inputs:
            source = dict(self._source)
            if changes and source["torch"] is None:
                raise InputError(f"{changes[0][0].key} can be varied only with a torch")
            if changes:
                source["torch"] = msgspec.to_builtins(read_torch(source["torch"]))
            for parameter, value in changes:
                parameter.update_torch(source["torch"], value)
                if parameter.source_field in ("count", "seed"):  # the keyword would override it
                    source[parameter.source_field] = None
            self._inputs[key] = PhotonInputs.from_arguments(**source)
        return self._inputs[key]

    def _warn_once(self, messages: Sequence[str]) -> None:
        for message in messages:
            if message not in self._reported_warnings:
                self._reported_warnings.add(message)
                warn_user(message)

    def _iterate_groups(self, geometry: Geometry) -> Iterator[tuple[Geometry, list[int]]]:
        """Yield indices of points that have the same GDML constants, with that geometry."""
        groups: dict[tuple[Override, ...], list[int]] = {}
        for index, overrides in enumerate(self.overrides):
            constants = tuple(override for override in overrides if override.constant_name)
            groups.setdefault(constants, []).append(index)
        for constants, indices in groups.items():
            group_geometry = load_with_overrides(geometry, list(constants))
            if constants:
                self._warn_once(group_geometry.model.description.warnings)
            for start in range(0, len(indices), MAX_POINTS_PER_WORKLOAD):
                yield group_geometry, indices[start : start + MAX_POINTS_PER_WORKLOAD]

    def _create_point(self, geometry: Geometry, index: int, batch_size: int | None) -> ScanPoint:
        backend = self._local_backend
        geometry = load_with_overrides(geometry, self.overrides[index])
        self._warn_once(self._physics.get_optical_model(geometry, backend).warnings)
        config = SimulationConfig.from_arguments(
            geometry,
            backend,
            self._get_inputs(self._points[index]),
            self._physics,
            hits="counts",
            time_bins=SINGLE_TIME_BIN,
            slice=batch_size,
        )
        return ScanPoint(geometry, config)

    def run_points(
        self, geometry: Geometry, batch_size: int | None, progress: ProgressCallback
    ) -> None:
        """Simulate every point in `geometry`, with that point's overrides."""
        self._reported_warnings.update(geometry.model.description.warnings)
        total_count = int(self.generated_counts.sum())
        for group_geometry, indices in self._iterate_groups(geometry):
            workload = ScanWorkload(
                [self._create_point(group_geometry, index, batch_size) for index in indices],
                is_remote=self._execution.scheduler is not None,
            )
            request = WorkRequest(
                workload,
                group_geometry,
                progress=lambda count, _: progress(self._completed_count + count, total_count),
            )
            with create_executor(request, self._execution) as executor:
                for _, batches in executor.iterate_chunks():
                    list(batches)  # a local executor runs while it is iterated
                tallies = executor.get_tallies()
            self._completed_count += workload.count
            self.fate_counts[indices] = tallies["fates"]
            self.transport_seconds += executor.seconds
            self.details |= {"backend": executor.backend, "hardware": executor.hardware}
            self._warn_once(describe_missing_rindex(geometry, tallies["births_without_rindex"]))
        self._warn_once(get_fate_warnings(label_fate_counts(self.fate_counts.sum(axis=0).tolist())))
