"""Arithmetic in attributes, with the operators and precedence of CLHEP's evaluator."""

import math
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from .units import CONSTANTS

MAX_CHARACTERS = 100_000


class ExpressionError(Exception):
    """An invalid expression. The caller adds the file, line and element to the message."""


class ExpressionOverflowError(ExpressionError):
    """The value, or that of a name in the expression, exceeds the range of a double."""


class Operator(NamedTuple):
    apply: Callable[..., float]
    operand_count: int
    precedence: int = 0


def _create_operators(*levels: dict[str, Callable[..., float]]) -> dict[str, Operator]:
    """Return the operators by symbol, from `levels` in order of increasing precedence."""
    return {
        symbol: Operator(function, 1 if symbol.startswith("unary") else 2, precedence)
        for precedence, level in enumerate(levels, 1)
        for symbol, function in level.items()
    }


# All are left-associative: 2^3^2 is 64.
OPERATORS = _create_operators(
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"==": operator.eq, "!=": operator.ne},
    {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": operator.truediv},
    {"unary+": operator.pos, "unary-": operator.neg},
    {"^": math.pow, "**": math.pow},
)
FUNCTIONS = {
    name: Operator(getattr(math, name), 1)
    for name in "sqrt sin cos tan asin acos atan sinh cosh tanh exp log log10".split()
} | {
    "abs": Operator(abs, 1),
    "min": Operator(min, 2),
    "max": Operator(max, 2),
    "pow": Operator(math.pow, 2),
    "atan2": Operator(math.atan2, 2),
}

_TOKEN = re.compile(
    r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<call>[A-Za-z_]\w*)\s*\("
    r"|(?P<name>[A-Za-z_]\w*)|(?P<symbol>\|\||&&|[=!<>]=|\*\*|\S)",
    re.ASCII,
)
_INDEX = re.compile(r"\[([^\[\]]*)\]")

Instruction = float | str | Operator  # a literal, a name to look up, or an operator to apply


class _Parenthesis(NamedTuple):
    function_name: str  # empty unless the parenthesis opens a call
    argument_count: int = 1


@lru_cache(maxsize=4096)
def _compile_postfix(text: str) -> tuple[Instruction, ...]:
    """Parse `text` with the shunting-yard algorithm, which needs no recursion at any depth."""
    program: list[Instruction] = []
    stack: list[Operator | _Parenthesis] = []

    def pop_operators(min_precedence: int) -> None:
        while stack:
            top = stack[-1]
            if not isinstance(top, Operator) or top.precedence < min_precedence:
                return
            program.append(top)
            stack.pop()

    def pop_parenthesis(token: str) -> _Parenthesis:
        pop_operators(0)
        parenthesis = stack.pop() if stack else None
        if not isinstance(parenthesis, _Parenthesis):
            raise ExpressionError(f"'{token}' has no matching '('")
        return parenthesis

    expects_value = True
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup
        token = match[kind or 0]
        if expects_value and kind in ("number", "name"):
            program.append(float(token) if kind == "number" else token)
            expects_value = False
        elif expects_value and (kind == "call" or token == "("):
            stack.append(_Parenthesis(token if kind == "call" else ""))
        elif expects_value and token in ("+", "-"):
            stack.append(OPERATORS[f"unary{token}"])
        elif not expects_value and token in OPERATORS:
            pop_operators(OPERATORS[token].precedence)
            stack.append(OPERATORS[token])
            expects_value = True
        elif not expects_value and token == ",":
            name, argument_count = pop_parenthesis(token)
            stack.append(_Parenthesis(name, argument_count + 1))
            expects_value = True
        elif not expects_value and token == ")":
            name, argument_count = pop_parenthesis(token)
            if name or argument_count > 1:
                if name not in FUNCTIONS or FUNCTIONS[name].operand_count != argument_count:
                    raise ExpressionError(
                        f"no function '{name}' takes {argument_count} argument(s)"
                    )
                program.append(FUNCTIONS[name])
        else:
            raise ExpressionError(f"unexpected '{token}'")
    pop_operators(0)
    if expects_value or stack:
        expected = "a value" if expects_value else "')'"
        raise ExpressionError(f"expected {expected} at the end of the expression")
    return tuple(program)


class Evaluator:
    """The named values of one GDML file, and the evaluation of expressions with them."""

    def __init__(self) -> None:
        self.values = dict(CONSTANTS)
        self.variables: set[str] = set()  # the names that a loop may assign
        self.errors: dict[str, str] = {}  # by name: why its definition failed
        self.overflowed_names: set[str] = set()  # the keys of `errors` that Geant4 defines as inf

    def define(self, name: str, value: float) -> None:
        existing_value = self.values.setdefault(name.strip(), value)
        if existing_value != value:
            raise ExpressionError(
                f"'{name}' is already defined as {existing_value:g}, and cannot become {value:g}"
            )

    def evaluate(self, text: str) -> float:
        """Return the finite value of `text`, which is 0 if it is blank."""
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        # Python also accepts "nan", "inf" and "1_0" as numbers, but GDML does not.
        return value if math.isfinite(value) and "_" not in text else self._run_program(text)

    def _run_program(self, text: str) -> float:
        if len(text) > MAX_CHARACTERS:
            raise ExpressionError(
                f"the expression has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}"
            )
        if not text.strip():
            return 0.0
        stack: list[float] = []
        try:
            for instruction in _compile_postfix(self.expand_indices(text)):
                if isinstance(instruction, Operator):
                    start = -instruction.operand_count
                    stack[start:] = [float(instruction.apply(*stack[start:]))]
                elif isinstance(instruction, str):
                    stack.append(self.values[instruction])
                else:
                    stack.append(instruction)
        except KeyError as error:
            raise self._create_name_error(error.args[0]) from error
        except (ArithmeticError, ValueError) as error:
            is_overflow = isinstance(error, OverflowError)
            error_type = ExpressionOverflowError if is_overflow else ExpressionError
            raise error_type(f"the expression cannot be evaluated ({error})") from error
        if not math.isfinite(stack[0]):
            raise ExpressionOverflowError(f"the value must be finite, got {stack[0]}")
        return stack[0]

    def _create_name_error(self, name: str) -> ExpressionError:
        if name not in self.errors:
            return ExpressionError(f"unknown name '{name}'")
        error_type = ExpressionOverflowError if name in self.overflowed_names else ExpressionError
        return error_type(f"'{name}' is invalid: {self.errors[name]}")

    def evaluate_integer(self, text: str) -> int:
        value = self.evaluate(text)
        if value != int(value) or abs(value) >= 2**31:
            raise ExpressionError(f"the value must be a 32-bit integer, got {value:g}")
        return int(value)

    def expand_indices(self, text: str) -> str:
        """Rewrite the 1-based a[i][j] and a[i, j] as 0-based names, such as a_0_0."""
        if "[" not in text:
            return text
        return _INDEX.sub(self._format_index_suffix, text)

    def _format_index_suffix(self, match: re.Match[str]) -> str:
        return "".join(f"_{self.evaluate_integer(index) - 1}" for index in match[1].split(","))
