"""GPUs that the kernels cannot run on, simulated with a stub CuPy."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

PROGRAM = """
import sys
from unittest.mock import MagicMock

cupy = sys.modules["cupy"] = sys.modules["cupyx"] = MagicMock()
cupy.cuda.Device().compute_capability = sys.argv[1]
cupy.cuda.runtime.driverGetVersion.return_value = 99000

from cuda.bindings import nvrtc
from rayloupe import engine

# The list of NVRTC 12, which still compiles for Maxwell and Pascal.
architectures = [50, 52, 60, 61, 70, 75, 80, 90]
nvrtc.nvrtcGetSupportedArchs = lambda: (nvrtc.nvrtcResult.NVRTC_SUCCESS, architectures)
try:
    print(engine.select_backend("cuda").name)
except engine.MissingRequirementError as error:
    print(error)
    print(engine.select_backend("auto").name)
"""


def select_backends(architecture):
    pytest.importorskip("cuda.bindings")
    return subprocess.check_output([sys.executable, "-c", PROGRAM, architecture], text=True)


@pytest.mark.parametrize(
    ("architecture", "expected"), [("52", "need sm_70"), ("61", "need sm_70"), ("120", "NVRTC")]
)
def test_unsupported_gpu_is_rejected_and_auto_selects_cpu(architecture, expected):
    message, selected = select_backends(architecture).splitlines()
    assert f"sm_{architecture}" in message
    assert expected in message
    assert selected == "cpu"


def test_volta_is_accepted():
    assert select_backends("70") == "cuda\n"
