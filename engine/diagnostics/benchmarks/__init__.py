"""Benchmarks of the engine. docs/benchmarks.md describes the methods."""

from collections.abc import Sequence
from os import PathLike

from ...backends import Backend, select_backend
from .timing import Timing

__all__ = ["Timing", "bench"]


def bench(
    geometries: Sequence[str | PathLike[str]] = (),
    *,
    only: Sequence[str] = (),
    data: str | PathLike[str] | None = None,
    geant4: bool = True,
    tiny: bool = False,
    backend: str | Backend = "auto",
    threads: int | None = None,
) -> list[Timing]:
    """Run the engine's benchmarks on this machine.

    Args:
        geometries: The geometries to measure, as for `load`. The default is the demos and, if
            `data` is given, the reference geometries.
        only: The benchmark groups to run, such as "frames", "opticks" or "geant4.photons". The
            default is all of them.
        data: The directory of reference data, which contains gdml/ and optical/.
        geant4: Whether to time Geant4 for comparison, if geant4-pybind is installed.
        tiny: Whether to run each benchmark once at a minimal size, only to check that it works.
        backend: "auto", "cpu", "cuda", "optix", or a back end from `select_backend`.
        threads: The number of threads of the CPU back end. The default is one per usable core.

    Returns:
        One Timing for each measurement, with `group`, `geometry`, `task`, `value` and `unit`, and
        with `rival`, `rival_value` and `speedup` where there is a reference value.
    """
    from .suite import GROUPS, run_benchmark_groups  # deferred, to keep `import engine` fast

    backend = select_backend(backend, threads=threads)
    timings = run_benchmark_groups(
        GROUPS, geometries, backend, only=only, data=data, geant4=geant4, tiny=tiny
    )
    return list(timings)
