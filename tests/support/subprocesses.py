"""Running Python and rayloupe in subprocesses with a modified environment."""

import os
import subprocess
import sys
from pathlib import Path

TESTS_DIRECTORY = Path(__file__).parents[1]
TIMEOUT_SECONDS = 1800


def create_environment(**variables):
    """Return os.environ updated with `variables`, in which None unsets a variable.

    PYTHONPATH is extended so that `support` can be imported.
    """
    paths = [variables.pop("PYTHONPATH", None), TESTS_DIRECTORY, os.environ.get("PYTHONPATH")]
    variables["PYTHONPATH"] = os.pathsep.join(str(path) for path in paths if path)
    environment = os.environ | variables
    return {name: str(value) for name, value in environment.items() if value is not None}


def run_python(*arguments, command_prefix=(), cwd=None, **variables):
    return subprocess.run(
        [*command_prefix, sys.executable, *map(str, arguments)],
        env=create_environment(**variables),
        cwd=cwd,
        capture_output=True,
        errors="replace",
        timeout=TIMEOUT_SECONDS,
        check=False,
    )


def run_rayloupe(*arguments, **options):
    return run_python("-m", "rayloupe.viewer", *arguments, **options)


def assert_single_error(result, fragment):
    """Assert that a command exited with status 2 and one error line that contains `fragment`."""
    assert result.returncode == 2, result.stderr
    (line,) = result.stderr.splitlines()
    assert line.startswith("rayloupe: error: ") and fragment in line, line
