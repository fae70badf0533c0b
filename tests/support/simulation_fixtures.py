"""Fixtures that the tests of several packages share. Each conftest.py imports those it needs."""

import warnings

import pytest

from rayloupe import engine
from support.simulation_cases import SIMULATION_CASES


@pytest.fixture
def simulate(load_gdml, backend):
    """Return a function that simulates GDML text or a geometry on the current back end."""

    def run_simulation(geometry, torch=None, **options):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "there is no sensor")
            if isinstance(geometry, str) and "<" in geometry:
                geometry = load_gdml(geometry)
            return engine.simulate(geometry, torch=torch, backend=backend, **options)

    return run_simulation


@pytest.fixture(scope="session")
def small_detector():
    return engine.load("demo:small")


@pytest.fixture(params=SIMULATION_CASES)
def case_options(request):
    """Return the keywords of `simulate` for each of SIMULATION_CASES."""
    return SIMULATION_CASES[request.param]
