"""The interfaces between a divisible workload and the executor that runs it.

A workload is a sequence of items, such as photons, and any chunk of it can be computed on its own.
A chunk produces rows, which are concatenated in item order, and tallies, which are summed. If
neither depends on the chunk boundaries, the result is the same on every executor.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from ..backends import Backend
from ..core.arrays import Array
from ..core.progress import ProgressCallback
from ..geometry.geometry import Geometry

Arrays: TypeAlias = dict[str, Array]


class WorkloadRunner(ABC):
    """A workload that is prepared to run on one back end."""

    min_chunk_size: int  # the smallest item count that saturates the back end
    seconds = 0.0  # the cumulative kernel time
    warnings: Sequence[str] = ()

    @abstractmethod
    def run_chunk(
        self, chunk: range, inputs: Any, progress: Callable[[int], None]
    ) -> Iterator[Arrays]:
        """Compute the items in `chunk`, and yield their rows in batches.

        Args:
            chunk: The item indices.
            inputs: An array with one row per item of `chunk`, or None.
            progress: Called frequently with the current item index. It raises to cancel.
        """

    def take_tallies(self) -> Arrays:
        """Return the integer tallies that have accumulated since the last call, and reset them."""
        return {}


class Workload(ABC):
    """A picklable description of the work. It is sent once to each worker."""

    count: int  # the number of items
    tally_bytes = 0  # an estimate; large tallies are collected less often

    @abstractmethod
    def create_runner(self, geometry: Geometry, backend: Backend) -> WorkloadRunner:
        """Return a runner on `backend`.

        The caller must keep `geometry` alive while the runner is in use, because device resources
        are released when it is collected.
        """

    def get_max_chunk_size(self, first: int) -> int:
        """Return the largest size of a chunk that starts at item `first`, to bound its memory."""
        return self.count

    def merge_tallies(self, name: str, total: Array, increment: Array) -> Array:
        """Return the new total of the tally `name`, without modifying either array."""
        return total + increment


@dataclass(frozen=True)
class WorkRequest:
    """A workload with its geometry, inputs and progress callback."""

    workload: Workload
    geometry: Geometry
    inputs: Any = None  # one row per item; each worker receives only the rows of its chunks
    progress: ProgressCallback | None = None  # receives the started and total item counts

    def get_chunk_inputs(self, chunk: range) -> Any:
        return None if self.inputs is None else self.inputs[chunk.start : chunk.stop]

    def report_progress(self, started_count: int) -> None:
        if self.progress:
            self.progress(started_count, self.workload.count)


class ChunkResult(NamedTuple):
    """The output of one chunk, in host memory."""

    rows: list[Arrays]
    tallies: Arrays
    seconds: float  # the kernel time

    @classmethod
    def compute(
        cls, runner: WorkloadRunner, chunk: range, inputs: Any, progress: Callable[[int], None]
    ) -> Self:
        """Run `chunk` to completion. The arguments are those of `WorkloadRunner.run_chunk`."""
        initial_seconds = runner.seconds
        rows = [
            {name: np.asarray(array) for name, array in batch.items()}
            for batch in runner.run_chunk(chunk, inputs, progress)
        ]
        return cls(rows, runner.take_tallies(), runner.seconds - initial_seconds)

    @property
    def byte_count(self) -> int:
        batches = [*self.rows, self.tallies]
        return sum(array.nbytes for batch in batches for array in batch.values())


class Executor(ABC):
    """Runs a request. Its attributes and tallies cover the chunks that it has yielded so far."""

    backend = ""  # the back end's name
    hardware = ""
    seconds = 0.0  # the kernel time of the busiest worker

    def __init__(self, request: WorkRequest) -> None:
        self.request = request
        self._tallies: Arrays = {}

    @abstractmethod
    def iterate_chunks(self, first: int = 0) -> Iterator[tuple[int, Iterable[Arrays]]]:
        """Yield each chunk's end index and batches of rows, in order, starting at item `first`.

        There is at least one chunk, even if there are no items.
        """

    def get_tallies(self) -> Arrays:
        return dict(self._tallies)

    def add_tallies(self, tallies: Arrays) -> None:
        workload = self.request.workload
        for name, increment in tallies.items():
            if name in self._tallies:
                self._tallies[name] = workload.merge_tallies(name, self._tallies[name], increment)
            else:
                self._tallies[name] = increment

    def get_worker_counts(self) -> list[tuple[str, int]]:
        """Return each worker's hardware and completed item count; empty for a local run."""
        return []
