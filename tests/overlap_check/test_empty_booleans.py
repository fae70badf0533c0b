"""Empty booleans cause a warning, and very thin ones do not."""

import re

import pytest

from rayloupe import engine
from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import create_single_solid_gdml, format_boolean, format_box


def format_tube(name, rmax, z, rmin=0):
    return format_element("tube", name=name, rmin=rmin, rmax=rmax, z=z, deltaphi="2*pi")


OPERANDS = [
    format_box("big", 100),
    format_box("small", 20),
    format_tube("pipe", 50, 100, 30),
    format_element("orb", name="ball", r=50),
]
# For each case: the solids, and the names of the empty ones.
CASES = {
    "disjoint": ([format_boolean("intersection", "s", "big", "small", (200, 0, 0))], {"s"}),
    "touching": ([format_boolean("intersection", "s", "big", "small", (60, 0, 0))], {"s"}),
    "in the bore": ([format_boolean("intersection", "s", "pipe", "small")], {"s"}),
    "swapped": ([format_boolean("subtraction", "s", "small", "ball")], {"s"}),
    "identical": ([format_boolean("subtraction", "s", "pipe", "pipe")], {"s"}),
    "two halves": (
        [
            format_boolean("subtraction", "half", "small", "big", (50, 0, 0)),
            format_boolean("subtraction", "s", "half", "big", (-50, 0, 0)),
        ],
        {"s"},
    ),
    "in a union": (
        [
            format_boolean("subtraction", "none", "small", "big"),
            format_boolean("union", "s", "ball", "none"),
        ],
        {"none"},
    ),
    "in a chain": (
        [
            format_boolean("subtraction", "none", "small", "big"),
            format_boolean("subtraction", "s", "none", "ball"),
        ],
        {"none", "s"},
    ),
    "thin box": (
        [format_box("b", 100 - 2e-5), format_boolean("subtraction", "s", "big", "b")],
        set(),
    ),
    "thin sphere": (
        [
            format_element("orb", name="b", r=50 - 1e-5),
            format_boolean("subtraction", "s", "ball", "b"),
        ],
        set(),
    ),
    "thin tube": (
        [format_tube("b", 50 - 1e-5, 200), format_boolean("subtraction", "s", "pipe", "b")],
        set(),
    ),
    "thin lens": ([format_boolean("intersection", "s", "ball", "ball", (100 - 1e-4, 0, 0))], set()),
    "corners": (
        [
            format_element("orb", name="b", r=17.32),
            format_boolean("subtraction", "s", "small", "b"),
        ],
        set(),
    ),
}


def get_empty_names(warnings):
    pattern = r'test.gdml:\d+: <\w+ name="(\w+)">: the boolean is empty'
    return set(re.findall(pattern, "\n".join(warnings)))


@pytest.mark.parametrize("case", CASES)
def test_overlap_check_names_exactly_the_empty_booleans(case, load_gdml):
    solids, expected = CASES[case]
    geometry = load_gdml(create_single_solid_gdml(*OPERANDS, *solids))
    assert get_empty_names(engine.overlaps(geometry).warnings) == expected
    assert get_empty_names(engine.info(geometry)["warnings"]) <= expected


@pytest.mark.parametrize("case", ["disjoint", "touching", "swapped"])
def test_provably_empty_boolean_is_reported_at_load(case, load_gdml):
    geometry = load_gdml(create_single_solid_gdml(*OPERANDS, *CASES[case][0]))
    assert get_empty_names(engine.info(geometry)["warnings"]) == {"s"}
