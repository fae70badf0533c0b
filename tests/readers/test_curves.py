"""Quantities with units, and tables as users type or save them."""

import numpy as np
import pytest

from rayloupe.engine import InputError
from rayloupe.engine.readers.curves import read_curve
from rayloupe.engine.readers.quantities import DIMENSIONLESS, LENGTHS, parse_quantity

HC = 1239.84198433e-6  # MeV nm
EXPECTED_ROWS = [[HC / 500, 25.0], [HC / 400, 15.0]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("20 m", 2e4),
        ("20m", 2e4),
        (" 2e1*m ", 2e4),
        ("1e5", 1e5),
        ("2eV", 2e-6),
        ("98%", 0.98),
        ("50 \N{MICRO SIGN}m", 0.05),
        ("5/keV", 5000),
        ("\N{MINUS SIGN}0.5", -0.5),
        ("(1 + 2) * cm", 30),
    ],
)
def test_quantity_is_converted_to_base_units(text, expected):
    assert parse_quantity(text) == pytest.approx(expected, rel=1e-15)


@pytest.mark.parametrize(
    ("text", "dimension"),
    [("5 ns", LENGTHS), ("5/m", LENGTHS), ("1 m", DIMENSIONLESS), ("", None), ("nan", None)],
)
def test_quantity_of_wrong_dimension_is_rejected(text, dimension):
    with pytest.raises(InputError, match="must be a number"):
        parse_quantity(text, dimension)


@pytest.mark.parametrize(
    "text",
    [
        "wavelength [nm],length [cm]\n400,1.5\n500,2.5\n",
        "\ufeffWavelength (nm);Length (cm)\r\n400;1,5\r\n500;2,5\r\n;\r\n",
        'Measured lengths,\n\n"wavelength_nm","length_cm"\n"500","2.5"\n"400","1.5"',
        "wavelength/\N{MICRO SIGN}m\tlength/cm\n0.4\t1.5\n0.5\t2.5\n",
        "# wavelength (nm)  length (cm)\n 400  1.5\n# a comment\n 500  2.5\n",
        ",Wavelength,Length (cm),\n,400,1.5,\n,500,2.5,\n",
        "400 nm, 1.5 cm\n500 nm, 2.5 cm\n",
        "WAVELENGTH [NM],LENGTH [CM],Remarks\n400,1.5,checked\n500,2.5,\n",
        "400,15\n5.0E+02,25\n",
    ],
)
def test_csv_variants_give_the_same_rows(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text.encode())
    curve = read_curve("table.csv", tmp_path, LENGTHS)
    assert curve.is_by_wavelength
    np.testing.assert_allclose(curve.rows, EXPECTED_ROWS, rtol=1e-14)


@pytest.mark.parametrize(
    "value",
    [
        "400nm:15;500nm:2.5cm",
        [[400, 15], [500, 25]],
        np.array(EXPECTED_ROWS),
        {"wavelength": np.array([400, 500]), "values": [1.5, 2.5], "unit": "cm"},
        {"energy": [HC / 400 * 1e6, HC / 500 * 1e6], "values": [15, 25]},
        {"file": "table.csv", "column": "b", "unit": "cm"},
    ],
)
def test_table_forms_give_the_same_rows(tmp_path, value):
    (tmp_path / "table.csv").write_text("nm,a,b\n400,0,1.5\n500,0,2.5\n")
    np.testing.assert_allclose(read_curve(value, tmp_path).rows, EXPECTED_ROWS, rtol=1e-14)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.4,1\n0.5,2\n", "needs a unit: nm or eV"),
        ("nm,a,b\n400,1,2\n", "two columns"),
        ("400,1\n500\n", "line 2 needs a number in column 2"),
        ("400,1\nn/a,2\n", "line 2 must start with a number"),
        ("nm,cm\nn/a,2\n400,1\n", "line 2 must start with a number"),
        ('400,"1,000"\n', "comma is ambiguous"),
        ("energy,value\n3e-6,1\n", "outside the photon energies"),
        ("nm,length [furlong]\n400,1\n", "unknown name 'furlong'"),
        ("", "no row of numbers"),
    ],
)
def test_ambiguous_csv_is_rejected_with_its_cause(tmp_path, text, message):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_curve("table.csv", tmp_path, LENGTHS)
