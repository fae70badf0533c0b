"""The source of a light map, which emits photons isotropically in consecutive voxels."""

from typing import Any

import numpy as np

from ...backends import Backend, KernelArguments
from ...backends.structs import get_constants
from ...core.arrays import Array
from ...geometry.geometry import Geometry
from ...grids.voxels import Voxels
from ...transport.paths import find_initial_paths
from ...transport.source import Source
from .emission_region import EmissionRegion


def _get_lattice_points(voxels: Voxels) -> Array:
    """Return (N, 3) in mm: the centres of the cells for which initial paths are stored."""
    cells_per_axis = get_constants()["PATH_CELLS_PER_AXIS"]
    fractions = (np.indices((cells_per_axis,) * 3).reshape(3, -1).T + 0.5) / cells_per_axis
    return np.asarray(voxels.low + fractions * np.subtract(voxels.high, voxels.low))


class VoxelSource(Source):
    """Generates the photons of the next batch, voxel by voxel.

    Attributes:
        voxel_range: The voxels of the next batch.
        photon_range: Which of each voxel's photons are in the next batch.
    """

    def __init__(
        self,
        geometry: Geometry,
        backend: Backend,
        voxels: Voxels,
        region: EmissionRegion,
        wavelength: float | None,
    ) -> None:
        """`wavelength` is in nm, or None for each material's scintillation spectrum."""
        self.voxel_range = range(0)
        self.photon_range = range(0)
        entries, daughter_entries = region.selection.build_arrays()
        component_cdf = region.component_fractions.cumsum(axis=1)[:, :2]
        self._arguments = KernelArguments(
            "VoxelSource",
            voxels=voxels.create_struct(),
            region=KernelArguments(
                "SelectionTable",
                entries=backend.to_device(entries),
                daughter_entries=backend.to_device(daughter_entries),
            ),
            component_cdf=backend.to_device(component_cdf, np.float32),
            initial_paths=find_initial_paths(geometry, backend, _get_lattice_points(voxels)),
            wavelength=wavelength or 0,
        )

    def select_batch(self, voxel_range: range, photon_range: range) -> range:
        """Set the contents of the next batch, and return the indices of its primaries."""
        self.voxel_range = voxel_range
        self.photon_range = photon_range
        return range(len(voxel_range) * len(photon_range))

    def create_arguments(self, inputs: Any) -> KernelArguments:
        source = self._arguments.copy(
            first_voxel=self.voxel_range.start,
            first_photon=self.photon_range.start,
            photons_per_voxel=len(self.photon_range),
        )
        return KernelArguments("Sources", voxel=source)
