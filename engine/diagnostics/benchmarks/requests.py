"""The requests that benchmarks send to their worker processes."""

from msgspec import Struct

from ...core.arrays import Vector
from ...optics.sources.torch import Torch
from .timing import Stopwatch


class StartupRequest(Struct):
    """Time the first image and, if there is a `torch`, the first event."""

    source: str
    backend: str
    size: tuple[int, int]
    torch: Torch | None


class Geant4Request(Struct, tag=True):
    gdml: str  # relative to the working directory
    stopwatch: Stopwatch


class LoadRequest(Geant4Request):
    pass


class OverlapRequest(Geant4Request):
    points: int  # sampled on the surface of each placement
    max_seconds: float


class PhotonRequest(Geant4Request):
    torch: Torch


class ImageRequest(Geant4Request):
    size: tuple[int, int]
    eye: Vector
    look: Vector
    fov: float  # vertical, in degrees
    drawn: set[str]  # names of logical volumes
    output: str  # the path of the JPEG file
