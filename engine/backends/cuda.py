"""The CUDA back end: kernels are compiled by NVRTC and launched through CuPy."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import cupy
import numpy as np
from numpy.typing import DTypeLike

from ..core.arrays import Array, DeviceArray
from ..core.errors import DeviceMemoryError, InputError, format_user_error
from . import nvrtc
from .arguments import KernelArguments
from .base import Backend, Kernel, KernelVariant
from .host_copy import AsyncHostCopy
from .kernel_spec import DEFAULT_RESIDENT_THREADS, KernelSpec

MIN_ASYNC_COPY_BYTES = 1 << 24  # a smaller array is copied by one thread
HIGHEST_STREAM_PRIORITY = -100  # CUDA clamps it to the device's range; the default stream has 0
LAUNCH_SECONDS = 0.04
# A higher priority takes effect only when a running block ends, so launches are then shorter.
PREEMPTIBLE_LAUNCH_SECONDS = 0.002


@contextmanager
def _convert_memory_errors() -> Iterator[None]:
    try:
        yield
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise DeviceMemoryError(format_user_error(error)) from error


def _get_storage_layout(
    shape: tuple[int, ...], dtype: DTypeLike
) -> tuple[tuple[int, ...], DTypeLike]:
    """Return the CuPy shape and dtype. CuPy has no structs, so each becomes an axis of bytes."""
    dtype = np.dtype(dtype)
    return ((*shape, dtype.itemsize), np.uint8) if dtype.names else (shape, dtype)


class CudaBackend(Backend):
    name = "cuda"
    on_gpu = True
    slots_per_thread = 64
    slot_batch_size = 1
    launch_seconds = LAUNCH_SECONDS
    preferred_batch_size = 1 << 25

    def __init__(self, device_index: int | None = None) -> None:
        """Use GPU `device_index` and make it current. The default is the thread's current GPU."""
        super().__init__()
        count = cupy.cuda.runtime.getDeviceCount()
        if device_index is not None and not 0 <= device_index < count:
            raise InputError(f"there is no GPU {device_index}: the indices are 0 to {count - 1}")
        self.device = device = cupy.cuda.Device(device_index)
        device.use()
        device.synchronize()  # fails early if the driver cannot create a context
        nvrtc.check_gpu_support(device.compute_capability, self.get_driver_version())
        self.hardware = cupy.cuda.runtime.getDeviceProperties(device.id)["name"].decode()
        self.threads = device.attributes["MultiProcessorCount"] * DEFAULT_RESIDENT_THREADS
        self.architecture = device.compute_capability  # such as "90"
        self._priority_thread_count = 0

    def compile_kernel(self, spec: KernelSpec, variant: KernelVariant) -> Kernel:
        self.device.use()  # any thread may compile
        binary = nvrtc.compile_cubin(spec, variant, self.architecture)
        function = cupy.RawModule(path=str(binary)).get_function(spec.name)
        block_size = spec.block_size

        def launch(arguments: KernelArguments, first: int, end: int) -> None:
            block_count = -((first - end) // block_size)
            if block_count:
                self.launch_gate.wait()
                # CuPy passes a NumPy array of one element by value. With named fields, the
                # launch would take 15 times as long, to describe them in __array_interface__.
                struct = arguments.struct.reshape(1).view(f"V{arguments.struct.itemsize}")
                function((block_count,), (block_size,), (struct, np.int64(first), np.int64(end)))

        return launch

    def get_driver_version(self) -> int:
        """Return the latest CUDA version that the driver supports, such as 12040 for 12.4."""
        return int(cupy.cuda.runtime.driverGetVersion())

    def get_stream_handle(self) -> int:
        return int(cupy.cuda.get_current_stream().ptr)

    @cached_property
    def _priority_stream(self) -> Any:
        return cupy.cuda.Stream(non_blocking=True, priority=HIGHEST_STREAM_PRIORITY)

    @contextmanager
    def prioritize_thread(self) -> Iterator[None]:
        self.device.use()
        self._priority_thread_count += 1
        self.launch_seconds = PREEMPTIBLE_LAUNCH_SECONDS
        try:
            self.synchronize()  # the new stream does not wait for earlier uploads
            with self._priority_stream:
                yield
        finally:
            self._priority_thread_count -= 1
            if not self._priority_thread_count:
                self.launch_seconds = LAUNCH_SECONDS
            self._priority_stream.synchronize()
            # CuPy reuses a freed block only on the stream that allocated it.
            cupy.get_default_memory_pool().free_all_blocks(self._priority_stream)

    def synchronize(self) -> None:
        cupy.cuda.get_current_stream().synchronize()

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        with _convert_memory_errors():
            return cupy.empty(*_get_storage_layout(shape, dtype))

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        with _convert_memory_errors():
            return cupy.zeros(*_get_storage_layout(shape, dtype))

    def get_free_bytes(self) -> int:
        pool = cupy.get_default_memory_pool()
        free_bytes = int(cupy.cuda.Device().mem_info[0] + pool.free_bytes())
        limit = pool.get_limit()
        return min(free_bytes, int(limit - pool.used_bytes())) if limit else free_bytes

    def to_device(self, array: DeviceArray, dtype: DTypeLike | None = None) -> DeviceArray:
        if isinstance(array, np.ndarray):
            array = np.ascontiguousarray(array, dtype)
            if array.dtype.names:
                shape, dtype = _get_storage_layout(array.shape, array.dtype)
                array = array.reshape(-1).view(np.uint8).reshape(shape)
        with _convert_memory_errors():
            device_array = cupy.asarray(array, dtype, order="C")
        if self._priority_thread_count and device_array is not array:
            self.synchronize()  # a cache may pass the array to a thread on the other stream
        return device_array

    def to_host(self, array: DeviceArray, dtype: DTypeLike | None = None) -> Array:
        if dtype is not None and np.dtype(dtype).names:
            return self.to_host(array).reshape(-1).view(dtype).reshape(array.shape[:-1])
        if array.nbytes < MIN_ASYNC_COPY_BYTES:
            return np.asarray(cupy.asnumpy(array))
        return np.asarray(self.to_host_async(cupy.ascontiguousarray(array), array.dtype))

    def to_host_async(self, array: DeviceArray, dtype: DTypeLike) -> Any:
        if array.nbytes < MIN_ASYNC_COPY_BYTES:
            return super().to_host_async(array, dtype)
        self.synchronize()
        return AsyncHostCopy(array, dtype)
