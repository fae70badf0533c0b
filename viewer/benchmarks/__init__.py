"""Runs the engine's benchmarks, and those of the command line, the window and the browser."""

from collections.abc import Iterator, Sequence
from os import PathLike
from typing import Any

from ...engine.backends import Backend, select_backend
from ...engine.diagnostics.benchmarks import suite
from ...engine.diagnostics.benchmarks.timing import Timing
from .commands import benchmark_commands
from .web import benchmark_web
from .window import benchmark_window

WINDOW_GROUP = suite.BenchmarkGroup("window", benchmark_window, optional=True)
GROUPS = (
    *suite.GROUPS,
    suite.BenchmarkGroup("commands", benchmark_commands),
    WINDOW_GROUP,
    suite.BenchmarkGroup("web", benchmark_web, "primary", optional=True),
)


def bench(
    geometries: Sequence[str | PathLike[str]] = (),
    *,
    window: bool = True,
    backend: str | Backend = "auto",
    **options: Any,
) -> Iterator[Timing]:
    """Run the groups of `rayloupe.engine.bench`, and the `commands`, `window` and `web` groups.

    Args:
        geometries: Paths or demo names to measure. The default is the standard set of scenes.
        window: Whether to include the `window` group, which is skipped without a display.
        backend: "auto", "cpu", "cuda", "optix" or a Backend.
        **options: The keywords `only`, `data`, `geant4` and `tiny` of `rayloupe.engine.bench`.

    Returns:
        An iterator that yields each Timing as soon as it has been measured.
    """
    groups = [group for group in GROUPS if window or group is not WINDOW_GROUP]
    return suite.run_benchmark_groups(groups, geometries, select_backend(backend), **options)
