"""The options that select an executor, and the function that creates it."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from ..backends import Backend, select_backend
from ..core.errors import InputError
from .distributed import DistributedExecutor
from .gpu_pool import GpuPool
from .local import LocalExecutor
from .worker import WorkerPool
from .workload import Executor, WorkRequest

DEFAULT_WORKER_TIMEOUT = 30.0
MAX_DEVICES = 64


def _validate_devices(devices: Sequence[int]) -> None:
    has_valid_count = 0 < len(devices) <= MAX_DEVICES
    has_valid_indices = all(isinstance(index, Integral) and int(index) >= 0 for index in devices)
    if not (has_valid_count and has_valid_indices):
        raise InputError(
            f"devices must be 1 to {MAX_DEVICES} GPU indices, numbered from 0, got {devices}"
        )


@dataclass(frozen=True, kw_only=True)
class ExecutionConfig:
    """Where a workload runs. With neither `scheduler` nor `devices`, it runs in this process."""

    backend: str | Backend = "auto"
    threads: int | None = None  # CPU threads; on a cluster, defaults to each Dask worker's count
    scheduler: Any = None  # an address, a scheduler file, or a Dask cluster or client
    devices: Sequence[int] | None = None  # indices of this machine's GPUs
    wait: float = DEFAULT_WORKER_TIMEOUT  # seconds without a usable worker before the run fails

    def __post_init__(self) -> None:
        if self.scheduler is not None and self.devices is not None:
            raise InputError("specify either scheduler or devices, not both")
        if not self.wait >= 0:
            raise InputError(f"wait must be 0 s or more, got {self.wait}")
        if self.devices is not None:
            _validate_devices(self.devices)

    @property
    def is_distributed(self) -> bool:
        return self.scheduler is not None or self.devices is not None

    @property
    def backend_name(self) -> str:
        return self.backend.name if isinstance(self.backend, Backend) else self.backend

    def select_local_backend(self) -> Backend:
        """Return this process's back end: the CPU if it only prepares a distributed workload."""
        return select_backend("cpu" if self.is_distributed else self.backend, threads=self.threads)


def _create_pool(request: WorkRequest, execution: ExecutionConfig) -> WorkerPool:
    if execution.devices is not None:
        return GpuPool(request, execution.devices)
    from .dask_pool import DaskPool  # requires the optional [cluster] extra

    return DaskPool(request, execution.scheduler, execution.threads)


@contextmanager
def create_executor(
    request: WorkRequest, execution: ExecutionConfig, *, chunked: bool = False
) -> Iterator[Executor]:
    """Yield the executor that `execution` selects for `request`, and close it on exit.

    A distributed executor always splits the workload into chunks of a few seconds. A local one
    does so only if `chunked` is true.
    """
    if not execution.is_distributed:
        yield LocalExecutor(request, execution.select_local_backend(), chunked=chunked)
        return
    pool = _create_pool(request, execution)
    executor = DistributedExecutor(request, pool, execution.backend_name, execution.wait)
    with closing(executor):
        yield executor
