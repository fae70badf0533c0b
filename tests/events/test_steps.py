"""A step reports the surface that transport applied, and the time at full precision."""

import pytest

from rayloupe.engine.events.steps import steps_of
from rayloupe.engine.events.tracks import tracks_of
from support.gdml import format_physvol
from support.optics import LIGHT_SPEED, OpticalGeometryBuilder, create_beam_torch

pytestmark = pytest.mark.filterwarnings("ignore:as in Geant4, mirrored volumes")
MIRROR_SCALE = 1, 1, -1


@pytest.fixture
def builder():
    """Return a builder with the material "Clear", so that no boundary refracts or reflects."""
    builder = OpticalGeometryBuilder()
    builder.add_material("Clear", RINDEX=1)
    return builder


@pytest.fixture
def get_first_step(builder, simulate, load_gdml, backend):
    """Return a function that gives the first step of a photon along +z, in a box with `physvol`."""

    def simulate_photon(physvol, start_z, **torch_fields):
        geometry = load_gdml(builder.create_gdml(builder.add_block("Hall", "Clear", 100, physvol)))
        event = simulate(geometry, create_beam_torch(1, (0, 0, start_z), **torch_fields), record=1)
        return steps_of(geometry, tracks_of(event, backend), 0)[1]

    return simulate_photon


@pytest.mark.parametrize("scale", [None, MIRROR_SCALE])
def test_skin_applies_unless_the_volume_is_mirrored(builder, get_first_step, scale):
    absorber = builder.add_surface(REFLECTIVITY=0)
    cell = builder.add_block("Cell", "Clear", 10, skin=absorber)
    step = get_first_step(format_physvol(cell, scale=scale), -20)
    assert (step.flag, step.surface) == (("BT", None) if scale else ("SA", absorber))


@pytest.mark.parametrize("scale", [None, MIRROR_SCALE])
def test_border_applies_unless_the_mother_is_mirrored(builder, get_first_step, scale):
    absorber = builder.add_surface(REFLECTIVITY=0)
    core = builder.add_block("Core", "Clear", 10)
    cell = builder.add_block("Cell", "Clear", 30, format_physvol(core))
    builder.add_border(absorber, "Cell", "Core")
    step = get_first_step(format_physvol(cell, scale=scale), -10)
    assert (step.flag, step.surface) == (("BT", None) if scale else ("SA", absorber))


@pytest.mark.parametrize("is_film", [False, True])
def test_border_applies_in_reverse_only_if_it_is_a_film(builder, get_first_step, is_film):
    opaque_film = {"FILM1_REALRINDEX": 1, "FILM1_IMAGINARYRINDEX": 0.005, "FILM1_THICKNESS": [0.2]}
    properties = opaque_film if is_film else {"REFLECTIVITY": 0}
    surface = builder.add_surface("dielectric_dielectric", **properties)
    builder.add_border(surface, "Hall", "Cell")
    step = get_first_step(format_physvol(builder.add_block("Cell", "Clear", 10)), 0)
    assert (step.flag, step.surface) == (("SA", surface) if is_film else ("BT", None))


def test_late_step_time_has_float64_precision(builder, get_first_step):
    start_time = 1e9 + 0.25  # float32 values are 64 ns apart here
    step = get_first_step(
        format_physvol(builder.add_block("Cell", "Clear", 10)), -20, time=start_time
    )
    assert step.time - start_time == pytest.approx(15 / LIGHT_SPEED, abs=1e-5)
