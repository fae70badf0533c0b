"""Descriptions of kernels, which the packages that launch them define."""

from dataclasses import dataclass
from pathlib import PurePosixPath

DEFAULT_RESIDENT_THREADS = 512


@dataclass(frozen=True)
class TraversalPrograms:
    """The OptiX programs that a kernel's trace calls invoke.

    Attributes:
        source: The path of their .cu file, relative to cuda/.
        intersections: For each instance HitGroup, NAME in `__intersection__NAME`.
    """

    source: str
    intersections: tuple[str, ...]


@dataclass(frozen=True, eq=False)  # hashed by identity, which is fast, at each launch
class KernelSpec:
    """The source file of a kernel, and how to launch it.

    Attributes:
        source: The path of the .cu file, relative to cuda/. Its stem names the entry point.
        block_size: GPU threads per block. With one warp, no warp waits for a slower one.
        resident_threads: GPU threads per multiprocessor, which limits the registers per thread.
        grain_size: The minimum number of indices per CPU thread.
        traversal: If given, the OptiX back end runs the kernel in a pipeline with these programs.
        is_contracted: Whether the compiler may fuse multiplications and additions. Without that,
            all variants of the kernel round identically.
    """

    source: str
    block_size: int = 32
    resident_threads: int = DEFAULT_RESIDENT_THREADS
    grain_size: int = 1
    traversal: TraversalPrograms | None = None
    is_contracted: bool = True

    @property
    def name(self) -> str:
        return PurePosixPath(self.source).stem
