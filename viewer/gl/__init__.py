"""OpenGL 3.3 core objects, contexts and CUDA interop."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...engine import MissingRequirementError

INSTALL_HINT = (
    "Install your GPU's driver, or Mesa (on Debian or Ubuntu: libegl1 libgl1 libgl1-mesa-dri)"
)

try:
    from OpenGL import GL, dispatch, platform
except (ImportError, AttributeError) as error:
    raise MissingRequirementError(f"no OpenGL library was found. {INSTALL_HINT}") from error

__all__ = ["GL", "INSTALL_HINT", "describe_context", "register_context"]


def describe_context() -> str:
    """Return the renderer and version strings of the current context."""
    return f"{GL.glGetString(GL.GL_RENDERER).decode()}, {GL.glGetString(GL.GL_VERSION).decode()}"


@contextmanager
def register_context() -> Iterator[None]:
    """Register the current context with PyOpenGL.

    Otherwise PyOpenGL detects a second context's errors late, and attributes them to other calls.
    """
    handle = platform.PLATFORM.GetCurrentContext()
    dispatch.make_current(handle)
    try:
        yield
    finally:
        dispatch.forget_context(handle)
        dispatch.make_current(None)
