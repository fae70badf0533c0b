import os
from importlib.util import find_spec
from pathlib import Path

import pytest

from rayloupe.engine.hybrid.installation import OPTIONAL_DATA_SETS, REQUIRED_DATA_SETS
from support.requirements import skip_or_fail
from support.tanks import WATER


@pytest.fixture(scope="session")
def geant4_prefix():
    prefix = os.environ.get("RAYLOUPE_TEST_GEANT4")
    if not (prefix and Path(prefix).is_dir()):
        skip_or_fail(
            "set RAYLOUPE_TEST_GEANT4 to a Geant4 prefix, such as the one that .ci/geant4 installs"
        )
    return Path(prefix).absolute()


@pytest.fixture
def without_data_sets(monkeypatch, tmp_path):
    if not find_spec("geant4_pybind"):
        skip_or_fail("install the [geant4] extra")
    for variable in ("GEANT4_DATA_DIR", *REQUIRED_DATA_SETS, *OPTIONAL_DATA_SETS):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


@pytest.fixture
def with_geant4(geant4_prefix, without_data_sets, monkeypatch):
    monkeypatch.setenv("GEANT4_DATA_DIR", str(geant4_prefix))


@pytest.fixture
def water(write_file):
    return write_file(WATER, "water.gdml")
