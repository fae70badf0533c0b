"""The scenes and settings of a benchmark run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

from ...backends import Backend
from ...core.errors import InputError
from ...geometry.geometry import Geometry
from ...optics.sources.torch import Torch, read_torch
from ...readers.demo import DEMO_SCALES
from ...readers.loader import load
from .timing import Stopwatch, Timing

SPHERE = "demo:sphere"
LARGE_GDML_FILES = """
    atf2.gdml.gz athena_xifu.gdml.gz bmn.gdml dune_fd_1x2x6.gdml.gz epic_drich.gdml.gz
    ldmx/detector.gdml legend200.gdml.gz legend1000.gdml.gz lhcb_calos.gdml.gz microboone.gdml.gz
    mu2e.gdml.gz
""".split()
PFRICH_FILE = "epic_pfrich.gdml"  # small, but Opticks was timed on it
J22 = "tds3_mar_2022"  # the directory of the real JUNO geometry, which the user supplies
DEMO_TORCH = Torch(shape="point", position=(0, 0, 0), wavelength=420)
TINY_IMAGE_SIZE = (64, 36)


@dataclass(frozen=True)
class BenchmarkScene:
    source: str  # the argument of `load`
    label: str

    @cached_property
    def geometry(self) -> Geometry:
        return load(self.source)

    @property
    def stem(self) -> str:
        return Path(self.source).name.partition(".gdml")[0]

    @cached_property
    def torch(self) -> Torch | None:
        """The photon source: for NAME.gdml, from NAME.source.json in the same directory."""
        if self.source in DEMO_SCALES:
            return DEMO_TORCH
        file = Path(self.source).expanduser().parent / f"{self.stem}.source.json"
        return read_torch(file) if file.is_file() else None

    def create_timing(self, task: str, value: float, unit: str) -> Timing:
        return Timing(self.label, task, value, unit)

    def create_duration(self, task: str, seconds: float) -> Timing:
        return self.create_timing(task, 1e3 * seconds, "ms")


@dataclass(frozen=True)
class SceneSet:
    """The scenes for each kind of benchmark. Geometries that the user names are in every list."""

    detectors: list[BenchmarkScene]
    with_torch: list[BenchmarkScene]
    for_geant4: list[BenchmarkScene]
    for_opticks: list[BenchmarkScene]
    primary: list[BenchmarkScene]  # for benchmarks that are slow, or insensitive to the geometry


def _find_reference_scene(data_directory: Path, name: str) -> BenchmarkScene:
    path = data_directory / name
    if not path.is_file():
        raise InputError(f"{data_directory} is not the reference data directory: it has no {name}")
    return BenchmarkScene(str(path), Path(name).parts[1].partition(".")[0])


def select_scenes(
    geometries: Sequence[str | PathLike[str]], data: str | PathLike[str] | None
) -> SceneSet:
    """Return the scenes for `geometries`, or else the demos and the files in `data`."""
    if geometries:
        scenes = [BenchmarkScene(str(source), Path(source).name) for source in geometries]
        for scene in scenes:
            _ = scene.geometry  # rejects an invalid path before any benchmark runs
        return SceneSet(
            detectors=scenes,
            with_torch=[scene for scene in scenes if scene.torch],
            for_geant4=scenes,
            for_opticks=scenes,
            primary=scenes,
        )
    demos = [BenchmarkScene(name, name) for name in DEMO_SCALES]
    sphere = [scene for scene in demos if scene.source == SPHERE]
    large, optical, pfrich = [], [], []
    if data:
        directory = Path(data).expanduser()
        large = [_find_reference_scene(directory, f"gdml/{name}") for name in LARGE_GDML_FILES]
        pfrich = [_find_reference_scene(directory, f"gdml/{PFRICH_FILE}")]
        optical = [
            _find_reference_scene(directory, f"optical/{path.name}")
            for path in sorted(directory.glob("optical/*.gdml"))
        ]
    return SceneSet(
        detectors=demos + large,
        with_torch=demos + [scene for scene in optical if scene.torch],
        # Geant4 takes a minute to voxelise the sphere, and would do so for each measurement.
        for_geant4=[scene for scene in demos if scene not in sphere] + large,
        for_opticks=sphere + large + pfrich,
        primary=sphere,
    )


@dataclass(frozen=True)
class BenchmarkContext:
    scenes: SceneSet
    backend: Backend
    tiny: bool  # run each benchmark once at a minimal size, only to check that it works
    geant4: bool  # whether to time Geant4 for comparison

    @property
    def stopwatch(self) -> Stopwatch:
        return Stopwatch(0) if self.tiny else Stopwatch()

    def select_count(self, *, cpu: int, gpu: int, tiny: int) -> int:
        if self.tiny:
            return tiny
        return gpu if self.backend.on_gpu else cpu

    def select_image_size(self, size: tuple[int, int]) -> tuple[int, int]:
        return TINY_IMAGE_SIZE if self.tiny else size

    @property
    def image_size(self) -> tuple[int, int]:
        """The default (width, height) in pixels."""
        return self.select_image_size((2560, 1440) if self.backend.on_gpu else (640, 360))


def format_image_size(size: tuple[int, int]) -> str:
    return f"{size[0]}x{size[1]}"
