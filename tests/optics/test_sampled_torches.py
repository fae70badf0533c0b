"""Cone, volume and surface torches, and spectra, against closed forms."""

import json

import numpy as np
import pytest
from scipy.stats import chisquare, kstest

from rayloupe import engine
from rayloupe.engine.optics.sources import cell_covers
from rayloupe.engine.optics.sources.torch import Torch, create_torch_gensteps, read_torch
from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import create_gdml, format_boolean, format_box, format_physvol, format_volume
from support.optics import HC, OpticalGeometryBuilder, create_point_torch
from support.random_gdml import COMPOSITES, PRIMITIVES, RandomSolidGenerator

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(no RINDEX|no material has|limit on steps|overlap)"
)

MIN_P_VALUE = 1e-4
COUNT = 8000
CONE = {"shape": "cone", "position": (1, 2, 3), "direction": (2, -1, 2), "half_angle": 30}
CONE_AXIS = np.array([2, -1, 2]) / 3
FULL_TURN = {"deltaphi": 360, "aunit": "deg"}


@pytest.fixture
def emit(simulate):
    def emit(geometry, count=COUNT, **torch):
        """Return the (N, 4, 4) first points of a torch's photons, as float64."""
        torch = {"count": count} | ({} if "spectrum" in torch else {"wavelength": 420}) | torch
        event = simulate(geometry, torch, record=count, max_steps=1)
        assert "INVALID" not in event.summary["fates"]
        with np.errstate(invalid="ignore"):  # some words are integers
            return event.record[:, 0].astype(float)

    return emit


@pytest.fixture
def tank(load_gdml):
    """A tank whose walls detect, with a scintillator of two components in its upper half."""
    builder = OpticalGeometryBuilder()
    plastic = builder.add_material(
        "Plastic",
        RINDEX=1.5,
        SCINTILLATIONCOMPONENT1=[(HC / 2, 1), (HC / 2.5, 1), (HC / 3, 5)],
        SCINTILLATIONCOMPONENT2=[(HC / 4, 7), (HC / 5, 7)],
        SCINTILLATIONYIELD1=[0.8],
        SCINTILLATIONYIELD2=[0.2],
    )
    argon = builder.add_material("Argon", RINDEX=1.3, SCINTILLATIONCOMPONENT1=[(128, 1)])
    block = builder.add_block("Block", plastic, (100, 100, 50))
    return load_gdml(builder.create_detector_gdml(argon, 100, format_physvol(block, (0, 0, 25))))


def assert_uniform(*samples):
    """Check that each sample is uniform from 0 to 1."""
    for index, sample in enumerate(samples):
        assert kstest(sample, "uniform").pvalue > MIN_P_VALUE, index


def assert_proportional(counts, weights):
    expected = np.divide(weights, np.sum(weights)) * np.sum(counts)
    assert chisquare(counts, expected).pvalue > MIN_P_VALUE


def get_turns(x, y):
    return np.arctan2(y, x) / (2 * np.pi) % 1


def format_shell(name, rmin, rmax):
    return format_element("sphere", name=name, rmin=rmin, rmax=rmax, deltatheta=180, **FULL_TURN)


def create_part_gdml(*solids, daughters=(), volumes=(), rotation=None):
    """Return a world with one volume, Part, whose solid is named "part"."""
    volumes = [*volumes, format_volume("Part", "part", *daughters)]
    return create_gdml(solids, volumes, [format_physvol("Part", rotation=rotation)])


@pytest.mark.parametrize(
    ("half_angle", "distribution"),
    [(30, "uniform"), (180, "uniform"), (0.01, "uniform"), (60, "lambertian")],
)
def test_cone_has_its_angular_distribution(emit, tank, half_angle, distribution):
    photons = emit(tank, **CONE | {"half_angle": half_angle}, distribution=distribution, time=4)
    assert photons[:, 0] == pytest.approx(np.tile((1, 2, 3, 4), (COUNT, 1)))
    direction, polarisation = photons[:, 1, :3], photons[:, 2, :3]
    x, y = direction @ (1, 2, 0), direction @ np.cross(CONE_AXIS, (1, 2, 0))
    angles = np.arctan2(np.hypot(x, y) / 5**0.5, direction @ CONE_AXIS)
    scale = 1 if distribution == "lambertian" else 0.5
    cdf = np.sin(scale * angles) ** 2 / np.sin(scale * np.radians(half_angle)) ** 2
    assert_uniform(cdf, get_turns(x, y))
    assert abs((direction * polarisation).sum(axis=1)).max() < 1e-5


