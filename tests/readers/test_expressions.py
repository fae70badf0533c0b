"""The evaluator of GDML attribute expressions."""

import math

import pytest

from rayloupe.engine.readers.gdml.expressions import Evaluator, ExpressionError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", 0), (" 1.5 ", 1.5), (".5e1", 5), ("010", 10), ("2^3^2", 64), ("2**3", 8), ("-2^2", -4),
        ("2^-1*4", 2), ("1--1", 2), ("1/2", 0.5), ("8/4/2", 1), ("1+2*3", 7), ("2.5*cm", 25),
        ("180*deg", math.pi), ("2*eV", 2e-6), ("1e4/MeV", 1e4), ("3*us", 3000), ("m3/L", 1000),
        ("max(1, min(5, 3))", 3), ("atan2 (1, 1)*4", math.pi), ("abs(-e)", math.e),
        ("1<2 && 2>=2 || 0", 1), ("(1==2)+(1!=2)", 1), ("(" * 5000 + "1" + ")" * 5000, 1),
    ],
    ids=lambda item: str(item)[:20],
)  # fmt: skip
def test_expression_has_expected_value(text, expected):
    assert Evaluator().evaluate(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    ["1,5", "1 2", "2 mm", "(1", "1)", "1+", "nan", "inf", "1_0", "1e999", "1/0", "sqrt(-1)",
     "9^9^9^9", "sin(1,2)", "f(1)", "width", "__import__('os')", "a.b", "[1]"],
)  # fmt: skip
def test_invalid_expression_is_rejected(text):
    with pytest.raises(ExpressionError):
        Evaluator().evaluate(text)


def test_matrix_indices_are_one_based():
    evaluator = Evaluator()
    evaluator.define("m_1_0", 7)
    evaluator.define("i", 2)
    assert evaluator.evaluate("m[i, 1] + m[i][i - 1]") == 14
