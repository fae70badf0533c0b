"""The public ray queries, `trace` and `probe`. Both see every volume, whatever a view hides."""

from typing import Any

import numpy as np

from ..backends import Backend, select_backend
from ..backends.structs import Precision
from ..core.errors import InputError
from ..core.validation import validate_choice, validate_vector
from ..navigation.ray_probe import ProbeSegment, probe_ray
from ..navigation.ray_trace import Trace, trace_rays
from ..readers.loader import GeometryLike, load


def trace(
    geometry: GeometryLike,
    origin: Any,
    direction: Any,
    *,
    backend: str | Backend = "auto",
    threads: int | None = None,
    precision: Precision = "double",
) -> Trace:
    """Step each ray to its first volume boundary, as Geant4's navigator does.

    Args:
        geometry: A Geometry, or anything that `load` accepts.
        origin: (N, 3) positions in mm, or (3,) for all rays, as a NumPy or CuPy array or a list.
        direction: (N, 3) vectors of any non-zero length, or (3,) for all rays.
        backend: "auto", "cpu", "cuda", "optix", or a result of `select_backend`.
        threads: The number of CPU threads; None uses all cores.
        precision: "double", or "float" to intersect solids as the renderer does, to about a part
            in a million of their size. "float" is faster on a GPU with slow float64.

    Returns:
        The distance, the normal and the volumes on both sides of each ray's first boundary.
    """
    geometry = load(geometry)
    backend = select_backend(backend, threads=threads)
    validate_choice("precision", precision, "float", "double")
    return trace_rays(geometry, origin, direction, backend, precision)


def probe(
    geometry: GeometryLike,
    start: Any,
    end: Any,
    *,
    backend: str | Backend = "auto",
    threads: int | None = None,
) -> list[ProbeSegment]:
    """Return the volumes between two points, in the order in which Geant4 steps through them.

    Args:
        geometry: A Geometry, or anything that `load` accepts.
        start: (3,) first point, in mm.
        end: (3,) second point, in mm.
        backend: "auto", "cpu", "cuda", "optix", or a result of `select_backend`.
        threads: The number of CPU threads; None uses all cores.

    Returns:
        One segment for each volume crossed, with distances in mm from `start`.
    """
    start = np.array(validate_vector("start", start, 3))
    end = np.array(validate_vector("end", end, 3))
    length = float(np.linalg.norm(end - start))
    if not length:
        raise InputError(f"a probe needs two different points, got start = end = {start.tolist()}")
    backend = select_backend(backend, threads=threads)
    return probe_ray(load(geometry), start, (end - start) / length, length, backend)
