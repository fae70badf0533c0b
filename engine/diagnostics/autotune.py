"""Selection between OptiX and CUDA for backend="auto", timed once for each GPU and driver."""

import logging
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

import msgspec
import xxhash

from ..backends import select_backend
from ..backends.optix.driver import load_function_table
from ..backends.optix.programs import get_header_directory
from ..core.errors import MissingRequirementError, get_last_line
from ..storage.files import get_cache_directory, write_atomically

if TYPE_CHECKING:
    from ..backends.cuda import CudaBackend

MIN_OPTIX_SPEEDUP = 1.1  # OptiX takes longer to compile, so CUDA is preferred at equal speed
TIMEOUT_SECONDS = 120
# Compute capabilities on which OptiX traverses in software, more slowly than cuda/geometry/bvh.h.
ARCHITECTURES_WITHOUT_RT_CORES = ("60", "61", "70", "80", "90", "100", "103")

log = logging.getLogger("rayloupe")


class AutotuneResult(msgspec.Struct, frozen=True):
    backend: str  # "cuda" or "optix"
    reason: str


def get_autotune_path(cuda: "CudaBackend") -> Path:
    """Return the cache file of the result for the GPU model and driver version of `cuda`."""
    key = xxhash.xxh3_64_hexdigest(f"{cuda.hardware} {cuda.get_driver_version()}".encode())
    return get_cache_directory("timings") / f"{key}.json"


def run_autotune(device_index: int) -> AutotuneResult:
    """Time both back ends in a subprocess, so that an OptiX crash cannot corrupt this process."""
    command = [sys.executable, "-P", "-m", f"{__package__}.autotune_worker", str(device_index)]
    try:
        process = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        return AutotuneResult("cuda", f"timing OptiX took over {TIMEOUT_SECONDS} s")
    if process.returncode:
        cause = get_last_line(process.stderr) or f"status {process.returncode}"
        return AutotuneResult("cuda", f"timing OptiX failed: {cause}")
    speedup = float(process.stdout.split()[-1])
    backend = "optix" if speedup > MIN_OPTIX_SPEEDUP else "cuda"
    return AutotuneResult(backend, f"OptiX ran at {speedup:.2f} times CUDA's speed")


def get_autotune_result(cuda: "CudaBackend") -> AutotuneResult:
    """Return the faster back end on the GPU of `cuda`, timing both if no result is cached."""
    if cuda.architecture in ARCHITECTURES_WITHOUT_RT_CORES:
        return AutotuneResult("cuda", "this GPU has no RT cores for OptiX to use")
    path = get_autotune_path(cuda)
    try:
        get_header_directory()
        with suppress(OSError, ValueError):  # a missing or corrupt file is regenerated
            return msgspec.json.decode(path.read_bytes(), type=AutotuneResult)
        load_function_table()
    except MissingRequirementError:
        return AutotuneResult("cuda", "OptiX is not available")
    log.info("timing OptiX against CUDA, once for this GPU")
    result = run_autotune(cuda.device.id)
    with suppress(OSError), write_atomically(path) as temp_path:
        temp_path.write_bytes(msgspec.json.encode(result))
    return result


def is_optix_faster(cuda: "CudaBackend") -> bool:
    return get_autotune_result(cuda).backend == "optix"


def explain_auto_selection() -> str:
    """Return the name of the back end that "auto" selects, and the reason."""
    backend = select_backend()
    if not backend.on_gpu:
        return f"{backend.name}: there is no usable GPU"
    cuda = cast("CudaBackend", select_backend("cuda"))
    path = get_autotune_path(cuda)
    hint = f". To time them again, delete {path}" if path.exists() else ""
    return f"{backend.name}: {get_autotune_result(cuda).reason}{hint}"
