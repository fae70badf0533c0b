"""Every command pays for the libraries that are imported at start-up."""

import pytest

from support.subprocesses import run_python

SLOW_LIBRARIES = {
    *"aiohttp cupy distributed h5py imgui_bundle jinja2 matplotlib OpenGL".split(),
    *"pandas pyarrow scipy trimesh uproot".split(),
}


@pytest.mark.slow
def test_command_line_imports_no_slow_library():
    result = run_python("-c", "import sys, rayloupe.viewer.cli; print(*sys.modules)")
    loaded_modules = set(result.stdout.split())
    assert "numpy" in loaded_modules
    assert not SLOW_LIBRARIES & loaded_modules
