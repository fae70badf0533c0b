"""The `scan` command."""

from typing import Any

import click
from click import option

from ... import engine
from ...engine.core.table import Table
from .options import GeometryLoader, add_geometry_argument, drop_unset_options, json_option
from .output import log_summary_backend, open_progress_bar, print_json
from .parameter_types import PATH
from .simulation_options import (
    collection_option,
    event_number_option,
    execution_options,
    physics_options,
    slice_option,
    source_options,
)
from .tables import print_table


@click.command()
@option(
    "--vary",
    multiple=True,
    required=True,
    metavar="NAME.PROPERTY=V1,V2,...",
    help="A property, a GDML constant or source.FIELD, with its values or FIRST:LAST:COUNT.",
)
@option("--paired", is_flag=True, help="Vary the parameters together, not in all combinations.")
@option("-o", "--output", type=PATH, metavar="F.csv", help="Table to write: .csv, .json or .root.")
@option("--plot", type=PATH, metavar="F.png", help="Plot to write: .png, .pdf or .svg.")
@source_options
@event_number_option
@physics_options
@collection_option
@slice_option
@json_option
@add_geometry_argument()
@execution_options
def scan(
    load_geometry: GeometryLoader, execution: dict[str, Any], as_json: bool, **options: Any
) -> None:
    """Tabulate the detected fraction of one source against properties or other parameters."""
    with open_progress_bar("photons") as progress:
        result = engine.scan(
            load_geometry(), progress=progress, **execution, **drop_unset_options(options)
        )
    log_summary_backend(result.summary)
    if as_json:
        print_json(result.summary)
        return
    first_key = result.summary["parameters"][0]
    columns = result.columns.items()
    print_table(Table({first_key if name == "value" else name: item for name, item in columns}))
