"""Inputs that only the client can read reach the workers of a Dask cluster."""

import pytest

from rayloupe import engine
from support.measured_surfaces import DICHROIC_TEXT, create_measured_cases


@pytest.mark.slow
def test_surface_data_and_a_spectrum_file_reach_the_workers(
    cluster, load_gdml, write_file, monkeypatch
):
    monkeypatch.setenv("G4DICHROICDATA", str(write_file(DICHROIC_TEXT, "filter.dat")))
    geometry = load_gdml(create_measured_cases()["dichroic"].gdml)
    spectrum_path = write_file("400,1\n480,2\n", "led.csv")
    torch = engine.Torch(shape="surface", volumes="Block", side="inward", spectrum=spectrum_path)
    options = {"torch": torch, "count": 3000, "backend": "cpu"}
    expected = engine.simulate(geometry, **options).hit
    actual = engine.simulate(geometry, **options, scheduler=cluster.address, slice=700).hit
    assert len(expected) > 1000 and actual.tobytes() == expected.tobytes()
