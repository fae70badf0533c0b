"""Voxel scores against closed-form results and against the fate counts."""

import json
from functools import partial

import numpy as np
import pytest
from scipy import stats

from rayloupe import engine
from rayloupe.engine import InputError
from support.gdml import format_physvol
from support.optics import OpticalGeometryBuilder, create_beam_torch, create_point_torch

ALL_SCORES = ["absorbed", "length", "surface", "detected"]


def create_tank_gdml(rotation=None, **properties):
    """Return a tank with a rotated daughter of the same material, which scores must not show."""
    builder = OpticalGeometryBuilder()
    medium = builder.add_material("Medium", RINDEX=1, **properties)
    daughter = format_physvol(builder.add_block("Inner", medium, 30), (5, 0, 0), (0.3, 0.2, 0.1))
    return builder.create_detector_gdml(medium, 200, daughter, rotation=rotation)


def test_beam_attenuates_by_the_beer_lambert_law(load_gdml, backend):
    photon_count = 100_000
    absorption_length = 40
    simulate_beam = partial(
        engine.simulate,
        load_gdml(create_tank_gdml(rotation=(0.5, 0.1, 1), ABSLENGTH=absorption_length)),
        torch=create_beam_torch(photon_count, (1, 1, -60)),
        score_box=(-10, -10, -50, 10, 10, 70),
        score_voxels=(2, 2, 12),
        backend=backend,
    )
    # Separate runs, because scoring lengths changes how all errors are estimated.
    absorbed = simulate_beam(score=["absorbed"]).scores["absorbed"]
    lengths = simulate_beam(score=["length"]).scores["length"]
    assert absorbed.values.sum() == absorbed.values[1, 1].sum()
    assert lengths.values.sum() == pytest.approx(lengths.values[1, 1].sum())

    probability = -np.diff(np.exp(-(absorbed.edges[2] + 60) / absorption_length))
    expected_counts = photon_count * probability
    assert absorbed.error[1, 1] == pytest.approx(
        np.sqrt(expected_counts * (1 - probability)), rel=0.05
    )
    assert (np.abs(absorbed.values[1, 1] - expected_counts) < 4.5 * absorbed.error[1, 1]).all()

    # A photon adds min(x, 10 mm) to a voxel that it enters, where x is exponential.
    optical_depth = 10 / absorption_length
    entry_probability = probability / (1 - np.exp(-optical_depth))
    mean = absorption_length * probability
    mean_square = entry_probability * 2 * absorption_length**2 * stats.gamma.cdf(optical_depth, 2)
    expected_error = np.sqrt(photon_count * (mean_square - mean**2))
    assert (np.abs(lengths.values[1, 1] - photon_count * mean) < 4.5 * expected_error).all()
    assert np.mean(lengths.error[1, 1] / expected_error) == pytest.approx(1, abs=0.5)


@pytest.mark.parametrize("direction", [(1, 0, 0), (0, -1, 0), (1, 1, 0), (-3, 2, -1.3), (1, 1, 1)])
def test_length_score_equals_the_chord_in_each_voxel(load_gdml, backend, direction):
    unit_direction = np.divide(direction, np.linalg.norm(direction))
    start = (0.5, 0.5, 0.5) - 70 * unit_direction
    grid = engine.simulate(
        load_gdml(create_tank_gdml()),
        torch=create_beam_torch(1, start.tolist(), direction),
        score="length",
        score_box=(-30, -20, -25, 40, 30, 20),
        score_voxels=(7, 4, 5),
        backend=backend,
    ).scores["length"]
    points = start + np.arange(0, 140, 1e-3)[:, None] * unit_direction
    np.testing.assert_allclose(grid.values, np.histogramdd(points, grid.edges)[0] / 1e3, atol=2e-3)


@pytest.fixture
def simulate_demo(small_detector, backend):
    return partial(engine.simulate, small_detector, torch=create_point_torch(8000), backend=backend)


def test_scores_sum_to_the_fate_counts(simulate_demo):
    event = simulate_demo(score=ALL_SCORES)
    for name, fate in {"absorbed": "AB", "surface": "SA", "detected": "SD"}.items():
        assert event.scores[name].values.sum() == event.summary["fates"][fate] > 0


def test_scores_do_not_depend_on_the_slice_size(simulate_demo):
    expected = simulate_demo(score=ALL_SCORES).scores
    actual = simulate_demo(score=ALL_SCORES, slice=900, hits="counts").scores
    for name in ALL_SCORES:
        np.testing.assert_equal(actual[name].serialize(), expected[name].serialize())


def test_scoring_does_not_change_the_hits(simulate_demo):
    assert simulate_demo(score=ALL_SCORES).hit.tobytes() == simulate_demo().hit.tobytes()


def test_errors_account_for_photon_multiplication(load_gdml, backend):
    gdml = create_tank_gdml(
        ABSLENGTH=[(2000, 1e-2), (450, 1e-2), (449, 1e30), (50, 1e30)],
        WLSABSLENGTH=[(2000, 1e30), (450, 1e30), (449, 30), (50, 30)],
        WLSCOMPONENT=[(510, 1), (500, 1)],
        WLSTIMECONSTANT=[1],
        WLSMEANNUMBERPHOTONS=[8],
    )
    grid = engine.simulate(
        load_gdml(gdml),
        torch=create_point_torch(20_000, wavelength=400),
        score="absorbed",
        score_box=(-40, -40, -40, 40, 40, 40),
        score_voxels=4,
        backend=backend,
    ).scores["absorbed"]
    # The count is compound Poisson, so its variance is 1 + 8 times its mean.
    assert np.mean(grid.error**2 / grid.values) == pytest.approx(9, rel=0.2)


def test_command_saves_scores_in_the_event(run_cli, write_file, tmp_path):
    output = tmp_path / "event"
    torch = write_file(json.dumps(create_point_torch(500)), "torch.json")
    command = "simulate", write_file(create_tank_gdml()), "--torch", torch, "-o", output
    flags = "--score", "detected", "--score-region", "Tank", "--score-voxels", 3
    assert run_cli(*command, *flags)[0] == 0
    assert run_cli(*command, *flags, "--overwrite")[0] == 0
    grid = engine.load_grid(output)
    assert grid.values.sum() == 500  # although every hit lies exactly on a face of the box
    assert grid.values[1, 1, 1] == 0
    assert engine.load_event(output).scores["detected"].high == grid.high


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": ["dose"]}, "one of absorbed"),
        ({"score_voxels": 4}, "require a score"),
        ({"score": "length", "score_voxels": 1000}, "there may be at most"),
    ],
)
def test_invalid_score_option_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        engine.simulate("demo:small", torch=create_point_torch(1), **options)
