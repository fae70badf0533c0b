"""The mean Cerenkov yield of a material, for `Track` and for the Geant4 collector."""

from bisect import bisect_left

import numpy as np

from ...core.arrays import Array
from ...core.constants import FRANK_TAMM, HC_EV_NM
from .torch import MAX_SOURCE_VALUE


def compute_frank_tamm_yield(rindex: Array, beta: float) -> float:
    """Return photons per mm for a unit charge, exact for an index that is linear between rows.

    `rindex` is (N, 2): photon energy in eV, and refractive index.
    """
    start_n = rindex[:-1, 1]
    end_n = rindex[1:, 1]
    # The indices at the ends of the part of each interval that is above threshold.
    clipped_start_n = np.maximum(start_n, 1 / beta)
    clipped_end_n = np.maximum(end_n, 1 / beta)
    is_constant = start_n == end_n
    radiating_fraction = np.where(
        is_constant,
        1,
        (clipped_end_n - clipped_start_n) / np.where(is_constant, 1, end_n - start_n),
    )
    mean_sin2 = 1 - 1 / (beta * clipped_start_n) / (beta * clipped_end_n)
    widths = np.diff(rindex[:, 0]) * radiating_fraction
    return FRANK_TAMM * float(widths @ mean_sin2) if beta * rindex[:, 1].max() > 1 else 0.0


class CerenkovYield:
    """G4Cerenkov's model, which takes the first and last rows of RINDEX as its minimum and maximum.

    `rindex` is (N, 2): photon energy in eV, ascending, and refractive index.
    """

    def __init__(self, rindex: Array) -> None:
        energies, indices = rindex.T
        self._energies = energies.tolist()
        self._indices = indices.tolist()
        # The trapezoid rule. Importing SciPy's would double the start-up time of every command.
        areas = np.diff(energies) * (indices[1:] ** -2 + indices[:-1] ** -2) / 2
        self._integrals = [0.0, *np.cumsum(areas).tolist()]
        wavelengths = np.minimum(HC_EV_NM / energies[[-1, 0]].clip(1e-30), MAX_SOURCE_VALUE / 2)
        self._wavelength_range = wavelengths.tolist()

    def compute_photons_per_mm(self, charge: float, beta: float) -> float:
        """Return the mean yield for `charge` in units of e.

        As in Geant4, a dip in RINDEX can make the result negative.
        """
        energies, indices, integrals = self._energies, self._indices, self._integrals
        if indices[0] <= 1 or beta * indices[-1] <= 1:
            return 0.0
        width = energies[-1] - energies[0]
        integral = integrals[-1]
        if indices[0] < 1 / beta:
            # Bisection picks the same threshold crossing as Geant4 when there are several.
            row = min(bisect_left(indices, 1 / beta), len(indices) - 1) - 1
            fraction = (1 / beta - indices[row]) / (indices[row + 1] - indices[row])
            width = energies[-1] - energies[row] - fraction * (energies[row + 1] - energies[row])
            integral -= integrals[row] + fraction * (integrals[row + 1] - integrals[row])
        return float(FRANK_TAMM * charge**2 * (width - integral / beta**2))

    def get_genstep_words(
        self, beta: float, start_yield: float, end_yield: float, end_speed: float
    ) -> tuple[float, ...]:
        """Return words 16 to 23 of a genstep. Yields are per mm, and `end_speed` is in mm/ns."""
        max_sin2 = 1 - (beta * self._indices[-1]) ** -2
        return 1 / beta, *self._wavelength_range, 0, max_sin2, start_yield, end_yield, end_speed
