import tempfile

import pytest

from support.gdml import format_physvol
from support.optics import OpticalGeometryBuilder


@pytest.fixture
def tank(load_gdml):
    """Scattering water with detecting walls, around a photon-multiplying wavelength shifter."""
    builder = OpticalGeometryBuilder()
    shifter = builder.add_material(
        "Shifter",
        RINDEX=1.5,
        WLSABSLENGTH=[(600, 1e6), (450, 1e6), (440, 10), (200, 10)],
        WLSCOMPONENT=[(520, 1), (480, 1)],
        WLSMEANNUMBERPHOTONS=[1.5],
        WLSTIMECONSTANT=[1],
    )
    water = builder.add_material("ScatteringWater", RINDEX=1.33, RAYLEIGH=100, ABSLENGTH=200)
    plate = format_physvol(builder.add_block("Plate", shifter, (60, 60, 10)), (0, 0, 30))
    return load_gdml(builder.create_detector_gdml(water, 100, plate))


@pytest.fixture
def address():
    with tempfile.TemporaryDirectory() as directory:  # a socket's path must be short
        yield f"ipc://{directory}/socket"
