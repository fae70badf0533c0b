"""Back ends, which compile kernels, allocate device memory and launch: CPU, CUDA and OptiX."""

from .arguments import KernelArguments, RawPointer
from .base import Backend, DeviceCache, Kernel, KernelVariant
from .cpu import CpuBackend
from .kernel_spec import KernelSpec, TraversalPrograms
from .selection import create_gpu_backend, select_backend, set_optix_predicate
from .traversal import TraversalInput

__all__ = [
    "Backend",
    "CpuBackend",
    "DeviceCache",
    "Kernel",
    "KernelArguments",
    "KernelSpec",
    "KernelVariant",
    "RawPointer",
    "TraversalInput",
    "TraversalPrograms",
    "create_gpu_backend",
    "select_backend",
    "set_optix_predicate",
]
