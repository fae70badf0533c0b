"""Light maps against closed-form results, and the options of `light_map`."""

import json
from functools import partial

import numpy as np
import pytest
from scipy import stats
from scipy.special import expn

from rayloupe import engine
from rayloupe.engine import InputError
from support.gdml import format_physvol
from support.optics import OpticalGeometryBuilder, is_within_binomial_error

POINT_BOX = (-1e-3,) * 3 + (1e-3,) * 3
PANEL_CENTRES = {0: (30, 0, 60), 1: (-40, 10, 60)}  # of each panel's near face, by copy number
PANEL_SIZE = np.array([60, 80])
VIOLET_SPECTRUM = [(410, 1), (400, 1)]
GREEN_SPECTRUM = [(510, 1), (500, 1)]
VIOLET_ABSORPTION_LENGTHS = [(2000, 1e30), (450, 1e30), (449, 1e-3), (50, 1e-3)]


@pytest.fixture
def compute_map(load_gdml, backend):
    """Return a function that maps GDML text or a named geometry on the current back end."""

    def compute(geometry, **options):
        geometry = load_gdml(geometry) if "<" in geometry else geometry
        return engine.light_map(geometry, backend=backend, **options)

    return compute


def create_panel_gdml(**properties):
    """Return a black tank with two thin, non-reflecting panels."""
    builder = OpticalGeometryBuilder()
    medium = builder.add_material("Medium", RINDEX=1, **properties)
    panel = builder.add_block("Panel", medium, (*PANEL_SIZE, 1e-4))
    physvols = [
        format_physvol(panel, np.add(centre, (0, 0, 5e-5)), copynumber=copy)
        for copy, centre in PANEL_CENTRES.items()
    ]
    return builder.create_gdml(builder.add_block("Tank", medium, 200, *physvols))


def create_scintillator_gdml():
    """Return two scintillators inside a filter that absorbs violet light but not green."""
    builder = OpticalGeometryBuilder()
    green = builder.add_material("Green", RINDEX=1, SCINTILLATIONCOMPONENT1=GREEN_SPECTRUM)
    mixed = builder.add_material(
        "Mixed",
        RINDEX=1,
        SCINTILLATIONCOMPONENT1=VIOLET_SPECTRUM,
        SCINTILLATIONCOMPONENT2=GREEN_SPECTRUM,
        SCINTILLATIONYIELD1=[3],
        SCINTILLATIONYIELD2=[1],
    )
    left = format_physvol(builder.add_block("Left", green, (10, 20, 20)), (-15, 0, 0))
    right = format_physvol(builder.add_block("Right", mixed, (10, 20, 20)), (15, 0, 0))
    dye = builder.add_material("Filter", RINDEX=1, ABSLENGTH=VIOLET_ABSORPTION_LENGTHS)
    return builder.create_detector_gdml(dye, 100, left, right)


def compute_solid_angle_fraction(copy, points):
    """Return the solid angle of panel `copy` from each of `points` (..., 3), over 4 pi."""
    dx, dy, z = np.moveaxis(np.subtract(PANEL_CENTRES[copy], points), -1, 0)
    solid_angle = 0
    for i, j in np.ndindex(2, 2):
        x = dx + (0.5 - i) * PANEL_SIZE[0]
        y = dy + (0.5 - j) * PANEL_SIZE[1]
        solid_angle += (-1) ** (i + j) * np.arctan(x * y / (z * np.sqrt(x * x + y * y + z * z)))
    return solid_angle / (4 * np.pi)


def average_over_voxels(grid, function, order=4):
    """Return the mean of `function` in each voxel, by Gauss-Legendre quadrature."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    centres = np.stack(np.meshgrid(*grid.centres, indexing="ij"), -1)
    mean = 0
    for indices in map(list, np.ndindex(order, order, order)):
        points = centres + nodes[indices] * grid.voxel_size / 2
        mean += weights[indices].prod() / 8 * function(points)
    return mean


def is_consistent_with(grid, expected):
    """Return whether chi-squared is neither too large nor too small for the grid's errors."""
    pulls = (grid.values - expected) / grid.error
    return 1e-5 < stats.chi2.sf((pulls**2).sum(), pulls.size) < 1 - 1e-5


def assert_same_arrays(actual, expected):
    arrays = {name: array[:] for name, array in actual.arrays.items()}
    np.testing.assert_equal(arrays, dict(expected.arrays))


