"""Cells that cover the volumes of a torch, for the sampling in cuda/optics/cell_sampling.h."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...backends import Backend, KernelArguments, KernelSpec
from ...backends.structs import get_constants, get_dtypes
from ...core.arrays import Array
from ...geometry.extents import transform_extents
from ...geometry.geometry import Geometry
from ...navigation.device_geometry import DeviceGeometry, get_device_geometry

SURVEY_CELLS_KERNEL = KernelSpec("optics/survey_cells.cu", block_size=128, grain_size=256)

QUICK_TRIAL_COUNT = 256
MIN_BOX_ACCEPTANCE = 1 / 4  # below it, a solid's bounding box is divided into cells
MIN_POINT_ACCEPTANCE = 1 / 48  # below it, chords are faster than points
MAX_TOTAL_CELLS = 1 << 19
CELL_COUNT_RANGE = (64, 1 << 14)  # for one volume
TRIALS_PER_CELL = 4
MAX_SPLIT_COUNT = 90
BOUND_MARGIN = 1.25  # over the largest measure in the survey
CONVEX_MEASURE_BOUND = 2.0  # a line crosses a convex solid twice
# No plane of a real solid is parallel to one of these axes, so no chord runs along a thin wall.
OBLIQUE_AXES = np.array([[0.36, 0.48, -0.8], [-0.8, 0.6, 0.0], [0.48, 0.64, 0.6]]) @ np.array(
    [[1.0, 0.0, 0.0], [0.0, 0.96, 0.28], [0.0, -0.28, 0.96]]
)
# Unequal, so that the faces of cells do not coincide with a solid's. They are relative to its size.
LOW_PADDING, HIGH_PADDING = 1.3e-3, 0.7e-3
MIN_PADDING = 1e-6  # mm


class CoverSet(NamedTuple):
    """The covers of V volumes."""

    covers: Array  # (V,) of CellCover
    corners: Array  # (N, 3)
    # (V,) each. The weight is proportional to the probability of a trial in one copy. The size
    # estimates its volume (mm3) or area (mm2), and is 0 if the survey found none.
    weights: Array
    sizes: Array


def upload_cells(backend: Backend, covers: Array, corners: Array) -> KernelArguments:
    return KernelArguments(
        "CellTables", covers=backend.to_device(covers), corners=backend.to_device(corners)
    )


@dataclass
class _CoverBuilder:
    device: DeviceGeometry
    covers: Array
    corners: Array
    owners: Array  # (N,) int32: the cover of each cell, in ascending order

    def run_survey(self, stage: str, cover_indices: Array) -> Array:
        """Return the two (N,) results of survey_cells.cu for the (N,) `cover_indices`."""
        backend = self.device.backend
        self.covers["cell_count"] = counts = np.bincount(self.owners, minlength=len(self.covers))
        self.covers["first_cell"] = np.cumsum(counts) - counts
        if not len(cover_indices):
            return np.zeros((2, 0))
        params = KernelArguments(
            "SurveyCellsParams",
            geometry=self.device.arguments,
            cells=upload_cells(backend, self.covers, self.corners),
            stage=get_constants()[stage],
            cover_indices=backend.to_device(cover_indices, np.int32),
            results=backend.zeros((len(cover_indices), 2), np.float64),
        )
        self.device.get_kernel(SURVEY_CELLS_KERNEL)(params, 0, len(cover_indices))
        return backend.to_host(params["results"]).T

    def measure_trials(self, cover_indices: Array, trial_count: int) -> Array:
        """Return (2, covers, `trial_count`) results of trials in the (covers,) `cover_indices`."""
        results = self.run_survey("MEASURE_TRIALS", np.repeat(cover_indices, trial_count))
        return results.reshape(2, len(cover_indices), trial_count)

    def fit_single_cells(self, indices: Array, extents: Array, axes: Array) -> None:
        """Make the only cell of each cover in `indices` a box with `axes` around its EXTENT."""
        matrices = np.broadcast_to(np.pad(axes, ((0, 0), (0, 1))), (len(indices), 3, 4))
        low, high = transform_extents(extents[indices], matrices)
        size = high - low
        self.corners[indices] = low - LOW_PADDING * size - MIN_PADDING
        self.covers["size"][indices] = (1 + LOW_PADDING + HIGH_PADDING) * size + 2 * MIN_PADDING
        self.covers["frame"]["axes"][indices] = axes

    def refine_cells(self, indices: Array, max_cell_count: int) -> None:
        """Halve the cells of the covers in `indices` repeatedly, and drop those that are empty."""
        is_active = np.isin(np.arange(len(self.covers)), indices)
        for _ in range(MAX_SPLIT_COUNT):
            counts = np.bincount(self.owners, minlength=len(self.covers))
            is_active &= (counts > 0) & (2 * counts <= max_cell_count)
            if not is_active.any():
                return
            sizes = self.covers["size"]
            shifts = is_active[:, None] * np.eye(3)[sizes.argmax(axis=1)] * sizes / 2
            sizes -= shifts
            rows = np.repeat(np.arange(len(self.owners)), 1 + is_active[self.owners])
            is_upper_half = np.diff(rows, prepend=-1) == 0
            self.owners = self.owners[rows]
            self.corners = self.corners[rows] + is_upper_half[:, None] * shifts[self.owners]
            may_emit = self.run_survey("CLASSIFY_CELLS", self.owners)[0] > 0
            self.owners, self.corners = self.owners[may_emit], self.corners[may_emit]


def _round_up_bounds(bounds: Array) -> Array:
    """Round up to a power of 2 ** (1 / 8), so that rounding errors do not change a run's result."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.exp2(np.ceil(8 * np.log2(bounds)) / 8))


