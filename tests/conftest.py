"""Fixtures that all test packages share, and the automatic `gpu` and `display` markers."""

import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from rayloupe import engine
from rayloupe.viewer.cli import main
from support.photon_stages import first_stage  # noqa: F401
from support.requirements import skip_or_fail

GPU_BACKENDS = ("cuda", "optix")
XVFB_COMMAND = "Xvfb -displayfd 1 -noreset -nolisten tcp -screen 0 2560x1600x24".split()


@pytest.hookimpl(tryfirst=True)  # before -m deselects by marker
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if parameters.get("backend") in GPU_BACKENDS:
            item.add_marker(pytest.mark.gpu)
        if {"x_server", "egl"} & set(item.fixturenames):
            item.add_marker(pytest.mark.display)


@pytest.fixture(scope="session", autouse=True)
def _isolate_user_directories(tmp_path_factory):
    """Redirect the user's directories. Parallel workers share one cache, to compile only once."""
    base_directory = tmp_path_factory.getbasetemp()
    for kind in ("DATA", "CONFIG", "STATE"):
        os.environ[f"XDG_{kind}_HOME"] = str(base_directory / kind.lower())
    is_worker = "PYTEST_XDIST_WORKER" in os.environ
    cache_directory = (base_directory.parent if is_worker else base_directory) / "cache"
    os.environ["RAYLOUPE_CACHE"] = os.environ.get("RAYLOUPE_TEST_CACHE") or str(cache_directory)


@pytest.fixture(params=["cpu", *GPU_BACKENDS])
def backend(request):
    try:
        return engine.select_backend(request.param)
    except engine.MissingRequirementError as error:
        if request.param == "cpu":
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def reference_data():
    """The directory of third-party geometries and their Geant4 results, which are not shipped."""
    directory = os.environ.get("RAYLOUPE_TEST_DATA")
    if not (directory and Path(directory).is_dir()):
        skip_or_fail("set RAYLOUPE_TEST_DATA to the directory of reference geometries")
    return Path(directory)


@pytest.fixture(scope="session")
def opticks_files(reference_data, tmp_path_factory):
    """A directory with the unpacked geometry and event that Opticks wrote."""
    directory = tmp_path_factory.mktemp("opticks")
    for archive_path in (reference_data / "opticks").glob("*.tar.gz"):
        with tarfile.open(archive_path) as archive:
            archive.extractall(directory, filter="data")
    return directory


@pytest.fixture
def write_file(tmp_path):
    def write_file(content, name="test.gdml"):
        """Write text or bytes to a temporary file, and return its path."""
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def load_gdml(write_file):
    return lambda text, **options: engine.load(write_file(text), cache=False, **options)


@pytest.fixture
def run_cli(capsys):
    def run_cli(*arguments):
        """Run a command, and return its exit status, standard output and standard error."""
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return exit_info.value.code, *capsys.readouterr()

    return run_cli


@pytest.fixture(scope="session")
def imageio_ffmpeg():
    """The module that the `video` extra installs."""
    try:
        import imageio_ffmpeg
    except ImportError:
        skip_or_fail("videos need imageio-ffmpeg")
    return imageio_ffmpeg


@pytest.fixture(scope="session")
def egl():
    try:
        from rayloupe.viewer.gl.headless import open_headless_context

        with open_headless_context():
            pass
    except engine.MissingRequirementError as error:
        skip_or_fail(str(error))


@pytest.fixture(scope="session")
def x_server():
    """The name of an X display: RAYLOUPE_TEST_DISPLAY, or that of a new Xvfb."""
    if not shutil.which("xdotool"):
        skip_or_fail("the window's tests need xdotool")
    if display_name := os.environ.get("RAYLOUPE_TEST_DISPLAY"):
        yield display_name
        return
    if not shutil.which("Xvfb"):
        skip_or_fail("the window's tests need Xvfb")
    with subprocess.Popen(
        XVFB_COMMAND, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        yield f":{int(server.stdout.readline())}"
        server.terminate()


@pytest.fixture
def display(x_server, monkeypatch):
    monkeypatch.setenv("DISPLAY", x_server)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