def test_sensor_probability_equals_its_solid_angle(compute_map):
    light_map = compute_map(
        create_panel_gdml(),
        box=(-60, -50, -30, 70, 40, 45),
        voxels=(5, 4, 3),
        photons=20_000,
        wavelength=420,
        sensors=["Panel"],
    )
    expected = [
        average_over_voxels(light_map, partial(compute_solid_angle_fraction, copy))
        for copy in light_map.sensors["copy"]
    ]
    first = light_map.sensor(0)
    second = light_map.sensor(1)
    assert (light_map.born == 20_000).all()
    assert is_consistent_with(light_map, sum(expected))
    assert is_consistent_with(first, expected[0])
    assert is_consistent_with(second, expected[1])
    assert not is_consistent_with(first, 1.05 * expected[0])
    np.testing.assert_allclose(first.values + second.values, light_map.values)
    np.testing.assert_allclose(light_map.mean_hits(1).error, second.error)
    point = (50, -30, 40)
    assert light_map.pattern(point)[0].tolist() == [first.at(point), second.at(point)]


def test_absorption_follows_the_beer_lambert_law(compute_map):
    builder = OpticalGeometryBuilder()
    absorber = builder.add_material("Absorber", RINDEX=1, ABSLENGTH=30)
    gdml = builder.create_detector_gdml(absorber, (1e4, 1e4, 100))
    light_map = compute_map(
        gdml, box=(-9, -9, -50, 9, 9, 50), voxels=(2, 1, 20), photons=10_000, wavelength=420
    )
    # The mean of exp(-depth / cos) over a hemisphere is E2(depth), whose integral is -E3.
    depths = (light_map.edges[2] + 50) / 30
    floor_probability = -np.diff(expn(3, depths)) / np.diff(depths) / 2
    assert is_consistent_with(light_map, floor_probability + floor_probability[::-1])


@pytest.mark.slow
def test_multiplying_shifter_gives_poisson_probability_and_mean(compute_map):
    multiplicity = 12
    photon_count = 3000
    gdml = create_panel_gdml(
        WLSABSLENGTH=VIOLET_ABSORPTION_LENGTHS,
        WLSCOMPONENT=GREEN_SPECTRUM,
        WLSTIMECONSTANT=[1],
        WLSMEANNUMBERPHOTONS=[multiplicity],
    )
    options = {"box": POINT_BOX, "voxels": 3, "wavelength": 400, "sensors": "Panel"}
    light_map = compute_map(gdml, photons=photon_count, **options)
    copies = light_map.sensors["copy"]
    means = [multiplicity * compute_solid_angle_fraction(copy, (0, 0, 0)) for copy in copies]
    assert sum(means) > 1  # exceeds the initial hit buffer's capacity of one hit per photon
    for probability, mean_hits, expected_mean in [
        (light_map, light_map.mean_hits(), sum(means)),
        (light_map.sensor(1), light_map.mean_hits(1), means[1]),
    ]:
        assert is_consistent_with(probability, 1 - np.exp(-expected_mean))
        assert is_consistent_with(mean_hits, expected_mean)
        expected_error = np.sqrt(expected_mean / photon_count)
        assert mean_hits.error.mean() == pytest.approx(expected_error, rel=0.02)
    assert light_map.details["fates"]["SD"] == light_map.arrays["hits"].sum()
    assert_same_arrays(compute_map(gdml, photons=photon_count, slice=1100, **options), light_map)


def test_scintillators_emit_with_their_spectra_by_default(compute_map):
    light_map = compute_map(create_scintillator_gdml(), voxels=(3, 1, 1), photons=20_000)
    assert light_map.low == pytest.approx((-20, -10, -10))
    assert light_map.high == pytest.approx((20, 10, 10))
    emitted_counts = light_map.born.ravel()
    assert emitted_counts[1] == 0
    assert is_within_binomial_error(emitted_counts[0], 20_000, 0.75)
    np.testing.assert_equal(light_map.values.ravel()[:2], [1, np.nan])
    assert light_map.error[0, 0, 0] > 0
    assert np.isnan(light_map.error[1, 0, 0])
    assert is_within_binomial_error(light_map.arrays["detected"][2, 0, 0], emitted_counts[2], 0.25)
    assert sum(light_map.details["fates"].values()) == emitted_counts.sum()


TANK_OPTIONS = {"region": "Tank", "voxels": (2, 1, 1), "photons": 5000, "wavelength": 500}


def test_born_in_restricts_emission(compute_map):
    light_map = compute_map(create_scintillator_gdml(), born_in=["material:Mixed"], **TANK_OPTIONS)
    assert light_map.high == pytest.approx((50, 50, 50))
    np.testing.assert_equal(light_map.values.ravel(), [np.nan, 1])


def test_fixed_wavelength_emits_in_every_medium(compute_map):
    assert (compute_map(create_scintillator_gdml(), **TANK_OPTIONS).born == 5000).all()


def test_region_accepts_a_path(compute_map):
    path = "Walls_PV/Tank_PV/Left_PV"
    light_map = compute_map(create_scintillator_gdml(), region=path, voxels=1, photons=1)
    assert light_map.high == pytest.approx((-10, 10, 10))


