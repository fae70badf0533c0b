"""The float32 stage of photon transport, against the float64 stage and closed forms."""

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine.optics import photon_transport
from rayloupe.engine.optics.photon_transport import PhotonTransport
from support.gdml import format_boolean, format_box, format_element, format_physvol, format_volume
from support.optics import (
    OpticalGeometryBuilder,
    create_beam_torch,
    create_point_torch,
    is_within_binomial_error,
)
from support.photon_stages import select_first_stage
from support.random_gdml import COMPOSITES, PRIMITIVES, RandomSolidGenerator

pytestmark = pytest.mark.filterwarnings("ignore:.*max.steps")

PHOTON_COUNT = 4000


@pytest.fixture(autouse=True)
def float_stage(monkeypatch):
    select_first_stage(monkeypatch, "float32")


@pytest.fixture
def transports(monkeypatch):
    """The PhotonTransport of each run in the test."""
    instances = []
    create_loop = PhotonTransport.create_loop

    def record_instance(self, *args):
        instances.append(self)
        return create_loop(self, *args)

    monkeypatch.setattr(PhotonTransport, "create_loop", record_instance)
    return instances


def create_builder():
    builder = OpticalGeometryBuilder()
    builder.add_material("Liquid", RINDEX=1.33, RAYLEIGH=2000, ABSLENGTH=5000)
    builder.add_material("Glass", RINDEX=1.6, ABSLENGTH=500)
    builder.add_material("Air", RINDEX=1)
    return builder


def create_random_solids_gdml(kinds, seed):
    builder = create_builder()
    generator = RandomSolidGenerator(seed)
    volumes = [generator.add_volume(generator.add_random_solid(kind)) for kind in kinds]
    builder.defines += generator.defines
    builder.solids += generator.solids
    builder.volumes += [text.replace("G4_Fe", "Glass") for text in generator.volumes]
    daughters = [
        format_physvol(name, (700 * index, 0, 0), generator.sample_vector(3))
        for index, name in enumerate(volumes)
    ]
    return builder.create_detector_gdml("Liquid", (1400 * len(kinds), 700, 700), *daughters)


def create_photons_around(centres):
    """Return photons from a shell around each of `centres`, aimed near that centre."""
    generator = np.random.default_rng(0)
    targets = np.repeat(centres, PHOTON_COUNT // len(centres), axis=0)
    offsets = generator.normal(0, 70, targets.shape).clip(-300, 300)
    directions = generator.normal(0, 30, targets.shape) - offsets
    photons = np.zeros((len(targets), 4, 4), np.float32)
    photons[:, 0, :3] = targets + offsets
    photons[:, 1, :3] = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    photons[:, 2, 3] = 420
    return photons


def count_stage_disagreements(geometry, monkeypatch, **options):
    """Return the number of photons whose history or end point depends on the stage."""
    options |= {"photon_states": True, "max_steps": 12}  # rounding errors grow with each step
    actual = engine.simulate(geometry, **options).photon
    with monkeypatch.context() as patch:
        select_first_stage(patch, "float64")
        expected = engine.simulate(geometry, **options).photon
    is_different = (actual.view(np.uint32)[:, 3] != expected.view(np.uint32)[:, 3]).any(axis=1)
    is_different |= np.linalg.norm(actual[:, 0, :3] - expected[:, 0, :3], axis=1) > 1
    return np.count_nonzero(is_different)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [*PRIMITIVES, *COMPOSITES])
def test_stages_agree_on_every_kind_of_solid(kind, seed, backend, load_gdml, monkeypatch):
    geometry = load_gdml(create_random_solids_gdml([kind], seed))
    photons = create_photons_around([(0, 0, 0)])
    count = count_stage_disagreements(geometry, monkeypatch, photons=photons, backend=backend)
    assert count <= PHOTON_COUNT // 500


