"""Compilation of kernels to CUBIN and PTX. This needs NVRTC, but no GPU or driver."""

import os
from pathlib import Path
from typing import Any

from cuda.bindings import nvrtc

from ..core.errors import MissingRequirementError
from ..core.source_digest import get_kernel_digest
from .base import KernelVariant
from .kernel_cache import SOURCE_DIRECTORY, get_cached_binary
from .kernel_spec import KernelSpec

MIN_CAPACITY = 8
MIN_ARCHITECTURE = 70  # the kernels use __match_any_sync, which Volta introduced


def _unwrap(result: tuple[Any, ...]) -> Any:
    """Return the values of an NVRTC call's (status, *values), or raise an error if it failed."""
    status, *values = result
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise MissingRequirementError(f"NVRTC failed: {status.name}")
    return values[0] if len(values) == 1 else values


def get_version() -> str:
    return "{}.{}".format(*_unwrap(nvrtc.nvrtcVersion()))


def check_gpu_support(architecture: str, driver_version: int) -> None:
    """Raise MissingRequirementError unless the kernels can run on a GPU.

    Args:
        architecture: The GPU's compute capability, such as "90".
        driver_version: The latest CUDA version that the driver supports, such as 12040 for 12.4.
    """
    if int(architecture) < MIN_ARCHITECTURE:
        raise MissingRequirementError(
            f"this GPU is sm_{architecture}, and the kernels need sm_{MIN_ARCHITECTURE} (Volta) or "
            "newer. Use --backend cpu"
        )
    major, _ = _unwrap(nvrtc.nvrtcVersion())
    if driver_version // 1000 < major:
        raise MissingRequirementError(
            f"the driver is too old for CUDA {major}. Update it, or use the extra [cuda12]"
        )
    if int(architecture) not in _unwrap(nvrtc.nvrtcGetSupportedArchs()):
        raise MissingRequirementError(
            f"NVRTC {get_version()} cannot compile for this GPU (sm_{architecture}). "
            "For an older GPU, use the extra [cuda12]; for a newer one, update NVRTC"
        )


def compile_cubin(spec: KernelSpec, variant: KernelVariant, architecture: str) -> Path:
    """Return the path of a kernel's machine code for a compute capability, such as "90"."""
    options = [
        f"--gpu-architecture=sm_{architecture}",
        f"-DBLOCK_SIZE={spec.block_size}",
        f"-DRESIDENT_BLOCKS={spec.resident_threads // spec.block_size}",
    ]
    if not spec.is_contracted:
        options += ["--fmad=false", "-DEXPLICIT_FMA"]
    if os.environ.get("RAYLOUPE_PROFILE"):  # line information slows compilation
        options.append("--generate-line-info")
    return _get_binary(spec.source, variant, options, "CUBIN")


def compile_ptx(source: str, variant: KernelVariant, target: str, *options: str) -> Path:
    """Return the path of the PTX of `source`, relative to cuda/, for a target like "compute_75"."""
    return _get_binary(source, variant, [f"--gpu-architecture={target}", *options], "PTX")


def _get_binary(
    source: str, variant: KernelVariant, extra_options: list[str], output_format: str
) -> Path:
    path = SOURCE_DIRECTORY / source
    options = ["--std=c++17", "--use_fast_math", "--device-as-default-execution-space"]
    if _unwrap(nvrtc.nvrtcVersion()) >= [12, 4]:
        options.append("--minimal")  # compiles faster
    options += extra_options
    options += variant.get_defines(min_capacity=MIN_CAPACITY, all_features=False)

    def build(output: Path) -> None:
        output.write_bytes(_run_compiler(path, variant.generated_code, options, output_format))

    suffix = f".{output_format.lower()}"
    key = [get_kernel_digest(source), variant.generated_code, get_version(), *options]
    return get_cached_binary(path.stem, suffix, key, build)


def _run_compiler(
    path: Path, generated_code: str, options: list[str], output_format: str
) -> bytearray:
    source = path.read_bytes() + generated_code.encode()
    program = _unwrap(nvrtc.nvrtcCreateProgram(source, path.name.encode(), 0, [], []))
    try:
        arguments = [option.encode() for option in (*options, f"-I{SOURCE_DIRECTORY}")]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(arguments), arguments)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = bytearray(_unwrap(nvrtc.nvrtcGetProgramLogSize(program)))
            nvrtc.nvrtcGetProgramLog(program, log)
            raise MissingRequirementError(f"NVRTC cannot compile {path.stem}: {log[:-1].decode()}")
        code = bytearray(_unwrap(getattr(nvrtc, f"nvrtcGet{output_format}Size")(program)))
        _unwrap(getattr(nvrtc, f"nvrtcGet{output_format}")(program, code))
        return code
    finally:
        nvrtc.nvrtcDestroyProgram(program)