def create_covers(
    geometry: Geometry, backend: Backend, volume_indices: Array, *, is_surface: bool
) -> CoverSet:
    """Return the covers of the interiors, or of the surfaces, of the (V,) `volume_indices`."""
    constants = get_constants()
    covers = np.zeros(len(volume_indices), get_dtypes("double")["CellCover"])
    covers["volume"] = volume_indices
    covers["material"] = [geometry.volumes[index].material for index in volume_indices.tolist()]
    covers["method"] = constants["CELL_CROSSINGS" if is_surface else "CELL_POINTS"]
    indices = np.arange(len(covers), dtype=np.int32)
    extents = geometry.tables.solid_extents[volume_indices]
    device = get_device_geometry(geometry, backend, "double")
    builder = _CoverBuilder(device, covers, np.zeros((len(covers), 3)), indices)
    builder.fit_single_cells(indices, extents, np.eye(3))

    mean_measures = builder.measure_trials(indices, QUICK_TRIAL_COUNT)[0].mean(axis=1)
    needs_refinement = mean_measures < MIN_BOX_ACCEPTANCE
    if is_surface:
        covers["bound"] = CONVEX_MEASURE_BOUND
        needs_refinement |= geometry.tables.volumes["solid"]["convex"][volume_indices] == 0
    else:  # the others keep the solid's axes, with which refinement never lowers the acceptance
        is_thin = mean_measures < MIN_POINT_ACCEPTANCE
        builder.fit_single_cells(indices[is_thin], extents, OBLIQUE_AXES)
    max_cell_count = int(
        np.clip(MAX_TOTAL_CELLS // (needs_refinement.sum() or 1), *CELL_COUNT_RANGE)
    )
    builder.refine_cells(indices[needs_refinement], max_cell_count)
    mean_measures[needs_refinement] = 0
    surveyed = np.intersect1d(indices[needs_refinement], builder.owners)

    if not is_surface:
        mean_measures[surveyed] = builder.measure_trials(surveyed, max_cell_count)[0].mean(axis=1)
        surveyed = surveyed[mean_measures[surveyed] < MIN_POINT_ACCEPTANCE]
        covers["method"][surveyed] = constants["CELL_CHORDS"]
    measures, bounds = builder.measure_trials(surveyed, TRIALS_PER_CELL * max_cell_count)
    mean_measures[surveyed] = measures.mean(axis=1)
    covers["bound"][surveyed] = _round_up_bounds(BOUND_MARGIN * bounds.max(axis=1))

    x, y, z = covers["size"].T
    uses_points = covers["method"] == constants["CELL_POINTS"]
    scales = covers["cell_count"] * np.where(uses_points, x * y * z, x * y + y * z + z * x)
    weights = scales * np.where(uses_points, 1, covers["bound"])
    return CoverSet(covers, builder.corners, weights, scales * mean_measures)