@pytest.mark.parametrize("kind", ["box", "tube", "cone", "sphere", "trap", "polycone", "flush"])
def test_solids_of_convex_pieces_stay_in_float32(kind, backend, load_gdml, transports):
    geometry = load_gdml(create_random_solids_gdml([kind] * 6, 5))
    photons = create_photons_around([(700 * index, 0, 0) for index in range(6)])
    engine.simulate(geometry, photons=photons, max_steps=12, backend=backend)
    assert transports[0].suspended_count < PHOTON_COUNT // 100


def create_gap_gdml(gap, distance, shape):
    """Return two glass bodies in air, which meet at z = 0 across `gap` mm.

    They are `distance` mm from the centre of their mother, or are one solid for shape "union".
    """
    builder = create_builder()
    builder.add_material("Clear", RINDEX=1.6)
    builder.solids.append(format_box("half", 400, 400, 20))
    if shape == "union":
        builder.solids.append(format_boolean("union", "both", "half", "half", (0, 0, 20 + gap)))
        builder.volumes.append(format_volume("Both", "both", material="Clear"))
        bodies = [format_physvol("Both", (0, 0, distance - 10))]
    else:
        builder.volumes.append(format_volume("Half", "half", material="Clear"))
        bodies = [format_physvol("Half", (0, 0, distance + z)) for z in (-10, 10 + gap)]
    size = 2 * distance + 1000
    return builder.create_detector_gdml("Air", size, *bodies, position=(0, 0, -distance))


@pytest.mark.parametrize("shape", ["siblings", "union"])
@pytest.mark.parametrize("distance", [0, 30_000])
@pytest.mark.parametrize("gap", [0, 1e-6, 1e-3, 0.5])
def test_gap_reflects_totally_however_thin(gap, distance, shape, backend, load_gdml):
    geometry = load_gdml(create_gap_gdml(gap, distance, shape))
    torch = create_beam_torch(500, (-10, 0, -10), (1, 0.1, 1), radius=1)
    event = engine.simulate(geometry, torch=torch, record=500, max_steps=3, backend=backend)
    max_heights = event.record[:, :, 0, 2].max(axis=1)
    assert np.allclose(max_heights, 0 if gap else 20, atol=0.01)


def create_touching_gdml():
    """Return nested and adjacent glass volumes, whose flat and curved faces coincide."""
    builder = create_builder()
    tube = {"z": 200, "deltaphi": 360, "aunit": "deg"}
    builder.solids.append(format_element("tube", name="rod", rmax=30, **tube))
    builder.solids.append(format_element("tube", name="sleeve", rmin=30, rmax=40, **tube))
    builder.volumes.append(format_volume("Rod", "rod", material="Glass"))
    builder.volumes.append(format_volume("Sleeve", "sleeve", material="Air"))
    holder = builder.add_block("Holder", "Liquid", 200, *map(format_physvol, ("Rod", "Sleeve")))
    cap = builder.add_block("Cap", "Glass", (200, 200, 10))
    daughters = format_physvol(holder), format_physvol(cap, (0, 0, 105))
    frame = builder.add_block("Frame", "Air", (200, 200, 220), *daughters)
    return builder.create_detector_gdml("Liquid", 700, format_physvol(frame, (3, 4, 5), (1, 2, 3)))


def test_touching_faces_are_crossed_in_float32(backend, load_gdml, monkeypatch, transports):
    geometry = load_gdml(create_touching_gdml())
    photons = create_photons_around([(0, 0, 0)])
    count = count_stage_disagreements(geometry, monkeypatch, photons=photons, backend=backend)
    assert count <= PHOTON_COUNT // 500
    assert transports[0].suspended_count < PHOTON_COUNT // 100


def test_stages_agree_on_overlapping_volumes(backend, load_gdml, monkeypatch):
    builder = create_builder()
    inner = builder.add_block("Inner", "Air", 60)
    block = builder.add_block("Block", "Glass", 100, format_physvol(inner, (30, 0, 0)))
    daughters = format_physvol(block), format_physvol(block, (50, 20, 10), (0.3, 0.2, 0.1))
    geometry = load_gdml(builder.create_detector_gdml("Liquid", 700, *daughters))
    photons = create_photons_around([(0, 0, 0)])
    count = count_stage_disagreements(geometry, monkeypatch, photons=photons, backend=backend)
    assert count <= PHOTON_COUNT // 500


