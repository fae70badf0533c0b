"""Each point of a scan gives the counts of `simulate` with that point's overrides."""

import json

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine import InputError, scan
from rayloupe.engine.optics.scans.parameters import read_parameters
from support.optics import OpticalGeometryBuilder, create_beam_torch, is_within_binomial_error
from support.wrapped_bar import TORCH, create_bar_gdml

WRAPPING = {"type": "dielectric_dielectric", "finish": "ground", "value": 0.1, "REFLECTIVITY": 0.9}


@pytest.fixture
def geometry(load_gdml):
    return load_gdml(create_bar_gdml(wrapping=WRAPPING))


def test_absorption_scan_follows_the_beer_lambert_law(load_gdml, backend):
    builder = OpticalGeometryBuilder()
    water = builder.add_material("Water1", RINDEX=1.33, ABSLENGTH=1)
    tank = load_gdml(builder.create_detector_gdml(water, 2000))
    result = scan(tank, "Water1.ABSLENGTH=0.5:2m:4", torch=create_beam_torch(5000), backend=backend)
    assert result["value"].tolist() == [500, 1000, 1500, 2000]
    for row in result.rows:
        probability = np.exp(-1000 / row["value"])
        assert is_within_binomial_error(row["detected"], 5000, probability)
        assert row["detected_fraction"] == row["detected"] / 5000
        expected_error = np.sqrt(probability * (1 - probability) / 5000)
        assert row["error"] == pytest.approx(expected_error, rel=0.1)

    # With common random numbers, a step far below the error still never loses a photon.
    lengths = np.linspace(1000, 1010, 6)
    fine = scan(tank, {"Water1.ABSLENGTH": lengths}, torch=create_beam_torch(5000), backend=backend)
    assert (np.diff(fine["detected"]) >= 0).all()


@pytest.mark.slow
def test_points_equal_separate_simulations(geometry, backend):
    vary = {"Wrapping.finish": ["polished", "ground"], "length": "3,5", "source.z": [0, "1 cm"]}
    options = {"overrides": "Glass.ABSLENGTH=9cm", "seed": 7, "count": 300, "backend": backend}
    result = scan(geometry, vary, torch=TORCH, **options)
    assert result.rows[1]["value"] == ["polished", 3, 10]
    assert result.summary["overrides"] == ["Glass.ABSLENGTH=9cm"]
    for row in result.rows:
        finish, length, z = row["value"]
        edited = engine.apply_overrides(geometry, {"Wrapping.finish": finish, "length": length})
        event = engine.simulate(edited, torch=TORCH | {"position": (0, 0, z)}, **options)
        assert row["fates"] == event.summary["fates"]


def test_paired_parameters_vary_together(geometry):
    vary = ["source.wavelength=400,0.45um", "Glass.ABSLENGTH=x1,x2", "source.count=100,200"]
    result = scan(geometry, vary, paired=True, torch=TORCH, count=5)
    assert [row["value"] for row in result.rows] == [[400, 1, 100], [450, 2, 200]]
    assert result["generated"].tolist() == [100, 200]


def test_property_scan_compiles_nothing_and_keeps_the_placement_tables(
    geometry, backend, monkeypatch
):
    options = {"torch": TORCH, "count": 100, "backend": backend}
    scan(geometry, "Glass.ABSLENGTH=100", **options)
    monkeypatch.setattr(backend, "compile_traversal_kernel", pytest.fail)
    monkeypatch.setattr("rayloupe.engine.optics.model.build_region_tables", pytest.fail)
    monkeypatch.setattr("rayloupe.engine.optics.sensors._build_sensor_tables", pytest.fail)
    result = scan(geometry, ["Glass.RINDEX=1.4,1.6", "Wrapping.REFLECTIVITY=0,1"], **options)
    assert len(set(result["detected"])) > 2


@pytest.mark.slow
def test_command_writes_the_table_and_the_plot(run_cli, write_file, tmp_path):
    pandas = pytest.importorskip("pandas")
    gdml = write_file(create_bar_gdml(wrapping=WRAPPING))
    torch = write_file(json.dumps(TORCH), "torch.json")
    arguments = "scan", gdml, "--torch", torch, "--vary", "Wrapping.REFLECTIVITY=0.5,90%"
    outputs = "-o", tmp_path / "scan.csv", "--plot", tmp_path / "scan.png"
    status, stdout, _ = run_cli(*arguments, *outputs, "--json")
    rows = json.loads(stdout)["rows"]
    assert (status, [row["value"] for row in rows]) == (0, [0.5, 0.9])
    expected = scan(gdml, {"Wrapping.REFLECTIVITY": [0.5, 0.9]}, torch=torch)
    assert rows == expected.rows
    pandas.testing.assert_frame_equal(pandas.read_csv(tmp_path / "scan.csv"), expected.to_pandas())
    assert (tmp_path / "scan.png").read_bytes().startswith(b"\x89PNG")
    assert run_cli(*arguments)[1].startswith("Wrapping.REFLECTIVITY  detected_fraction")
    status, _, stderr = run_cli(*arguments, "-o", torch)
    assert status == 2 and "would replace the input" in stderr


def test_plot_has_a_series_for_each_value_of_the_other_parameters(geometry):
    vary = ["Wrapping.finish=polished,ground", "Glass.ABSLENGTH=1m,10,100"]
    result = scan(geometry, vary, torch=TORCH, count=100)
    data = result.get_plot_data()
    assert (data.axis_label, data.is_logarithmic) == ("Glass.ABSLENGTH, mm", True)
    assert [series.label for series in data.series] == ["finish=polished", "finish=ground"]
    assert data.series[1].x.tolist() == [10, 100, 1000]
    assert data.series[1].detected_fraction.tolist() == list(result["detected_fraction"][[4, 5, 3]])


def test_values_may_be_ranges_expressions_and_tables():
    (parameter,) = read_parameters("A.B = x1:x2:3, min(1,2), 400nm:1;500nm:2,")
    assert parameter.values == ("x1", "x1.5", "x2", "min(1,2)", "400nm:1;500nm:2")


@pytest.mark.parametrize(
    ("vary", "options", "message"),
    [
        ("Glass.ABSLENGTH", {}, "vary needs NAME.PROPERTY=V1,V2"),
        ("Glas.ABSLENGTH=1", {}, "did you mean 'Glass'"),
        ("Wrapping.REFLECTIVITY=0.5,2", {}, "probability from 0 to 1"),
        ("source.wavelenght=400", {}, "did you mean 'wavelength'"),
        ("source.z=1", {"torch": None, "photons": np.zeros((0, 4, 4))}, "only with a torch"),
        ("Glass.ABSLENGTH=1m:2cm:3", {}, "with one unit"),
        (["a=1:2:1000", "b=1:2:1000"], {}, "at most 100,000 points"),
        (["a=1,2", "b=1"], {"paired": True}, "same number of values"),
        (["a=1", "a=2"], {}, "each only once"),
        ("a=1", {"plot": "scan.doc"}, "must end in one of"),
    ],
)
def test_invalid_scan_is_rejected_before_any_photon(geometry, vary, options, message):
    with pytest.raises(InputError, match=message):
        scan(geometry, vary, progress=pytest.fail, **{"torch": TORCH} | options)
