"""A worker pool of this machine's GPUs, each driven by a thread of this process."""

import threading
from collections.abc import Callable, Collection, Sequence
from typing import Any

from ..backends import create_gpu_backend
from ..core.arrays import to_host_array
from ..geometry.geometry import Geometry
from .worker import Worker, WorkerInfo, WorkerLostError, WorkerPool
from .workload import ChunkResult, WorkRequest


class GpuPool(WorkerPool):
    """One worker per entry of `devices`, which may repeat a GPU index."""

    name = "this machine"

    def __init__(self, request: WorkRequest, devices: Sequence[int]) -> None:
        self._request = request
        self._closed = threading.Event()
        self._devices_by_name = {
            f"GPU {device} (#{number})": device for number, device in enumerate(devices, 1)
        }

    def list_workers(self) -> Collection[str]:
        return self._devices_by_name

    def create_worker(self, name: str) -> Worker:
        return _GpuWorker(self._request, self._devices_by_name[name], self._closed)

    def close(self) -> None:
        self._closed.set()


class _GpuWorker(Worker):
    def __init__(self, request: WorkRequest, device: int, closed: threading.Event) -> None:
        self._request = request
        self._device = device
        self._closed = closed

    def start(self, backend: str) -> WorkerInfo:
        gpu_backend = create_gpu_backend(backend, self._device)
        # Device resources are cached by geometry, so with a copy they are freed with this worker.
        original = self._request.geometry
        self._geometry = Geometry(original.name, original.model, original.tables)
        self._runner = self._request.workload.create_runner(self._geometry, gpu_backend)
        return WorkerInfo.from_runner(self._runner, gpu_backend)

    def compute_chunk(self, chunk: range, inputs: Any) -> tuple[int, Callable[[], ChunkResult]]:
        result = ChunkResult.compute(self._runner, chunk, to_host_array(inputs), self._check_open)
        return result.byte_count, lambda: result

    def _check_open(self, _item_index: int) -> None:
        if self._closed.is_set():
            raise WorkerLostError