def test_cone_emits_from_a_disc_with_a_fixed_polarisation(emit, tank):
    photons = emit(tank, **CONE, radius=5, polarisation=(0, 0, 1), wavelength=(400, 500))
    offsets = photons[:, 0, :3] - CONE["position"]
    assert abs(offsets @ CONE_AXIS).max() < 1e-5
    assert_uniform((offsets**2).sum(axis=1) / 25, (photons[:, 2, 3] - 400) / 100)
    assert abs(np.cross(photons[:, 1, :3], photons[:, 2, :3])[:, 2]).max() < 1e-5


def test_volume_torch_is_uniform_and_isotropic(emit, load_gdml):
    tube = format_element("tube", name="part", rmin=10, rmax=20, z=50, **FULL_TURN)
    geometry = load_gdml(create_part_gdml(tube, rotation=(0.3, 0.5, 0.7)))
    photons = emit(geometry, shape="volume", volumes="Part")
    x, y, z = (photons[:, 0, :3] @ geometry.find("Part_PV").matrix[:, :3]).T
    assert_uniform((x * x + y * y - 100) / 300, get_turns(x, y), z / 50 + 0.5)
    assert_uniform(*(photons[:, 1, :3].T + 1) / 2)


@pytest.mark.parametrize("is_daughter", [False, True])
def test_thin_shell_is_uniform(emit, is_daughter):
    rmin, rmax = 100 - 2e-3, 100
    gdml = create_part_gdml(
        format_shell("core", 0, rmin),
        format_shell("part", 0 if is_daughter else rmin, rmax),
        volumes=[format_volume("Core", "core")],
        daughters=[format_physvol("Core")] * is_daughter,
    )
    points = emit(gdml, shape="volume", volumes="Part")[:, 0, :3]
    radii = np.linalg.norm(points, axis=1)
    assert_uniform((radii - rmin) / (rmax - rmin), *(points.T / radii + 1) / 2)
    # This moment would reveal a bias towards the axes along which lines are traced, or away.
    moments = ((points @ cell_covers.OBLIQUE_AXES.T / 100) ** 4).sum(axis=1)
    assert abs(moments.mean() - 0.6) < 4 * moments.std() / COUNT**0.5


def test_wrapping_emits_in_proportion_to_its_thickness(emit):
    gdml = create_part_gdml(
        format_box("core", 10, 20, 40),
        format_box("part", 10.002, 20.004, 40.02),
        volumes=[format_volume("Core", "core")],
        daughters=[format_physvol("Core")],
    )
    points = emit(gdml, shape="volume", volumes="Part")[:, 0, :3]
    depths = abs(points) - (5, 10, 20)
    assert depths.max(axis=1).min() > -1e-5
    assert_proportional(np.bincount(depths.argmax(axis=1)), [800 * 1, 400 * 2, 200 * 10])


@pytest.mark.parametrize(("shape", "weights"), [("volume", (1, 8)), ("surface", (1, 4))])
def test_distant_parts_of_one_solid_emit_in_proportion(emit, shape, weights):
    gdml = create_part_gdml(
        format_shell("small", 0, 0.5),
        format_shell("large", 0, 1),
        format_boolean("union", "part", "small", "large", (3000, 2000, 1000)),
    )
    points = emit(gdml, shape=shape, volumes="Part")[:, 0, :3]
    assert_proportional(np.bincount(points[:, 0] > 100), weights)


