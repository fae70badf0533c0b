"""The `geant4` command."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click
from click import option

from ... import engine
from ...engine import InputError, select_backend
from ...engine.core.progress import ProgressCallback, StageProgressCallback
from ...engine.hybrid.installation import HEADER
from .options import (
    GeometryLoader,
    add_geometry_argument,
    backend_flags,
    drop_unset_options,
    json_option,
)
from .output import log_backend, open_progress_bar, print_json
from .parameter_types import COUNT, PATH, POINT
from .simulation_options import event_options, physics_options


def _print_include_directory(context: click.Context, _: click.Parameter, is_set: bool) -> None:
    if is_set:
        print(HEADER.parent)
        context.exit()


@contextmanager
def _open_stage_progress_bars() -> Iterator[StageProgressCallback]:
    """Yield a callback that draws a new progress bar for each stage."""
    with ExitStack() as stack:
        bars: dict[str, ProgressCallback | None] = {}

        def update_stage(stage: str, completed_count: int, total_count: int) -> None:
            if stage not in bars:
                stack.close()
                bars[stage] = stack.enter_context(open_progress_bar(stage))
            if update_bar := bars[stage]:
                update_bar(completed_count, total_count)

        yield update_stage


@click.command()
@option("-o", "--output", type=PATH, metavar="EVENT", help="Event directory to write.")
@option("--particle", required=True, metavar="NAME", help="Geant4 particle name, such as mu-.")
@option(
    "--energy",
    required=True,
    metavar="E",
    help='Kinetic energy, such as "10 GeV". The default unit is MeV.',
)
@option("--position", type=POINT, help="Initial position. Default: the origin.")
@option("--direction", type=POINT, help="Initial direction. Default: +z.")
@option("--events", type=COUNT, help="Event count. Default: 1.")
@option("--physics", metavar="LIST", help="Geant4 reference physics list. Default: FTFP_BERT.")
@option(
    "--data",
    type=PATH,
    metavar="DIRECTORY",
    help="Geant4's data sets, or its installation prefix.",
)
@option("--seed", type=int, metavar="S", help="Random seed for Geant4 and photons. Default: 0.")
@option("--send", metavar="ADDRESS", help="Send the gensteps to this server or window.")
@option("--keys", type=PATH, metavar="DIRECTORY", help="CURVE keys for a remote server.")
@option(
    "--include-dir",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_include_directory,
    help="Print the directory of rayloupe.h, and exit.",
)
@physics_options
@event_options
@json_option
@add_geometry_argument()
@backend_flags
def geant4(load_geometry: GeometryLoader, as_json: bool, backend_name: str, **options: Any) -> None:
    """Track a particle in Geant4, and transport its optical photons."""
    keywords = {
        name: value for name, value in drop_unset_options(options).items() if value is not False
    }
    if not keywords.keys() & {"output", "send"}:
        raise InputError("an output is required: give -o EVENT or --send ADDRESS")
    if "send" not in keywords or backend_name != "auto":
        keywords["backend"] = select_backend(backend_name, threads=keywords.pop("threads", None))
    with _open_stage_progress_bars() as progress:
        summary = engine.geant4(
            load_geometry(), progress=progress, keep_replies="output" in keywords, **keywords
        ).summary
    if "backend" in keywords:
        log_backend(keywords["backend"])
    if as_json:
        print_json(summary)
        return
    genstep_counts = summary["geant4"]["gensteps"]
    hit_count = summary["fates"].get("SD", 0)
    print(
        f"{len(genstep_counts):,} event(s) in {summary['seconds']['total']:.3g} s: "
        f"{sum(genstep_counts):,} gensteps, {summary['photons']:,} photons, {hit_count:,} hits"
    )
