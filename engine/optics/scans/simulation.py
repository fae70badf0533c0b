"""The public `scan` function, which validates its keywords and tabulates the results."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from ...backends import Backend
from ...core.errors import InputError
from ...core.progress import ProgressCallback, ignore_progress
from ...core.table import Table
from ...core.validation import to_string_tuple
from ...execution.config import DEFAULT_WORKER_TIMEOUT, ExecutionConfig
from ...grids.light_map import estimate_probability
from ...readers.curves import format_table
from ...readers.loader import GeometryLike
from ...storage.input_files import read_json
from ...storage.outputs import check_outputs
from ...storage.plot_files import check_plot_output
from ...storage.table_files import check_table_output
from ..config import DEFAULT_MAX_STEPS, PhysicsConfig
from ..fates import FATES, label_fate_counts
from ..overrides.application import (
    apply_overrides,
    describe_overrides,
)
from ..overrides.parsing import OverridesLike
from ..physics import find_wls_delay
from ..scorers.collection import CollectionSources
from ..sources.torch import TorchLike
from .parameters import Parameter, VaryLike, list_points, read_parameters
from .result import FORMAT_VERSION, Scan, create_column
from .run import ScanRun, Values


def _list_table_files(curves: CollectionSources, torch: TorchLike | None) -> list[Any]:
    """Return the arguments that may name a CSV file, which the output must not replace."""
    if isinstance(curves, Mapping):
        sources = list(curves.values())
    else:
        sources = [text.partition("=")[2].strip() for text in to_string_tuple(curves)]
    directory = Path()
    if isinstance(torch, str | PathLike):
        directory = Path(torch).expanduser().parent
        torch = read_json(Path(torch).expanduser())
    if isinstance(torch, Mapping):
        with suppress(InputError, TypeError):  # not every spectrum is a table
            sources.append(format_table(torch.get("spectrum"), directory).path)
    return sources


def _create_scan(
    parameters: list[Parameter], points: list[Values], run: ScanRun, summary: dict[str, Any]
) -> Scan:
    detected_counts = run.fate_counts[:, FATES.index("SD")]
    photon_counts = run.fate_counts.sum(axis=1)
    fractions, errors = estimate_probability(detected_counts, photon_counts)
    results = {
        "detected_fraction": fractions,
        "error": errors,
        "detected": detected_counts,
        "photons": photon_counts,
        "generated": run.generated_counts,
    }
    keys = [parameter.key for parameter in parameters]
    labels = [list(map(Parameter.get_label, parameters, values)) for values in points]
    names = keys if len(keys) > 1 else ["value"]
    columns = dict(zip(names, map(create_column, zip(*labels, strict=True)), strict=True))
    rows = [
        {"value": values if len(keys) > 1 else values[0], **row, "fates": label_fate_counts(counts)}
        for values, row, counts in zip(
            labels, Table(results).to_rows(), run.fate_counts.tolist(), strict=True
        )
    ]
    units = [parameter.unit for parameter in parameters]
    header = {"format": FORMAT_VERSION, "parameters": keys, "units": units, "rows": rows}
    return Scan(columns | results, header | summary)


def scan(
    geometry: GeometryLike,
    vary: VaryLike,
    *,
    paired: bool = False,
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
    max_steps: int = DEFAULT_MAX_STEPS,
    wls_delay: str | None = None,
    reemission: bool = False,
    slice: int | None = None,
    output: str | PathLike[str] | None = None,
    plot: str | PathLike[str] | None = None,
    progress: ProgressCallback | None = None,
    backend: str | Backend = "auto",
    threads: int | None = None,
    scheduler: Any = None,
    devices: Sequence[int] | None = None,
    wait: float = DEFAULT_WORKER_TIMEOUT,
) -> Scan:
    """Simulate one source for each value of some parameters, and tabulate the detected fraction.

    Every point uses the same random numbers, and gives the counts that `simulate` gives with that
    point's overrides.

    Args:
        geometry: A loaded geometry, or anything that `load` accepts.
        vary: The values of each parameter, as a mapping such as `{"Water.ABSLENGTH": ["1 m",
            "2 m"]}` or as texts such as "Water.ABSLENGTH=1m,2m". A parameter is the key of an
            override, or "source." and a field of the torch, such as "source.wavelength" or
            "source.z". In text, FIRST:LAST:COUNT is a range.
        paired: Whether the parameters vary together, instead of in all combinations.
        photons: (N, 4, 4) photons, as for `simulate`.
        gensteps: (G, 6, 4) gensteps, as for `simulate`.
        genstep_origin: (G, 4) float64 origins of the gensteps, as for `simulate`.
        torch: The description of a source, as for `simulate`.
        count: The number of torch photons for each point. It overrides the torch's `count`.
        seed: The random seed. The default is the torch's `seed`, or 0.
        event_number: Selects an independent random stream for `seed`.
        overrides: Changes that apply to every point, as for `apply_overrides`.
        sensors: Globs of additional volumes that detect every photon that enters them.
        collection_efficiency: The efficiency of sensors by angle, as for `simulate`.
        max_steps: The step limit for a photon and its secondaries together.
        wls_delay: The time profile of wavelength shifting, as for `simulate`.
        reemission: Whether to apply REEMISSIONPROB, as for `simulate`.
        slice: The maximum number of photons in a batch. It does not affect the result.
        output: A .csv, .json or .root file to write the table to.
        plot: A .png, .pdf or .svg file to write the plot to.
        progress: Called with the number of photons started and the total, over all points. An
            exception from it cancels the scan.
        backend: "auto", "cpu", "cuda", "optix", or a Backend.
        threads: The number of CPU threads. The default is one for each usable core.
        scheduler: A Dask scheduler address, scheduler file, cluster or client to run on.
        devices: The indices of the local GPUs among which to distribute the photons.
        wait: The timeout in seconds for a distributed run that has no worker.

    Returns:
        The table, with a row for each point.
    """
    parameters = read_parameters(vary)
    points = list_points(parameters, paired=paired)
    if output is not None:
        check_table_output(Path(output).expanduser())
    if plot is not None:
        check_plot_output(Path(plot).expanduser())
    physics = PhysicsConfig.from_arguments(
        sensors=sensors,
        max_steps=max_steps,
        wls_delay=wls_delay or find_wls_delay(gensteps) or "exponential",
        reemission=reemission,
        collection_efficiency=collection_efficiency,
    )
    execution = ExecutionConfig(
        backend=backend, threads=threads, scheduler=scheduler, devices=devices, wait=wait
    )
    loaded_geometry = apply_overrides(geometry, overrides)
    start_time = time.perf_counter()
    source = {"photons": photons, "gensteps": gensteps, "genstep_origin": genstep_origin}
    source |= {"torch": torch, "count": count, "seed": seed, "event_number": event_number}
    run = ScanRun(parameters, points, source, physics, execution)
    point_overrides = (override for overrides in run.overrides for override in overrides)
    inputs = [loaded_geometry, *source.values(), *set(point_overrides), scheduler]
    check_outputs(output, plot, inputs=[*inputs, *_list_table_files(collection_efficiency, torch)])
    run.run_points(loaded_geometry, slice, progress or ignore_progress)

    seconds = {"transport": run.transport_seconds, "total": time.perf_counter() - start_time}
    summary = {"paired": bool(paired), "geometry": loaded_geometry.name, "event": event_number}
    summary |= describe_overrides(loaded_geometry) | run.details | {"seconds": seconds}
    result = _create_scan(parameters, points, run, summary)
    if output is not None:
        result.save(output)
    if plot is not None:
        result.plot(plot)
    return result
