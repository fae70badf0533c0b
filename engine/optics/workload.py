"""A SimulationConfig as a Workload, whose items are primary photons."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..backends import Backend
from ..backends.structs import get_constants
from ..core.arrays import Array
from ..events.histories import HistoryCounts
from ..execution.workload import Arrays, Workload, WorkloadRunner
from ..geometry.geometry import Geometry
from ..transport.scorer import Scorer
from ..transport.source import Source
from ..transport.track_scheduler import TrackScheduler
from ..transport.transport_loop import MAX_BATCH_SIZE
from ..transport.voxel_scorer import VoxelScorer
from .config import SimulationConfig
from .photon_transport import PhotonTransport, get_min_chunk_photons
from .scorers.collection import CollectionScorer
from .scorers.histories import HistoryScorer
from .scorers.hits import HitScorer
from .scorers.losses import LossScorer, merge_loss_rows
from .scorers.merged_hits import MergedHitScorer, combine_merged_hits, estimate_merged_bytes
from .scorers.photon_states import PhotonStateScorer
from .scorers.time_bins import TimeBinScorer
from .scorers.tracks import TrackScorer
from .sensors import Sensors
from .sources.genstep_source import check_genstep_materials, create_device_gensteps
from .sources.photons import PhotonArraySource
from .sources.sampled_torches import create_genstep_source

# Photons per chunk, if each may have an input row or a hit.
MAX_LOCAL_CHUNK_SIZE = 1 << 24
MAX_REMOTE_CHUNK_SIZE = 1 << 22
MAX_BYTES_PER_PHOTON = 320  # as an input, a hit and a sorted hit
MEMORY_DIVISOR = 4  # a batch takes at most this fraction (1/n) of the free memory


def _get_features(config: SimulationConfig) -> int:
    """Return the bits of the optional kernel code that the scorers need."""
    is_needed = {
        "USES_VOXEL_SCORES": config.scores,
        "USES_LOSSES": config.losses,
        "USES_MERGED_HITS": config.merge_window,
        "USES_PHOTON_STATES": config.photon_states,
        "USES_COLLECTION_EFFICIENCY": config.physics.collection_curves,
    }
    return sum(get_constants()[name] for name in is_needed if is_needed[name])


def _create_scorers(
    config: SimulationConfig, geometry: Geometry, scheduler: TrackScheduler
) -> list[Scorer]:
    scorers: list[Scorer] = []
    if config.time_bins:
        scorers.append(TimeBinScorer(scheduler.backend, config.time_bins, config.sensor_count))
    elif config.merge_window:
        scorers.append(MergedHitScorer(scheduler, config.merge_window, config.inputs.photon_count))
    else:
        scorers.append(HitScorer(scheduler))
    if curves := config.physics.collection_curves:
        sensors = Sensors(geometry, config.physics.sensors)
        scorers.append(CollectionScorer(scheduler.backend, curves, sensors))
    if config.losses:
        scorers.append(LossScorer(scheduler))
    if config.photon_states:
        scorers.append(PhotonStateScorer(scheduler.backend))
    if config.scores:
        scorers.append(VoxelScorer(scheduler.backend, config.scores))
    if config.histories:
        scorers.append(HistoryScorer(scheduler))
    if config.record_sample.size or config.resident:
        scorers.append(TrackScorer(scheduler, config.record_sample, resident=config.resident))
    return scorers


def _choose_batch_size(config: SimulationConfig, scheduler: TrackScheduler) -> int:
    if not config.has_per_photon_data:
        return config.batch_size or config.inputs.photon_count
    affordable_size = max(1, scheduler.free_bytes // (MEMORY_DIVISOR * MAX_BYTES_PER_PHOTON))
    preferred_size = config.batch_size or scheduler.backend.preferred_batch_size
    return min(preferred_size, affordable_size, MAX_BATCH_SIZE)


class PhotonRunner(WorkloadRunner):
    """Simulates the photons of a SimulationConfig on one back end.

    Attributes:
        event_warnings: The warning about each event's gensteps, if it has one, by event index.
    """

    def __init__(self, config: SimulationConfig, geometry: Geometry, backend: Backend) -> None:
        inputs = config.inputs
        gensteps = None
        self.event_warnings: dict[int, str] = {}
        if inputs.gensteps is not None:
            optics = config.physics.get_optical_model(geometry, backend)
            gensteps = create_device_gensteps(inputs.gensteps, geometry, optics, backend)
            self.event_warnings = check_genstep_materials(gensteps, geometry)
        self.warnings = list(self.event_warnings.values())
        self.min_chunk_size = get_min_chunk_photons(backend)

        transport = PhotonTransport(
            geometry,
            backend,
            config.physics,
            inputs.event_ranges,
            max_slots=min(inputs.photon_count, config.batch_size or inputs.photon_count),
            features=_get_features(config),
        )
        source: Source
        if gensteps is None:
            source = PhotonArraySource(backend, inputs.event_photon_counts)
        else:
            source = create_genstep_source(geometry, backend, gensteps, inputs.event_ranges)
        scorers = _create_scorers(config, geometry, transport.scheduler)
        self._loop = transport.create_loop(source, scorers)
        self._batch_size = _choose_batch_size(config, transport.scheduler)

    def run_chunk(
        self, chunk: range, inputs: Any, progress: Callable[[int], None]
    ) -> Iterator[Arrays]:
        yield from self._loop.iterate_batches(chunk, inputs, self._batch_size, progress)
        self.seconds = self._loop.transport_seconds

    def take_tallies(self) -> Arrays:
        return self._loop.take_tallies()


class PhotonWorkload(Workload):
    def __init__(self, config: SimulationConfig, *, is_remote: bool) -> None:
        """`is_remote` is whether chunks and their results are sent over a network."""
        # Input photons are sent with their chunks, in `WorkRequest.inputs`, not to every worker.
        self._config = replace(config, inputs=replace(config.inputs, photons=None))
        self._max_chunk_size = MAX_REMOTE_CHUNK_SIZE if is_remote else MAX_LOCAL_CHUNK_SIZE
        self.count = config.inputs.photon_count
        time_bin_words = config.sensor_count * config.time_bins.bin_count if config.time_bins else 0
        score_words = config.scores.word_count if config.scores else 0
        self.tally_bytes = 8 * (time_bin_words + score_words)
        if config.merge_window:
            self.tally_bytes += estimate_merged_bytes(self.count)

    def create_runner(self, geometry: Geometry, backend: Backend) -> WorkloadRunner:
        return PhotonRunner(self._config, geometry, backend)

    def get_max_chunk_size(self, first: int) -> int:
        config = self._config
        limits = [config.batch_size or self.count]
        if config.has_per_photon_data:
            limits.append(self._max_chunk_size)
        record_end = config.record_sample.find_batch_end(first)
        if record_end < self.count:
            limits.append(record_end - first)
        return min(limits)

    def merge_tallies(self, name: str, total: Array, increment: Array) -> Array:
        if name == "histories":
            return HistoryCounts.merge_rows(total, increment)
        if name == "losses":
            return merge_loss_rows(total, increment)
        if name == "merged_hit" and self._config.merge_window:
            return combine_merged_hits(total, increment, self._config.merge_window)
        if name == "time_counts" and len(total) != len(increment):
            # Release 0.2.0 ignored a CSGFoundry's detecting border into the world, which is now
            # sensor 0, so its checkpoint lacks the first row.
            shorter, longer = sorted((total, increment), key=len)
            return np.asarray(longer + np.pad(shorter, ((1, 0), (0, 0))))
        return total + increment
