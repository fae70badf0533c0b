"""Simulation of requests in batches, so that small events share the fixed cost of a run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ..backends import Backend, select_backend
from ..core.arrays import Array
from ..core.errors import InputError, RayloupeError, format_user_error
from ..core.validation import validate_integer
from ..events.event import Event
from ..events.origins import get_origin
from ..navigation.device_geometry import get_device_geometry
from ..navigation.ray_step import TRACE_KERNEL
from ..optics.batch import simulate_batch
from ..optics.config import (
    DEFAULT_MAX_STEPS,
    EventInput,
    PhotonInputs,
    PhysicsConfig,
    SimulationConfig,
)
from ..optics.model import OpticalModel
from ..optics.physics import parse_wls_delay
from ..optics.sources.torch import MAX_PHOTONS
from ..readers.loader import GeometryLike, load
from ..transport.input_digests import compute_array_digest, compute_geometry_digest
from .protocol import GENSTEP_DTYPE, MessageKind, Request

MessageCallback: TypeAlias = Callable[[str], None]
DEFAULT_MAX_PHOTONS = 100_000_000
BATCH_SIZE_DIVISOR = 8  # a fraction of the back end's preferred batch size keeps latency low


class BatchSimulator:
    """Simulates requests in one geometry. `serve` documents the keywords.

    Attributes:
        target_batch_photons: The photon count at which a batch should take no more requests.
        batch_count: The number of batches simulated so far.
    """

    def __init__(
        self,
        geometry: GeometryLike,
        *,
        report: MessageCallback,
        sensors: Sequence[str] = (),
        record: int = 0,
        max_steps: int = DEFAULT_MAX_STEPS,
        max_photons: int = DEFAULT_MAX_PHOTONS,
        wls_delay: str | None = None,
        reemission: bool = False,
        backend: str | Backend = "auto",
        threads: int | None = None,
    ) -> None:
        self._physics = PhysicsConfig.from_arguments(
            sensors=sensors,
            max_steps=max_steps,
            wls_delay="exponential" if wls_delay is None else wls_delay,
            reemission=reemission,
        )
        self._should_report_wls_override = wls_delay is not None
        self._record = validate_integer("record", record, 0, MAX_PHOTONS)
        self._max_photons = validate_integer("max_photons", max_photons, 1, MAX_PHOTONS)
        self._report = report
        self._sensor_paths: dict[int, str] = {}
        self._is_cancelled = False
        self.geometry = load(geometry)
        self.backend = select_backend(backend, threads=threads)
        self.target_batch_photons = self.backend.preferred_batch_size // BATCH_SIZE_DIVISOR
        self.batch_count = 0

    @cached_property
    def _optics(self) -> OpticalModel:
        """The optical model. The first access reports its warnings."""
        optics = self._physics.get_optical_model(self.geometry, self.backend)
        for message in optics.warnings:
            self._report(message)
        return optics

    def _get_sensor_paths(self, indices: Array) -> list[str]:
        """Return the path of each sensor index, from a cache: events hit the same sensors."""
        index_list = indices.tolist()
        missing_indices = [index for index in index_list if index not in self._sensor_paths]
        if missing_indices:
            paths = self._optics.sensors.get_paths(missing_indices)
            self._sensor_paths.update(zip(missing_indices, paths, strict=True))
        return [self._sensor_paths[index] for index in index_list]

    def _resolve_physics(self, request: Request) -> PhysicsConfig:
        """Return the server's physics, with the WLS time profile of `request` if it has one."""
        if request.wls_delay is None or request.wls_delay == self._physics.wls_delay:
            return self._physics
        if self._should_report_wls_override:
            self._should_report_wls_override = False
            self._report(
                f"event {request.event_number} specifies wls_delay={request.wls_delay}, which is "
                f"used; wls_delay={self._physics.wls_delay} applies only to events that omit it"
            )
        return replace(self._physics, fixed_wls_delay=parse_wls_delay(request.wls_delay))

    def describe_inputs(self, request: Request) -> dict[str, str]:
        """Return all inputs that determine the result of a genstep request. They are stored."""
        physics = self._resolve_physics(request)
        values = {
            "geometry": compute_geometry_digest(self.geometry),
            "source": compute_array_digest(np.asarray(request.rows), get_origin(request.rows)),
            "seed": request.seed,
            "event number": request.event_number,
            "sensors": list(physics.sensors),
            "record": self._record,
            "max steps": physics.max_steps,
            "WLS delay": physics.wls_delay,
            "reemission": physics.reemission,
        }
        if physics.table_store.load_tables(self.geometry.model.description):
            values["surface data"] = physics.table_store.digest
        return {name: str(value) for name, value in values.items()}

    def warm_up(self) -> None:
        """Build the optical model and compile the kernels, so that the first event need not."""
        get_device_geometry(self.geometry, self.backend, "double").get_kernel(TRACE_KERNEL)
        self._simulate_batch([Request(MessageKind.GENSTEPS, np.zeros(0, GENSTEP_DTYPE), 0, 0)])

    def cancel(self) -> None:
        """Reject the requests in progress, and all later ones. Any thread may call this."""
        self._is_cancelled = True

    def simulate_requests(self, requests: Sequence[Request]) -> Iterator[Event | str]:
        """Yield the result of each request, or the reason for rejecting it.

        All requests must have the same `kind` and `wls_delay`. They run as one batch, unless tracks
        are recorded. A batch that fails is bisected, so that only invalid requests are rejected.
        """
        if not requests:
            return
        if len(requests) == 1 or not self._record:
            try:
                events = self._simulate_batch(requests)
            except Exception as error:
                reason = format_user_error(error)
                if reason is None:
                    raise
                if len(requests) == 1:
                    yield reason
                    return
            else:
                self.batch_count += 1
                yield from events
                return
        middle = len(requests) // 2
        yield from self.simulate_requests(requests[:middle])
        yield from self.simulate_requests(requests[middle:])

    def _check_cancelled(self, _started_count: int = 0) -> None:
        if self._is_cancelled:
            raise RayloupeError("the simulation was cancelled")

    def _create_config(self, requests: Sequence[Request]) -> SimulationConfig:
        max_count = max(request.photon_count for request in requests)
        if max_count > self._max_photons:
            raise InputError(
                f"the event has {max_count:,} photons, and the limit is {self._max_photons:,} "
                "(see --max-photons)"
            )
        events = [
            EventInput(request.rows, request.photon_count, request.seed, request.event_number)
            for request in requests
        ]
        are_gensteps = requests[0].kind == MessageKind.GENSTEPS
        return SimulationConfig.from_arguments(
            self.geometry,
            self.backend,
            PhotonInputs.from_batch(events, are_gensteps=are_gensteps),
            self._resolve_physics(requests[0]),
            record=self._record,
        )

    def _simulate_batch(self, requests: Sequence[Request]) -> list[Event]:
        self._check_cancelled()
        _ = self._optics  # reports the model's warnings once
        result = simulate_batch(
            self._create_config(requests),
            self.geometry,
            self.backend,
            get_paths=self._get_sensor_paths,
            progress=self._check_cancelled,
        )
        for message in result.warnings:
            self._report(message)
        for request, messages in zip(requests, result.event_warnings, strict=True):
            for message in messages:
                self._report(f"event {request.event_number}: {message}")
        return result.events
