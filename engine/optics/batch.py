"""Simulation of several small events together, so that they share the fixed cost of a run."""

import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from ..backends import Backend
from ..core.arrays import Array
from ..core.progress import ignore_progress
from ..events.event import HIT_ARRAYS, Event
from ..events.writers import MemoryWriter
from ..geometry.geometry import Geometry
from .config import SimulationConfig
from .overrides.application import describe_overrides
from .scorers.hits import create_empty_hits
from .summaries import create_summaries, describe_missing_rindex, get_fate_warnings
from .workload import PhotonRunner


class BatchResult(NamedTuple):
    events: list[Event]
    warnings: list[str]  # about the batch as a whole
    event_warnings: list[list[str]]  # for each event


def simulate_batch(
    config: SimulationConfig,
    geometry: Geometry,
    backend: Backend,
    *,
    get_paths: Callable[[Array], list[str]],
    progress: Callable[[int], None] = ignore_progress,
) -> BatchResult:
    """Simulate the events of `config` in this process. Each has the same hits as if run alone.

    Args:
        config: It must store hits, and may record tracks only if it has a single event. Histories
            and scores are not returned.
        geometry: The detector.
        backend: The back end that runs the kernels.
        get_paths: Returns the placement path of each sensor index in an (N,) array.
        progress: Called with the number of photons started. An exception cancels the batch.
    """
    start_time = time.perf_counter()
    inputs = config.inputs
    runner = PhotonRunner(config, geometry, backend)
    with closing(MemoryWriter()) as writer:
        writer.append(create_empty_hits())
        for rows in runner.run_chunk(range(inputs.photon_count), inputs.photons, progress):
            writer.append(rows)
        writer.flush()
    batch_arrays = writer.get_event().get_arrays()
    seconds = {"transport": runner.seconds, "total": time.perf_counter() - start_time}
    tallies = runner.take_tallies()
    summaries = create_summaries(config, tallies["fates"], backend.name, backend.hardware)

    events = []
    event_warnings = []
    first_hit = 0
    for index, summary in enumerate(summaries):
        hit_rows = slice(first_hit, first_hit + summary["fates"]["SD"])
        first_hit = hit_rows.stop
        arrays = batch_arrays | {name: batch_arrays[name][hit_rows] for name in HIT_ARRAYS}
        if inputs.gensteps is not None:
            arrays["genstep"] = inputs.gensteps[index]
        summary |= {"seconds": seconds} | describe_overrides(geometry)
        events.append(Event.from_arrays(arrays, summary, get_paths=get_paths))
        messages = get_fate_warnings(summary["fates"])
        if index in runner.event_warnings:
            messages.insert(0, runner.event_warnings[index])
        event_warnings.append(messages)
    batch_warnings = describe_missing_rindex(geometry, tallies["births_without_rindex"])
    return BatchResult(events, batch_warnings, event_warnings)
