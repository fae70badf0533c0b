"""Seeded mutations of valid input. Each case must give a result or raise InputError.

python -m support.fuzzing gdml|expression|message FIRST END

This runs in a separate process with a memory limit, and is killed if one case exceeds its timeout.
Each failure is printed with its case number.
"""

import copy
import faulthandler
import math
import random
import resource
import signal
import sys
import traceback
import warnings
from contextlib import chdir, suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil
from lxml import etree

from rayloupe import engine
from rayloupe.engine.live import protocol
from rayloupe.engine.live.simulator import BatchSimulator
from rayloupe.engine.readers.demo.markup import format_element
from rayloupe.engine.readers.gdml.expressions import (
    FUNCTIONS,
    OPERATORS,
    Evaluator,
    ExpressionError,
)
from rayloupe.engine.storage.files import create_temp_directory
from support import random_repeats as repeats
from support.gdml import (
    create_gdml,
    create_single_solid_gdml,
    format_box,
    format_physvol,
    format_volume,
)
from support.live_events import create_cerenkov_gensteps, create_photons, create_point_gensteps
from support.optics import OpticalGeometryBuilder, create_point_torch, pack_genstep
from support.random_gdml import COMPOSITES, PRIMITIVES, RandomSolidGenerator, generate_random_solids

CASE_TIMEOUT_SECONDS = 30
MAX_ADDITIONAL_BYTES = 1 << 30
NUMBERS = """0 -0 1 -1 2 3 0.5 -0.5 1e-7 1e-12 1e-14 1e-40 1e-300 5e-324 1000 1e9 1e12 -1e12 1e30
    1e99 1e308 -1e308 2147483647 -2147483648 pi pi/2 -pi/2 twopi 90 180 360""".split()
UNUSUAL_TEXTS = ["", " ", "nan", "inf", "1/0", "i", "m[9,9]", "[", "0x", "é€𝄞", "%s{}", "x" * 5000]
UNUSUAL_TEXTS += ".. / top.gdml part.gdml kRho kPhi kZAxis RELATIVE km deg".split()
MARKUP = [b"<", b">", b"&", b"&e;", b'"', b"\0", b"\xff", b"<!--", b"]]>", b"&#0;", b"%00", b"://["]
TOKENS = [*NUMBERS, *OPERATORS, *(f"{name}(" for name in FUNCTIONS), *"()()[],. e_٣²\n", "m", "i"]
BINARY_OPERATORS = [symbol for symbol in OPERATORS if "unary" not in symbol]
EDGE_CASE_WORDS = [
    0,
    1,
    2,
    15,
    16,
    0x7F800000,
    0xFF800000,
    0x7FC00000,
    0x7F7FFFFF,
    1 << 31,
    0xFFFFFFFF,
]


def _create_tank_gdml():
    builder = OpticalGeometryBuilder()
    scintillator_properties = {"SCINTILLATIONYIELD": [100], "SCINTILLATIONTIMECONSTANT1": [5]}
    scintillator_properties["SCINTILLATIONCOMPONENT1"] = [(500, 1), (400, 1)]
    water = builder.add_material(
        "Liquid",
        RINDEX=[(600, 1.33), (300, 1.36)],
        ABSLENGTH=1000,
        RAYLEIGH=300,
        **scintillator_properties,
    )
    shifter_properties = {
        "WLSABSLENGTH": 20,
        "WLSCOMPONENT": [(550, 1), (450, 1)],
        "WLSTIMECONSTANT": [1],
    }
    ground_surface = builder.add_surface(
        "dielectric_dielectric", "ground", value=0.3, REFLECTIVITY=0.9
    )
    bar = builder.add_block(
        "Bar",
        builder.add_material("Dye", RINDEX=1.6, **shifter_properties),
        90,
        skin=ground_surface,
    )
    return builder.create_detector_gdml(water, 300, format_physvol(bar, (0, 0, 80)))


