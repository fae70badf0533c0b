"""The executor that runs a whole workload in this process."""

import time
from collections.abc import Iterable, Iterator

from ..backends import Backend
from ..core.user_warnings import warn_user
from .chunk_sizer import ChunkSizer
from .workload import Arrays, Executor, WorkRequest


class LocalExecutor(Executor):
    """Runs the workload as one chunk or, if `chunked`, as timed chunks that allow checkpoints."""

    def __init__(self, request: WorkRequest, backend: Backend, *, chunked: bool) -> None:
        super().__init__(request)
        self.backend = backend.name
        self.hardware = backend.hardware
        self._is_chunked = chunked
        self._runner = request.workload.create_runner(request.geometry, backend)
        for message in self._runner.warnings:
            warn_user(message)

    def iterate_chunks(self, first: int = 0) -> Iterator[tuple[int, Iterable[Arrays]]]:
        workload = self.request.workload
        sizer = ChunkSizer(self._runner.min_chunk_size)
        while True:
            size = workload.count
            if self._is_chunked:
                size = min(sizer.get_chunk_size(), workload.get_max_chunk_size(first))
            chunk = range(first, min(first + size, workload.count))
            start_time = time.monotonic()
            yield chunk.stop, self._run_chunk(chunk)
            sizer.record_timing(len(chunk), time.monotonic() - start_time)
            if chunk.stop == workload.count:
                return
            first = chunk.stop

    def get_tallies(self) -> Arrays:
        self.add_tallies(self._runner.take_tallies())
        return super().get_tallies()

    def _run_chunk(self, chunk: range) -> Iterator[Arrays]:
        inputs = self.request.get_chunk_inputs(chunk)
        yield from self._runner.run_chunk(chunk, inputs, self.request.report_progress)
        self.seconds = self._runner.seconds
