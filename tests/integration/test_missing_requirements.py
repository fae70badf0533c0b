"""With a requirement missing, a command either succeeds or prints one error and exits with 2."""

import json
import os
import shutil
import subprocess

import pytest

from support.events import save_event
from support.gdml import create_single_solid_gdml, format_box
from support.optics import create_point_torch
from support.requirements import skip_or_fail
from support.subprocesses import TESTS_DIRECTORY, assert_single_error, run_python, run_rayloupe

pytestmark = pytest.mark.slow

SMALL_IMAGE_FLAGS = ("--size", "40x30", "--no-overlaps")
CPU_FLAGS = (*SMALL_IMAGE_FLAGS, "--backend", "cpu")
OLD_DRIVER_CUPY_STUB = """
class CUDARuntimeError(RuntimeError):
    status = 35

class FailingStub:
    def __getattr__(self, name):
        return self

    def __call__(self, *arguments, **options):
        raise CUDARuntimeError(
            "cudaErrorInsufficientDriver: CUDA driver version is insufficient for CUDA runtime"
        )

cuda = FailingStub()
"""
SHORT_LIVED_WINDOW_PROGRAM = """
import itertools, sys
from rayloupe.viewer.cli import main
from rayloupe.viewer.desktop.window import Window

def should_exit(window, steps=itertools.count()):
    assert not window.app.notifications.error_text, window.app.notifications.error_text
    return next(steps) > 3

Window.should_exit = property(should_exit)
main(sys.argv[1:])
"""


@pytest.fixture
def cube_path(write_file):
    return write_file(create_single_solid_gdml(format_box("s", 7)))


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"CXX": None, "PATH": "/nowhere"}, "Install g++ or clang++"),
        ({"CXX": "false"}, "the C++ compiler 'false' failed: status 1"),
        ({"CXX": "true"}, "'true' is not a C++ compiler"),
        ({"CXX": "'g++"}, "CXX is not a command"),
    ],
)
def test_unusable_compiler_is_reported(variables, message, cube_path, tmp_path):
    result = run_rayloupe("render", cube_path, *CPU_FLAGS, "-o", tmp_path / "a.png", **variables)
    assert_single_error(result, message)
    assert list(tmp_path.iterdir()) == [cube_path]


def test_missing_display_fails_window_but_not_render(cube_path, tmp_path):
    headless = {"DISPLAY": None, "WAYLAND_DISPLAY": None, "XDG_RUNTIME_DIR": tmp_path}
    result = run_rayloupe(cube_path, *CPU_FLAGS, **headless)
    assert_single_error(result, "there is no display. Add --web")
    wayland = headless | {"WAYLAND_DISPLAY": "wayland-9"}
    assert_single_error(run_rayloupe(cube_path, *CPU_FLAGS, **wayland), "XWayland")
    result = run_rayloupe("render", cube_path, *CPU_FLAGS, "-o", tmp_path / "a.png", **headless)
    assert result.returncode == 0


@pytest.mark.parametrize(
    ("flags", "variables"),
    [(["-extension", "GLX"], {}), ([], {"MESA_GL_VERSION_OVERRIDE": "2.1"})],
    ids=["no GLX", "old OpenGL"],
)
def test_display_without_opengl_3_is_reported(flags, variables, cube_path):
    if not shutil.which("Xvfb"):
        skip_or_fail("this needs Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            display_variables = {
                "DISPLAY": f":{int(server.stdout.readline())}",
                "WAYLAND_DISPLAY": None,
            }
            mesa = {"__GLX_VENDOR_LIBRARY_NAME": "mesa"}
            result = run_rayloupe(
                cube_path, *CPU_FLAGS, "--frames", 1, **display_variables, **mesa, **variables
            )
        finally:
            server.terminate()
    assert_single_error(result, "no window with OpenGL 3.3")


def test_missing_egl_is_reported(cube_path, tmp_path):
    event = save_event(tmp_path / "event", hits=[(0, 0, 0, 0)])
    image_path = tmp_path / "a.png"
    drivers = {"__EGL_VENDOR_LIBRARY_FILENAMES": "/nowhere"}
    result = run_rayloupe(
        "render", cube_path, *CPU_FLAGS, "--event", event, "-o", image_path, **drivers
    )
    assert_single_error(result, "EGL")
    assert not image_path.exists()


