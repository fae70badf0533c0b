"""The render kernel's output buffers, and their upload to OpenGL textures."""

import ctypes
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from ...engine import MissingRequirementError, View
from ...engine.backends import Backend, RawPointer
from ...engine.core.arrays import DeviceArray
from ...engine.rendering.film import PIXEL_FORMATS, TRANSPARENCY_FORMATS
from . import GL
from .buffers import Buffer
from .objects import Texture

BUFFER_FORMATS = PIXEL_FORMATS | TRANSPARENCY_FORMATS


def _get_buffer_names(view: View | None) -> list[str]:
    """Return the buffers that `view` needs. Transparency buffers are allocated on first use."""
    return [*PIXEL_FORMATS, *(TRANSPARENCY_FORMATS if view and view.is_translucent else ())]


class CopiedPixels:
    """Buffers in the back end's memory. A GPU's are uploaded through the host."""

    def __init__(self, backend: Backend, size: tuple[int, int]) -> None:
        self._backend = backend
        self._size = size
        self._buffers = {name: self._allocate_buffer(name) for name in PIXEL_FORMATS}
        self.transfer_mode = "host copy" if backend.on_gpu else "host memory"

    def _allocate_buffer(self, name: str) -> DeviceArray:
        width, height = self._size
        dtype, pixel_shape = BUFFER_FORMATS[name]
        return self._backend.empty((height, width, *pixel_shape), dtype)

    @contextmanager
    def map(self, view: View | None = None) -> Iterator[dict[str, DeviceArray]]:
        """Yield each buffer that `view` needs, by name."""
        names = _get_buffer_names(view)
        for name in names:
            if name not in self._buffers:
                self._buffers[name] = self._allocate_buffer(name)
        yield {name: self._buffers[name] for name in names}

    def upload(self, name: str, texture: Texture, size: tuple[int, int]) -> None:
        buffer = self._buffers[name]
        used_pixels = buffer.reshape(-1, *buffer.shape[2:])[: size[0] * size[1]]
        texture.fill(size, self._backend.to_host(used_pixels))

    def delete(self) -> None:
        self._buffers.clear()


class SharedPixels:
    """Pixel buffer objects that CUDA maps and writes, so no pixel leaves the GPU."""

    transfer_mode = "shared buffers"

    def __init__(self, size: tuple[int, int]) -> None:
        self._size = size
        self._buffers: dict[str, Buffer] = {}
        try:
            for name in PIXEL_FORMATS:
                self._allocate_buffer(name)
        except MissingRequirementError:
            self.delete()
            raise

    def _allocate_buffer(self, name: str) -> None:
        dtype, shape = BUFFER_FORMATS[name]
        self._buffers[name] = Buffer(math.prod((*self._size, *shape, np.dtype(dtype).itemsize)))
        self._buffers[name].register_with_cuda()

    @contextmanager
    def map(self, view: View | None = None) -> Iterator[dict[str, RawPointer]]:
        """Yield a CUDA pointer to each buffer that `view` needs, valid only inside the block."""
        names = _get_buffer_names(view)
        for name in names:
            if name not in self._buffers:
                self._allocate_buffer(name)
        with ExitStack() as stack:
            yield {
                name: RawPointer(stack.enter_context(self._buffers[name].map())) for name in names
            }

    def upload(self, name: str, texture: Texture, size: tuple[int, int]) -> None:
        GL.glBindBuffer(GL.GL_PIXEL_UNPACK_BUFFER, self._buffers[name].name)
        texture.fill(size, ctypes.c_void_p(0))
        GL.glBindBuffer(GL.GL_PIXEL_UNPACK_BUFFER, 0)

    def delete(self) -> None:
        for buffer in self._buffers.values():
            buffer.delete()


PixelBuffers = SharedPixels | CopiedPixels


def create_pixel_buffers(backend: Backend, size: tuple[int, int]) -> PixelBuffers:
    """Return buffers shared with CUDA if the OpenGL context supports that, else copied ones."""
    if backend.on_gpu:
        with suppress(MissingRequirementError):
            return SharedPixels(size)
    return CopiedPixels(backend, size)
