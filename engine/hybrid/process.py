"""The parent's side of the Geant4 subprocess: launch, genstep reception and log parsing."""

import re
import subprocess
import sys
from collections.abc import Callable, Generator
from contextlib import ExitStack
from multiprocessing import Pipe
from pathlib import Path

import msgspec
import numpy as np
from lxml import etree

from ..core.arrays import Array
from ..core.errors import InputError, RayloupeError, get_last_line
from ..core.user_warnings import warn_user
from ..events.origins import attach_origin
from ..geometry.builder import ModelBuilder
from ..geometry.geometry import Geometry
from ..geometry.model import OVERRIDES_LABEL, Properties
from ..readers.demo import DEMO_SCALES, generate_demo_gdml
from ..readers.gdml.constants import find_constants, replace_constants
from ..readers.gdml.document import Document, Element
from ..readers.gdml.scope import strip_pointer_suffix
from ..readers.mesh.reader import MESH_SUFFIXES
from ..readers.source_files import SourceFiles
from ..storage.files import create_temp_directory
from .protocol import Geant4Reply, Geant4Request

POLL_INTERVAL_SECONDS = 0.05
MAX_WARNING_COUNT = 5
MAX_MESSAGE_LENGTH = 500
# The markers in the banner of a G4Exception.
ERROR_SEVERITY = "EEEE"
WARNING_SEVERITY = "WWWW"
_DECORATION = re.compile(r"^ *\*{3,}[^\n]*\*{3,} *$|\*{3,}|^.*not available at this moment", re.M)
_EXCEPTION = re.compile(
    r"-+ (WWWW|EEEE) -+ G4Exception-START[^\n]*\n(.*?)\n[^\n]*G4Exception-END", re.S
)


def get_overridden_materials(geometry: Geometry) -> dict[str, Properties]:
    """Return all properties of each material that overrides have changed, by its name."""
    description = geometry.model.description
    return {
        material.name: material.properties
        for material in description.materials
        if OVERRIDES_LABEL in map(description.format_source, material.property_sources.values())
    }


def _parse_gdml(path: Path) -> Element:
    sources = SourceFiles(path)
    return Document(path, sources.read(path), sources, ModelBuilder()).root


def _check_included_constants(geometry: Geometry, root: Element) -> None:
    """Raise InputError if an overridden constant is in a <file>, which Geant4 reads unchanged."""
    constants = geometry.model.description.constants
    file_names = {Path(element.get("name", "")).name for element in root.iter("file")}
    pending_paths = list(geometry.base.source_paths) if constants else []
    while path := next((path for path in pending_paths if path.name in file_names), None):
        pending_paths.remove(path)
        included_root = _parse_gdml(path)
        file_names |= {Path(item.get("name", "")).name for item in included_root.iter("file")}
        for element in find_constants(included_root):
            if element.get("name") in constants:
                raise InputError(
                    f"Geant4 cannot use the override of '{element.get('name')}', because the "
                    f"included file {path.name} defines it. Edit that file instead"
                )


def create_standalone_gdml(geometry: Geometry) -> bytes:
    """Return uncompressed GDML of `geometry`, with entities expanded, overridden constants
    replaced, and only the loaded setup."""
    if geometry.name in DEMO_SCALES:
        return generate_demo_gdml(DEMO_SCALES[geometry.name]).encode()
    path = Path(geometry.name).expanduser()
    if path.is_dir() or path.suffix.lower() in MESH_SUFFIXES:
        raise InputError(f"{geometry.name}: Geant4 needs a GDML file or a demo, for the materials")
    root = _parse_gdml(path)
    _check_included_constants(geometry, root)
    replace_constants(root, geometry.model.description.constants)
    setups = root.findall("setup")
    world_names = [strip_pointer_suffix(setup.find("world").get("ref")) for setup in setups]
    loaded_name = strip_pointer_suffix(geometry.volumes[-1].name)
    del setups[world_names.index(loaded_name) if loaded_name in world_names else 0]
    for unused_setup in setups:
        root.remove(unused_setup)
    text: bytes = etree.tostring(root)
    return text


