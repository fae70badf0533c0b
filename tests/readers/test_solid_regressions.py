"""Solids that were once rejected, against Geant4's rays through the same shapes."""

import numpy as np
import pytest

from rayloupe import engine


@pytest.mark.parametrize(
    "case", ["huge_means_unbounded", "root_xtru_crossing", "root_strict_solids"]
)
def test_rays_match_geant4(case, reference_data, backend):
    directory = reference_data / "regressions" / case
    expected = np.load(directory / "geant4.npz")
    actual = engine.trace(
        directory / "input.gdml", expected["origin"], expected["direction"], backend=backend
    )
    assert (actual.before == expected["before"]).all()
    assert actual.distance == pytest.approx(expected["distance"], abs=1e-3)