@pytest.mark.parametrize(
    ("shape", "weights"),
    [("volume", (1000, 1000, np.pi * 400 * 0.2 * 4)), ("surface", (600, 600, np.pi * 400 * 8))],
)
def test_globs_weight_nested_and_mirrored_copies_by_their_size(emit, shape, weights):
    pair = [format_physvol("Cube", (x, 0, 0), name=name) for x, name in ((-20, "a"), (20, "b"))]
    gdml = create_gdml(
        [format_box("cube", 10), format_box("module", 60), format_shell("shell", 19.9, 20.1)],
        [
            format_volume("Cube", "cube"),
            format_volume("Module", "module", *pair),
            format_volume("Shell", "shell"),
        ],
        [
            format_physvol("Module", (0, 0, 0), name="first"),
            format_physvol("Module", (0, 100, 0), scale=(-1, 1, 1), name="second"),
            format_physvol("Shell", (0, 200, 0)),
        ],
    )
    x, y, _ = emit(gdml, shape=shape, volumes=["*/b", "Shell"])[:, 0, :3].T
    rows = np.round(y / 100).astype(int)
    assert_proportional(np.bincount(rows), weights)
    assert abs(x[rows == 0] - 20).max() < 5.001 and abs(x[rows == 1] + 20).max() < 5.001


def test_40000_sparse_copies_emit_equally(emit):
    offsets = 100 * np.arange(200) - 9950
    gdml = create_gdml(
        [format_box("grain", 0.5), format_box("row", 20_000, 1, 1)],
        [
            format_volume("Grain", "grain"),
            format_volume("Row", "row", *(format_physvol("Grain", (x, 0, 0)) for x in offsets)),
        ],
        [format_physvol("Row", (0, y, 0)) for y in offsets],
    )
    points = emit(gdml, shape="volume", volumes="Grain")[:, 0, :2]
    columns, rows = np.round((points + 9950) / 100).astype(int).T
    assert abs(points - offsets[np.column_stack([columns, rows])]).max() < 0.251
    for indices in (columns, rows, (columns + rows) % 200):
        assert_proportional(np.bincount(indices, minlength=200), np.ones(200))


def test_volume_torch_omits_what_an_overlapping_sibling_takes(emit):
    placements = [format_physvol("Part"), format_physvol("Other", (6, 0, 0))]
    volumes = [format_volume("Part", "cube"), format_volume("Other", "cube")]
    gdml = create_gdml([format_box("cube", 10)], volumes, placements)
    assert_uniform((emit(gdml, shape="volume", volumes="Part")[:, 0, 0] + 5) / 6)


@pytest.mark.parametrize(
    ("options", "sign", "power"),
    [({}, 1, 2), ({"side": "inward", "distribution": "uniform"}, -1, 1)],
)
def test_surface_torch_is_uniform_on_a_sphere(emit, options, sign, power):
    gdml = create_part_gdml(format_shell("part", 0, 10), rotation=(0.3, 0.5, 0.7))
    photons = emit(gdml, shape="surface", volumes="Part", **options)
    normals = photons[:, 0, :3] / 10
    assert np.linalg.norm(normals, axis=1) == pytest.approx(1, abs=1e-5)
    cosines = sign * (normals * photons[:, 1, :3]).sum(axis=1)
    assert cosines.min() > -1e-5
    assert_uniform(*(normals.T + 1) / 2, cosines**power)


def test_surface_torch_covers_every_face_of_a_tube_by_area(emit):
    tube = format_element("tube", name="part", rmin=10, rmax=20, z=30, **FULL_TURN)
    photons = emit(create_part_gdml(tube), shape="surface", volumes="Part", half_angle=0)
    (x, y, z), direction = photons[:, 0, :3].T, photons[:, 1, :3]
    faces = np.where(abs(direction[:, 2]) > 0.5, 0, 1 + (np.hypot(x, y) > 15))
    assert_proportional(np.bincount(faces), [2 * 300, 2 * 10 * 30, 2 * 20 * 30])
    assert_uniform(get_turns(x, y), z[faces > 0] / 30 + 0.5)
    radial_components = (direction[:, 0] * x + direction[:, 1] * y) / np.hypot(x, y)
    assert radial_components == pytest.approx(np.array([0, -1, 1])[faces], abs=1e-4)


