"""The steps of one recorded photon, with the volumes and surfaces at which they happened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..backends import Backend
from ..core.arrays import Array, Vector, to_vector
from ..core.type_validation import validate_arguments
from ..geometry.geometry import Geometry
from ..navigation.ray_trace import trace_rays
from ..readers.loader import GeometryLike, load
from .tracks import Tracks

FLAG_DESCRIPTIONS = {
    "CK": "Cerenkov light",
    "SI": "scintillation",
    "TO": "from the source",
    "BT": "refracted",
    "BR": "Fresnel reflection",
    "SR": "specular reflection",
    "DR": "diffuse reflection",
    "SC": "scattered",
    "RE": "re-emitted",
    "SD": "detected",
    "AB": "absorbed in the bulk",
    "SA": "absorbed at a surface",
    "MI": "left the world",
    "NA": "aborted",
}
BOUNDARY_FLAGS = ("BT", "BR", "SR", "DR", "SD", "SA")
FINAL_FLAGS = ("SD", "AB", "SA", "MI", "NA")
# Volumes are located this far (mm) before a step's end, which float32 rounding may put on either
# side of a face.
MAX_RAY_OFFSET = 1.0

# Returns the surface name, or None, for each pair of exited and entered placement ids.
SurfaceLookup: TypeAlias = Callable[
    [Geometry, Sequence[tuple[int, int]], Backend], list[str | None]
]
_find_surface_names: SurfaceLookup


def set_surface_lookup(lookup: SurfaceLookup) -> None:
    """Set the lookup for `steps_of`. It is injected, because `events` cannot import `optics`."""
    global _find_surface_names
    _find_surface_names = lookup


@dataclass(frozen=True)
class Step:
    """One recorded point of a photon's track.

    Attributes:
        flag: The process at this point, as a key of FLAG_DESCRIPTIONS.
        position: The world position in mm.
        time: The time in ns, with float64 precision.
        wavelength: The wavelength in nm.
        inside: The id of the placed volume that the photon traversed to get here, or was emitted
            in; -1 outside the world.
        beyond: The id of the placed volume on the far side if this is a boundary, or else None.
        surface: The name of the optical surface between those two volumes, or None.
    """

    flag: str
    position: Vector
    time: float
    wavelength: float
    inside: int
    beyond: int | None
    surface: str | None


def _locate_points(geometry: Geometry, positions: Array, backend: Backend) -> list[tuple[int, int]]:
    """Return the placement ids before and after the next boundary, for each of `positions`."""
    segments = np.diff(positions, axis=0, prepend=positions[:1])
    lengths = np.linalg.norm(segments, axis=1, keepdims=True)
    directions = np.where(lengths > 0, segments / np.maximum(lengths, 1e-30), (0, 0, 1))
    origins = positions - np.minimum(lengths / 2, MAX_RAY_OFFSET) * directions
    result = trace_rays(geometry, origins, directions, backend)
    return list(zip(result.before_id.tolist(), result.after_id.tolist(), strict=True))


@validate_arguments
def steps_of(geometry: GeometryLike, tracks: Tracks, photon: int) -> list[Step]:
    """List the birth and each recorded step of one photon.

    Args:
        geometry: The geometry that was simulated. The volumes are located from the positions.
        tracks: The event's tracks, from `tracks_of`.
        photon: The photon's row in the event's `record`.

    Returns:
        One Step for each recorded point; none if the photon was not recorded.
    """
    geometry = load(geometry)
    points = tracks.get_track(photon).astype(float)
    if not len(points):
        return []
    times = tracks.get_times(photon)
    flags = tracks.get_flags(photon)
    flags += ["??"] * (len(points) - len(flags))
    crossings = _locate_points(geometry, points[:, 0, :3], tracks.backend)
    inner_crossings = [crossing for crossing in crossings if min(crossing) >= 0]
    names = _find_surface_names(geometry, inner_crossings, tracks.backend)
    surface_names = dict(zip(inner_crossings, names, strict=True))

    steps = []
    for index, (inside, beyond) in enumerate(crossings):
        is_at_boundary = flags[index] in BOUNDARY_FLAGS
        step = Step(
            flag=flags[index],
            position=to_vector(points[index, 0, :3]),
            time=float(times[index]),
            wavelength=float(points[index, 2, 3]),
            inside=inside,
            beyond=beyond if is_at_boundary else None,
            surface=surface_names.get((inside, beyond)) if is_at_boundary else None,
        )
        steps.append(step)
    return steps