def _create_feature_gdml():
    """Return GDML with defines, loops, assemblies, auxiliaries, an include and an entity."""
    defines = """<variable name="i" value="0"/><quantity name="q" value="2" unit="cm"/>
        <matrix name="m" coldim="2" values="1 2 3 4"/><expression name="x">q*m[2,1]</expression>
        <position name="p" x="x" unit="mm"/><rotation name="r" z="30" unit="deg"/>"""
    loop_range = {"for": "i", "from": 1, "to": 2, "step": 1}
    pose_references = format_element("positionref", ref="p"), format_element("rotationref", ref="r")
    volumes = [
        format_volume(
            "Cell",
            "b_0",
            format_element(
                "auxiliary", format_element("auxiliary"), auxtype="color", auxvalue="1 0 0"
            ),
        ),
        format_element(
            "assembly",
            format_element("physvol", format_element("volumeref", ref="Cell"), *pose_references),
            name="Pair",
        ),
    ]
    placements = [
        format_element(
            "loop", format_physvol("Pair"), format_physvol("Cell", copynumber="i"), **loop_range
        ),
        format_element("physvol", format_element("file", name="part.gdml")),
    ]
    solids = [format_element("loop", format_box("b[i]", "m[i,1]"), **loop_range), "&e;"]
    entity = '<!DOCTYPE gdml [<!ENTITY e SYSTEM "solids.xml">]><gdml>'
    return create_gdml(solids, volumes, placements, define=defines).replace("<gdml>", entity)


def _generate_valid_gdml(rng):
    seed = rng.randrange(1 << 30)
    generator = RandomSolidGenerator(seed)
    weights = {
        lambda: generate_random_solids(seed, [rng.choice(PRIMITIVES)]): 8,
        lambda: generate_random_solids(seed, [rng.choice(COMPOSITES)]): 2,
        lambda: generator.create_gdml(
            [repeats.add_division(generator, *rng.choice(repeats.DIVISIONS))]
        ): 4,
        lambda: generator.create_gdml(
            [repeats.add_replicated_box(generator), repeats.add_replicated_tube(generator)]
        ): 1,
        lambda: generator.create_gdml(
            [repeats.add_parameterised_volume(generator, rng.choice(repeats.PARAMETERISED))]
        ): 2,
        _create_feature_gdml: 3,
        _create_tank_gdml: 3,
    }
    (generate_gdml,) = rng.choices(list(weights), weights.values())
    return generate_gdml().encode()


def _mutate_tree(rng, root):
    elements = list(root.iterdescendants(etree.Element))
    attributes = [(element, key) for element in elements for key in element.attrib]
    numeric_attributes = [
        (element, key) for element, key in attributes if element.get(key)[-1:].isdigit()
    ]
    numeric_attributes = [
        attribute for attribute in numeric_attributes if attribute[1] not in ("name", "ref")
    ]
    element, other = rng.choices(elements, k=2)
    match rng.randrange(14):
        case 0:
            element.getparent().remove(element)
        case 1:
            other.append(copy.deepcopy(element))
        case 2:
            element.tag = rng.choice([other.tag, *PRIMITIVES])
        case 3:
            element.attrib.pop(rng.choice(element.keys() or ["name"]), None)
        case 4:
            (element, key), (other, other_key) = rng.choices(attributes, k=2)
            element.set(key, other.get(other_key))
        case 5:
            element, key = rng.choice(attributes)
            element.set(key, rng.choice(UNUSUAL_TEXTS))
        case 6:
            for _ in range(rng.choice([1, 3, 1200])):
                element = etree.SubElement(element, element.tag, element.attrib)
        case 7:
            element[:] = element[: rng.randrange(3)]
        case 8:
            value = rng.choice(NUMBERS)
            element.attrib.update(
                {key: value for owner, key in numeric_attributes if owner is element}
            )
        case _ if numeric_attributes:
            element, key = rng.choice(numeric_attributes)
            values = element.get(key).split()
            values[rng.randrange(len(values))] = rng.choice(NUMBERS)
            element.set(key, " ".join(values))


def _mutate_bytes(rng, data):
    start = rng.randrange(min(len(data), rng.choice([120, len(data)])))
    end = start + rng.choice([0, 1, 8, len(data)])
    return data[:start] + rng.choice([b"", rng.randbytes(1), *MARKUP]) + data[end:]


def fuzz_gdml(rng):
    Path("part.gdml").write_text(
        create_single_solid_gdml(format_box("s", 5), format_box("unused", 1)).replace(
            "World", "Part"
        )
    )
    Path("solids.xml").write_text(format_box("from_entity", 3))
    text = _generate_valid_gdml(rng)
    if rng.random() < 0.1:
        text = _mutate_bytes(rng, text)
    else:
        root = etree.fromstring(text, etree.XMLParser(resolve_entities=False))
        for _ in range(rng.choice([1, 1, 2, 4])):
            _mutate_tree(rng, root)
        text = etree.tostring(root.getroottree())
    Path("top.gdml").write_bytes(text)
    geometry = engine.load("top.gdml", cache=False)
    options = {"backend": "cpu", "threads": 1}
    engine.info(geometry)
    origins = np.random.default_rng(0).normal(0, 100, (20, 3))
    engine.trace(geometry, origins, -origins, **options)
    engine.render(geometry, size=(8, 8), samples=1, overlaps=False, **options)
    if geometry.model.description.surfaces:
        engine.simulate(geometry, torch=create_point_torch(30), **options)


