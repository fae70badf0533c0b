"""Every kernel under AddressSanitizer and UBSan, with assertions and exact stack sizes."""

import subprocess
from functools import partial
from pathlib import Path

import pytest

from rayloupe.engine.backends import cpu
from support.kernel_specs import list_kernel_sources
from support.requirements import skip_or_fail
from support.subprocesses import TESTS_DIRECTORY, run_python

pytestmark = pytest.mark.slow


def find_compiler_library(name):
    """Return the absolute path of a library, or `name` if the compiler has none."""
    command = [*cpu.get_compiler_command(), f"-print-file-name={name}"]
    return subprocess.check_output(command, text=True).strip()


@pytest.fixture
def run_sanitizer():
    asan_path = find_compiler_library("libasan.so")
    is_clang = "__clang__" in cpu.get_compiler_macros(cpu.get_compiler_command())
    if is_clang or not asan_path.startswith("/"):
        skip_or_fail("this needs g++ and its libasan")
    return partial(
        run_python,
        TESTS_DIRECTORY.parent / "benchmarks/sanitize.py",
        LD_PRELOAD=f"{asan_path} {find_compiler_library('libstdc++.so')}",
        ASAN_OPTIONS="detect_leaks=0",
    )


def test_every_kernel_runs_without_sanitizer_errors(run_sanitizer):
    result = run_sanitizer()
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.split() == sorted(Path(source).stem for source in list_kernel_sources())


def test_undersized_stack_fails_an_assertion(run_sanitizer):
    result = run_sanitizer("--short", "MAX_DEPTH")
    assert result.returncode != 0
    assert "Assertion" in result.stderr
    assert "depth + 1 <" in result.stderr
