"""Arguments and options that several commands share."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
from click import option

from ...engine import Geometry, InputError, select_backend
from ...engine.optics.overrides.application import load_with_overrides
from ...engine.optics.overrides.parsing import read_overrides
from .output import escape_control_characters, log, log_warning
from .parameter_types import PATH

MAX_LOGGED_WARNINGS = 10

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
GeometryLoader = Callable[..., Geometry]

json_option = option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")


def drop_unset_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that the user set, so that the rest take the Python API's defaults."""
    return {name: value for name, value in options.items() if value not in (None, ())}


def validate_output_files(*paths: Path | None) -> None:
    """Raise InputError, before any work starts, for a path that cannot be written as a file."""
    for path in filter(None, paths):
        if path.is_dir():
            raise InputError(f"{path}: the output must be a file, but it is a directory")
        if not path.absolute().parent.is_dir():
            raise InputError(f"{path}: no such directory")


def combine_options(*decorators: Decorator) -> Decorator:
    """Return one decorator that adds these click parameters, in this order."""

    def add_parameters(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return add_parameters


def group_options(name: str, convert: Callable[..., Any], *decorators: Decorator) -> Decorator:
    """Return a decorator that adds click parameters and passes them on as one argument.

    The command receives `convert(**values)` as its keyword argument `name`.
    """
    add_parameters = combine_options(*decorators)
    keys = [param.name or "" for param in click.command()(add_parameters(lambda: None)).params]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run_command(**values: Any) -> Any:
            group_values = {key: values.pop(key) for key in keys}
            return command(**values, **{name: convert(**group_values)})

        return add_parameters(run_command)

    return decorate


backend_flags = combine_options(
    option(
        "--backend",
        "backend_name",
        default="auto",
        metavar="auto|cpu|cuda|optix",
        help="Back end. Default: auto, the fastest available.",
    ),
    option("--threads", type=int, metavar="N", help="CPU thread count. Default: all cores."),
)
backend_options = group_options(
    "backend",
    lambda backend_name, threads: select_backend(backend_name, threads=threads),
    backend_flags,
)


override_options = combine_options(
    option(
        "--properties",
        type=PATH,
        multiple=True,
        metavar="F.json",
        help="File of optical properties, surfaces and sensors to override or add.",
    ),
    option(
        "--set",
        "assignments",
        multiple=True,
        metavar="NAME.PROPERTY=VALUE",
        help="Override a property of a material or surface, or a GDML constant (NAME=VALUE).",
    ),
)


def _load_geometry(
    geometry: str,
    *,
    properties: Sequence[Path] = (),
    assignments: Sequence[str] = (),
    log_warnings: bool = True,
    **options: Any,
) -> Geometry:
    """Load `geometry`. With `log_warnings`, log its first warnings and all omitted volumes."""
    overrides = read_overrides([*properties, *assignments])
    loaded_geometry = load_with_overrides(geometry, overrides, **options)
    description = loaded_geometry.model.description
    if log_warnings:
        for message in description.warnings[:MAX_LOGGED_WARNINGS]:
            log_warning(message)
        if len(description.warnings) > MAX_LOGGED_WARNINGS:
            log_warning("the geometry has more warnings, which `rayloupe info` lists")
        for volume in description.omitted:
            message = f"omitted volume {volume.name}: {volume.reason}"
            log.warning("%s", escape_control_characters(message))
    return loaded_geometry


def add_geometry_argument(*, keep_going: bool = False, **argument_settings: Any) -> Decorator:
    """Return a decorator that adds GEOMETRY and its options.

    The command receives the function `load_geometry`, so that it can validate its other arguments
    before a slow load. `keep_going` adds --keep-going, for commands that only inspect a geometry.
    """
    keep_going_option = option(
        "--keep-going", is_flag=True, help="Omit invalid volumes, and list them."
    )
    return group_options(
        "load_geometry",
        lambda geometry, **options: functools.partial(_load_geometry, geometry, **options),
        click.argument("geometry", **argument_settings),
        option("--setup", metavar="NAME", help="GDML <setup> to load."),
        option(
            "--tessellate",
            multiple=True,
            metavar="GLOB",
            help="Trace the matching solids as triangle meshes.",
        ),
        override_options,
        option("--cache/--no-cache", default=True, help="Use the geometry cache. Default: on."),
        *([keep_going_option] if keep_going else []),
    )
