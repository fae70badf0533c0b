"""The public function `serve`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..backends import Backend
from ..core.errors import InputError
from ..optics.config import DEFAULT_MAX_STEPS
from ..optics.overrides.application import apply_overrides
from ..optics.overrides.parsing import OverridesLike
from ..readers.loader import GeometryLike
from .access import DEFAULT_ADDRESS, DirectoryLike
from .background_loop import log_warning
from .directory_server import DirectoryServer
from .simulator import DEFAULT_MAX_PHOTONS, MessageCallback

if TYPE_CHECKING:
    from .server import Server


def serve(
    geometry: GeometryLike,
    *,
    listen: str | None = None,
    keys: DirectoryLike | None = None,
    watch: DirectoryLike | None = None,
    output: DirectoryLike | None = None,
    overrides: OverridesLike = (),
    sensors: Sequence[str] = (),
    record: int = 0,
    max_steps: int = DEFAULT_MAX_STEPS,
    max_photons: int = DEFAULT_MAX_PHOTONS,
    wls_delay: str | None = None,
    reemission: bool = False,
    report: MessageCallback = log_warning,
    backend: str | Backend = "auto",
    threads: int | None = None,
) -> "Server | DirectoryServer":
    """Start a thread that simulates events as they arrive on a socket or in a directory.

    Args:
        geometry: A `Geometry`, or a path or demo name for `load`.
        listen: The address to listen on: tcp://HOST:PORT or ipc://PATH. Without `watch`, the
            default is tcp://127.0.0.1:7254.
        keys: A directory from `make_keys`. It is required for a non-local address.
        watch: A directory to watch for event directories, as an alternative to `listen`.
        output: The directory for the results of `watch`.
        overrides: Changes to the geometry's optical properties, as for `apply_overrides`.
        sensors: Globs of the volumes that detect every photon that enters them.
        record: The maximum number of photon tracks in each result of `watch`.
        max_steps: The maximum number of steps of a photon.
        max_photons: The photon count above which an event is rejected.
        wls_delay: The WLS time profile, as for `simulate`, of events that specify none.
        reemission: Whether to apply REEMISSIONPROB, which Geant4 ignores.
        report: Called with each warning and rejection. By default they are logged.
        backend: "auto", "cpu", "cuda", "optix", or a result of `select_backend`.
        threads: The number of CPU threads; None uses all cores.

    Returns:
        The running server, which is a context manager. It has the bound `address`, the event counts
        `answered` and `refused`, and the methods `wait()` and `close()`.
    """
    if (watch is None) != (output is None):
        raise InputError(f"watch and output must be set together, got {watch=!s}, {output=!s}")
    if watch is not None and (listen is not None or keys is not None):
        raise InputError("watch cannot be combined with listen or keys")
    geometry = apply_overrides(geometry, overrides)
    options: dict[str, Any] = {
        "sensors": sensors,
        "record": record,
        "max_steps": max_steps,
        "max_photons": max_photons,
        "wls_delay": wls_delay,
        "reemission": reemission,
        "report": report,
        "backend": backend,
        "threads": threads,
    }
    server: Server | DirectoryServer
    if watch is not None and output is not None:
        server = DirectoryServer(geometry, watch, output, **options)
    else:
        from . import server as socket_server  # requires the `live` extra

        server = socket_server.Server(geometry, listen or DEFAULT_ADDRESS, keys=keys, **options)
    try:
        server.simulator.warm_up()
    except BaseException:
        server.close()
        raise
    return server.start()