def test_old_cuda_driver_is_reported_and_auto_selects_cpu(cube_path, write_file, tmp_path):
    pytest.importorskip("cuda.bindings")
    old_driver = {"PYTHONPATH": write_file(OLD_DRIVER_CUPY_STUB, "old/cupy.py").parent}
    for backend in ("cuda", "optix"):
        result = run_rayloupe(
            "render", cube_path, "--backend", backend, "-o", tmp_path / "a.png", **old_driver
        )
        assert_single_error(result, "the extra for your driver")
    for backend in ("auto", "cpu"):
        flags = "--backend", backend, "-o", tmp_path / f"{backend}.png"
        assert (
            run_rayloupe("render", cube_path, *SMALL_IMAGE_FLAGS, *flags, **old_driver).returncode
            == 0
        )
    assert (tmp_path / "auto.png").read_bytes() == (tmp_path / "cpu.png").read_bytes()


def test_ascii_locale_escapes_other_characters():
    bookmarks_path = TESTS_DIRECTORY / "data/formats/bookmarks_v1.json"
    arguments = "bookmark", "list", "demo:small", "--bookmarks", bookmarks_path
    assert "5 \\xb5m deep" in run_rayloupe(*arguments, PYTHONIOENCODING="ascii").stdout
    listing = json.loads(run_rayloupe(*arguments, "--json", PYTHONIOENCODING="ascii").stdout)
    assert listing["bookmarks"][0]["note"] == "5 µm deep"


@pytest.fixture
def read_only_home(tmp_path):
    """Options for `run_python` that give the process a read-only home, even if it runs as root."""
    home = tmp_path / "home"
    home.mkdir()
    (home / "cube.gdml").write_text(create_single_solid_gdml(format_box("s", 7)))
    home.chmod(0o555)
    xdg_variables = {f"XDG_{kind}_HOME": None for kind in ("CACHE", "CONFIG", "DATA", "STATE")}
    options = {"HOME": home, "cwd": home, **xdg_variables}
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            skip_or_fail("as root, this needs setpriv")
        capabilities = "--bounding-set=-dac_override", "--inh-caps=-dac_override"
        options["command_prefix"] = ["setpriv", *capabilities]
    assert "PermissionError" in run_python("-c", "open('file', 'w')", **options).stderr
    yield options
    home.chmod(0o755)


def test_read_only_home_uses_temporary_cache(read_only_home, tmp_path):
    temp_directory = tmp_path / "tmp"
    temp_directory.mkdir()
    variables = {"RAYLOUPE_CACHE": None, "TMPDIR": temp_directory}
    result = run_rayloupe("info", "cube.gdml", "--json", **read_only_home, **variables)
    assert (json.loads(result.stdout)["placed_volumes"], result.stderr) == (2, "")
    assert not list(temp_directory.iterdir())


def test_output_in_read_only_home_is_reported(read_only_home):
    for arguments, expected_error in (
        (("render", "cube.gdml", *CPU_FLAGS, "-o", "a.png"), "home/a.png: Permission denied"),
        (("convert", "cube.gdml", "-o", "saved"), "home/saved: Permission denied"),
        (("bookmark", "add", "cube.gdml", "mark", *CPU_FLAGS), "home/.local: Permission denied"),
    ):
        assert_single_error(run_rayloupe(*arguments, **read_only_home), expected_error)


def test_window_works_in_read_only_home(read_only_home, display, backend, tmp_path):
    flags = "--backend", backend.name, "--screenshot", tmp_path / "a.png"
    result = run_python(
        "-c", SHORT_LIVED_WINDOW_PROGRAM, "cube.gdml", *SMALL_IMAGE_FLAGS, *flags, **read_only_home
    )
    assert (result.returncode, "Traceback" in result.stderr) == (0, False), result.stderr
    assert (tmp_path / "a.png").exists()


def test_simulation_works_in_read_only_home(read_only_home, backend, tmp_path):
    torch = tmp_path / "torch.json"
    torch.write_text(json.dumps(create_point_torch(100)))
    flags = "--torch", torch, "--histories", "--backend", backend.name, "-o", tmp_path / "event"
    result = run_rayloupe("simulate", "demo:small", *flags, **read_only_home)
    assert result.returncode == 0, result.stderr