def test_shifter_emits_from_below_its_face_when_the_absorption_length_is_unresolved(
    backend, load_gdml
):
    builder = create_builder()
    spectrum = [(500, 1), (480, 1)]
    lengths = [(600, 1e9), (421, 1e9), (420, 1e-4), (300, 1e-4)]
    builder.add_material(
        "Dye", RINDEX=2, WLSABSLENGTH=lengths, WLSCOMPONENT=spectrum, WLSTIMECONSTANT=[1]
    )
    slab = builder.add_block("Slab", "Dye", 8000)
    geometry = load_gdml(builder.create_detector_gdml("Air", 9000, format_physvol(slab)))
    torch = create_beam_torch(PHOTON_COUNT, (0, 0, -4100), (0.1, 0.2, 1), 400, radius=50)
    event = engine.simulate(
        geometry, torch=torch, record=PHOTON_COUNT, max_steps=4, backend=backend
    )
    flags = np.log2(np.maximum(event.record.view(np.uint32)[:, :4, 3, 0], 1)) + 1
    is_shifted = flags[:, 2] == 5
    emitted = event.record[is_shifted, 2, 1, :3]
    # Beyond the critical angle of 30 degrees, all light that heads back is reflected.
    is_trapped = (emitted[:, 2] < 0) & (emitted[:, 2] > -np.sqrt(0.75))
    assert is_within_binomial_error(is_trapped.sum(), is_shifted.sum(), np.sqrt(0.75) / 2)
    assert np.all(flags[is_shifted, 3][is_trapped] == 11)


@pytest.mark.slow
def test_generated_code_and_isolation_proofs_give_identical_hits(backend, monkeypatch):
    geometry = engine.load("demo:small")
    options = {"torch": create_point_torch(30_000), "backend": backend}
    expected = engine.simulate(geometry, **options)
    monkeypatch.setattr(photon_transport, "MIN_ISOLATION_SECONDS", 0)
    monkeypatch.setattr(photon_transport, "MIN_SPECIALIZATION_SECONDS", 0)
    actual = engine.simulate(geometry, **options)
    assert len(expected.hit) > 1000
    assert np.array_equal(actual.hit.view(np.uint32), expected.hit.view(np.uint32))
    assert actual.summary["fates"] == expected.summary["fates"]


def test_isolation_proofs_do_not_change_which_tracks_are_suspended(
    backend, load_gdml, monkeypatch, transports
):
    builder = create_builder()
    torus = {"rtor": 200, "rmin": 0, "rmax": 10, "startphi": 0, "deltaphi": 300, "aunit": "deg"}
    builder.solids.append(format_element("torus", name="arc", **torus))
    builder.volumes.append(format_volume("Arc", "arc", material="Glass"))
    block = builder.add_block("Block", "Glass", 50)  # inside the box around the arc
    geometry = load_gdml(
        builder.create_detector_gdml("Liquid", 700, *map(format_physvol, ("Arc", block)))
    )
    photons = create_photons_around([(0, 0, 0)])
    for seconds in (np.inf, 0):
        monkeypatch.setattr(photon_transport, "MIN_ISOLATION_SECONDS", seconds)
        engine.simulate(geometry, photons=photons, max_steps=1, backend=backend)
    assert transports[0].suspended_count == transports[1].suspended_count > 0


def test_full_buffer_of_suspended_tracks_loses_nothing(backend, load_gdml, monkeypatch, transports):
    geometry = load_gdml(create_random_solids_gdml(["tessellated", "box"], 1))
    options = {"photons": create_photons_around([(0, 0, 0), (700, 0, 0)]), "histories": True}
    expected = engine.simulate(geometry, **options, backend=backend)
    monkeypatch.setattr(photon_transport, "get_suspended_capacity", lambda _: 100)
    actual = engine.simulate(geometry, **options, backend=backend)
    assert transports[1].suspended_count > 500
    assert np.array_equal(actual.hit.view(np.uint32), expected.hit.view(np.uint32))
    assert actual.summary["histories"] == expected.summary["histories"]
