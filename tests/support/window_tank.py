"""Fixtures for a water tank whose walls detect all photons."""

import pytest

from support.optics import OpticalGeometryBuilder

TANK_VIEW_FIELDS = {"eye": (0, 0, 700), "cuts": ((0, 0, 1, 0),), "size": (260, 800)}


@pytest.fixture
def tank_path(write_file):
    builder = OpticalGeometryBuilder()
    water = builder.add_material("Liquid", RINDEX=[(600, 1.33), (300, 1.36)], ABSLENGTH=1000)
    return write_file(builder.create_detector_gdml(water, 300), "it's a $tank.gdml")


@pytest.fixture
def tank_driver(open_driver, tank_path):
    return open_driver(tank_path, **TANK_VIEW_FIELDS)
