"""The command line: the command group, and the mapping of errors to exit statuses."""

import atexit
import gc
import io
import logging
import os
import sys
import warnings
from difflib import get_close_matches
from typing import NoReturn

import click

from ...engine.core.errors import format_user_error
from . import (
    bookmarks,
    diagnostics,
    geant4,
    geometry,
    images,
    light_map,
    live,
    overlaps,
    scan,
    simulation,
    tallies,
)
from .output import escape_control_characters, log, log_warning

COMMANDS = (
    images.view,
    images.render,
    geometry.info,
    geometry.trace,
    overlaps.overlaps,
    geometry.convert,
    simulation.simulate,
    scan.scan,
    simulation.compare,
    tallies.losses,
    tallies.sensors,
    light_map.light_map,
    geant4.geant4,
    live.serve,
    live.keys,
    bookmarks.bookmark,
    diagnostics.bench,
    diagnostics.doctor,
)
HELP_FLAGS = ("-h", "--help")
EXIT_ERROR = 2
EXIT_INTERRUPTED = 130


@click.group(commands=COMMANDS, context_settings={"help_option_names": HELP_FLAGS})
@click.version_option(package_name="rayloupe")
def rayloupe() -> None:
    """Ray-traced viewer and optical-photon simulator for detector geometry.

    The default command is `view`. GEOMETRY is a GDML file, a mesh file, a saved geometry or
    CSGFoundry directory, demo:small or demo:sphere. Units are mm, ns, nm and degrees.
    """


def _exit_with_error(message: str) -> NoReturn:
    lines = map(escape_control_characters, message.splitlines())
    print("rayloupe: error:", "\n".join(lines), file=sys.stderr)
    sys.exit(EXIT_ERROR)


def _insert_default_command(arguments: list[str]) -> list[str]:
    """Prepend `view` if no command is named. A mistyped command is an error, not a geometry."""
    first_argument = arguments[0] if arguments else ""
    commands = [*rayloupe.commands, *HELP_FLAGS, "--version"]
    if first_argument in commands:
        return arguments
    if first_argument.isalnum() and not os.path.lexists(first_argument):
        matches = get_close_matches(first_argument.lower(), commands, 1)
        hint = (
            f"Did you mean '{matches[0]}'?" if matches else "`rayloupe --help` lists the commands"
        )
        _exit_with_error(f"'{first_argument}' is not a command or a file. {hint}")
    return ["view", *arguments]


def main(arguments: list[str] | None = None) -> None:
    """Run the command in `arguments` (default: `sys.argv[1:]`), and exit with its status."""
    atexit.register(gc.freeze)  # the final collection takes an eighth of a short command's time
    arguments = _insert_default_command(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may be unable to encode a name
        sys.stdout.reconfigure(errors="backslashreplace")
    log.setLevel(logging.INFO)
    log.handlers = [logging.StreamHandler()]
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: log_warning(str(message))
            status = rayloupe.main(arguments, "rayloupe", standalone_mode=False)
    except click.ClickException as error:
        _exit_with_error(error.format_message())
    except click.Abort:
        sys.exit(EXIT_INTERRUPTED)
    except Exception as error:
        if (message := format_user_error(error)) is None:
            raise
        _exit_with_error(message)
    sys.exit(status or 0)
