"""Construction of acceleration structures by the OptiX driver."""

from ctypes import addressof, byref, c_uint, c_uint64

import numpy as np

from ...core.arrays import Array, DeviceArray, get_array_address
from ..cuda import CudaBackend
from . import abi
from .driver import Driver

BUILD_OPTIONS = abi.BuildOptions(abi.PREFER_FAST_TRACE, abi.BUILD)


class DriverBuilder:
    """An AccelerationBuilder that owns the device memory of the structures that it builds."""

    def __init__(self, driver: Driver, backend: CudaBackend) -> None:
        self._driver = driver
        self._backend = backend
        self._output_buffers: list[DeviceArray] = []

    def build_cube(self) -> int:
        box = np.array([-1, -1, -1, 1, 1, 1], np.float32)
        build_input = abi.BuildInput(abi.BOXES)
        boxes = build_input.primitives.boxes
        return self._build_primitives(build_input, boxes, box, 1, abi.NO_ANY_HIT)

    def build_triangles(self, corners: Array) -> int:
        build_input = abi.BuildInput(abi.TRIANGLES)
        triangles = build_input.primitives.triangles
        triangles.format = abi.FLOAT3
        count = 3 * len(corners)
        return self._build_primitives(build_input, triangles, corners, count, abi.SINGLE_ANY_HIT)

    def build_instances(self, instances: Array, ranges: Array) -> list[int]:
        device_instances = self._backend.to_device(instances)
        build_inputs = []
        for first, count in ranges.tolist():
            address = get_array_address(device_instances) + first * instances.itemsize
            build_input = abi.BuildInput(abi.INSTANCES)
            build_input.primitives.instances = abi.InstanceArray(address, count)
            build_inputs.append(build_input)
        return self._build_structures(build_inputs)

    def _build_primitives(
        self,
        build_input: abi.BuildInput,
        primitives: abi.BoxArray | abi.TriangleArray,
        coordinates: Array,
        count: int,
        flags: int,
    ) -> int:
        """Complete `primitives`, which is a member of `build_input`, and build it."""
        device_coordinates = self._backend.to_device(coordinates)
        buffer_address = c_uint64(get_array_address(device_coordinates))
        record_flags = c_uint(flags)
        primitives.buffers = addressof(buffer_address)
        primitives.count = count
        primitives.flags = addressof(record_flags)
        primitives.record_count = 1
        return self._build_structures([build_input])[0]

    def _get_buffer_sizes(self, build_input: abi.BuildInput) -> abi.BufferSizes:
        sizes = abi.BufferSizes()
        self._driver.call(
            "get_buffer_sizes",
            self._driver.context,
            byref(BUILD_OPTIONS),
            byref(build_input),
            1,  # number of inputs
            byref(sizes),
        )
        return sizes

    def _build_structures(self, build_inputs: list[abi.BuildInput]) -> list[int]:
        """Return a handle for each input. There may be thousands, so they share two allocations."""
        buffer_sizes = [self._get_buffer_sizes(build_input) for build_input in build_inputs]
        output_sizes = [size.output + -size.output % abi.BUFFER_ALIGNMENT for size in buffer_sizes]
        scratch_size = max((size.scratch for size in buffer_sizes), default=0)
        scratch = self._backend.empty((scratch_size,), np.uint8)
        output = self._backend.empty((sum(output_sizes),), np.uint8)
        self._output_buffers.append(output)

        output_address = get_array_address(output)
        handle = c_uint64()
        handles = []
        for build_input, output_size in zip(build_inputs, output_sizes, strict=True):
            self._driver.call(
                "build",
                self._driver.context,
                self._backend.get_stream_handle(),
                byref(BUILD_OPTIONS),
                byref(build_input),
                1,  # number of inputs
                get_array_address(scratch),
                scratch_size,
                output_address,
                output_size,
                byref(handle),
                None,  # emitted properties
                0,  # number of emitted properties
            )
            handles.append(handle.value)
            output_address += output_size
        self._backend.synchronize()
        return handles
