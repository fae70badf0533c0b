"""Checks that OpenGL, a window and CUDA buffer sharing work on this machine."""

from .. import engine
from ..engine import MissingRequirementError, select_backend
from ..engine.diagnostics.checks import Check, run_check


def _check_headless_context() -> str:
    from .gl import describe_context
    from .gl.headless import open_headless_context

    with open_headless_context():
        return describe_context()


def _check_window() -> str:
    from .desktop.glfw_window import open_glfw_window
    from .gl import describe_context

    with open_glfw_window():
        return describe_context()


def _check_buffer_sharing(*, has_window: bool) -> str:
    try:
        select_backend("cuda")
    except MissingRequirementError as error:
        raise MissingRequirementError(
            "buffer sharing needs CUDA; the CPU back end does not use it"
        ) from error
    from .gl.headless import open_headless_context
    from .gl.pixels import SharedPixels

    if has_window:
        from .desktop.glfw_window import open_glfw_window
    with open_glfw_window() if has_window else open_headless_context():
        pixels = SharedPixels((64, 64))
        with pixels.map():
            pass
        pixels.delete()
    return "CUDA writes directly into OpenGL's pixel buffers"


def doctor() -> list[Check]:
    """Check which back ends, OpenGL contexts and optional features work on this machine.

    Returns:
        The checks of `rayloupe.engine.doctor`, followed by those of OpenGL.
    """
    checks = [*engine.doctor(), run_check("OpenGL, headless", _check_headless_context)]
    window_check = run_check("OpenGL, window", _check_window)
    sharing_check = run_check(
        "buffer sharing", lambda: _check_buffer_sharing(has_window=window_check.works)
    )
    return [*checks, window_check, sharing_check]
