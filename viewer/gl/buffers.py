"""OpenGL buffer objects, which CUDA can write and shaders can read as buffer textures."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...engine import MissingRequirementError
from ...engine.core.arrays import Array
from . import GL
from .memory import track_allocation


def _check_driver_result(result: tuple[Any, ...]) -> list[Any]:
    """Return the outputs of a CUDA driver call, or raise if its status is an error."""
    status, *values = result
    if status:
        raise MissingRequirementError(
            f"CUDA cannot share buffers with this OpenGL context ({status.name}), for example "
            "because another GPU or Mesa provides it. Data are copied through the host instead"
        )
    return values


class Buffer:
    def __init__(self, byte_count: int) -> None:
        self.name = int(GL.glGenBuffers(1))
        self._resource: Any = None
        GL.glBindBuffer(GL.GL_ARRAY_BUFFER, self.name)
        with track_allocation(self.delete):
            GL.glBufferData(GL.GL_ARRAY_BUFFER, byte_count, None, GL.GL_DYNAMIC_COPY)

    def fill(self, array: Array) -> None:
        if array.size:
            GL.glBindBuffer(GL.GL_ARRAY_BUFFER, self.name)
            GL.glBufferSubData(GL.GL_ARRAY_BUFFER, 0, array.nbytes, array.view(np.uint8))

    def register_with_cuda(self) -> None:
        from cuda.bindings import driver

        self._driver = driver
        (self._resource,) = _check_driver_result(driver.cuGraphicsGLRegisterBuffer(self.name, 0))

    @contextmanager
    def map(self) -> Iterator[int]:
        """Yield the buffer's CUDA device address. `register_with_cuda` must be called first."""
        import cupy

        driver = self._driver
        resource = self._resource
        stream = cupy.cuda.get_current_stream().ptr
        _check_driver_result(driver.cuGraphicsMapResources(1, resource, stream))
        try:
            yield int(_check_driver_result(driver.cuGraphicsResourceGetMappedPointer(resource))[0])
        finally:
            _check_driver_result(driver.cuGraphicsUnmapResources(1, resource, stream))

    def delete(self) -> None:
        if self._resource is not None:
            self._driver.cuGraphicsUnregisterResource(self._resource)
        GL.glDeleteBuffers(1, [self.name])
        self.name = 0
        self._resource = None


class TextureBuffer(Buffer):
    """A buffer that a shader reads with `texelFetch`."""

    def __init__(self, byte_count: int, internal_format: int) -> None:
        self._texture = GL.glGenTextures(1)
        self._internal_format = internal_format
        super().__init__(max(byte_count, 16))

    def bind(self, unit: int) -> int:
        """Bind the buffer to texture unit `unit`, and return `unit` for a sampler uniform."""
        GL.glActiveTexture(GL.GL_TEXTURE0 + unit)
        GL.glBindTexture(GL.GL_TEXTURE_BUFFER, self._texture)
        GL.glTexBuffer(GL.GL_TEXTURE_BUFFER, self._internal_format, self.name)
        return unit

    def delete(self) -> None:
        GL.glDeleteTextures([self._texture])
        self._texture = 0
        super().delete()
