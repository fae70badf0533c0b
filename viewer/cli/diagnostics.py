"""The `doctor` and `bench` commands."""

from dataclasses import asdict
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click
from click import option

from ...engine.backends import Backend
from .. import diagnostics
from .options import backend_options, json_option
from .output import escape_control_characters, print_json
from .parameter_types import PATH

if TYPE_CHECKING:
    from ...engine.diagnostics.benchmarks import Timing


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the compiler, CUDA, OptiX and OpenGL, and explain how to fix what is missing."""
    checks = diagnostics.doctor()
    if as_json:
        print_json({"checks": [asdict(check) for check in checks]})
        return
    for check in checks:
        print(f"{check.name:18}{'yes' if check.works else 'no':5}{check.detail}")


def _format_number(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:,.0f}"


def _format_timing(timing: "Timing") -> str:
    geometry_name = escape_control_characters(timing.geometry)
    value = _format_number(timing.value)
    line = f"  {geometry_name:20} {timing.task:48} {value:>7} {timing.unit:11}"
    if timing.rival_value is not None:
        line += f"{timing.rival}: {_format_number(timing.rival_value)}"
    if timing.speedup:
        line += f", speedup {_format_number(timing.speedup)}"
    return line.rstrip()


@click.command()
@click.argument("geometries", nargs=-1, metavar="[GEOMETRY]...")
@option(
    "--only",
    multiple=True,
    metavar="GROUP,...",
    help="Groups to run, such as frames, photons, window, opticks or geant4.photons.",
)
@option(
    "--data",
    type=PATH,
    metavar="DIRECTORY",
    envvar="RAYLOUPE_BENCH_DATA",
    show_envvar=True,
    help="Reference data, with the subdirectories gdml/ and optical/.",
)
@option("--window/--no-window", default=True, help="Benchmark the window, if one can be opened.")
@option("--geant4/--no-geant4", default=True, help="Benchmark Geant4, if it is installed.")
@option("--tiny", is_flag=True, help="Run each benchmark once at minimal size, as a smoke test.")
@json_option
@backend_options
def bench(only: tuple[str, ...], as_json: bool, backend: Backend, **options: Any) -> None:
    """Run the benchmarks, by default on the demos, and compare with Geant4 and Opticks."""
    from .. import benchmarks

    groups = [name.strip() for names in only for name in names.split(",")]
    timings = benchmarks.bench(only=groups, backend=backend, **options)
    if as_json:
        rows = [asdict(timing) | {"speedup": timing.speedup} for timing in timings]
        print_json({"backend": backend.name, "hardware": backend.hardware, "timings": rows})
        return
    print(backend)
    for group, group_timings in groupby(timings, lambda timing: timing.group):
        print(group)
        for timing in group_timings:
            print(_format_timing(timing), flush=True)
