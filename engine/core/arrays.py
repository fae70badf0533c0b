"""Array type aliases and helper functions."""

import itertools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DeviceArray: TypeAlias = Any  # a NumPy array on the CPU back end; a CuPy array on a GPU
Vector: TypeAlias = tuple[float, float, float]


def to_vector(values: Any) -> Vector:
    x, y, z = values
    return float(x), float(y), float(z)


def is_gpu_array(array: object) -> bool:
    return hasattr(array, "__cuda_array_interface__")


def get_array_address(array: DeviceArray) -> int:
    """Return the address of the first element of a NumPy or CuPy array."""
    return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)


def to_host_array(array: Any) -> Any:
    """Return a host copy of a GPU array. Return any other value unchanged."""
    return array.get() if is_gpu_array(array) else array


def get_box_corners(low: Array | Vector, high: Array | Vector) -> Array:
    """Return the (8, 3) corners of the axis-aligned box from `low` to `high`."""
    return np.array(list(itertools.product(*np.transpose([low, high]))))


def concatenate_ranges(counts: Array) -> Array:
    """Return the concatenation of range(count) for each of `counts`."""
    return np.asarray(np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts))


def expand_ranges(firsts: Array, counts: Array) -> tuple[Array, Array]:
    """Return the concatenated indices in each range, and the range that each belongs to."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return firsts[owners] + concatenate_ranges(counts), owners


def get_byte_view(array: Array) -> memoryview:
    """Return the bytes of `array` in C order. They are copied only if it is not contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