def test_box_without_emission_warns(compute_map):
    with pytest.warns(UserWarning, match="no light was born in the box, so every value is NaN"):
        compute_map(create_scintillator_gdml(), box=(1e6, 0, 0, 2e6, 1, 1), voxels=1, photons=10)


SEEDED_OPTIONS = {"voxels": (4, 3, 5), "photons": 150, "seed": 7}


def test_map_does_not_depend_on_the_slice_size(compute_map):
    expected = compute_map("demo:small", **SEEDED_OPTIONS)
    for slice_size in (64, 1000):
        assert_same_arrays(compute_map("demo:small", slice=slice_size, **SEEDED_OPTIONS), expected)


def test_map_does_not_depend_on_the_thread_count():
    compute = partial(engine.light_map, "demo:small", backend="cpu", **SEEDED_OPTIONS)
    assert_same_arrays(compute(threads=3), compute(threads=1))


def test_map_depends_on_the_seed(compute_map):
    first = compute_map("demo:small", **SEEDED_OPTIONS)
    second = compute_map("demo:small", **SEEDED_OPTIONS | {"seed": 8})
    assert not np.array_equal(first.born, second.born)


@pytest.mark.slow
@pytest.mark.parametrize("per_sensor", [False, True])
def test_watch_receives_partial_maps(compute_map, per_sensor):
    options = {"voxels": 4, "photons": 60}
    partial_maps = []
    reports = []
    light_map = compute_map(
        "demo:small",
        per_sensor=per_sensor,
        slice=1000,
        watch=partial_maps.append,
        progress=lambda *report: reports.append(report),
        **options,
    )
    np.testing.assert_equal(light_map.values, compute_map("demo:small", **options).values)
    np.testing.assert_equal(partial_maps[-1].values, light_map.values)
    if per_sensor:  # fills voxel by voxel
        assert not partial_maps[0].born[1:].any()
    else:  # fills in passes over all voxels
        assert partial_maps[0].born.max() == 1
    assert len(partial_maps) > 2
    assert partial_maps[0].born.sum() < partial_maps[1].born.sum()
    assert reports == sorted(reports)
    assert reports[-1] == (64 * 60, 64 * 60)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["map.h5", "map.npy", "map"])
def test_command_writes_the_same_map(run_cli, backend, tmp_path, name):
    flags = "--voxels", "3x4x2", "--photons", "2e2", "--slice", 900, "--backend", backend.name
    status, stdout, _ = run_cli("map", "demo:small", "-o", tmp_path / name, "--json", *flags)
    expected = engine.light_map("demo:small", voxels=(3, 4, 2), photons=200, backend=backend)
    actual = engine.load_grid(tmp_path / name)
    assert status == 0
    assert json.loads(stdout)["born"] == expected.born.sum()
    assert_same_arrays(actual, expected)
    sensor = int(expected.arrays["row_sensor"][-1])
    np.testing.assert_equal(actual.sensor(sensor).values, expected.sensor(sensor).values)


def test_interrupted_map_leaves_only_its_checkpoints(compute_map, tmp_path):
    def interrupt(completed_count, total_count):
        if completed_count > total_count / 2:
            raise KeyboardInterrupt

    output = tmp_path / "map.h5"
    with pytest.raises(KeyboardInterrupt):
        compute_map("demo:small", voxels=3, slice=3000, output=output, progress=interrupt)
    assert [path.name for path in tmp_path.iterdir()] == [".map.h5.unfinished"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"voxels": 0}, "positive integer"),
        ({"voxels": (2, 2)}, "or three"),
        ({"voxels": 2.5}, "voxels must be .*integer"),
        ({"voxels": 1e200}, "there may be at most"),
        ({"photons": 0}, "photons for each voxel"),
        ({"wavelength": float("nan")}, "wavelength"),
        ({"box": (0, 0, 0, 1, 1, 0)}, "low corner"),
        ({"box": POINT_BOX, "region": "Tank"}, "not both"),
        ({"region": "Tonk"}, "matches no"),
        ({"born_in": ["Tonk"]}, "matches no"),
        ({"born_in": ["Tank"]}, "'Filter' has no scintillation spectrum"),
        ({"born_in": ["Walls"], "wavelength": 400}, "RINDEX"),
    ],
)
def test_invalid_option_is_rejected(load_gdml, options, message):
    with pytest.raises(InputError, match=message):
        engine.light_map(load_gdml(create_scintillator_gdml()), **options)


def test_map_requires_a_scintillator_or_a_wavelength(load_gdml):
    with pytest.raises(InputError, match="no material scintillates: give a wavelength"):
        engine.light_map(load_gdml(create_panel_gdml()), sensors=["Panel"])


def test_map_requires_a_sensor(load_gdml):
    with pytest.raises(InputError, match="no sensor"):
        engine.light_map(load_gdml(create_panel_gdml()), wavelength=400)
