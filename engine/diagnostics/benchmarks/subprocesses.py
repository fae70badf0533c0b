"""Measurements in a subprocess, for start-up times and for Geant4."""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import msgspec

from ...core.errors import RayloupeError, get_last_line
from ...hybrid.process import ERROR_SEVERITY, parse_exceptions
from ...storage.files import create_temp_directory

Measurements: TypeAlias = dict[str, float]


def run_in_subprocess(
    module: str,
    request: msgspec.Struct,
    *,
    environment: Mapping[str, str] | None = None,
    directory: Path | None = None,
) -> Measurements:
    """Send `request` to `module` of this package, which must call `handle_request`."""
    with create_temp_directory() as temp_directory:
        reply_path = temp_directory / "reply.json"
        log_path = temp_directory / "log"
        with log_path.open("w") as output:
            status = subprocess.run(
                [sys.executable, "-P", "-m", f"{__package__}.{module}", reply_path],
                input=msgspec.json.encode(request),
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, **(environment or {})},
                cwd=directory,
                check=False,
            ).returncode
        if status:
            last_line = get_last_line(log_path.read_text(errors="replace"))
            cause = next(iter(parse_exceptions(log_path, ERROR_SEVERITY)), last_line)
            raise RayloupeError(f"the timed process ended with status {status}: {cause}")
        return msgspec.json.decode(reply_path.read_bytes(), type=Measurements)


def handle_request(request_type: Any, measure: Callable[[Any], Measurements]) -> NoReturn:
    """Read a request from standard input, write the result of `measure` to argv[1], and exit."""
    request = msgspec.json.decode(sys.stdin.buffer.read(), type=request_type)
    Path(sys.argv[1]).write_bytes(msgspec.json.encode(measure(request)))
    os._exit(0)  # Geant4 can take longer to destroy a geometry than to build it