def fuzz_expression(rng):
    evaluator = Evaluator()
    evaluator.values |= {"i": 1.0, "m_0": 2.0, "m_0_0": 3.0}
    words = [rng.choice(NUMBERS)]
    for _ in range(rng.randrange(12)):
        index = rng.randrange(len(words) + 1)
        value = rng.choice(NUMBERS)
        name, function = rng.choice(list(FUNCTIONS.items()))
        match rng.randrange(8):
            case 0:
                words.insert(index, rng.choice(TOKENS) * rng.choice([1, 1, 1, 3000]))
            case 1:
                words = ["m[", *words, "]"]
            case 2 | 3:
                words = [f"{name}(", *words, f",{value}" * (function.operand_count - 1), ")"]
            case _:
                words += [rng.choice(BINARY_OPERATORS), value]
    with suppress(ExpressionError):  # the reader converts it to an InputError
        assert math.isfinite(evaluator.evaluate("".join(words)))
        evaluator.evaluate_integer("".join(words))


@cache
def _get_simulator():
    Path("tank.gdml").write_text(_create_tank_gdml())
    geometry = engine.load("tank.gdml", cache=False)
    return BatchSimulator(
        geometry, report=lambda _: None, max_photons=5000, backend="cpu", threads=1
    )


def _mutate_words(rng, message):
    words = np.frombuffer(message[: len(message) // 4 * 4], np.uint32).copy()
    for _ in range(rng.choice([1, 1, 2, 5])):
        number = np.float32(rng.choice([-1, 1]) * 10 ** rng.uniform(-44, 38)).view(np.uint32)
        words[rng.randrange(len(words))] = rng.choice([*EDGE_CASE_WORDS, *[number] * 6])
    return _mutate_bytes(rng, words.tobytes()) if rng.random() < 0.15 else words.tobytes()


def fuzz_message(rng):
    """Mutate a request, simulate it as a server would, and then mutate the reply."""
    scintillation = pack_genstep(
        16, 9, (0, 0, -20, 0), (0, 0, 10, 10), (1, 0, 0, 299), (5, 0, 0, 0), (0,) * 4
    )
    rows = rng.choice(
        [create_point_gensteps(9), create_cerenkov_gensteps(9), scintillation, create_photons(2)]
    )
    kind = protocol.MessageKind.PHOTONS if rows.shape[1] == 4 else protocol.MessageKind.GENSTEPS
    payload = _mutate_words(rng, protocol.pack_request(protocol.Request(kind, rows, 1, 2)))
    request = protocol.unpack_request(memoryview(payload))
    (result,) = _get_simulator().simulate_requests([request])
    if isinstance(result, str):
        assert "memory" not in result
        reply = protocol.pack_rejection(result, request)
    else:
        assert sum(result.summary["fates"].values()) >= request.photon_count
        reply = protocol.pack_hits(result, request)
    protocol.unpack_reply(memoryview(_mutate_words(rng, reply)))


def run_cases(run_case, cases):
    """Yield each failure. The timeout counts this process's CPU time, and not a compiler's."""
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)
    max_bytes = psutil.Process().memory_info().vms + MAX_ADDITIONAL_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (max_bytes, max_bytes))
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", RuntimeWarning)
    accepted_count = 0
    for case in cases:
        print(case, end="\r", file=sys.stderr)
        signal.setitimer(signal.ITIMER_PROF, CASE_TIMEOUT_SECONDS)
        try:
            run_case(random.Random(case))
            accepted_count += 1
        except engine.InputError:
            pass
        except Exception:
            yield f"case {case}: {traceback.format_exc(-3)}"
    if len(cases) > 100 and accepted_count < len(cases) / 10:
        yield f"only {accepted_count} cases were accepted, so little of the code was reached"


FUZZERS = {"gdml": fuzz_gdml, "expression": fuzz_expression, "message": fuzz_message}

if __name__ == "__main__":
    parser, first, end = sys.argv[1:]
    with create_temp_directory() as directory, chdir(directory):
        for failure in run_cases(FUZZERS[parser], range(int(first), int(end))):
            print(failure, flush=True)
