"""The `losses` and `sensors` commands."""

from pathlib import Path
from typing import Any

import click
from click import option

from ... import engine
from ...engine import InputError
from ...engine.core.table import Table
from ...engine.events.losses import LOSS_KEYS, tabulate_losses
from ...engine.optics.hit_map import PROJECTIONS, Projection, map_hits
from ...engine.optics.sensor_table import tabulate_sensors
from ...engine.storage.outputs import check_outputs
from ...engine.storage.plot_files import check_plot_output
from ...engine.storage.table_files import check_table_output, save_table
from ..export.hit_map_plot import save_hit_map
from .options import GeometryLoader, add_geometry_argument, json_option
from .output import print_json
from .parameter_types import PATH
from .tables import print_table

_output_option = option(
    "-o",
    "--output",
    type=PATH,
    metavar="F.csv",
    help="Write the table to a .csv, .json or .root file, instead of printing it.",
)


def _list_event_files(event: Path | None) -> list[Path]:
    """Return the files of the event that an output must not replace."""
    return [event / "summary.json", event / "sensor_paths.json"] if event else []


def _output_table(table: Table, name: str, output: Path | None, *, as_json: bool) -> None:
    if output:
        save_table(output, table, name)
    if as_json:
        print_json({name: table.to_rows()})
    elif not output:
        print_table(table)


@click.command()
@click.argument("event", type=PATH)
@option(
    "--by",
    multiple=True,
    type=click.Choice(LOSS_KEYS),
    help="Sum the rows that are equal in these columns. Default: all four.",
)
@_output_option
@json_option
def losses(event: Path, by: tuple[str, ...], output: Path | None, as_json: bool) -> None:
    """Rank where the photons of an event ended. It must have been simulated with --losses."""
    if output:
        check_table_output(output)
    check_outputs(output, inputs=_list_event_files(event))
    rows = engine.load_event(event).losses.to_rows()
    table = tabulate_losses(rows, list(dict.fromkeys(by)) or LOSS_KEYS)
    _output_table(table, "losses", output, as_json=as_json)


@click.command()
@option(
    "--by",
    type=click.Choice(["sensor", "channel"]),
    default="sensor",
    help="List each sensor, or each readout channel. Default: sensor.",
)
@option(
    "--sensor",
    "globs",
    multiple=True,
    metavar="GLOB",
    help="Further sensor volumes. Those that the event records need not be repeated.",
)
@_output_option
@option("--hit-map", type=PATH, metavar="F.png", help="Plot the hits on a flat map.")
@option(
    "--projection",
    type=click.Choice(PROJECTIONS),
    default="auto",
    help="Projection of --hit-map: along an axis, onto a fitted plane, or by angle. Default: auto.",
)
@json_option
@add_geometry_argument()
@click.argument("event", type=PATH, required=False)
def sensors(
    load_geometry: GeometryLoader,
    event: Path | None,
    by: Any,
    globs: tuple[str, ...],
    output: Path | None,
    hit_map: Path | None,
    projection: Projection,
    as_json: bool,
) -> None:
    """List the sensors of a geometry, with their hits, efficiencies and times in EVENT."""
    if output:
        check_table_output(output)
    if hit_map:
        check_plot_output(hit_map)
    if hit_map and not event:
        raise InputError("--hit-map needs an event: give its directory after GEOMETRY")
    geometry = load_geometry()
    check_outputs(output, hit_map, inputs=[geometry, *_list_event_files(event)])
    if hit_map and event:
        save_hit_map(map_hits(geometry, event, projection=projection, sensors=globs), hit_map)
    if output or as_json or not hit_map:
        table = tabulate_sensors(geometry, event, by=by, sensors=globs)
        _output_table(table, "sensors", output, as_json=as_json)