@pytest.mark.slow
def test_every_kind_of_solid_obeys_the_divergence_theorem(emit, load_gdml):
    """Over a closed surface, the integrals of n and of r n / V are 0 and the identity."""
    generator = RandomSolidGenerator(2)
    volumes = [
        generator.add_volume(generator.add_random_solid(kind))
        for kind in (*PRIMITIVES, *COMPOSITES)
    ]
    placements = [format_physvol(name, (2000 * i, 0, 0)) for i, name in enumerate(volumes)]
    geometry = load_gdml(
        create_gdml(
            generator.solids,
            generator.volumes,
            placements,
            define="".join(generator.defines),
            world=1e6,
        )
    )
    surface, interior = (
        emit(geometry, 30_000, volumes="G4_Fe", **options)
        for options in ({"shape": "surface", "half_angle": 0}, {"shape": "volume"})
    )
    indices, interior_indices = (
        np.round(p[:, 0, 0] / 2000).astype(int) for p in (surface, interior)
    )
    points, normals = surface[:, 0, :3] - indices[:, None] * (2000, 0, 0), surface[:, 1, :3]
    fluxes = np.column_stack([normals, points * normals - np.roll(points * normals, 1, axis=1)])
    for index in np.unique(indices):
        values = fluxes[indices == index]
        assert (abs(values.sum(axis=0)) <= 4.5 * np.linalg.norm(values, axis=0)).all(), index

    # Each solid's fraction of the total volume, from its surface and from its interior.
    cone_volumes = (points * normals).sum(axis=1)
    cone_volumes /= cone_volumes.sum()
    fractions = np.bincount(interior_indices, minlength=len(volumes)) / len(interior)
    variances = np.bincount(indices, cone_volumes**2) + fractions / len(interior)
    assert (abs(np.bincount(indices, cone_volumes) - fractions) < 4.5 * variances**0.5).all()


@pytest.mark.parametrize(("side", "first_flags"), [("outward", "TO SD"), ("inward", "TO B")])
def test_surface_photons_start_on_the_side_that_emits(simulate, side, first_flags):
    builder = OpticalGeometryBuilder()
    block = builder.add_block("Block", builder.add_material("Glass", RINDEX=1.2), 10)
    physvol = format_physvol(block, rotation=(1, 2, 3))
    gdml = builder.create_detector_gdml(
        builder.add_material("Air", RINDEX=1), 50, physvol, position=(2e4, 1e4, 0)
    )
    torch = {"shape": "surface", "volumes": "Block", "side": side, "wavelength": 420}
    event = simulate(gdml, torch, count=COUNT, histories=True, max_steps=9)
    assert all(name.startswith(first_flags) for name in event.summary["histories"])
    assert side == "inward" or event.summary["fates"]["SD"] == COUNT


def test_undersampled_part_gets_a_warning(emit, monkeypatch):
    monkeypatch.setattr(cell_covers, "BOUND_MARGIN", 0.1)
    with pytest.warns(UserWarning, match="the torch is not uniform"):
        emit(
            create_part_gdml(format_shell("part", 99.99, 100)), 500, shape="volume", volumes="Part"
        )


@pytest.mark.parametrize(
    "spectrum",
    [
        {"wavelength": [400, 600], "values": [0, 7]},
        "0.6 um:70%; 400nm:0",
        [[400, 0], [500, 1], [600, 2]],
        "led.csv",
    ],
)
def test_spectrum_by_wavelength_is_a_linear_density(simulate, tank, write_file, spectrum):
    write_file("\ufeffWavelength (nm);Intensity (a.u.)\r\n400;0\r\n600;0,5\r\n", "source/led.csv")
    torch = {"shape": "point", "position": (0, 0, 0), "spectrum": spectrum, "count": COUNT}
    path = write_file(json.dumps(torch), "source/torch.json")
    assert_uniform(((simulate(tank, path).hit[:, 2, 3] - 400) / 200) ** 2)


def test_spectrum_by_energy_is_a_density_per_energy(emit, tank):
    spectrum = {"energy": [2, 3, 3, 4], "values": [1, 1, 3, 3]}
    energies = HC / emit(tank, **CONE, spectrum=spectrum)[:, 2, 3]
    assert_uniform(np.interp(energies, [2, 3, 4], [0, 0.25, 1]))


@pytest.mark.parametrize(
    "torch",
    [
        CONE | {"position": (0, 0, -9), "spectrum": "Plastic"},
        CONE | {"spectrum": "scintillation"},
        {"shape": "volume", "volumes": ["Block", "Tank"], "spectrum": "scintillation"},
    ],
)
def test_scintillation_spectrum_mixes_the_components_by_yield(emit, tank, torch):
    photons = emit(tank, **torch)
    is_argon = (photons[:, 0, 2] < 0) & ("volumes" in torch)
    assert photons[is_argon, 2, 3] == pytest.approx(128)
    energies = HC / photons[~is_argon, 2, 3]
    assert_uniform(np.interp(energies, [2, 2.5, 3, 4, 5], [0, 0.2, 0.8, 0.8, 1]))


