"""Handles OpenGL allocation failures without leaking the objects allocated earlier."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ...engine.core.errors import DeviceMemoryError
from . import GL

# The deleters registered in each enclosing `release_on_error` block of this thread.
_deleter_stack = ContextVar[tuple[list[Callable[[], None]], ...]]("deleter_stack", default=())


@contextmanager
def track_allocation(delete: Callable[[], None]) -> Iterator[None]:
    """Wrap the call that allocates an object's storage. `delete` must be idempotent."""
    for deleters in _deleter_stack.get():
        deleters.append(delete)
    try:
        yield
    except GL.GLError as error:
        delete()
        if error.err == GL.GL_OUT_OF_MEMORY:
            raise DeviceMemoryError(
                "OpenGL has too little free memory for this allocation"
            ) from error
        raise


@contextmanager
def release_on_error() -> Iterator[None]:
    """Delete the textures and buffers that the block allocated, if it raises."""
    deleters: list[Callable[[], None]] = []
    token = _deleter_stack.set((*_deleter_stack.get(), deleters))
    try:
        yield
    except BaseException:
        for delete in deleters:
            delete()
        raise
    finally:
        _deleter_stack.reset(token)
