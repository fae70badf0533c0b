"""Sinks, which run any workload and pass its rows to a writer, with or without checkpoints."""

import time
from dataclasses import replace
from math import inf
from typing import Generic, TypeVar

from ..core.source_digest import get_source_digest
from ..execution.config import ExecutionConfig, create_executor
from ..execution.workload import Arrays, Executor, WorkRequest
from ..storage.array_writers import ArrayWriter, StagedDirectoryWriter
from .checkpoint import (
    LATEST_CHECKPOINT,
    VERSION,
    Checkpoint,
    CheckpointState,
    extend_releases,
    sync_checkpoint,
)

SYNC_INTERVAL_SECONDS = 60
CHECKPOINT_INTERVAL_FACTOR = 20  # the interval between checkpoints, over the duration of one
ESTIMATED_WRITE_BYTES_PER_SECOND = 1e9  # used until a checkpoint has been timed

WriterT_co = TypeVar("WriterT_co", bound=ArrayWriter, covariant=True)
StagedWriterT = TypeVar("StagedWriterT", bound=StagedDirectoryWriter)


class ResultSink(Generic[WriterT_co]):
    """Runs a request and appends its rows to `writer`.

    Args:
        writer: The destination of the rows.
        start_time: The `time.perf_counter()` value at which the run started.
        resumed_checkpoint: The checkpoint to continue from, to which `writer` has been rewound.
    """

    _needs_chunks = False

    def __init__(
        self, writer: WriterT_co, start_time: float, resumed_checkpoint: Checkpoint | None = None
    ) -> None:
        self.writer = writer
        self.first_index = resumed_checkpoint.state.done if resumed_checkpoint else 0
        self._start_time = start_time
        self._resumed_checkpoint = resumed_checkpoint

    def execute_request(
        self, request: WorkRequest, execution: ExecutionConfig, initial_rows: Arrays
    ) -> tuple[Executor, Arrays]:
        """Run `request` from item `first_index`, and write its rows after `initial_rows`.

        Returns:
            The executor, which is closed, and the tallies of the whole run.
        """
        resumed = self._resumed_checkpoint
        if not resumed:
            self.writer.append(initial_rows)
        elif execution.backend_name == "auto":
            execution = replace(execution, backend=resumed.state.backend)
        with create_executor(request, execution, chunked=self._needs_chunks) as executor:
            if resumed:
                executor.add_tallies(resumed.tallies)
            for completed_count, batches in executor.iterate_chunks(self.first_index):
                for batch in batches:
                    self.writer.append(batch)
                if completed_count < request.workload.count:
                    self._finish_chunk(completed_count, executor)
            return executor, executor.get_tallies()

    def get_elapsed_seconds(self, executor: Executor) -> dict[str, float]:
        """Return the "transport" and "total" times, including those of the interrupted runs."""
        current = {"transport": executor.seconds, "total": time.perf_counter() - self._start_time}
        previous = self._resumed_checkpoint.state.seconds if self._resumed_checkpoint else {}
        return {name: seconds + previous.get(name, 0) for name, seconds in current.items()}

    def _finish_chunk(self, completed_count: int, executor: Executor) -> None:
        """Called after each chunk except the last."""


class CheckpointedSink(ResultSink[StagedWriterT]):
    """Also saves checkpoints, in the parent of the writer's staging directory.

    `inputs` and `geometry_files` are stored as the fields of `CheckpointState` with those names.
    """

    _needs_chunks = True

    def __init__(
        self,
        writer: StagedWriterT,
        start_time: float,
        inputs: dict[str, str],
        geometry_files: str | None,
        resumed_checkpoint: Checkpoint | None,
    ) -> None:
        super().__init__(writer, start_time, resumed_checkpoint)
        self.saved_state = resumed_checkpoint.state if resumed_checkpoint else None
        self._inputs = inputs
        self._geometry_files = geometry_files
        self._last_sync_time = self._next_checkpoint_time = time.monotonic()

    def _finish_chunk(self, completed_count: int, executor: Executor) -> None:
        due_time = self._next_checkpoint_time
        if not self.saved_state:
            tally_bytes = executor.request.workload.tally_bytes
            due_time += CHECKPOINT_INTERVAL_FACTOR * tally_bytes / ESTIMATED_WRITE_BYTES_PER_SECOND
        now = time.monotonic()
        if now < due_time:
            return
        checkpoint = self._create_checkpoint(completed_count, executor)
        creation_seconds = time.monotonic() - now
        self._next_checkpoint_time = inf  # until this checkpoint has been saved
        self.writer.enqueue_callback(lambda: self._save_checkpoint(checkpoint, creation_seconds))

    def _create_checkpoint(self, completed_count: int, executor: Executor) -> Checkpoint:
        previous = self.saved_state
        tallies = executor.get_tallies()
        state = CheckpointState(
            inputs=self._inputs,
            release=get_source_digest(),
            backend=executor.backend,
            done=completed_count,
            count=executor.request.workload.count,
            seconds=self.get_elapsed_seconds(executor),
            arrays={},  # known only once the pending rows have been written
            tallies=list(tallies),
            releases=extend_releases(previous.releases if previous else [], completed_count),
            geometry_files=self._geometry_files,
            first_version=previous.first_version if previous else VERSION,
        )
        return Checkpoint(state, tallies)

    def _save_checkpoint(self, checkpoint: Checkpoint, creation_seconds: float) -> None:
        """Write `checkpoint` and schedule the next. This runs on the writer's thread."""
        start_time = time.monotonic()
        array_directory = self.writer.staging_directory
        self.writer.check_lease()
        checkpoint.state.arrays = self.writer.arrays.get_offsets()
        checkpoint.write(array_directory.with_name(LATEST_CHECKPOINT))
        self.saved_state = checkpoint.state
        duration = creation_seconds + time.monotonic() - start_time
        self._next_checkpoint_time = start_time + CHECKPOINT_INTERVAL_FACTOR * duration
        if start_time - self._last_sync_time > SYNC_INTERVAL_SECONDS:
            sync_checkpoint(array_directory.parent, array_directory.iterdir())
            self._last_sync_time = time.monotonic()
