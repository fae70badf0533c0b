"""The interfaces through which the distributed executor drives its workers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, Self

from ..backends import Backend
from .workload import ChunkResult, WorkloadRunner


class WorkerLostError(Exception):
    """The worker died or is unreachable. Any other exception was raised by the worker itself."""


class WorkerInfo(NamedTuple):
    """What a worker reports once it has started."""

    backend: str
    hardware: str
    min_chunk_size: int
    warnings: Sequence[str]

    @classmethod
    def from_runner(cls, runner: WorkloadRunner, backend: Backend) -> Self:
        return cls(backend.name, backend.hardware, runner.min_chunk_size, runner.warnings)


class Worker(ABC):
    """A handle to one worker. Its methods block, and are all called from one thread."""

    @abstractmethod
    def start(self, backend: str) -> WorkerInfo:
        """Prepare the workload on the back end that is named `backend`, which may be "auto"."""

    @abstractmethod
    def compute_chunk(self, chunk: range, inputs: Any) -> tuple[int, Callable[[], ChunkResult]]:
        """Compute `chunk`, given its `inputs` (one row per item, or None).

        Returns:
            The result's size in bytes, and a thread-safe function that fetches the result.
        """


class WorkerPool(ABC):
    """A set of workers, which may change during a run."""

    name: str  # for error messages

    @abstractmethod
    def list_workers(self) -> Collection[str]:
        """Return the names of the current workers."""

    @abstractmethod
    def create_worker(self, name: str) -> Worker: ...

    @abstractmethod
    def close(self) -> None:
        """Make the workers' blocked calls return or raise."""
