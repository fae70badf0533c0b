"""The public `simulate` function, which converts its keywords into a SimulationConfig."""

import time
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from ..backends import Backend
from ..core.errors import InputError
from ..core.progress import ProgressCallback
from ..core.user_warnings import warn_user
from ..events.event import Event
from ..events.writers import EVENT_DIRECTORY, validate_parquet_options
from ..execution.config import DEFAULT_WORKER_TIMEOUT, ExecutionConfig
from ..readers.loader import GeometryLike
from ..storage.outputs import check_outputs
from ..transport.resumable_output import get_staging_directory
from .config import (
    DEFAULT_MAX_STEPS,
    DEFAULT_TIME_BINS,
    PhotonInputs,
    PhysicsConfig,
    SimulationConfig,
    check_source_arguments,
)
from .event_output import is_version_1_run
from .event_run import EventRun
from .overrides.application import apply_overrides
from .overrides.parsing import OverridesLike
from .physics import find_wls_delay
from .root_export import accept_root_output
from .scorers.collection import CollectionSources
from .sources.gensteps import find_origin_file
from .sources.torch import TorchLike
from .summaries import describe_coarse_source, describe_coarse_times, get_fate_warnings


@accept_root_output
def simulate(
    geometry: GeometryLike,
    *,
    photons: Any = None,
    gensteps: Any = None,
    genstep_origin: Any = None,
    torch: TorchLike | None = None,
    count: int | None = None,
    seed: int | None = None,
    event_number: int = 0,
    overrides: OverridesLike = (),
    sensors: Sequence[str] = (),
    collection_efficiency: CollectionSources = (),
    hits: Literal["full", "merged", "counts"] = "full",
    time_bins: Sequence[float] = DEFAULT_TIME_BINS,
    merge_window: float | None = None,
    losses: bool = False,
    photon_states: bool = False,
    histories: bool = False,
    record: int = 0,
    score: Sequence[str] = (),
    score_box: Any = None,
    score_region: str | None = None,
    score_voxels: int | Sequence[int] | None = None,
    resident: bool = False,
    max_steps: int = DEFAULT_MAX_STEPS,
    wls_delay: str | None = None,
    reemission: bool = False,
    slice: int | None = None,
    output: str | PathLike[str] | None = None,
    overwrite: bool = False,
    resume: bool = False,
    parquet: bool = False,
    progress: ProgressCallback | None = None,
    backend: str | Backend = "auto",
    threads: int | None = None,
    scheduler: Any = None,
    devices: Sequence[int] | None = None,
    wait: float = DEFAULT_WORKER_TIMEOUT,
) -> Event:
    """Simulate the optical photons of one event.

    Exactly one of `photons`, `gensteps` and `torch` is required.

    Args:
        geometry: A loaded geometry, or anything that `load` accepts.
        photons: (N, 4, 4) photons in Opticks's layout (mm, ns, nm), or the path of a .npy file.
        gensteps: (G, 6, 4) float32 gensteps in Opticks's layout, or the path of a .npy file.
        genstep_origin: (G, 4) float64 x, y, z (mm) and t (ns) of the gensteps, or a .npy path. For
            a genstep file X.npy, the default is X_origin.npy if that exists.
        torch: The source: a `Torch`, a mapping of its fields, or the path of a JSON file.
        count: The number of torch photons. It overrides the torch's `count`.
        seed: The random seed. The default is the torch's `seed`, or 0.
        event_number: Selects an independent random stream for `seed`, and is stored in each hit.
        overrides: Changes to the geometry's optical properties, as for `apply_overrides`.
        sensors: Globs of additional volumes that detect every photon that enters them.
        collection_efficiency: For each glob of sensors, the probability that a detected photon
            gives a hit: (N, 2) rows of angle (degrees) and probability, or a CSV file of them. The
            angle is the polar angle of the photon's position in the sensor's frame. It is a
            mapping, or a sequence of strings such as "PMT*=curve.csv".
        hits: "full" stores every hit. "merged" stores one for each sensor and time window that has
            any. "counts" counts hits by sensor and time bin.
        time_bins: The bin count, start time and end time (ns) for `hits="counts"`.
        merge_window: The length (ns) of the windows for `hits="merged"`. The default is 1.
        losses: Whether the summary counts the photons by fate, volume, material and surface.
        photon_states: Whether to store the final state of every generated photon.
        histories: Whether the summary counts the photons with each history.
        record: The number of photons whose tracks are recorded, sampled from the whole event.
        score: The quantities to score in voxels: "absorbed", "length", "surface" or "detected".
        score_box: The two corners (mm) of the scored box. The default is the world's bounds.
        score_region: A glob of volumes whose bounding box is scored, instead of `score_box`.
        score_voxels: The number of scoring voxels: one integer, or one for each axis.
        resident: Whether `record`, `record_time` and `seq` stay in the back end's memory. On a GPU
            they are then CuPy arrays.
        max_steps: The step limit for a photon and its secondaries together.
        wls_delay: The time profile of wavelength shifting: "exponential", "delta", or those of WLS
            and WLS2 joined by a comma. The default is the one stored beside a genstep file, or
            "exponential".
        reemission: Whether to apply REEMISSIONPROB, which Geant4 ignores. A CSGFoundry geometry
            always applies it.
        slice: The maximum number of photons in a batch. It does not affect the result.
        output: A directory into which the event is streamed. For F.root, it is streamed into
            F.event, and then written to F.root with `save_root`.
        overwrite: Whether to replace an existing event, or an interrupted run, in `output`.
        resume: Whether to continue an interrupted run in `output`.
        parquet: Whether to write the hits to `output` as a Parquet file too.
        progress: Called with the number of photons started and the total. An exception from it
            cancels the run.
        backend: "auto", "cpu", "cuda", "optix", or a Backend.
        threads: The number of CPU threads. The default is one for each usable core.
        scheduler: A Dask scheduler address, scheduler file, cluster or client to run on.
        devices: The indices of the local GPUs among which to distribute the photons.
        wait: The timeout in seconds for a distributed run that has no worker.

    Returns:
        The event. With `output`, its arrays are memory-mapped from that directory.
    """
    if parquet:
        validate_parquet_options(output, hits=hits)
    execution = ExecutionConfig(
        backend=backend, threads=threads, scheduler=scheduler, devices=devices, wait=wait
    )
    _check_output_arguments(output, execution, resident=resident, resume=resume)
    check_source_arguments(photons, gensteps, genstep_origin, torch, count)

    loaded_geometry = apply_overrides(geometry, overrides)
    local_backend = execution.select_local_backend()
    if output is not None:
        output_directory = Path(output).expanduser()
        sources = [photons, gensteps, genstep_origin, find_origin_file(gensteps), torch]
        check_outputs(
            output,
            get_staging_directory(output_directory),
            inputs=[loaded_geometry, *sources, scheduler],
        )
        if not resume:
            EVENT_DIRECTORY.check_replaceable(output_directory, overwrite=overwrite)
        elif is_version_1_run(output_directory):
            reemission = True  # release 0.2.0 always applied it

    start_time = time.perf_counter()
    if wls_delay is None:
        wls_delay = find_wls_delay(gensteps) or "exponential"
    inputs = PhotonInputs.from_arguments(
        photons=photons,
        gensteps=gensteps,
        genstep_origin=genstep_origin,
        torch=torch,
        count=count,
        seed=seed,
        event_number=event_number,
    )
    physics = PhysicsConfig.from_arguments(
        sensors=sensors,
        max_steps=max_steps,
        wls_delay=wls_delay,
        reemission=reemission,
        collection_efficiency=collection_efficiency,
    )
    optics = physics.get_optical_model(loaded_geometry, local_backend)
    source_rows = inputs.photons if inputs.gensteps is None else inputs.gensteps[0]
    source_warnings = describe_coarse_source(source_rows, are_gensteps=inputs.gensteps is not None)
    for message in (*optics.warnings, *source_warnings):
        warn_user(message)
    config = SimulationConfig.from_arguments(
        loaded_geometry,
        local_backend,
        inputs,
        physics,
        hits=hits,
        time_bins=time_bins,
        merge_window=merge_window,
        losses=losses,
        photon_states=photon_states,
        histories=histories,
        record=record,
        resident=resident,
        score=score,
        score_box=score_box,
        score_region=score_region,
        score_voxels=score_voxels,
        slice=slice,
    )

    run = EventRun(
        config=config,
        geometry=loaded_geometry,
        sensors=optics.sensors,
        execution=execution,
        progress=progress,
        start_time=start_time,
    )
    if output is None:
        event, messages = run.run_in_memory()
    else:
        event, messages = run.run_to_directory(
            output_directory, resume=resume, overwrite=overwrite, parquet=parquet
        )
    messages += get_fate_warnings(event.summary["fates"]) + describe_coarse_times(event.hit_time)
    for message in messages:
        warn_user(message)
    return event


def _check_output_arguments(
    output: str | PathLike[str] | None, execution: ExecutionConfig, *, resident: bool, resume: bool
) -> None:
    if resident and output is not None:
        raise InputError(f"resident=True cannot be combined with an output directory, got {output}")
    if resident and execution.is_distributed:
        raise InputError("resident=True cannot be combined with scheduler or devices")
    if resume and output is None:
        raise InputError("resume=True requires an output directory, got output=None")
