"""Compilation of the modules of an OptiX pipeline to PTX."""

from importlib import metadata
from pathlib import Path

from ...core.errors import MissingRequirementError
from ..base import KernelVariant

HEADER_PACKAGE = "pyoptix-contrib"
MAX_PTX_ARCHITECTURE = 75  # the kernels use no later feature, and OptiX recompiles for the GPU

MESH_PROGRAM_SOURCE = "optix/mesh_program.cu"
MESH_PROGRAM_OPTIONS = ("-DOPTIX", "-DLARGE_MESHES=1", "-DTRACES_TRIANGLES=1", "-rdc=true")
TRAVERSAL_PROGRAM_OPTIONS = ("-DTRACES_TRIANGLES=0",)


def get_kernel_options(*, has_triangles: bool) -> tuple[str, ...]:
    """Return the compiler options of a ray generation program."""
    return "-DOPTIX", f"-DLARGE_MESHES={has_triangles:d}", "-DTRACES_TRIANGLES=0"


def get_header_directory() -> Path:
    try:
        return Path(str(metadata.distribution(HEADER_PACKAGE).locate_file("optix/include")))
    except metadata.PackageNotFoundError as error:
        raise MissingRequirementError(
            "the OptiX headers are missing. Install rayloupe with the extra [optix]"
        ) from error


def compile_module(
    source: str, variant: KernelVariant, architecture: str, options: tuple[str, ...]
) -> bytes:
    """Return the PTX of `source`, a path relative to cuda/, for a compute capability."""
    from .. import nvrtc  # an optional dependency

    # The unused HEADERS macro puts the package's version in the cache key.
    headers = [f"-I{get_header_directory()}", f"-DHEADERS={metadata.version(HEADER_PACKAGE)}"]
    target = f"compute_{min(int(architecture), MAX_PTX_ARCHITECTURE)}"
    path = nvrtc.compile_ptx(source, variant, target, *headers, *options)
    return path.read_bytes().rstrip(b"\0")
