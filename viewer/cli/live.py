"""The `serve` and `keys` commands."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from click import option

from ... import engine
from ...engine.backends import Backend
from ...engine.live.access import DEFAULT_ADDRESS
from .options import GeometryLoader, add_geometry_argument, backend_options, drop_unset_options
from .output import escape_control_characters, log, log_backend
from .parameter_types import COUNT, PATH
from .simulation_options import physics_options


@click.command()
@option(
    "--listen",
    metavar="ADDRESS",
    help=f"tcp://HOST:PORT or ipc://PATH. Default: {DEFAULT_ADDRESS}.",
)
@option(
    "--keys",
    type=PATH,
    metavar="DIRECTORY",
    help="CURVE keys from `keys`, required for a non-loopback address.",
)
@option(
    "--watch",
    type=PATH,
    metavar="DIRECTORY",
    help="Simulate the events that appear in this directory, instead of listening.",
)
@option("-o", "--output", type=PATH, metavar="DIRECTORY", help="Output directory for --watch.")
@option("--max-photons", type=COUNT, help="Reject an event with more photons. Default: 1e8.")
@physics_options
@add_geometry_argument()
@backend_options
def serve(load_geometry: GeometryLoader, backend: Backend, **options: Any) -> None:
    """Simulate incoming events and reply with their hits, until interrupted."""
    with engine.serve(
        load_geometry(),
        backend=backend,
        report=lambda message: log.warning("%s", escape_control_characters(message)),
        **drop_unset_options(options),
    ) as server:
        log_backend(backend)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            mode = "watching" if options["watch"] else "listening on"
            print(mode, escape_control_characters(server.address), flush=True)
            server.wait()
    print(f"{server.answered:,} event(s) answered, {server.refused:,} refused")


@click.command()
@click.argument("directory", type=PATH)
def keys(directory: Path) -> None:
    """Create CURVE key pairs for a server and its remote clients."""
    engine.make_keys(directory)
    print(
        f"Give clients a copy of {escape_control_characters(str(directory))}, without server.secret"
    )
