"""The `info`, `trace` and `convert` commands."""

import textwrap
from pathlib import Path

import click
from click import option

from ... import engine
from ...engine.backends import Backend
from ...engine.storage.input_files import read_npz
from ...engine.storage.outputs import check_outputs
from ..export.image_files import save_arrays
from .options import (
    GeometryLoader,
    add_geometry_argument,
    backend_options,
    json_option,
    validate_output_files,
)
from .output import escape_control_characters, log_backend, print_json
from .parameter_types import PATH

TRACE_FIELDS = ("distance", "normal", "before", "after", "before_id", "after_id")


@click.command()
@json_option
@add_geometry_argument(keep_going=True)
def info(load_geometry: GeometryLoader, as_json: bool) -> None:
    """Print a geometry's extent, volumes, solids, materials and warnings."""
    summary = engine.info(load_geometry(log_warnings=False))
    if as_json:
        print_json(summary)
        return
    axis_ranges = (
        f"{axis} {low:g} to {high:g}"
        for axis, low, high in zip("xyz", *summary["extent"], strict=True)
    )
    rows = [
        ("world", summary["world"]),
        ("extent", f"{', '.join(axis_ranges)} mm"),
        ("logical volumes", f"{summary['logical_volumes']:,}"),
        ("placed volumes", f"{summary['placed_volumes']:,}, up to {summary['depth']} deep"),
        ("solids", ", ".join(f"{count:,} {kind}" for kind, count in summary["solids"].items())),
        ("triangles", f"{summary['triangles']:,}"),
        ("materials", ", ".join(summary["materials"])),
        ("optical surfaces", f"{summary['optical_surfaces']:,}"),
        *(("warning", warning) for warning in summary["warnings"]),
        *(("omitted", f"{volume['name']}: {volume['reason']}") for volume in summary["omitted"]),
    ]
    for label, text in rows:
        lines = textwrap.wrap(
            escape_control_characters(text), 80, break_long_words=False, break_on_hyphens=False
        )
        print(f"{label:18}" + f"\n{'':18}".join(lines))


@click.command()
@option("-o", "--output", type=PATH, required=True, metavar="OUT.npz", help="File to write.")
@add_geometry_argument(keep_going=True)
@click.argument("rays", type=PATH, metavar="RAYS.npz")
@backend_options
def trace(load_geometry: GeometryLoader, rays: Path, output: Path, backend: Backend) -> None:
    """Trace rays to their first boundary. RAYS.npz has the arrays origin and direction."""
    validate_output_files(output)
    origin, direction = read_npz(rays, "origin", "direction")
    geometry = load_geometry()
    check_outputs(output, inputs=[geometry, rays])
    result = engine.trace(geometry, origin, direction, backend=backend)
    save_arrays(output, **{field: getattr(result, field) for field in TRACE_FIELDS})
    log_backend(backend)


@click.command()
@option("-o", "--output", type=PATH, required=True, metavar="DIRECTORY", help="Directory to write.")
@add_geometry_argument()
def convert(load_geometry: GeometryLoader, output: Path) -> None:
    """Save a geometry as .npy arrays and a manifest."""
    engine.convert(load_geometry(), output)
