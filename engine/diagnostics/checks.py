"""Installation checks, which compile and run a kernel on each back end."""

from collections.abc import Callable
from dataclasses import dataclass

from ..backends import select_backend
from ..backends.cpu import get_compiler_command
from ..core.errors import MissingRequirementError, RayloupeError
from ..inspection.ray_queries import trace
from .autotune import explain_auto_selection


@dataclass(frozen=True)
class Check:
    """The result of one installation check.

    Attributes:
        name: The component that was checked.
        works: Whether the check passed.
        detail: A description of the component, or the error and how to fix it.
    """

    name: str
    works: bool
    detail: str


def run_check(name: str, check: Callable[[], str]) -> Check:
    """Call `check`, which returns a description or raises RayloupeError."""
    try:
        return Check(name, True, check())
    except RayloupeError as error:
        return Check(name, False, str(error))


def _check_backend(name: str) -> str:
    backend = select_backend(name)
    volume = trace("demo:small", (0, 0, 0), (1, 0, 0), backend=backend).before[0]
    if volume != "target":
        raise MissingRequirementError(
            f"the kernels compile, but a test ray starts in '{volume}' instead of 'target'"
        )
    return backend.hardware


def _check_compiler() -> str:
    return f"{' '.join(get_compiler_command())}, for {_check_backend('cpu')}"


def doctor() -> list[Check]:
    """Compile and run a kernel on each back end. `rayloupe doctor` also checks OpenGL.

    Returns:
        The checks named "compiler", "CUDA", "OptiX" and "auto", each with `name`, `works` and
        `detail`.
    """
    return [
        run_check("compiler", _check_compiler),
        run_check("CUDA", lambda: _check_backend("cuda")),
        run_check("OptiX", lambda: _check_backend("optix")),
        run_check("auto", explain_auto_selection),
    ]