def parse_exceptions(log_path: Path, severity: str) -> list[str]:
    """Return the distinct G4Exception messages of `severity` in a log, each as one line."""
    messages = [
        " ".join(_DECORATION.sub("", text).split())[:MAX_MESSAGE_LENGTH]
        for marker, text in _EXCEPTION.findall(log_path.read_text(errors="replace"))
        if marker == severity
    ]
    return list(dict.fromkeys(messages))


class _Geant4Process:
    """A running `worker` module. Closing `resources` kills it and removes its files."""

    def __init__(
        self,
        geometry: Geometry,
        request: Geant4Request,
        environment: dict[str, str],
        resources: ExitStack,
    ) -> None:
        directory = resources.enter_context(create_temp_directory())
        gdml_path = directory / "geometry.gdml"
        gdml_path.write_bytes(create_standalone_gdml(geometry))
        request_path = directory / "request.json"
        request_path.write_bytes(msgspec.json.encode(request))
        self._log_path = directory / "log"
        self._receiver, sender = map(resources.enter_context, Pipe(duplex=False))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker", gdml_path, str(sender.fileno())],
            stdin=resources.enter_context(request_path.open()),
            stdout=resources.enter_context(self._log_path.open("w")),
            stderr=subprocess.STDOUT,
            pass_fds=[sender.fileno()],
            env=environment,
            cwd=Path(geometry.name).expanduser().parent,  # the base of paths in <file> elements
        )
        resources.callback(self._process.wait)
        resources.callback(self._process.kill)
        sender.close()

    def _check_log(self) -> None:
        if errors := parse_exceptions(self._log_path, ERROR_SEVERITY):
            raise InputError(f"Geant4 stopped: {errors[0]}") from None

    def _receive_reply(self, on_poll: Callable[[], None]) -> Geant4Reply:
        on_poll()
        while not self._receiver.poll(POLL_INTERVAL_SECONDS):
            on_poll()
        try:
            reply: Geant4Reply = self._receiver.recv()
        except (EOFError, OSError):
            status = self._process.wait()
            self._check_log()
            last_line = get_last_line(self._log_path.read_text(errors="replace"))
            raise RayloupeError(
                f"Geant4 exited with status {status}; its last output was: {last_line}"
            ) from None
        if reply.error:
            raise InputError(reply.error)
        for message in reply.warnings:
            warn_user(message)
        return reply

    def receive_gensteps(self, on_poll: Callable[[], None]) -> Array:
        replies = [self._receive_reply(on_poll)]
        while not replies[-1].is_last:
            replies.append(self._receive_reply(on_poll))
        genstep_bytes = bytearray().join(reply.gensteps for reply in replies)
        origin_bytes = bytearray().join(reply.origins for reply in replies)
        return attach_origin(
            np.frombuffer(genstep_bytes, np.float32).reshape(-1, 6, 4),
            np.frombuffer(origin_bytes, np.float64).reshape(-1, 4),
        )

    def report_exceptions(self) -> None:
        """Raise the first logged error, even if it aborted only one event, or emit the warnings."""
        self._check_log()
        messages = parse_exceptions(self._log_path, WARNING_SEVERITY)
        for message in messages[:MAX_WARNING_COUNT]:
            warn_user(f"Geant4: {message}")
        omitted_count = len(messages) - MAX_WARNING_COUNT
        if omitted_count > 0:
            warn_user(f"Geant4 logged {omitted_count:,} more warnings")


def track_events(
    geometry: Geometry,
    request: Geant4Request,
    environment: dict[str, str],
    on_poll: Callable[[], None],
) -> Generator[Array, None, None]:
    """Run Geant4, and yield the (G, 6, 4) gensteps of each event, with float64 origins attached.

    `on_poll` is called every POLL_INTERVAL_SECONDS while waiting. An exception from it, or closing
    the generator, kills Geant4.
    """
    with ExitStack() as resources:
        process = _Geant4Process(geometry, request, environment, resources)
        for _ in range(request.event_count):
            yield process.receive_gensteps(on_poll)
        process.report_exceptions()
