"""The settings of the Simulate panel, and the call and shell command that they define."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
import numpy as np

from ...engine import Geometry, InputError, View, simulate
from ...engine.backends import Backend
from ...engine.core.arrays import Vector, to_vector
from ...engine.core.progress import StageProgressCallback, ignore_progress
from ...engine.events.event import Event
from ...engine.hybrid.simulation import geant4
from ...engine.optics.config import DEFAULT_MAX_STEPS, DEFAULT_MERGE_WINDOW, DEFAULT_TIME_BINS
from ...engine.optics.sources.charged_track import Track, track_gensteps
from ...engine.optics.sources.torch import SHAPE_FIELDS, read_torch
from ...engine.readers.demo import DEMO_SCALES
from ...engine.rendering.camera import Camera, get_view_height
from .command_line import format_flags, store_gensteps, store_torch

SourceKind = Literal["Torch", "Track", "Geant4", "Gensteps", "Photons"]
WlsDelay = Literal["auto", "exponential", "delta"]

CPU_DEFAULT_COUNTS = (20_000, 5_000)  # simulated photons, and recorded photons
GPU_DEFAULT_COUNTS = (1_000_000, 100_000)
MUON_HALF_EXTENT = (0.16, 0.38)  # (right, up), as fractions of the viewport's height


@dataclass(frozen=True, kw_only=True)
class SimulationSettings:
    track: Track
    position: Vector  # of the torch, or of Geant4's gun
    direction: Vector
    count: int
    record: int
    source: SourceKind = "Track"
    full_yield: bool = False  # a track's real number of photons, and not `count`

    shape: str = "point"
    radius: float = 0.0
    half_angle: float = 30.0  # degrees; of a cone only
    distribution: str = "uniform"  # of a cone only
    volumes: tuple[str, ...] = ()
    side: str = "outward"
    wavelength: tuple[float, float] = (420.0, 420.0)
    spectrum: str = ""  # replaces `wavelength`
    time: float = 0.0
    polarisation: Vector | None = None

    particle: str = "mu-"
    energy: str = "1 GeV"
    events: int = 1
    physics: str = "FTFP_BERT"
    data: str = ""

    file: str = ""  # of gensteps or photons

    seed: int = 0
    event_number: int = 0
    sensors: tuple[str, ...] = ()
    hits: Literal["full", "merged", "counts"] = "full"
    merge_window: float = DEFAULT_MERGE_WINDOW
    time_bins: tuple[float, float, float] = DEFAULT_TIME_BINS
    collection_efficiency: tuple[str, ...] = ()
    losses: bool = False
    photon_states: bool = False
    histories: bool = False
    max_steps: int = DEFAULT_MAX_STEPS
    wls_delay: WlsDelay = "auto"  # the default of the source
    reemission: bool = False
    slice: int = 0  # 0 for the largest that fits in memory

    output: str = "event"
    overwrite: bool = False
    parquet: bool = False

    @classmethod
    def create_muon(cls, view: View, backend: Backend) -> Self:
        """Return settings for a muon that crosses the resolved `view` downwards."""
        camera = Camera.from_view(view)
        count, record = GPU_DEFAULT_COUNTS if backend.on_gpu else CPU_DEFAULT_COUNTS
        half_extent = get_view_height(view) * (
            MUON_HALF_EXTENT[0] * camera.right + MUON_HALF_EXTENT[1] * camera.up
        )
        centre = camera.eye + camera.focus * camera.forward
        start, end, position = (
            to_vector(np.round(centre + sign * half_extent, 1) + 0.0) for sign in (1, -1, 0)
        )
        direction = to_vector(np.round(-camera.up, 6) + 0.0)
        return cls(
            track=Track(start, end),
            position=position,
            direction=direction,
            count=count,
            record=record,
        )

    @property
    def output_directory(self) -> Path:
        return parse_path(self.output, "the output directory")

    @property
    def torch_fields(self) -> tuple[str, ...]:
        """The fields that place and aim a torch of the current shape."""
        return ("volumes", "side") if self.shape == "surface" else sum(SHAPE_FIELDS[self.shape], ())

    def _get_torch(self) -> dict[str, Any]:
        names = ["shape", *self.torch_fields, "spectrum" if self.spectrum.strip() else "wavelength"]
        return {name: getattr(self, name) for name in names} | {
            "time": self.time,
            "polarisation": self.polarisation or "random",
        }

    def _get_source_keywords(self, geometry: Geometry, backend: Backend) -> dict[str, Any]:
        match self.source:
            case "Torch":
                return {"torch": self._get_torch(), "count": self.count}
            case "Track":
                gensteps = track_gensteps(
                    geometry,
                    self.track,
                    count=None if self.full_yield else self.count,
                    seed=self.seed,
                    event_number=self.event_number,
                    backend=backend,
                )
                return {"gensteps": gensteps}
            case "Geant4":
                names = "particle", "energy", "position", "direction", "events", "physics"
                data = {"data": parse_path(self.data, "the data sets")} if self.data.strip() else {}
                return {name: getattr(self, name) for name in names} | data
        keyword = self.source.lower()
        return {keyword: parse_path(self.file, f"the .npy file of {keyword}")}

    def get_keywords(self, geometry: Geometry, backend: Backend, *, save: bool) -> dict[str, Any]:
        """Return the keywords for `simulate` or `geant4`, without those at their defaults."""
        names = ["event_number", "hits", "histories", "slice"]
        names += ["losses", "photon_states"]
        names += {"counts": ["time_bins"], "merged": ["merge_window"]}.get(self.hits, [])
        names += ["overwrite", "parquet"] if save else []
        keywords = self._get_source_keywords(geometry, backend) | self.get_physics_keywords()
        keywords |= self._get_changed_fields(*names) | {"record": self.record}
        return keywords | ({"output": self.output_directory} if save else {})

    def get_physics_keywords(self) -> dict[str, Any]:
        """Return the keywords that `light_map` accepts too, without those at their defaults."""
        names = "seed", "sensors", "collection_efficiency", "max_steps", "wls_delay", "reemission"
        return self._get_changed_fields(*names)

    def get_scan_keywords(self, geometry: Geometry, backend: Backend) -> dict[str, Any]:
        """Return the keywords for `scan`, without those at their defaults."""
        if self.source == "Geant4":
            raise InputError("a scan cannot run Geant4: save its event, and scan its genstep.npy")
        keywords = self._get_source_keywords(geometry, backend) | self.get_physics_keywords()
        return keywords | self._get_changed_fields("event_number", "slice")

    def _get_changed_fields(self, *names: str) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in names}
        return {name: value for name, value in values.items() if value != getattr(type(self), name)}

    def run(
        self,
        geometry: Geometry,
        backend: Backend,
        progress: StageProgressCallback = ignore_progress,
        *,
        save: bool = False,
        **extra_keywords: Any,
    ) -> Event:
        """Simulate one event. The engine validates the keywords as a SimulationConfig."""
        keywords = self.get_keywords(geometry, backend, save=save) | extra_keywords
        if self.source == "Geant4":
            return geant4(geometry, backend=backend, progress=progress, **keywords)
        return simulate(
            geometry,
            backend=backend,
            resident=not save,
            progress=lambda started, total: progress("photons", started, total),
            **keywords,
        )

    def format_command(self, geometry: Geometry, backend: Backend) -> str:
        """Return a POSIX shell command that saves the same event, from any directory.

        A torch or a track is stored in the user's data directory, for the command to read.
        """
        keywords = self.get_keywords(geometry, backend, save=True)
        if self.source == "Torch":
            keywords["torch"] = store_torch(msgspec.to_builtins(read_torch(keywords["torch"])))
        elif self.source == "Track":
            keywords["gensteps"] = store_gensteps(keywords["gensteps"])
        keywords |= {name: geometry.load_options.get(name) for name in ("setup", "tessellate")}
        keywords["overrides"] = geometry.overrides
        geometry_name = geometry.name
        if geometry_name not in DEMO_SCALES:
            geometry_name = str(parse_path(geometry_name, "the geometry"))
        subcommand = "geant4" if self.source == "Geant4" else "simulate"
        arguments = ["rayloupe", subcommand, geometry_name]
        for keyword, value in (keywords | {"backend": backend.name}).items():
            arguments += format_flags(keyword, value)
        return shlex.join(arguments)


def parse_path(text: str, description: str) -> Path:
    """Return `text` as an absolute path. `description` names it in the error if it is empty."""
    if not text.strip():
        raise InputError(f"enter the path of {description}")
    return Path(text).expanduser().absolute()
