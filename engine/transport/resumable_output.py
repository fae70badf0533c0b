"""Directory output for any workload, which can be resumed after an interruption or a crash.

The output grows in a hidden sibling directory, `.NAME.unfinished`, which also contains a lock and
the checkpoints. A checkpoint is replaced atomically, and only after the rows that it counts have
been written, so resuming truncates the arrays to those rows.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from ..core.errors import InputError
from ..storage.array_writers import OutputDirectory
from ..storage.files import remove_path
from ..storage.locks import Lease, LockTimeoutError, hold_lock
from .checkpoint import VERSION, CheckpointState, extend_releases, list_checkpoints, read_state
from .checkpoint_migration import MIGRATION_DIRECTORY
from .checkpoint_recovery import RunDescription, restore_checkpoint
from .input_digests import hash_geometry_files, hash_inputs
from .sinks import CheckpointedSink, StagedWriterT

# An interrupted run that took at least this long is discarded only with --overwrite.
MIN_PROTECTED_SECONDS = 60

log = logging.getLogger("rayloupe")


def get_staging_directory(output_directory: Path) -> Path:
    """Return the hidden directory for an unfinished run that writes `output_directory`."""
    resolved = output_directory.resolve()
    return resolved.with_name(f".{resolved.name}.unfinished")


@contextmanager
def _lock_staging_directory(output_directory: Path) -> Iterator[Lease]:
    staging_directory = get_staging_directory(output_directory)
    staging_directory.mkdir(parents=True, exist_ok=True)
    try:
        with hold_lock(staging_directory / "lock", timeout=0) as lease:
            yield lease
    except LockTimeoutError as error:
        raise InputError(f"{output_directory}: another run is writing it") from error


def remove_stale_staging_directory(output_directory: Path, inputs: dict[str, str]) -> None:
    """Clean up after a run with these `inputs` that was killed just after committing its output."""
    staging_directory = get_staging_directory(output_directory)
    if not staging_directory.exists():
        return
    with suppress(InputError), _lock_staging_directory(output_directory):
        if all(read_state(path).inputs == inputs for path in list_checkpoints(staging_directory)):
            remove_path(staging_directory)


def _check_discardable(output_directory: Path, checkpoint_path: Path, run: RunDescription) -> None:
    try:
        state = read_state(checkpoint_path)
    except InputError as error:
        raise InputError(f"{error}. Use --overwrite to start again") from error
    progress = run.format_progress(state)
    if state.seconds.get("total", 0) >= MIN_PROTECTED_SECONDS:
        raise InputError(
            f"{output_directory}: a run was interrupted after {progress}. "
            "Use --resume to finish it, or --overwrite to start again"
        )
    log.info("starting again, without the %s that --resume would have reused", progress)


def _report_releases(
    output_directory: Path, state: CheckpointState, run: RunDescription
) -> dict[str, Any]:
    """If the run that resumed from `state` mixes releases, warn and return its summary fields."""
    releases = extend_releases(state.releases, state.count)
    if len(releases) == 1:
        return {}
    ranges = ", ".join(
        f"{release.start:,} to {release.stop - 1:,} by {release.version} ({release.code[:8]})"
        for release in releases
    )
    message = f"{output_directory}: the result mixes releases of rayloupe: {run.item_name} {ranges}"
    if run.version_1 and state.first_version == 1:
        message += f". {run.version_1.notice}"
    log.warning("warning: %s", message)
    return {
        "mixed": True,
        "releases": msgspec.to_builtins(releases),
        "first_checkpoint_version": state.first_version,
    }


def _reset_array_directory(array_directory: Path) -> None:
    checkpoint_paths = list_checkpoints(array_directory.parent)
    migration_directory = array_directory.with_name(MIGRATION_DIRECTORY)
    for path in (*checkpoint_paths, array_directory, migration_directory):
        remove_path(path)
    array_directory.mkdir()


@contextmanager
def open_resumable_output(
    output: OutputDirectory,
    create_writer: Callable[[OutputDirectory, Path, Lease], StagedWriterT],
    run: RunDescription,
    start_time: float,
    *,
    resume: bool,
) -> Iterator[CheckpointedSink[StagedWriterT]]:
    """Yield a sink that saves checkpoints, and commit its writer to `output` on a normal exit.

    Until then, any earlier output is unchanged. After an exception, the staging directory remains
    if it has a checkpoint.

    Args:
        output: The destination.
        create_writer: Takes the arguments of `StagedDirectoryWriter`, and returns a writer.
        run: The identity of the run. Its digest is stored as "inputs" in the writer's summary.
        start_time: The `time.perf_counter()` value at which the run started.
        resume: Whether to continue from a checkpoint, if there is one.
    """
    output.check_replaceable()
    staging_directory = get_staging_directory(output.path)
    with (
        _lock_staging_directory(output.path) as lease,
        closing(create_writer(output, staging_directory / output.format.name, lease)) as writer,
    ):
        checkpoint_paths = list_checkpoints(staging_directory)
        if checkpoint_paths and not (resume or output.overwrite):
            _check_discardable(output.path, checkpoint_paths[0], run)
        checkpoint = restore_checkpoint(writer, run) if resume else None
        inputs = run.get_inputs(checkpoint.state.first_version if checkpoint else VERSION)
        geometry_files = hash_geometry_files(run.geometry)
        sink = CheckpointedSink(writer, start_time, inputs, geometry_files, checkpoint)
        try:
            if not checkpoint:
                _reset_array_directory(writer.staging_directory)
            yield sink
            writer.summary["inputs"] = hash_inputs(inputs)
            if checkpoint:
                writer.summary |= _report_releases(output.path, checkpoint.state, run)
            writer.commit()
        except BaseException as error:
            writer.close()  # waits for a checkpoint that is being saved
            writer.check_lease()
            if sink.saved_state:
                progress = run.format_progress(sink.saved_state)
                error.add_note(
                    f"{progress} are saved in {staging_directory}: --resume finishes them"
                )
            else:
                remove_path(staging_directory)
            raise
        # Checkpoints go first, so that a kill during the removal leaves none without its arrays.
        for path in (*list_checkpoints(staging_directory), staging_directory):
            remove_path(path)
