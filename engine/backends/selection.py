"""Creation of back ends by name. The GPU modules are imported only on request."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import InputError, MissingRequirementError
from ..storage.files import get_cache_directory
from .base import Backend
from .cpu import CpuBackend

if TYPE_CHECKING:
    from .cuda import CudaBackend
    from .optix.backend import OptixBackend

CUDA_INSTALL_HINT = "Install rayloupe with the extra for your driver: [cuda12] or [cuda13]"

_optix_predicate: Callable[["CudaBackend"], bool] | None = None


def set_optix_predicate(predicate: Callable[["CudaBackend"], bool]) -> None:
    """Set the function that decides whether "auto" selects OptiX on a CUDA back end's GPU."""
    global _optix_predicate
    _optix_predicate = predicate


@contextmanager
def _report_unavailable(name: str, install_hint: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, RuntimeError, OSError, MissingRequirementError) as error:
        cause = str(error).strip().splitlines()[0]
        needs_installation = isinstance(error, ImportError) or "InsufficientDriver" in cause
        hint = f". {install_hint}" if needs_installation else ""
        raise MissingRequirementError(f"{name} is not available: {cause}{hint}") from error


def configure_cupy_cache() -> None:
    """Move CuPy's kernel cache out of a read-only home. Importing CuPy creates the directory."""
    if not os.access(Path.home(), os.W_OK):
        os.environ.setdefault("CUPY_CACHE_DIR", str(get_cache_directory("cupy")))


def _create_cuda_backend(device_index: int | None = None) -> "CudaBackend":
    configure_cupy_cache()
    with _report_unavailable("CUDA", CUDA_INSTALL_HINT):
        from .cuda import CudaBackend

        return CudaBackend(device_index)


def _create_optix_backend(device_index: int | None = None) -> "OptixBackend":
    configure_cupy_cache()
    with _report_unavailable("OptiX", f"{CUDA_INSTALL_HINT}, and with [optix]"):
        from .optix.backend import OptixBackend

        return OptixBackend(device_index)


_get_cpu_backend = cache(CpuBackend)
_get_cuda_backend = cache(_create_cuda_backend)
_get_optix_backend = cache(_create_optix_backend)


def select_faster_backend(cuda: "CudaBackend", get_optix: Callable[[], Backend]) -> Backend:
    """Return `get_optix()` if OptiX is available and faster on the GPU of `cuda`, else `cuda`."""
    with suppress(MissingRequirementError):  # `doctor` reports the cause
        if _optix_predicate and _optix_predicate(cuda):
            return get_optix()
    return cuda


@cache
def _get_auto_gpu_backend() -> Backend | None:
    """Return None if CuPy is not installed, so that a failing import is not repeated."""
    try:
        return select_faster_backend(_get_cuda_backend(), _get_optix_backend)
    except MissingRequirementError as error:
        if isinstance(error.__cause__, ImportError):
            return None
        raise


def select_backend(choice: str | Backend = "auto", *, threads: int | None = None) -> Backend:
    """Return a back end, for the `backend` argument of other functions.

    Args:
        choice: "cpu", "cuda", "optix", or "auto" for the fastest that is available. A back end is
            returned unchanged.
        threads: The number of threads of the CPU back end. The default is one per usable core.

    Returns:
        The back end. Calls with equal arguments return the same object.
    """
    if isinstance(choice, Backend):
        return choice
    if choice == "cuda":
        return _get_cuda_backend()
    if choice == "optix":
        return _get_optix_backend()
    if choice == "auto":
        with suppress(MissingRequirementError):
            return _get_auto_gpu_backend() or _get_cpu_backend(threads)
    elif choice != "cpu":
        raise InputError(f"the back end must be auto, cpu, cuda or optix, not '{choice}'")
    return _get_cpu_backend(threads)


def create_gpu_backend(choice: str, device_index: int) -> Backend:
    """Return a new back end on GPU `device_index`, which becomes the thread's current device."""
    if choice == "cuda":
        return _create_cuda_backend(device_index)
    if choice == "optix":
        return _create_optix_backend(device_index)
    if choice != "auto":
        raise InputError(f"on a GPU the back end must be auto, cuda or optix, not '{choice}'")
    cuda = _create_cuda_backend(device_index)
    return select_faster_backend(cuda, lambda: _create_optix_backend(device_index))
