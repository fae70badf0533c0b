"""The CPU back end: kernels are compiled by the system's C++ compiler and run on a thread pool."""

import ctypes
import os
import platform
import re
import shlex
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import DTypeLike

from ..core.arrays import Array, DeviceArray, to_host_array
from ..core.errors import InputError, MissingRequirementError
from ..core.source_digest import get_kernel_digest
from .arguments import KernelArguments
from .base import Backend, Kernel, KernelVariant
from .kernel_cache import SOURCE_DIRECTORY, get_cached_binary
from .kernel_spec import KernelSpec

OPTIONS: tuple[str, ...] = ("-x", "c++", "-std=c++17", "-O2", "-march=native", "-fno-math-errno")
# A vector load from recently stored scalars defeats store forwarding and stalls the processor.
OPTIONS += ("-fno-tree-slp-vectorize",)
MIN_CAPACITY = 512  # stack memory is free until touched, so one binary serves nearly any geometry
MAX_CHUNK_SIZE = 256  # indices that a thread takes at a time
BATCH_SIZE_PER_THREAD = 1 << 17  # small enough for the results to stay in a core's caches
ALIGNMENT = 16
MAX_THREADS = 4096


def get_compiler_command() -> tuple[str, ...]:
    try:
        return tuple(shlex.split(os.environ.get("CXX", ""))) or ("c++",)
    except ValueError as error:
        raise InputError(f"CXX is not a command: {error}") from error


def run_compiler(command: tuple[str, ...], *arguments: str, source: str = "") -> str:
    """Run the compiler `command` with OPTIONS and `arguments`, and return its output."""
    try:
        result = subprocess.run(
            [*command, *OPTIONS, *arguments],
            input=source,
            capture_output=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise MissingRequirementError(
            f"no C++ compiler: cannot run '{command[0]}'. Install g++ or clang++, or set CXX"
        ) from error
    if result.returncode:
        cause = result.stderr.strip()[:2000] or f"status {result.returncode}"
        raise MissingRequirementError(f"the C++ compiler '{command[0]}' failed: {cause}")
    return result.stdout


@cache
def get_compiler_macros(command: tuple[str, ...]) -> str:
    """Return the predefined macros, which identify the compiler's version and the CPU features."""
    macros = run_compiler(command, "-dM", "-E", "-")
    if "__cplusplus" not in macros:
        raise MissingRequirementError(f"'{command[0]}' is not a C++ compiler. Set CXX to one")
    return macros


def _compile_library(spec: KernelSpec, variant: KernelVariant) -> Path:
    command = get_compiler_command()
    defines = variant.get_defines(min_capacity=MIN_CAPACITY, all_features=True)
    if not spec.is_contracted:
        defines += ["-ffp-contract=off", "-DEXPLICIT_FMA"]
    source = f'#include "{spec.source}"\n{variant.generated_code}'

    def build(output: Path) -> None:
        options = (*defines, f"-I{SOURCE_DIRECTORY}", "-shared", "-fPIC")
        run_compiler(command, *options, "-", "-o", str(output), source=source)

    key = [
        get_kernel_digest(spec.source),
        source,
        *command,
        *OPTIONS,
        *defines,
        get_compiler_macros(command),
    ]
    return get_cached_binary(spec.name, ".so", key, build)


def _load_library(path: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise MissingRequirementError(
            f"a compiled kernel cannot be loaded ({error}). If the cache is on a file system "
            "mounted noexec, set RAYLOUPE_CACHE to a directory on another one"
        ) from error


def get_usable_core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _get_processor_name() -> str:
    cpu_info = Path("/proc/cpuinfo")
    model = cpu_info.exists() and re.search(r"model name\s*: (.*)", cpu_info.read_text())
    return model[1] if model else platform.machine()


class CpuBackend(Backend):
    name = "cpu"
    slots_per_thread = 32  # balances the load between cores of different speeds
    slot_batch_size = 32
    launch_seconds = 0.15

    def __init__(self, threads: int | None = None) -> None:
        super().__init__()
        self.threads = get_usable_core_count() if threads is None else threads
        if not 1 <= self.threads <= MAX_THREADS:
            raise InputError(f"threads must be from 1 to {MAX_THREADS}, not {self.threads}")
        self.hardware = f"{_get_processor_name()}, {self.threads} thread{'s' * (self.threads > 1)}"
        self.preferred_batch_size = BATCH_SIZE_PER_THREAD * self.threads
        self._thread_pool = ThreadPoolExecutor(self.threads, "rayloupe")

    def compile_kernel(self, spec: KernelSpec, variant: KernelVariant) -> Kernel:
        entry_point = getattr(_load_library(_compile_library(spec, variant)), spec.name)
        entry_point.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
        entry_point.restype = None
        return partial(self._launch, entry_point, spec.grain_size)

    def _launch(
        self,
        entry_point: Callable[..., None],
        grain_size: int,
        arguments: KernelArguments,
        first: int,
        end: int,
    ) -> None:
        address = arguments.struct.ctypes.data
        next_index = ctypes.c_int64(first)
        chunk_size = max(1, min(MAX_CHUNK_SIZE, (end - first) // (4 * self.threads)))

        def run_chunks() -> None:
            entry_point(address, ctypes.byref(next_index), end, chunk_size)

        thread_count = min(self.threads, (end - first) // grain_size)
        futures = [self._thread_pool.submit(run_chunks) for _ in range(thread_count - 1)]
        try:
            run_chunks()
        finally:  # even on Ctrl-C, the arrays must outlive the threads that use them
            for future in futures:
                future.result()

    def synchronize(self) -> None:
        """Do nothing: CPU launches are synchronous."""

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return np.empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return np.zeros(shape, dtype)

    def get_free_bytes(self) -> int:
        return int(psutil.virtual_memory().available)

    def to_device(self, array: DeviceArray, dtype: DTypeLike | None = None) -> Array:
        host_array = np.ascontiguousarray(to_host_array(array), dtype)
        return host_array.copy() if host_array.ctypes.data % ALIGNMENT else host_array

    def to_host(self, array: Array, dtype: DTypeLike | None = None) -> Array:
        return array