def test_hits_depend_only_on_the_seed_and_the_stored_gensteps(
    simulate, tank, backend, write_file, tmp_path
):
    table_path = write_file("400,1\n500,2\n", "led.csv")
    torch = Torch(shape="surface", volumes=("Block",), side="inward", spectrum=table_path)
    options = {"seed": 7, "event_number": 3, "max_steps": 20}
    event = simulate(tank, torch, count=900, output=tmp_path / "event", **options)
    table_path.unlink()
    gensteps = tmp_path / "event/genstep.npy"
    other_backend = engine.select_backend("cpu", threads=2) if backend.name == "cpu" else backend
    replay = engine.simulate(tank, gensteps=gensteps, slice=77, backend=other_backend, **options)
    assert len(event.hit) > 100 and replay.hit.tobytes() == event.hit.tobytes()
    other_hit = simulate(tank, gensteps=gensteps, **options | {"seed": 8}).hit
    assert not np.isin(other_hit[:, 0, 3], event.hit[:, 0, 3]).all()


def test_gensteps_of_several_torches_can_be_joined(simulate, tank):
    torches = [
        CONE | {"wavelength": 400},
        create_point_torch(wavelength=410),
        {"shape": "volume", "volumes": "Tank", "wavelength": 420},
        CONE | {"wavelength": 400},
    ]
    gensteps = np.concatenate([create_torch_gensteps(read_torch(torch), 50) for torch in torches])
    event = simulate(tank, gensteps=gensteps, record=200, max_steps=1, slice=70)
    assert event.record[:, 0, 2, 3].tolist() == np.repeat([400, 410, 420, 400], 50).tolist()
    with pytest.raises(engine.InputError, match="must hold its description"):
        simulate(tank, gensteps=gensteps[:1])


@pytest.mark.parametrize(
    ("torch", "message"),
    [
        ({"shape": "volume"}, "needs one or more globs in volumes"),
        ({"shape": "volume", "volumes": []}, "needs one or more globs in volumes"),
        ({"shape": "volume", "volumes": "Blok"}, "'Blok' matches no volume"),
        ({"shape": "volume", "volumes": "Tank", "position": (0, 0, 0)}, "accepts no position"),
        ({"shape": "surface", "volumes": "Tank", "half_angle": 91}, "from 0 to 90 degrees"),
        (CONE | {"half_angle": None}, "needs a half_angle"),
        (CONE | {"half_angle": -1}, "from 0 to 180 degrees"),
        (CONE | {"side": "inward"}, "applies to the shapes surface"),
        (CONE | {"spectrum": "scintillation", "wavelength": 420}, "exactly one of wavelength"),
        (CONE | {"spectrum": "absent.csv"}, "absent.csv: No such file"),
        (CONE | {"spectrum": 420}, "spectrum must be a table"),
        (CONE | {"spectrum": [[400, 0], [500, 0]]}, "positive, finite integral"),
        (CONE | {"spectrum": [[400, 2], [500, -1]]}, "must not be negative"),
        (CONE | {"spectrum": {"material": "Plastik"}}, "did you mean 'Plastic'"),
        (CONE | {"spectrum": "scintillation", "position": (0, 0, 1e6)}, "inside the world"),
        ({"shape": "volume", "volumes": "Walls", "spectrum": "scintillation"}, "'G4_Fe': SCINT"),
    ],
)
def test_invalid_torch_is_reported(emit, tank, torch, message):
    with pytest.raises(engine.InputError, match=message):
        emit(tank, 10, **torch)


def test_volume_that_its_daughters_fill_is_reported(emit):
    gdml = create_part_gdml(
        format_box("half", 5, 10, 10),
        format_box("part", 10),
        volumes=[format_volume("Half", "half")],
        daughters=[format_physvol("Half", (x, 0, 0)) for x in (-2.5, 2.5)],
    )
    with pytest.raises(engine.InputError, match="filled by their daughters"):
        emit(gdml, 10, shape="volume", volumes="Part")
    assert_uniform(emit(gdml, shape="volume", volumes="Part_PV/**")[:, 0, 0] / 10 + 0.5)
