"""Photon transport in two stages: float32, then float64 for the tracks that float32 suspends."""

import time
from collections.abc import Callable, Sequence

from ..backends import Backend, KernelArguments
from ..core.arrays import Array
from ..geometry.geometry import Geometry
from ..navigation.device_geometry import get_device_geometry
from ..navigation.float_geometry import get_float_geometry
from ..transport.scorer import Scorer
from ..transport.source import Source
from ..transport.track_pool import TrackPool
from ..transport.track_scheduler import TrackScheduler
from ..transport.transport_loop import TransportLoop
from .config import PhysicsConfig
from .photon_kernels import PhotonKernels
from .scorers.fates import FateScorer
from .track_states import (
    create_float_track_states,
    create_track_states,
    get_bytes_per_float_track,
    get_bytes_per_slot,
)

MIN_PHOTONS_PER_THREAD = 1 << 14
# Neither optimization changes the hits, so each is prepared only once a run has taken long enough
# to repay it: about 0.1 s for the proofs, and several seconds of compilation for generated code.
MIN_ISOLATION_SECONDS = 0.3
MIN_SPECIALIZATION_SECONDS = 30.0
FLOAT_SLOTS_FACTOR = 3  # on a GPU, relative to `Backend.slots_per_thread`


def get_min_chunk_photons(backend: Backend) -> int:
    """Return the smallest number of photons that occupies `backend` efficiently."""
    return min(backend.preferred_batch_size, MIN_PHOTONS_PER_THREAD * backend.threads)


def get_suspended_capacity(backend: Backend) -> int:
    """Return the number of suspended tracks that the float64 kernel should take at a time."""
    return backend.preferred_batch_size // 4


class PhotonTransport:
    """The parts of a photon simulation that do not depend on its source or its outputs.

    Attributes:
        scheduler: The scheduler, from which scorers allocate their counters.
        suspended_count: The number of tracks that the float64 kernel has taken.
    """

    def __init__(
        self,
        geometry: Geometry,
        backend: Backend,
        physics: PhysicsConfig,
        event_ranges: Array,
        *,
        max_slots: int,
        features: int = 0,
    ) -> None:
        """Compile the kernels and allocate the track states.

        Args:
            geometry: The detector.
            backend: The back end that runs the kernels.
            physics: The physics options.
            event_ranges: (events,) of EventRange.
            max_slots: The largest number of primaries in any batch.
            features: The OpticsFeature bits that the source and the scorers need.
        """
        self._geometry = geometry
        self._optics = optics = physics.get_optical_model(geometry, backend)
        self._kernels = PhotonKernels(geometry, backend, optics.features | features)
        self._kernels.compile_all()
        self._start_time = time.perf_counter()
        self.suspended_count = 0
        self.scheduler = TrackScheduler(backend, max_slots=max_slots, error_messages=optics.errors)
        self._exact_pool = TrackPool(self.scheduler)
        self._exact_states = KernelArguments("TrackStates")
        self._exact_slot_count = 0
        self._float_pool = TrackPool(self.scheduler)
        self._suspended_counter = self.scheduler.allocate_counter()
        transport_params = KernelArguments(
            "TransportParams",
            geometry=get_device_geometry(geometry, backend, "double").arguments,
            optics=optics.arguments,
            events=backend.to_device(event_ranges),
            event_count=len(event_ranges),
            max_steps=physics.max_steps,
            fixed_wls_delay=physics.fixed_wls_delay,
        )
        self._params = KernelArguments("SimulateParams", transport=transport_params)
        if self._kernels.has_float_stage:
            self._allocate_float_states()
        self._fate_scorer = FateScorer(backend, len(event_ranges), len(optics.materials))

    def _allocate_float_states(self) -> None:
        geometry, scheduler = self._geometry, self.scheduler
        backend = scheduler.backend
        track_bytes = get_bytes_per_float_track(geometry, backend)
        slots_per_thread = backend.slots_per_thread * (FLOAT_SLOTS_FACTOR if backend.on_gpu else 1)
        slot_count = scheduler.choose_slot_count(
            slots_per_thread * backend.threads, 2 * track_bytes
        )
        capacity = scheduler.choose_slot_count(get_suspended_capacity(backend), track_bytes)
        for name in ("float_states", "next_float_states"):
            self._params[name] = create_float_track_states(geometry, backend, slot_count)
        self._params["suspended"].update(
            states=create_float_track_states(geometry, backend, capacity),
            count=self._suspended_counter.array,
            capacity=capacity,
        )

    def create_loop(self, source: Source, scorers: Sequence[Scorer]) -> TransportLoop:
        """Return a loop with `scorers` and a FateScorer, which the kernels always need."""
        all_scorers = [self._fate_scorer, *scorers]
        return TransportLoop(self._transport_batch, self._params, source, all_scorers)

    def _transport_batch(
        self,
        params: KernelArguments,
        batch: range,
        ensure_capacity: Callable[[], bool],
        progress: Callable[[int], None],
    ) -> None:
        started_count = 0

        def report_launch(count: int) -> bool:
            progress(batch.start + count)
            return ensure_capacity()

        if not self._kernels.has_float_stage:
            self._run_exact_stage(params, len(batch), report_launch)
            return
        capacity = int(params["suspended"]["capacity"])

        def resume_tracks(*, has_more_items: bool) -> None:
            self._run_exact_stage(
                params,
                min(self._suspended_counter.value, capacity),
                lambda _: report_launch(started_count),
                has_more_items=has_more_items,
            )
            self._suspended_counter.reset()

        def after_float_launch(count: int) -> bool:
            nonlocal started_count
            started_count = count
            params.update(
                float_states=params["next_float_states"].copy(),
                next_float_states=params["float_states"].copy(),
            )
            was_stalled = report_launch(count)
            if self._suspended_counter.value < capacity:
                return was_stalled
            resume_tracks(has_more_items=True)
            return True

        elapsed_seconds = time.perf_counter() - self._start_time
        if elapsed_seconds >= MIN_ISOLATION_SECONDS:
            get_float_geometry(self._geometry, self.scheduler.backend).mark_isolated_placements()
        kernel, params["transport"]["float_geometry"] = self._kernels.get_float_kernel(
            is_specialized=elapsed_seconds >= MIN_SPECIALIZATION_SECONDS
        )
        slot_count = len(params["float_states"]["tracks"])
        self._float_pool.run_items(kernel, params, len(batch), slot_count, after_float_launch)
        if self._suspended_counter.value or self._exact_pool.has_active_slots:
            resume_tracks(has_more_items=False)

    def _run_exact_stage(
        self,
        params: KernelArguments,
        item_count: int,
        after_launch: Callable[[int], bool],
        *,
        has_more_items: bool = False,
    ) -> None:
        geometry, backend = self._geometry, self.scheduler.backend
        slot_count = self.scheduler.choose_slot_count(
            min(backend.threads * backend.slots_per_thread, item_count),
            get_bytes_per_slot(geometry, self._optics, backend),
        )
        if slot_count > self._exact_slot_count:
            self._exact_states = create_track_states(geometry, self._optics, backend, slot_count)
            self._exact_slot_count = slot_count
        self.suspended_count += item_count
        float_queue = params["queue"].copy()
        params["states"] = self._exact_states
        kernel = self._kernels.get_exact_kernel()
        self._exact_pool.run_items(
            kernel, params, item_count, slot_count, after_launch, has_more_items=has_more_items
        )
        params["queue"] = float_queue
