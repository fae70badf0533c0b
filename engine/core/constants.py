"""Physical constants."""

import math

SPEED_OF_LIGHT = 299.792458  # mm/ns
HC = 1239.84198433e-6  # eV mm, which is also MeV nm
HC_EV_NM = 1e6 * HC
BOLTZMANN = 8.617333e-11  # MeV/K
FINE_STRUCTURE = 7.2973525643e-3
FRANK_TAMM = math.tau * FINE_STRUCTURE / HC  # Cerenkov photons per eV and mm, for a unit charge
EV_PER_MEV = 1e6
