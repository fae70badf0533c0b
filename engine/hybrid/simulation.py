"""The public function `geant4`: particle tracking in Geant4, followed by photon transport."""

import inspect
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
import numpy as np

from ..core.arrays import Array
from ..core.errors import ArgumentTypeError, InputError
from ..core.progress import ProgressCallback, StageProgressCallback, ignore_progress
from ..core.user_warnings import warn_user
from ..core.validation import validate_event_number, validate_integer, validate_seed
from ..events.event import (
    ARRAY_NAMES,
    FORMAT_VERSION,
    HIT_ARRAYS,
    Event,
    count_photons,
    get_photon_indices,
)
from ..events.origins import get_origin
from ..events.writers import (
    DirectoryWriter,
    MemoryWriter,
    open_event_writer,
    validate_parquet_options,
)
from ..geometry.geometry import Geometry
from ..live.access import DirectoryLike
from ..live.protocol import GENSTEP_DTYPE, ORIGIN_DTYPE, normalize_wls_delay
from ..optics.overrides.application import apply_overrides, describe_overrides
from ..optics.overrides.parsing import OverridesLike
from ..optics.root_export import accept_root_output
from ..optics.simulation import simulate
from ..optics.summaries import get_fate_warnings
from ..readers.loader import GeometryLike
from ..storage.files import create_temp_directory
from ..storage.outputs import check_outputs
from .installation import get_data_environment, require_bindings
from .process import get_overridden_materials, track_events
from .protocol import Geant4Request, ParticleGun

MAX_GENSTEPS = 50_000_000
HITS_PER_CHUNK = 1 << 20
# The parameters of `simulate` that select its source, which here is Geant4.
SOURCE_PARAMETERS = {"photons", "gensteps", "genstep_origin", "torch", "count"}

Writer: TypeAlias = MemoryWriter | DirectoryWriter


@accept_root_output
def geant4(
    geometry: GeometryLike,
    *,
    particle: str,
    energy: str | float,
    position: Sequence[float] = (0, 0, 0),
    direction: Sequence[float] = (0, 0, 1),
    events: int = 1,
    physics: str = "FTFP_BERT",
    data: DirectoryLike | None = None,
    overrides: OverridesLike = (),
    seed: int = 0,
    event_number: int = 0,
    send: str | None = None,
    keys: DirectoryLike | None = None,
    keep_replies: bool = True,
    wls_delay: str = "delta",
    output: DirectoryLike | None = None,
    overwrite: bool = False,
    parquet: bool = False,
    progress: StageProgressCallback | None = None,
    **options: Any,
) -> Event:
    """Track a primary particle in Geant4, and simulate the optical photons that it produces.

    Args:
        geometry: A GDML file or a demo, by path or name or as a loaded `Geometry`.
        particle: A Geant4 particle name, such as "mu-".
        energy: The kinetic energy: a number in MeV, or a string with a unit, such as "10 GeV".
        position: The primary vertex (x, y, z), in mm.
        direction: The direction (x, y, z) of the primary. It need not be normalized.
        events: The number of events.
        physics: The name of a Geant4 reference physics list.
        data: The directory of Geant4's data sets, or Geant4's installation prefix. The default is
            GEANT4_DATA_DIR.
        overrides: Changes to the geometry, as for `apply_overrides`. Geant4 uses them too.
        seed: The random seed, from 0 to 2**64 - 1.
        event_number: The number of the first event.
        send: The address of a server that simulates the photons. It excludes `options`.
        keys: A directory from `make_keys`, for `send`.
        keep_replies: With `send`, whether to keep the gensteps and hits, or only the summary.
        wls_delay: The WLS time profile, as for `simulate`. The default is Geant4's.
        output: A directory or F.root, as for `simulate`. None keeps the result in memory.
        overwrite: Whether to replace an existing event in `output`.
        parquet: Whether to write the hits in `output` as Parquet too.
        progress: Called with (stage, completed, total), where stage is "events" or "photons". It
            is called regularly while Geant4 runs; an exception from it stops Geant4 and the run.
        **options: Further keywords of `simulate`, except those of its source.

    Returns:
        All events as one `Event`, in which `hit_sensor["event"]` is the event number of each hit.
    """
    _check_option_names(options)
    event_number = validate_event_number(event_number)
    request = Geant4Request(
        gun=ParticleGun.from_arguments(particle, energy, position, direction),
        physics=physics,
        seed=validate_seed(seed),
        first_event_number=event_number,
        event_count=validate_integer("events", events, 1, 2**32 - event_number),
    )
    wls_delay = normalize_wls_delay(wls_delay)
    if parquet:
        validate_parquet_options(output, hits=options.get("hits", "full"))
    if options.get("hits") == "merged" and events > 1:
        raise InputError(
            f"hits='merged' would merge hits of different events, so it requires events=1, "
            f"got events={events}"
        )
    if send is not None and options:
        raise InputError(f"with send={send}, only the server can set {', '.join(options)}")
    if send is None and keys is not None:
        raise InputError(f"keys={keys} applies only to a server, so it requires send")
    require_bindings()
    environment = get_data_environment(data)
    geometry = apply_overrides(geometry, overrides)
    if send is not None and geometry.overrides:
        warn_user(f"the overrides apply only in Geant4: start the server at {send} with them too")
    request = msgspec.structs.replace(request, materials=get_overridden_materials(geometry))
    check_outputs(output, inputs=[geometry])
    progress = progress or ignore_progress
    source = _Geant4Source(geometry, request, environment, partial(progress, "events"))
    with open_event_writer(output, overwrite=overwrite, parquet=parquet) as writer:
        start_time = time.perf_counter()
        if send is None:
            options |= {"wls_delay": wls_delay}
            summary = _simulate_locally(
                source, writer, output, partial(progress, "photons"), options
            )
        else:
            reply_writer = writer if keep_replies else None
            summary = _simulate_on_server(source, reply_writer, send, keys, wls_delay)
        seconds = summary.get("seconds", {}) | {"total": time.perf_counter() - start_time}
        summary |= describe_overrides(geometry)
        writer.summary = summary | {"seconds": seconds, "geant4": source.create_summary()}
    return writer.get_event()


