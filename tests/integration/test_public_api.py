"""Guarantees that docs/python.md gives for every public function and result."""

import copy
import inspect
import pickle
import signal
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pytest

from rayloupe import bookmarks, engine, viewer
from rayloupe.engine.inspection import edits
from rayloupe.engine.inspection.pixel_pick import Pick

PYPROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
SCRIPT = PYPROJECT["project"]["scripts"]["rayloupe"]
DEMO = "demo:small"
TORCH = {"shape": "point", "position": (0, 0, 0), "wavelength": 420, "count": 200}
SLICE = engine.View(slice=True, eye=(2150, 0, 1), look=(2150, 0, 0), ortho=500, size=(20, 20))
GRID = engine.Grid(np.arange(8.0).reshape(2, 2, 2), (-3000,) * 3, (3000,) * 3)
FUNCTIONS = {
    f"{module.__name__.removeprefix('rayloupe.')}.{name}": function
    for module in (engine, bookmarks, viewer)
    for name in module.__all__
    if inspect.isfunction(function := getattr(module, name))
}
# Calls whose results are compared, pickled and printed.
CALLS = {
    "info": lambda geometry, **options: engine.info(geometry),
    "search": lambda geometry, **options: engine.search(geometry, "pmt"),
    "describe": lambda geometry, **options: engine.describe(geometry, 5),
    "missing": lambda geometry, **options: edits.missing(geometry, engine.View(hide="absent")),
    "trace": lambda geometry, **options: engine.trace(
        geometry, (0, 0, 0), np.ones((300, 3)), **options
    ),
    "probe": lambda geometry, **options: engine.probe(geometry, (0, 0, 0), (3000, 0, 0), **options),
    "pick": lambda geometry, **options: engine.pick(geometry, SLICE, 10, 10, **options),
    "gap": lambda geometry, **options: engine.gap(
        geometry, engine.pick(geometry, SLICE, 10, 10), **options
    ),
    "read_grid": lambda geometry, **options: engine.read_grid(
        geometry, SLICE.but(grid=GRID), 5, 5, **options
    ),
    "render": lambda geometry, **options: engine.render(
        geometry, SLICE, grid=GRID, samples=1, **options
    ),
    "simulate": lambda geometry, **options: engine.simulate(
        geometry, torch=TORCH, record=20, **options
    ),
    "light_map": lambda geometry, **options: engine.light_map(
        geometry, voxels=2, photons=20, **options
    ),
}


def get_parameters(function):
    return inspect.signature(function).parameters


@pytest.mark.parametrize("name", FUNCTIONS)
def test_signature_accepts_path_and_threads(name):
    parameters = get_parameters(FUNCTIONS[name])
    for parameter in parameters.values():
        types = get_args(parameter.annotation) or [parameter.annotation]
        if engine.Geometry in types:
            assert str in types
    if "backend" in parameters:
        assert "threads" in parameters


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_pickles_by_reference(name):
    assert pickle.loads(pickle.dumps(FUNCTIONS[name])) is FUNCTIONS[name]


@pytest.mark.parametrize("name", CALLS)
def test_result_from_path_has_short_repr_and_pickles(name):
    result = CALLS[name](DEMO, backend="cpu", threads=1)
    assert result is not None
    assert isinstance(result, dict) or len(repr(result)) < 1000
    for duplicate in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        assert repr(duplicate) == repr(result)


@pytest.mark.parametrize("name", ["trace", "probe", "pick", "gap", "read_grid", "render"])
def test_threads_reaches_the_backend(name):
    with pytest.raises(engine.InputError, match="threads must be from 1"):
        CALLS[name](DEMO, backend="cpu", threads=0)


@pytest.mark.slow
def test_used_geometry_and_view_work_in_another_process():
    geometry = engine.load(DEMO)
    rays, image, _ = (CALLS[name](geometry) for name in ("trace", "render", "simulate"))
    program = """
import pickle, sys
from rayloupe import engine
geometry, view, rays = pickle.load(sys.stdin.buffer)
pickle.dump((engine.render(geometry, view, samples=1).rgba, rays.after), sys.stdout.buffer)
"""
    payload = pickle.dumps((copy.deepcopy(geometry), image.view, rays))
    output = subprocess.check_output([sys.executable, "-c", program], input=payload)
    rgba, after = pickle.loads(output)
    assert np.array_equal(rgba, image.rgba)
    assert np.array_equal(after, rays.after)


