"""OptiX pipelines, each of which links a kernel with its traversal programs."""

from collections.abc import Sequence
from ctypes import byref, c_uint, c_uint64, c_void_p

import cupy
import numpy as np

from ...core.arrays import get_array_address
from ..arguments import KernelArguments
from ..cuda import CudaBackend
from ..kernel_spec import DEFAULT_RESIDENT_THREADS, TraversalPrograms
from ..structs import get_constants
from . import abi
from .abi import Program, ProgramGroup
from .driver import Driver
from .launch_buffer import LAUNCH_BUFFER_BYTES, pack_launch_buffer

HIT_GROUP_COUNT = get_constants()["TRIANGLE_HIT"] + 1
GRAPH_DEPTH = 2  # instances, and the cube that they refer to
MAX_TRACE_DEPTH = 1
MAX_LAUNCH_WIDTH = 1 << 30
MAX_REGISTERS = 65536 // DEFAULT_RESIDENT_THREADS  # per thread
PIPELINE_OPTIONS = abi.PipelineOptions(
    graph_flags=abi.SINGLE_GAS | abi.SINGLE_LEVEL_INSTANCING,
    payload_words=4,
    attribute_words=2,
    launch_name=b"launch",
)
NO_LOG = (None, None)  # the log buffer and its size; messages go to the driver's callback


def create_module(driver: Driver, ptx: bytes) -> int:
    """Compile `ptx` and return the module's handle."""
    module = c_uint64()
    options = byref(abi.ModuleOptions(MAX_REGISTERS)), byref(PIPELINE_OPTIONS)
    driver.call("create_module", driver.context, *options, ptx, len(ptx), *NO_LOG, byref(module))
    return module.value


def _describe_groups(
    traversal: TraversalPrograms, kernel_module: int, traversal_module: int, mesh_module: int = 0
) -> list[ProgramGroup]:
    """Return the groups in table order: ray generation, miss, each HitGroup, and any callable."""
    groups = [
        ProgramGroup(abi.RAYGEN, main=Program(kernel_module, b"__raygen__kernel")),
        ProgramGroup(abi.MISS, main=Program(traversal_module, b"__miss__nothing")),
    ]
    for name in traversal.intersections:
        intersection = Program(traversal_module, f"__intersection__{name}".encode())
        groups.append(ProgramGroup(abi.HIT_GROUP, intersection=intersection))
    any_hit = Program(traversal_module, b"__anyhit__triangle")
    groups.append(ProgramGroup(abi.HIT_GROUP, any_hit=any_hit))
    if mesh_module:
        mesh_program = Program(mesh_module, b"__continuation_callable__cross")
        groups.append(ProgramGroup(abi.CALLABLES, any_hit=mesh_program))
    return groups


class Pipeline:
    """A linked pipeline and its shader binding table.

    `modules` are the handles of the kernel, the traversal programs and optionally the mesh program.
    """

    def __init__(
        self,
        driver: Driver,
        backend: CudaBackend,
        traversal: TraversalPrograms,
        modules: tuple[int, ...],
    ) -> None:
        self._driver = driver
        self._backend = backend
        self._handle = c_void_p()
        descriptions = _describe_groups(traversal, *modules)
        groups = self._link_groups(descriptions)
        self._set_stack_size(groups)

        records = np.zeros((len(groups), abi.RECORD_BYTES), np.uint8)
        for group, record in zip(groups, records, strict=True):
            driver.call("pack_record", group, record.ctypes.data)
        self._records = backend.to_device(records)
        self._binding_table = abi.BindingTable(
            raygen=get_array_address(self._records),
            misses=self._get_record_range(1, 1),
            hit_groups=self._get_record_range(2, HIT_GROUP_COUNT),
        )
        if descriptions[-1].kind == abi.CALLABLES:
            self._binding_table.callables = self._get_record_range(len(groups) - 1, 1)

    def _link_groups(self, descriptions: list[ProgramGroup]) -> list[int]:
        """Create the program groups and the pipeline, and return the groups' handles."""
        count = len(descriptions)
        groups = (c_void_p * count)()
        self._driver.call(
            "create_groups",
            self._driver.context,
            (ProgramGroup * count)(*descriptions),
            count,
            byref(c_void_p()),  # the default OptixProgramGroupOptions
            *NO_LOG,
            groups,
        )
        self._driver.call(
            "create_pipeline",
            self._driver.context,
            byref(PIPELINE_OPTIONS),
            byref(c_uint(MAX_TRACE_DEPTH)),  # OptixPipelineLinkOptions
            groups,
            count,
            *NO_LOG,
            byref(self._handle),
        )
        return list(groups)

    def _set_stack_size(self, groups: Sequence[int]) -> None:
        stacks = [abi.StackSizes() for _ in groups]
        for group, stack in zip(groups, stacks, strict=True):
            self._driver.call("get_stack_sizes", group, byref(stack), self._handle)
        trace_bytes = max(stack.miss + stack.intersection + stack.any_hit for stack in stacks)
        total_bytes = stacks[0].raygen + stacks[-1].callable + trace_bytes
        self._driver.call("set_stack_size", self._handle, 0, 0, total_bytes, GRAPH_DEPTH)

    def _get_record_range(self, first: int, count: int) -> abi.RecordRange:
        address = get_array_address(self._records) + first * abi.RECORD_BYTES
        return abi.RecordRange(address, abi.RECORD_BYTES, count)

    def launch(
        self,
        launch_params: KernelArguments,
        arguments: KernelArguments,
        tables: KernelArguments,
        first: int,
        end: int,
    ) -> None:
        """Run the kernel for the indices [first, end) on the current stream."""
        stream = cupy.cuda.get_current_stream()
        for start in range(first, end, MAX_LAUNCH_WIDTH):
            # The memory pool reuses this buffer only for later work on the same stream.
            buffer = self._backend.empty((LAUNCH_BUFFER_BYTES,), np.uint8).data
            packed = pack_launch_buffer(launch_params, arguments, tables, start, buffer.ptr)
            host_bytes = np.frombuffer(packed, np.uint8)
            buffer.copy_from_host_async(host_bytes.ctypes.data, host_bytes.size, stream)
            dimensions = min(end - start, MAX_LAUNCH_WIDTH), 1, 1
            self._driver.call(
                "launch",
                self._handle,
                stream.ptr,
                buffer.ptr,
                launch_params.struct.nbytes,
                byref(self._binding_table),
                *dimensions,
            )