def _check_option_names(options: dict[str, Any]) -> None:
    valid_names = inspect.signature(simulate).parameters.keys() - SOURCE_PARAMETERS
    for name in options:
        if name not in valid_names:
            raise ArgumentTypeError(f"geant4 has no parameter '{name}'")


class _Geant4Source:
    """The gensteps of one Geant4 run, with the genstep and photon counts of each event so far."""

    def __init__(
        self,
        geometry: Geometry,
        request: Geant4Request,
        environment: dict[str, str],
        progress: ProgressCallback,
    ) -> None:
        self.geometry = geometry
        self.request = request
        self.genstep_counts: list[int] = []
        self.photon_counts: list[int] = []
        self._environment = environment
        self._progress = progress

    def _report_progress(self) -> None:
        self._progress(len(self.genstep_counts), self.request.event_count)

    def run_events(self, on_event: Callable[[int, Array], None]) -> None:
        """Run Geant4, and call `on_event` with each event's number and (G, 6, 4) gensteps."""
        events = track_events(self.geometry, self.request, self._environment, self._report_progress)
        with closing(events):
            for event_number, gensteps in enumerate(events, self.request.first_event_number):
                on_event(event_number, gensteps)
                self.genstep_counts.append(len(gensteps))
                self.photon_counts.append(count_photons(gensteps))
        self._report_progress()
        if not any(self.photon_counts):
            warn_user(
                "no photons were generated: check position and energy, and that the material has "
                "RINDEX or SCINTILLATIONCOMPONENT1"
            )

    def create_summary(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self.request.gun) | {
            "physics": self.request.physics,
            "gensteps": self.genstep_counts,
            "photons": self.photon_counts,
        }


