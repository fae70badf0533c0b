"""Fuzz tests, and inputs that they once exposed. RAYLOUPE_TEST_FUZZ=N multiplies the case count."""

import os

import pytest

from rayloupe import engine
from rayloupe.engine.readers.demo.markup import format_element
from support.gdml import (
    create_gdml,
    create_single_solid_gdml,
    format_boolean,
    format_box,
    format_physvol,
    format_volume,
)
from support.subprocesses import run_python

pytestmark = pytest.mark.slow

CASE_COUNTS = {"gdml": 1000, "expression": 5000, "message": 3000}
LOOP_VARIABLE = '<variable name="i" value="0"/>'


@pytest.mark.parametrize("parser", CASE_COUNTS)
def test_mutated_input_gives_a_result_or_an_input_error(parser):
    count = CASE_COUNTS[parser] * int(os.environ.get("RAYLOUPE_TEST_FUZZ", 1))
    result = run_python("-m", "support.fuzzing", parser, 0, count)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr[-2000:]


def format_loop(body, last=500_000):
    return format_element("loop", body, **{"for": "i", "from": 1, "to": last, "step": 1})


def format_nested(start_tag, depth=1500):
    return f"<{start_tag}>" * depth + f"</{start_tag.split()[0]}>" * depth


def create_gdml_with_child(child):
    return create_gdml(
        [format_box("s", 1)],
        [format_volume("C", "s"), format_volume("T", "s", child)],
        [format_physvol("T")],
    )


FAR_VERTICES = "".join(
    format_element("position", name=f"p{i}", **{axis: 1e50}) for i, axis in enumerate("xyz")
)
FACET = format_element("triangular", vertex1="p0", vertex2="p1", vertex3="p2")
REPLICATE_ALONG_X = format_element(
    "replicate_along_axis", format_element("direction", x=1), format_element("width", value=1)
)
EXTREME_CASES = {
    "auxiliaries": (create_gdml_with_child(format_nested("auxiliary")), "nested over 100 deep"),
    "loops": (
        create_single_solid_gdml(
            format_box("s", 1),
            format_nested('loop for="i" from="1" to="1" step="1"'),
            define=LOOP_VARIABLE,
        ),
        "nested over 100 deep",
    ),
    "parameters": (
        create_gdml_with_child(
            format_element(
                "paramvol",
                format_element("volumeref", ref="C"),
                format_nested("parameterised_position_size"),
            )
        ),
        "nested over 100 deep",
    ),
    "long sums": (
        create_single_solid_gdml(
            format_box("s", 1),
            format_loop(format_box("b", "i+" * 40_000 + "1")),
            define=LOOP_VARIABLE,
        ),
        "loops expand to over 200,000,000 characters",
    ),
    "long file name": (
        create_gdml_with_child(format_element("physvol", format_element("file", name="x" * 5000))),
        "name too long",
    ),
    "far vertex": (
        create_single_solid_gdml(
            format_element("tessellated", FACET, name="s"), define=FAR_VERTICES
        ),
        "vertex is over",
    ),
    "far operand": (
        create_single_solid_gdml(
            format_box("a", 1), format_boolean("subtraction", "s", "a", "a", (0, 1e50, 0))
        ),
        "operand is over",
    ),
    "huge rotation": (
        create_single_solid_gdml(format_box("s", 1), rotation=(1e308, 0, 0)),
        r"must be at most 1e\+100",
    ),
    "many slices": (
        create_gdml_with_child(
            format_element(
                "replicavol",
                format_element("volumeref", ref="C"),
                REPLICATE_ALONG_X,
                number=1_000_000,
            )
        ),
        "1,000,000 replicas",
    ),
    "no height": (
        create_single_solid_gdml(
            format_element("twistedbox", name="s", x=1, y=1, z=5e-324, PhiTwist=1)
        ),
        "positive",
    ),
}


@pytest.mark.parametrize("name", EXTREME_CASES)
def test_extreme_gdml_is_rejected(name, load_gdml):
    text, pattern = EXTREME_CASES[name]
    with pytest.raises(engine.InputError, match=pattern):
        load_gdml(text)
