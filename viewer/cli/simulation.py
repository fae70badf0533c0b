"""The `simulate` and `compare` commands."""

from pathlib import Path
from typing import Any

import click
from click import option

from ... import engine
from ...engine.events.comparison import DEFAULT_THRESHOLD
from ...engine.optics.summaries import format_summary
from .options import GeometryLoader, add_geometry_argument, drop_unset_options, json_option
from .output import (
    escape_control_characters,
    log_summary_backend,
    open_progress_bar,
    print_json,
    report_error_notes,
)
from .parameter_types import PATH
from .simulation_options import (
    event_options,
    execution_options,
    physics_options,
    resume_option,
    score_options,
    source_options,
)
from .tables import print_largest_losses


@click.command()
@option(
    "-o", "--output", type=PATH, required=True, metavar="EVENT", help="Event directory, or F.root."
)
@source_options
@physics_options
@event_options
@score_options
@resume_option
@json_option
@add_geometry_argument()
@execution_options
def simulate(
    load_geometry: GeometryLoader, execution: dict[str, Any], as_json: bool, **options: Any
) -> None:
    """Transport optical photons from one source, and write the event."""
    with report_error_notes(), open_progress_bar("photons") as progress:
        event = engine.simulate(
            load_geometry(), progress=progress, **execution, **drop_unset_options(options)
        )
    log_summary_backend(event.summary)
    if as_json:
        print_json(event.summary)
    else:
        print(format_summary(event.summary))
        if options["losses"]:
            print_largest_losses(event.losses)


@click.command()
@click.argument("a", type=PATH)
@click.argument("b", type=PATH)
@option(
    "--threshold",
    type=click.FloatRange(0, 1),
    default=DEFAULT_THRESHOLD,
    metavar="P",
    help="Exit with status 1 if the p-value is below P. Default: 1e-4.",
)
@json_option
def compare(a: Path, b: Path, threshold: float, as_json: bool) -> int:
    """Compare the photon histories of two events, or of an event and a .g4.json file."""
    result = engine.compare(a, b)
    if as_json:
        print_json(result)
    else:
        print(f"chi2 {result['chi2']:.1f}, ndf {result['ndf']}, p {result['p']:.3g}")
        print(f"{'chi2':>8} {'A':>12} {'B':>12}  history")
        for row in result["differences"]:
            history = escape_control_characters(row["history"])
            print(f"{row['chi2']:8.1f} {row['a']:12,} {row['b']:12,}  {history}")
    return int(result["p"] < threshold)