def _simulate_locally(
    source: _Geant4Source,
    writer: Writer,
    output: DirectoryLike | None,
    progress: ProgressCallback,
    options: dict[str, Any],
) -> dict[str, Any]:
    """Simulate the photons of all events in one run, write the result, and return its summary."""
    first_event_number = source.request.first_event_number
    simulate_gensteps = partial(
        simulate,
        source.geometry,
        seed=source.request.seed,
        event_number=first_event_number,
        **options,
    )
    simulate_gensteps(gensteps=np.zeros(0, GENSTEP_DTYPE))  # validates options before Geant4 runs
    genstep_bytes = bytearray()
    origin_bytes = bytearray()

    def append_gensteps(_event_number: int, gensteps: Array) -> None:
        genstep_bytes.extend(gensteps.tobytes())
        origin_bytes.extend(get_origin(gensteps).tobytes())
        if len(genstep_bytes) > MAX_GENSTEPS * GENSTEP_DTYPE.itemsize:
            raise InputError(
                f"the run has over {MAX_GENSTEPS:,} gensteps: split it with --events and "
                "--event-number"
            )

    start_time = time.perf_counter()
    source.run_events(append_gensteps)
    geant4_seconds = time.perf_counter() - start_time
    with ExitStack() as resources:
        temporary_output = None
        if output:  # the hits may not fit in memory
            parent = Path(output).expanduser().parent
            temporary_output = resources.enter_context(create_temp_directory(parent)) / "event"
        event = simulate_gensteps(
            gensteps=np.frombuffer(genstep_bytes, GENSTEP_DTYPE),
            genstep_origin=np.frombuffer(origin_bytes, ORIGIN_DTYPE),
            output=temporary_output,
            progress=progress,
        )
        _write_with_event_numbers(event, first_event_number, source.photon_counts, writer)
    return event.summary | {"seconds": event.summary["seconds"] | {"geant4": geant4_seconds}}


def _simulate_on_server(
    source: _Geant4Source,
    writer: Writer | None,
    address: str,
    keys: DirectoryLike | None,
    wls_delay: str,
) -> dict[str, Any]:
    """Send each event to a server, write the replies, and return their combined summary."""
    from ..live.client import Client  # requires the `live` extra

    seed = source.request.seed
    fate_counts = Counter[str]()
    sensor_paths: dict[int, str] = {}

    def send_gensteps(event_number: int, gensteps: Array) -> None:
        reply = client.simulate(
            gensteps=gensteps, seed=seed, event_number=event_number, wls_delay=wls_delay
        )
        fate_counts.update(reply.summary["fates"])
        if writer:
            sensor_paths.update(reply.sensor_paths)
            arrays = {"genstep": np.asarray(gensteps), "genstep_origin": get_origin(gensteps)}
            writer.append(arrays | {name: getattr(reply, name) for name in HIT_ARRAYS})

    with Client(address, keys=keys) as client:
        source.run_events(send_gensteps)
    if writer:
        writer.get_paths = lambda indices: [sensor_paths[index] for index in indices.tolist()]
        writer.flush()
    for message in get_fate_warnings(fate_counts):
        warn_user(message)
    return {
        "format": FORMAT_VERSION,
        "seed": seed,
        "event": source.request.first_event_number,
        "wls_delay": wls_delay,
        "photons": fate_counts.total(),
        "generated": sum(source.photon_counts),
        "fates": dict(fate_counts),
    }


def _write_with_event_numbers(
    event: Event, first_event_number: int, photon_counts: list[int], writer: Writer
) -> None:
    """Copy `event` to `writer`, labelling each hit with the Geant4 event of its photon."""
    writer.scores = event.scores
    writer.get_paths = event.get_paths
    required_names = {"genstep", "genstep_origin"}
    if "time_bins" in event.summary:
        required_names |= {"sensor", "sensor_time"}
    elif "merge_window" in event.summary:
        required_names.add("merged_hit")
    for name in set(ARRAY_NAMES) - set(HIT_ARRAYS):
        array = getattr(event, name)
        if len(array) or name in required_names:
            writer.append({name: array})
    if event.summary.keys().isdisjoint({"time_bins", "merge_window"}):
        photon_ends = np.cumsum(photon_counts)
        for start in range(0, max(len(event.hit), 1), HITS_PER_CHUNK):  # an empty array is written
            rows = slice(start, start + HITS_PER_CHUNK)
            hits = event.hit[rows]
            sensors = np.array(event.hit_sensor[rows])
            event_indices = np.searchsorted(photon_ends, get_photon_indices(hits), "right")
            sensors["event"] = first_event_number + event_indices
            writer.append({"hit": hits, "hit_sensor": sensors, "hit_time": event.hit_time[rows]})
    writer.flush()
