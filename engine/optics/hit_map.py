"""The public function `map_hits`: an event's hits, projected onto a flat map of the sensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from ..core.arrays import Array
from ..core.validation import validate_choice
from ..events.event import Event, EventLike, load_event
from ..events.sensor_hits import HITS_PER_CHUNK
from ..readers.loader import GeometryLike
from .sensor_layout import SensorLayout

Projection: TypeAlias = Literal["auto", "x", "y", "z", "plane", "sphere"]

PROJECTIONS: tuple[Projection, ...] = get_args(Projection)
MAP_AXES = {"x": ("z", "y"), "y": ("x", "z"), "z": ("x", "y")}  # by the axis of projection
CELLS_PER_SIDE = 1024
MAX_CELLS = 50_000
MAX_SAMPLED_HITS = 100_000
MIN_LAYOUT_SENSORS = 8  # with fewer, the hits also determine the projection
MIN_PIXEL_SENSORS = 1000  # with more, a dense event is mapped by sensor
MAX_PLANE_THICKNESS = 0.5  # relative to the smaller of the two extents in the plane
MIN_AXIS_COSINE = 0.99  # a plane whose normal is this close to a world axis uses that axis


@dataclass(frozen=True, eq=False)
class HitMap:
    """Hit counts in square cells of a flat map, as returned by `map_hits`.

    Attributes:
        points: (M, 2) centres of the cells that have hits, in the units of `axis_labels`.
        counts: (M,) int64 hit counts of those cells.
        cell_size: The side of a cell.
        sensor_points: (K, 2) positions of the sensors.
        axis_labels: The quantity and unit of the two axes.
        projection: "x", "y", "z", "plane" or "sphere".
    """

    points: Array
    counts: Array
    cell_size: float
    sensor_points: Array
    axis_labels: tuple[str, str]
    projection: str

    def __repr__(self) -> str:
        return f"<HitMap: {self.counts.sum():,} hits, projection '{self.projection}'>"


def _create_projection(
    projection: str, points: Array
) -> tuple[str, Callable[[Array], Array], tuple[str, str]]:
    """Return the name, function and axis labels of a projection that suits (N, 3) `points`."""
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    offsets = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(offsets.T @ offsets)
    if projection == "auto":
        projection = "sphere"
        if variances[0] <= MAX_PLANE_THICKNESS**2 * variances[1] + 1e-9 * variances[2]:
            cosines = np.abs(axes[:, 0])
            projection = "xyz"[cosines.argmax()] if cosines.max() > MIN_AXIS_COSINE else "plane"

    def project_on_sphere(positions: Array) -> Array:
        x, y, z = (positions - centre).T
        angles = np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))
        return np.column_stack([np.degrees(angle) for angle in angles])

    if projection == "sphere":
        return projection, project_on_sphere, ("Azimuth, deg", "Elevation, deg")
    if projection == "plane":
        return projection, lambda xyz: (xyz - centre) @ axes[:, :0:-1], ("u, mm", "v, mm")
    first, second = MAP_AXES[projection]
    columns = ["xyz".index(first), "xyz".index(second)]
    return projection, lambda xyz: xyz[:, columns].astype(float), (f"{first}, mm", f"{second}, mm")


def _sum_in_cells(points: Array, counts: Array, cell_size: float) -> tuple[Array, Array]:
    """Return the centres and total `counts` of the cells that contain any of (N, 2) `points`."""
    cells = np.clip(np.floor(np.nan_to_num(points) / cell_size), -(2**31), 2**31 - 1)
    keys = np.ascontiguousarray(cells, np.int32).view(np.int64).reshape(-1)
    keys, cell_indices = np.unique(keys, return_inverse=True)
    centres = (keys.view(np.int32).reshape(-1, 2) + 0.5) * cell_size
    return centres, np.bincount(cell_indices, counts, len(keys)).astype(np.int64)


def _limit_cell_count(points: Array, counts: Array, size: float) -> tuple[Array, Array, float]:
    """Double the cell size until there are at most MAX_CELLS. Return the cells and their size."""
    while len(points) > MAX_CELLS:
        size *= 2
        points, counts = _sum_in_cells(points, counts, size)
    return points, counts, size


def _bin_hits(event: Event, project: Callable[[Array], Array], size: float) -> tuple[Array, Array]:
    points, counts = np.zeros((0, 2)), np.zeros(0, np.int64)
    for start in range(0, len(event.hit), HITS_PER_CHUNK):
        new_points = project(event.hit[start : start + HITS_PER_CHUNK, 0, :3])
        weights = np.append(counts, np.ones(len(new_points)))
        points, counts = _sum_in_cells(np.concatenate([points, new_points]), weights, size)
    return points, counts


def _measure_pitch(points: Array) -> float:
    """Return the median distance from each of (N, 2) `points` to its nearest neighbour, or 0."""
    from scipy.spatial import KDTree  # its import takes longer than that of the whole engine

    if len(points) < 2:
        return 0
    sample = points[:: len(points) // MAX_CELLS + 1]
    return float(np.median(KDTree(points).query(sample, k=2)[0][:, 1]))


def map_hits(
    geometry: GeometryLike,
    event: EventLike,
    *,
    projection: Projection = "auto",
    sensors: Sequence[str] = (),
) -> HitMap:
    """Project the hits of an event onto a flat map, which shows Cerenkov rings.

    Stored hits are binned by position. Merged and counted hits, and those of a dense event in a
    detector with many sensors, are placed at the centres of their sensors.

    Args:
        geometry: A loaded geometry, or anything that `load` accepts.
        event: An event of this geometry, or its directory.
        projection: "x", "y" or "z" projects along that axis, and "plane" onto the plane that best
            fits the sensors. "sphere" gives azimuth and elevation about their centre. "auto"
            chooses by the shape of their layout.
        sensors: Globs of additional sensor volumes, as for `tabulate_sensors`.

    Returns:
        The map, which has at most 50,000 cells.
    """
    validate_choice("projection", projection, *PROJECTIONS)
    event = load_event(event)
    layout = SensorLayout(geometry, event, sensors)
    centres = layout.compute_centres()
    reference_points = centres
    if len(centres) < MIN_LAYOUT_SENSORS:
        hit_sample = event.hit[:: len(event.hit) // MAX_SAMPLED_HITS + 1, 0, :3]
        reference_points = np.concatenate([centres, np.nan_to_num(hit_sample)])
    if not len(reference_points):
        reference_points = np.zeros((1, 3))
    name, project, axis_labels = _create_projection(projection, reference_points)
    sensor_points = project(centres)
    cell_size = float(np.ptp(project(reference_points), axis=0).max()) / CELLS_PER_SIDE or 1.0

    points, counts = _bin_hits(event, project, cell_size)
    if not len(event.hit) or (len(points) > MAX_CELLS and len(layout) >= MIN_PIXEL_SENSORS):
        totals = np.zeros(len(layout))
        for indices, hits in layout.iterate_hits(event):
            totals += np.bincount(indices, hits.counts, len(layout))
        points, counts = sensor_points[totals > 0], totals[totals > 0].astype(np.int64)
        cell_size = max(cell_size, _measure_pitch(sensor_points))
    sensor_points, *_ = _limit_cell_count(sensor_points, np.ones(len(layout)), cell_size)
    return HitMap(*_limit_cell_count(points, counts, cell_size), sensor_points, axis_labels, name)
