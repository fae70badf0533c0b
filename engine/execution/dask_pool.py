"""A worker pool on a Dask scheduler. Each task is pinned to the worker that has its context."""

import logging
import pickle
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from operator import call, methodcaller
from pathlib import Path
from threading import Semaphore
from typing import Any, cast

from ..backends import Backend, select_backend
from ..core.arrays import to_host_array
from ..core.errors import InputError, MissingRequirementError, RayloupeError, format_user_error
from ..core.optional_imports import require_extra
from ..core.source_digest import get_source_digest
from ..geometry.geometry import Geometry
from ..storage.input_files import read_json
from .worker import Worker, WorkerInfo, WorkerLostError, WorkerPool
from .workload import ChunkResult, WorkloadRunner, WorkRequest

with require_extra("cluster", "a scheduler needs Dask distributed"):
    import distributed


CONNECT_TIMEOUT_SECONDS = 10
RESPONSE_TIMEOUT_SECONDS = 60  # a scheduler that is forwarding large results responds slowly
MAX_CONCURRENT_UPLOADS = 2
DASK_LOGGERS = [logging.getLogger(f"distributed.{name}") for name in ("client", "batched", "core")]


@contextmanager
def _convert_to_portable_errors() -> Iterator[None]:
    """Re-raise as rayloupe errors: the client may be unable to unpickle others, such as CuPy's."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error)) from None
    except Exception as error:
        raise RayloupeError(format_user_error(error) or repr(error)) from None


@contextmanager
def _detect_worker_loss() -> Iterator[None]:
    try:
        yield
    except (OSError, CancelledError, KeyError, distributed.KilledWorker) as error:
        raise WorkerLostError(repr(error)) from error


def _fetch_result(future: Any) -> Any:
    with _detect_worker_loss():
        return future.result()


def _get_scheduler_address(scheduler: Any) -> str:
    if isinstance(scheduler, distributed.Client):
        return str(scheduler.scheduler.address)
    address = str(getattr(scheduler, "scheduler_address", scheduler)).strip()
    if address.endswith(".json"):
        address = str(read_json(Path(address).expanduser()).get("address", ""))
    if not address:
        raise InputError(f"scheduler must be HOST:PORT or a scheduler file, got '{scheduler}'")
    return address


class WorkerContext:
    """The state on a Dask worker. Dask frees it, and its GPU memory, when the client disconnects.

    `payload` is the pickled workload, followed by the geometry's name, model and tables.
    """

    def __init__(self, payload: bytes, backend: str, threads: int | None) -> None:
        self._payload = payload
        self._backend_name = backend
        self._threads = threads
        self._runner_and_backend: tuple[WorkloadRunner, Backend] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # Dask may spill this object to disk, or move it off a retiring worker.
        return WorkerContext, (self._payload, self._backend_name, self._threads)

    def start(self) -> WorkerInfo:
        with _convert_to_portable_errors():
            return WorkerInfo.from_runner(*self._prepare_runner())

    def __call__(self, chunk: range, inputs: Any) -> ChunkResult:
        with _convert_to_portable_errors():
            runner, _ = self._prepare_runner()
            return ChunkResult.compute(runner, chunk, inputs, progress=lambda _: None)

    def _prepare_runner(self) -> tuple[WorkloadRunner, Backend]:
        if self._runner_and_backend is None:
            workload, *geometry_fields = pickle.loads(self._payload)
            threads = self._threads or distributed.get_worker().state.nthreads
            backend = select_backend(self._backend_name, threads=threads)
            self._backend_name = backend.name
            self._geometry = Geometry(*geometry_fields)
            self._runner_and_backend = workload.create_runner(self._geometry, backend), backend
        return self._runner_and_backend


class DaskPool(WorkerPool):
    """The workers of `scheduler`: an address, a scheduler file, or a Dask cluster or client."""

    def __init__(self, request: WorkRequest, scheduler: Any, threads: int | None) -> None:
        address = _get_scheduler_address(scheduler)
        self.name = f"the scheduler at {address}"
        geometry = request.geometry
        self.payload = pickle.dumps(
            (request.workload, geometry.name, geometry.model, geometry.tables), protocol=5
        )
        self.threads = threads
        self.upload_semaphore = Semaphore(MAX_CONCURRENT_UPLOADS)
        try:
            self.client: Any = distributed.Client(
                address,
                security=getattr(scheduler, "security", None),
                timeout=CONNECT_TIMEOUT_SECONDS,
                set_as_default=False,
                name="rayloupe",
            )
        except (OSError, RuntimeError) as error:
            raise MissingRequirementError(f"cannot connect to {self.name}") from error
        except (ValueError, TypeError) as error:
            raise InputError(f"cannot use {self.name}: {error}") from error
        # Dask logs tracebacks when it disconnects; `list_workers` reports that in one line instead.
        for logger in DASK_LOGGERS:
            logger.addFilter(self._is_connected)

    def list_workers(self) -> Collection[str]:
        with suppress(Exception):  # the type depends on how far the client's shutdown has got
            if self._is_connected():
                get_thread_counts = self.client.scheduler.ncores
                return dict(
                    self.client.sync(get_thread_counts, callback_timeout=RESPONSE_TIMEOUT_SECONDS)
                )
        raise MissingRequirementError(f"{self.name} has stopped responding")

    def create_worker(self, name: str) -> Worker:
        return _DaskWorker(self, name)

    def close(self) -> None:
        self.client.close()
        for logger in DASK_LOGGERS:
            logger.removeFilter(self._is_connected)

    def _is_connected(self, _log_record: object = None) -> bool:
        return bool(self.client.status == "running")


class _DaskWorker(Worker):
    def __init__(self, pool: DaskPool, address: str) -> None:
        self._pool = pool
        self._client = pool.client
        self._address = address

    def start(self, backend: str) -> WorkerInfo:
        if self._fetch_source_digest() != get_source_digest():
            raise RayloupeError("it does not have the same version of rayloupe installed")
        context = WorkerContext(self._pool.payload, backend, self._pool.threads)
        self._context_future = self._upload_value(context)
        future = self._run_task(methodcaller("start"), self._context_future)
        return cast(WorkerInfo, _fetch_result(future))

    def compute_chunk(self, chunk: range, inputs: Any) -> tuple[int, Callable[[], ChunkResult]]:
        inputs_future = None if inputs is None else self._upload_value(inputs)
        future = self._run_task(call, self._context_future, chunk, inputs_future)
        with _detect_worker_loss():
            result_bytes = self._client.nbytes([future.key], summary=False)[future.key]
        return result_bytes, partial(_fetch_result, future)

    def _fetch_source_digest(self) -> str | None:
        try:
            with _detect_worker_loss():
                digests = self._client.run(get_source_digest, workers=[self._address])
                return str(digests[self._address])
        except WorkerLostError:
            raise
        except Exception:  # Dask raises various types if the worker cannot import the function
            return None

    def _upload_value(self, value: Any) -> Any:
        """Send `value` to this worker, and return its future."""
        with self._pool.upload_semaphore, _detect_worker_loss():
            (future,) = self._client.scatter(
                [to_host_array(value)], workers=[self._address], hash=False
            )
        return future

    def _run_task(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call `function` on this worker, and return its completed future.

        `function` is from the standard library, so the scheduler does not need rayloupe installed.
        """
        with _detect_worker_loss():
            future = self._client.submit(function, *arguments, workers=[self._address], pure=False)
            error = future.exception()
            if isinstance(error, CancelledError | distributed.KilledWorker):
                raise error
        if error:
            raise error
        return future
