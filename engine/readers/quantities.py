"""Numbers with units as users type them, such as "20 m", "20*m", "5000/MeV" and "98%"."""

import math
import re
from collections.abc import Mapping

from ..core.errors import InputError
from .gdml import units
from .gdml.expressions import Evaluator, ExpressionError

Dimension = Mapping[str, float]  # the units of one dimension, by name

DIMENSIONLESS: Dimension = {}
LENGTHS: Dimension = units.LENGTHS
ANGLES: Dimension = units.ANGLES
ENERGIES: Dimension = {name: units.UNITS[name] for name in "meV eV keV MeV GeV".split()}
TIMES: Dimension = {
    name: units.UNITS[name]
    for name in "ps ns us ms s picosecond nanosecond microsecond millisecond second".split()
}
EXAMPLE_UNITS = ("nm", "mm", "m", "eV", "ns", "us", "deg", "rad")
MAX_QUOTED_LENGTH = 80

NUMBER = r"(?>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
_NUMBER_BEFORE_UNIT = re.compile(rf"(?<![\w.])({NUMBER})\s*(?=[A-Za-z])")
_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_SYMBOLS = str.maketrans(
    {
        "\N{MINUS SIGN}": "-",
        "\N{MICRO SIGN}": "u",
        "\N{GREEK SMALL LETTER MU}": "u",
        "\N{DEGREE SIGN}": "deg",
        "%": "/100",
    }
)


def normalize_expression(text: str) -> str:
    """Return `text` in GDML's syntax, in which a unit is a factor: "20 m" becomes "20*m"."""
    return _NUMBER_BEFORE_UNIT.sub(r"\1*", text.strip().translate(_SYMBOLS))


def has_unit(text: str, dimension: Dimension = units.UNITS) -> bool:
    """Return whether `text` names a unit of `dimension`, or by default any unit."""
    return any(name in dimension for name in _NAME.findall(normalize_expression(text)))


def _evaluate_with_units(expression: str, dimension: Dimension, scale: float) -> float:
    evaluator = Evaluator()
    evaluator.values = {"pi": math.pi} | {name: scale * unit for name, unit in dimension.items()}
    return evaluator.evaluate(expression)


def parse_quantity(value: str | float, dimension: Dimension | None = None) -> float:
    """Return the value of a number or an expression, in mm, ns, MeV and radians.

    Args:
        value: A number, which is already in those units, or an expression that may name units.
        dimension: The units that `value` may have. None accepts any.
    """
    text = str(value)
    expression = normalize_expression(text)
    try:
        if not expression:
            raise ExpressionError("it is empty")
        if dimension is None or not _NAME.search(expression):
            return _evaluate_with_units(expression, units.CONSTANTS if has_unit(text) else {}, 1)
        number = _evaluate_with_units(expression, dimension, 1)
        # Doubling every unit doubles a value of this dimension, but not its square or reciprocal.
        if has_unit(text) and _evaluate_with_units(expression, dimension, 2) != 2 * number:
            raise ExpressionError("it has the wrong dimension")
    except ExpressionError as error:
        rule = "a number" if dimension is None or dimension else "a number without a unit"
        if dimension:
            examples = [unit for unit in EXAMPLE_UNITS if unit in dimension]
            rule += f" with a unit such as {' or '.join(examples)}"
        raise InputError(f"'{text[:MAX_QUOTED_LENGTH]}' must be {rule}: {error}") from error
    return number
