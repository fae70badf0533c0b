"""Multithreaded copies of large GPU arrays to the host, concurrent with kernel launches.

The bus is many times faster than one thread can fault in new pages of host memory.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..core.arrays import Array, DeviceArray
from .cpu import get_usable_core_count

BLOCK_BYTES = 1 << 22
MAX_THREADS = 14


@cache
def _get_thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(get_usable_core_count(), MAX_THREADS), "rayloupe-host-copy")


@cache
def _get_stream(device_id: int, index: int) -> Any:
    """Return a stream of the current GPU. Creating one takes as long as copying a block."""
    import cupy

    return cupy.cuda.Stream(non_blocking=True)


class AsyncHostCopy:
    """A deferred copy of a contiguous CuPy array that no kernel will write again.

    If `dtype` differs from the array's, its bytes are reinterpreted as a 1-D array.
    """

    def __init__(self, array: DeviceArray, dtype: DTypeLike | None = None) -> None:
        self._bytes = array.reshape(-1).view(np.uint8)
        self.dtype = np.dtype(dtype or array.dtype)
        is_same_dtype = self.dtype == array.dtype
        self.shape = array.shape if is_same_dtype else (array.nbytes // self.dtype.itemsize,)

    def __len__(self) -> int:
        return int(self.shape[0])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        host_array = np.empty(self.shape, self.dtype)
        self.copy_to(host_array)
        return host_array

    def copy_to(self, destination: Array) -> None:
        """Copy the bytes to `destination`, a contiguous host array of the same size."""
        import cupyx

        destination_bytes = destination.reshape(-1).view(np.uint8)
        starts = iter(range(0, len(destination_bytes), BLOCK_BYTES))  # shared by the threads

        def copy_blocks(thread_index: int) -> None:
            device = self._bytes.device
            with device, _get_stream(device.id, thread_index):
                pinned = cupyx.empty_pinned(BLOCK_BYTES, np.uint8)
                for start in starts:
                    block = self._bytes[start : start + BLOCK_BYTES]
                    host_block = block.get(out=pinned[: len(block)])
                    destination_bytes[start : start + len(block)] = host_block

        list(_get_thread_pool().map(copy_blocks, range(MAX_THREADS)))


def copy_to_host(destination: Array, source: Array | AsyncHostCopy) -> None:
    """Copy a result of `Backend.to_host_async` to `destination`."""
    if isinstance(source, AsyncHostCopy):
        source.copy_to(destination)
    else:
        destination[...] = source