VALID_ARGUMENTS = {
    "geometry": DEMO,
    "source": DEMO,
    "a": "a",
    "b": "b",
    "which": 0,
    "text": "a",
    "picked": Pick(0, np.zeros(3), np.ones(3), False),
    "particle": "e-",
    "energy": 1.0,
    "view": SLICE,
    "x": 1,
    "y": 1,
    "track": engine.Track((0, 0, 0), (1, 0, 0)),
    "start": (0, 0, 0),
    "end": (1, 0, 0),
    "origin": (0, 0, 0),
    "direction": (1, 0, 0),
    "rgba": np.zeros((1, 1, 4), np.uint8),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_wrong_type_names_parameter_and_value(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parameters = {
        key: parameter
        for key, parameter in get_parameters(FUNCTIONS[name]).items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    required = {
        key: VALID_ARGUMENTS.get(key, "a")
        for key, parameter in parameters.items()
        if parameter.default is parameter.empty
    }
    for key in (key for key, parameter in parameters.items() if parameter.annotation is not Any):
        with pytest.raises(engine.InputError, match=f"{key} must be .*, not 1j") as caught:
            FUNCTIONS[name](**required | {key: 1j})
        assert isinstance(caught.value, TypeError)
    with pytest.raises(engine.InputError):
        FUNCTIONS[name](*[1j] * 10)


@pytest.mark.parametrize(
    "call",
    [
        lambda value: engine.trace(DEMO, value, (1, 0, 0)),
        lambda value: engine.probe(DEMO, value, (1, 0, 0)),
        lambda value: engine.simulate(DEMO, photons=value),
        lambda value: engine.simulate(DEMO, gensteps=value),
        lambda value: engine.simulate(DEMO, torch=TORCH | {"count": value}),
        lambda value: engine.simulate(DEMO, torch=TORCH, score="absorbed", score_box=value),
        lambda value: engine.simulate(DEMO, torch=TORCH, scheduler=value),
        lambda value: engine.light_map(DEMO, box=value),
        lambda value: engine.load_grid(GRID.values, box=value),
        lambda value: engine.load(DEMO).placed(value),
        lambda value: engine.render(DEMO, fov=value),
        lambda value: engine.View(hide=value),
        lambda value: engine.View(styles=value),
        lambda value: engine.View(grid_box=value),
        lambda value: engine.Style("a", opacity=value),
        lambda value: engine.Track((0, 0, 0), (1, 0, 0), beta=value),
        lambda value: bookmarks.BookmarkFile(value),
    ],
)
@pytest.mark.parametrize("value", [object(), [[1], [2, 3]]], ids=["object", "ragged"])
def test_wrong_type_in_loosely_typed_argument_raises_input_error(call, value):
    with pytest.raises(engine.InputError):
        call(value)


def test_misspelt_keyword_suggests_the_parameter():
    with pytest.raises(engine.InputError, match="'colour_by'"):
        engine.render(DEMO, color_by="time")


def test_numpy_scalars_arrays_and_whole_floats_are_accepted():
    assert len(engine.search(DEMO, np.str_("pmt"), limit=2.0).nodes) == 2
    view = engine.View(size=np.array([4, 3]), fov=np.float32(30), edges=np.True_, hide={"a"})
    assert view == engine.View(size=(4, 3), fov=30, edges=True, hide="a")


@pytest.mark.slow
@pytest.mark.parametrize("module", ["click", "numpy", "rayloupe.engine.navigation.ray_trace"])
@pytest.mark.parametrize(
    "launch",
    [
        "import runpy; runpy.run_module('rayloupe.viewer', run_name='__main__')",
        "from {} import {} as main; main()".format(*SCRIPT.split(":")),
    ],
    ids=["python -m", "script"],
)
def test_interrupt_during_import_prints_nothing(launch, module):
    program = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt(event, arguments):
    if event == "import" and arguments[0] == {module!r}:
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(interrupt)
{launch}
"""
    result = subprocess.run([sys.executable, "-c", program, "--help"], capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (128 + signal.SIGINT, b"", b"")
