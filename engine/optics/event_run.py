"""Running the SimulationConfig of one event: from its source, through an executor, to a writer."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np

from ..core.arrays import Array
from ..core.progress import ProgressCallback
from ..events.event import Event, load_event
from ..events.histories import HistoryCounts
from ..events.origins import get_origin
from ..events.writers import DirectoryWriter, MemoryWriter
from ..execution.config import ExecutionConfig
from ..execution.workload import Arrays, WorkRequest
from ..geometry.geometry import Geometry
from ..storage.input_files import read_npy
from ..transport.input_digests import compute_array_digest, compute_geometry_digest
from .config import SimulationConfig
from .event_output import EventSink, is_already_finished, open_checkpointed_sink
from .overrides.application import describe_overrides
from .scorers.hits import create_empty_hits
from .scorers.losses import label_losses
from .scorers.tracks import RecordSample
from .sensor_layout import get_sensor_records
from .sensors import Sensors
from .summaries import create_summaries, describe_missing_rindex, describe_omitted_states
from .upgrade import upgrade_arrays
from .workload import PhotonWorkload


@dataclass(frozen=True, kw_only=True)
class EventRun:
    """One event, and where to simulate it. Each run method returns the event and its warnings."""

    config: SimulationConfig
    geometry: Geometry
    sensors: Sensors
    execution: ExecutionConfig
    progress: ProgressCallback | None
    start_time: float  # by time.perf_counter

    @property
    def _gensteps(self) -> Array | None:
        gensteps = self.config.inputs.gensteps
        return None if gensteps is None else gensteps[0]

    def run_in_memory(self) -> tuple[Event, list[str]]:
        with closing(MemoryWriter()) as writer:
            warnings = self._write_event(EventSink(writer, self.start_time))
        return writer.get_event(), warnings

    def run_to_directory(
        self, directory: Path, *, resume: bool, overwrite: bool, parquet: bool
    ) -> tuple[Event, list[str]]:
        """Stream the event into `directory` with checkpoints. The result is memory-mapped."""
        inputs = self._describe_inputs() | {"parquet": str(parquet)}
        backend_name = self.execution.backend_name
        if resume and is_already_finished(directory, inputs, backend_name):
            return load_event(directory), []
        with open_checkpointed_sink(
            directory,
            inputs,
            backend_name,
            self.start_time,
            geometry=self.geometry,
            upgrade=self._upgrade_arrays,
            resume=resume,
            overwrite=overwrite,
            parquet=parquet,
        ) as sink:
            warnings = self._write_event(sink)
        return load_event(directory), warnings

    def _write_event(self, sink: EventSink) -> list[str]:
        """Simulate the photons that `sink` lacks, complete its summary, and return warnings."""
        config = replace(self.config, record_sample=_match_record_sample(self.config, sink))
        workload = PhotonWorkload(config, is_remote=self.execution.scheduler is not None)
        request = WorkRequest(workload, self.geometry, config.inputs.photons, self.progress)
        writer = sink.writer
        writer.get_paths = self.sensors.get_paths
        executor, tallies = sink.execute_request(request, self.execution, self._get_initial_rows())

        if config.time_bins:
            writer.append(_create_sensor_rows(self.sensors, tallies["time_counts"]))
        if config.merge_window:
            writer.append({"merged_hit": tallies["merged_hit"]})
        if config.scores:
            writer.scores = config.scores.create_grids(tallies["scores"], workload.count)
        (summary,) = create_summaries(config, tallies["fates"], executor.backend, executor.hardware)
        writer.flush()
        summary["seconds"] = sink.get_elapsed_seconds(executor)
        if worker_counts := executor.get_worker_counts():
            summary["workers"] = [
                {"hardware": hardware, "generated": count} for hardware, count in worker_counts
            ]
        if sink.first_index:
            summary["resumed_at"] = sink.first_index
        if config.histories:
            summary |= HistoryCounts(tallies["histories"]).summarize(summary["photons"])
        if config.losses:
            summary["losses"] = label_losses(self.geometry, tallies["losses"])
        writer.summary = summary | describe_overrides(self.geometry)
        warnings = describe_missing_rindex(self.geometry, tallies["births_without_rindex"])
        return warnings + (describe_omitted_states(summary) if config.photon_states else [])

    def _get_initial_rows(self) -> Arrays:
        """Return the rows that the event has before any photon is simulated."""
        rows = {}
        if self._gensteps is not None:
            rows["genstep"] = np.asarray(self._gensteps)
            rows["genstep_origin"] = get_origin(self._gensteps)
        if self.config.photon_states:
            rows["photon"] = np.zeros((0, 4, 4), np.float32)
        return rows | create_empty_hits() if self.config.hit_mode == "full" else rows

    def _upgrade_arrays(self, arrays: Arrays) -> Iterator[Arrays]:
        """Yield all rows of the arrays that format 2 adds to, or changes in, format 1 `arrays`."""
        if self._gensteps is not None:
            yield {"genstep_origin": get_origin(self._gensteps)}
        yield from upgrade_arrays(arrays, self.geometry, self.config.physics.sensors)

    def _describe_inputs(self) -> dict[str, str]:
        """Return all that determines the result. The keys and values enter a stored digest."""
        config = self.config
        gensteps = self._gensteps
        ((seed, event_number, _),) = config.inputs.event_ranges.tolist()
        values = {
            "geometry": compute_geometry_digest(self.geometry),
            "source": compute_array_digest(config.inputs.photons if gensteps is None else gensteps),
            "count": config.inputs.photon_count,
            "seed": seed,
            "event number": event_number,
            "sensors": list(config.physics.sensors),
            "hits": config.hit_mode,
            "time bins": config.time_bins and [float(value) for value in config.time_bins],
            "histories": config.histories,
            "record": config.record_sample.size,
            "scores": config.scores and [config.scores.names, *astuple(config.scores.voxels)],
            "max steps": config.physics.max_steps,
            "WLS delay": config.physics.wls_delay,
        }
        optional_values = {
            "reemission": config.applies_reemission,
            "overrides": self.geometry.overrides,
            "surface data": config.physics.table_store.digest,
            "merge window": config.merge_window,
            "losses": config.losses,
            "photon states": config.photon_states,
            "collection efficiency": dict(config.physics.collection_curves),
        }
        values |= {name: value for name, value in optional_values.items() if value}
        if gensteps is not None:
            origin = get_origin(gensteps)
            if not np.array_equal(origin, gensteps[:, 1], equal_nan=True):
                values["genstep origin"] = compute_array_digest(origin)
        return {name: str(value) for name, value in values.items()}


def _match_record_sample(config: SimulationConfig, sink: EventSink) -> RecordSample:
    """Return the sample that continues `sink`. Release 0.2.0 recorded the first photons."""
    sample = config.record_sample
    if not (sink.first_index and sample.size and isinstance(sink.writer, DirectoryWriter)):
        return sample
    path = sink.writer.staging_directory / "record_index.npy"
    expected_indices = sample.indices[sample.find_rows(range(sink.first_index))]
    if path.exists() and not np.array_equal(read_npy(path), expected_indices):
        return replace(sample, is_prefix=True)
    return sample


def _create_sensor_rows(sensors: Sensors, time_counts: Array) -> Arrays:
    """Return the arrays `sensor` and `sensor_time` of an event whose hits are only counted."""
    time_counts = time_counts[: len(sensors)]
    table = get_sensor_records(sensors).copy()
    table["hits"] = time_counts.sum(axis=1)
    return {"sensor": table, "sensor_time": time_counts}
