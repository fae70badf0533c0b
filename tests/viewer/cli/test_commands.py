"""The command line's outputs, exit statuses and error messages."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from support.gdml import create_single_solid_gdml, format_box


@pytest.fixture
def cube(write_file):
    return write_file(create_single_solid_gdml(format_box("s", 200)))


def test_render_writes_matching_image_and_buffers(run_cli, cube, tmp_path, backend):
    flags = "--size 41x31 --eye -1000,0,0 --look 0,0,0 --up 0,0,1 --cut -1,0,0,50".split()
    outputs = "-o", tmp_path / "a.png", "--buffers", tmp_path / "a.npz"
    status, output, errors = run_cli("render", cube, *flags, *outputs, "--backend", backend.name)
    assert (status, output, errors) == (0, "", f"back end: {backend}\n")
    buffers = np.load(tmp_path / "a.npz")
    assert (buffers["rgba"] == np.asarray(Image.open(tmp_path / "a.png"))).all()
    assert (buffers["depth"][15, 20], buffers["volume"][15, 20]) == (950, 1)
    assert (buffers["depth"][0, 0], buffers["volume"][0, 0]) == (np.inf, -1)


def test_trace_writes_the_first_boundary(run_cli, cube, tmp_path, backend):
    np.savez(tmp_path / "rays.npz", origin=np.zeros((1, 3), np.float32), direction=[[0, 3, 0]])
    arguments = cube, tmp_path / "rays.npz", "-o", tmp_path / "out", "--backend", backend.name
    assert run_cli("trace", *arguments)[0] == 0
    result = {name: array.tolist() for name, array in np.load(tmp_path / "out").items()}
    assert result == {
        "distance": [100], "normal": [[0, 1, 0]], "before": ["Thing"], "after": ["World"],
        "before_id": [1], "after_id": [0],
    }  # fmt: skip


def test_info_describes_a_converted_geometry(run_cli, cube, tmp_path):
    assert run_cli("convert", cube, "-o", tmp_path / "saved")[0] == 0
    summary = json.loads(run_cli("info", tmp_path / "saved", "--json")[1])
    assert summary["logical_volumes"] == summary["placed_volumes"] == 2
    assert summary["solids"] == {"box": 2}
    assert "G4_Fe, G4_Galactic" in run_cli("info", cube)[1]


@pytest.mark.slow
def test_demos_have_the_documented_volume_counts(run_cli):
    counts = [
        json.loads(run_cli("info", demo, "--json")[1])["placed_volumes"]
        for demo in ("demo:small", "demo:sphere")
    ]
    assert counts == [8879, 305_877]


def test_doctor_lists_every_check(run_cli):
    status, output, _ = run_cli("doctor", "--json")
    checks = {check["name"]: check for check in json.loads(output)["checks"]}
    assert (status, checks["compiler"]["works"]) == (0, True)
    assert {"CUDA", "OptiX", "OpenGL, window", "buffer sharing"} <= set(checks)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--size 100", "WxH"), ("--size 0x10", "size must be"), ("--eye 1,2", "X,Y,Z"),
        ("--eye nan,0,0", "eye must be"), ("--eye 1,1,1 --look 1,1,1", "look must be"),
        ("--eye 0,0,9 --look 0,0,0 --up 0,0,1", "lies along"), ("--fov 180", "fov must be"),
        ("--ortho -1", "ortho must be"), ("--cut 0,0,0,1", "normal"), ("--shade red", "--shade"),
        ("--backend metal", "back end must be"), ("--backend cpu --threads 0", "threads must be"),
        ("--samples 0", "samples must be"), ("--tessellate Nothing", "to tessellate"),
        ("-o no/such/a.png", "no such directory"), ("-o a.docx", "needs a suffix"),
        ("--colour red", "--colour"),
    ],
)  # fmt: skip
def test_invalid_option_gives_one_error_and_no_output(
    run_cli, cube, tmp_path, monkeypatch, flags, cause
):
    monkeypatch.chdir(tmp_path)
    status, output, errors = run_cli("render", cube, "-o", "a.png", *flags.split())
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert cause in errors
    assert not (tmp_path / "a.png").exists()


@pytest.mark.parametrize(
    "content",
    [{"origin": np.zeros((1, 3))}, {"origin": np.array([None]), "direction": [1]}, b"junk"],
)
def test_invalid_ray_file_is_named_in_the_error(run_cli, cube, write_file, tmp_path, content):
    rays = write_file(content if isinstance(content, bytes) else b"", "rays.npz")
    if isinstance(content, dict):
        np.savez(rays, **content)
    status, _, errors = run_cli("trace", cube, rays, "-o", tmp_path / "out.npz")
    assert (status, "rays.npz" in errors) == (2, True)


@pytest.mark.slow
def test_without_a_display_view_fails_cleanly_and_render_succeeds(cube, tmp_path):
    environment = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}

    def run_command(*arguments):
        program = [sys.executable, "-m", "rayloupe.viewer", *arguments, cube, "--size", "32x32"]
        return subprocess.run(
            program, env=environment, cwd=tmp_path, capture_output=True, text=True
        )

    view_result = run_command("view")
    assert (view_result.returncode, "Traceback" in view_result.stderr) == (2, False)
    assert run_command("render", "-o", "a.png").returncode == 0


@pytest.mark.parametrize(
    ("line", "suggestion"),
    [
        ("simulat demo:small --torch t.json -o e", "Did you mean 'simulate'?"),
        ("Overlap demo:small", "Did you mean 'overlaps'?"),
        ("help", "Did you mean '--help'?"),
        ("zzz", "lists the commands"),
        ("simulate demo:small --photons 1e6 -o e", "--count 1e6"),
    ],
)
def test_mistyped_command_line_gets_a_suggestion(run_cli, tmp_path, monkeypatch, line, suggestion):
    monkeypatch.chdir(tmp_path)
    status, _, errors = run_cli(*line.split())
    assert (status, suggestion in errors, errors.count("\n")) == (2, True, 1)


def test_directory_with_a_name_close_to_a_command_is_a_geometry(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "maps").mkdir()
    assert "not a saved geometry" in run_cli("maps")[2]
