"""The event-specific part of a photon simulation's resumable output."""

import logging
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import TypeAlias

from ..core.errors import InputError
from ..events.event import SUMMARY_FILE
from ..events.writers import EVENT_DIRECTORY, DirectoryWriter, EventWriter
from ..geometry.geometry import Geometry
from ..storage.array_writers import OutputDirectory
from ..storage.input_files import read_json
from ..transport.checkpoint import VERSION_1_RELEASE, list_checkpoints, read_state
from ..transport.checkpoint_migration import UpgradeArrays
from ..transport.checkpoint_recovery import RunDescription, Version1Support
from ..transport.input_digests import hash_inputs
from ..transport.resumable_output import (
    get_staging_directory,
    open_resumable_output,
    remove_stale_staging_directory,
)
from ..transport.sinks import ResultSink

EventSink: TypeAlias = ResultSink[EventWriter]

VERSION_1_NOTICE = (
    f"Because {VERSION_1_RELEASE} started the run, any REEMISSIONPROB was applied throughout, and "
    "any recorded tracks are those of the first photons"
)

log = logging.getLogger("rayloupe")


def _get_version_1_inputs(inputs: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in inputs.items() if name != "reemission"}


def is_version_1_run(output_directory: Path) -> bool:
    """Return whether release 0.2.0 started the interrupted run for `output_directory`.

    That release always applied re-emission, so the rest of the run must too.
    """
    for path in list_checkpoints(get_staging_directory(output_directory)):
        with suppress(InputError):
            return read_state(path).first_version == 1
    return False


def is_already_finished(output_directory: Path, inputs: dict[str, str], backend: str) -> bool:
    """Return whether `output_directory` contains the complete event for `inputs` and `backend`.

    If so, also remove any staging directory that its run left behind.
    """
    summary_path = output_directory / SUMMARY_FILE
    summary = read_json(summary_path) if summary_path.is_file() else {}
    if 1 in (summary.get("format"), summary.get("first_checkpoint_version")):
        inputs = _get_version_1_inputs(inputs)
    if summary.get("inputs") != hash_inputs(inputs) or backend not in ("auto", summary["backend"]):
        return False
    log.info("the event is already finished")
    remove_stale_staging_directory(output_directory, inputs)
    return True


def open_checkpointed_sink(
    output_directory: Path,
    inputs: dict[str, str],
    backend: str,
    start_time: float,
    *,
    resume: bool,
    overwrite: bool,
    parquet: bool,
    geometry: Geometry,
    upgrade: UpgradeArrays,
) -> AbstractContextManager[EventSink]:
    """Open a resumable event directory, which is committed on a normal exit.

    Args:
        output_directory: The event directory to write.
        inputs: Everything that determines the event, as values or digests.
        backend: A back end's name, or "auto".
        start_time: The `time.perf_counter()` value at which the run started.
        resume: Whether to continue from a checkpoint, if there is one.
        overwrite: Whether to replace an earlier event or interrupted run.
        parquet: Whether to write hit.parquet too.
        geometry: The geometry, whose files a checkpoint identifies.
        upgrade: Converts the arrays of a run in checkpoint format 1.
    """
    version_1 = Version1Support(
        inputs=_get_version_1_inputs(inputs), upgrade_arrays=upgrade, notice=VERSION_1_NOTICE
    )
    run = RunDescription(
        inputs=inputs, geometry=geometry, backend=backend, item_name="photons", version_1=version_1
    )
    output = OutputDirectory(output_directory, EVENT_DIRECTORY, overwrite)
    create_writer = partial(DirectoryWriter, parquet=parquet)
    return open_resumable_output(output, create_writer, run, start_time, resume=resume)
