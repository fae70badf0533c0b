"""OpenGL programs, textures and framebuffers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ...engine import InputError
from ...engine.core.arrays import Array
from . import GL
from .memory import track_allocation

SHADER_DIRECTORY = Path(__file__).parents[1] / "shaders"
SHADER_TYPES = {
    "vert": GL.GL_VERTEX_SHADER,
    "geom": GL.GL_GEOMETRY_SHADER,
    "frag": GL.GL_FRAGMENT_SHADER,
}
UNIFORM_SETTERS: dict[int, Callable[[int, Any], None]] = {
    GL.GL_FLOAT: GL.glUniform1f,
    GL.GL_BOOL: GL.glUniform1i,
    GL.GL_INT: GL.glUniform1i,
    GL.GL_UNSIGNED_INT_SAMPLER_BUFFER: GL.glUniform1i,
    GL.GL_SAMPLER_2D: GL.glUniform1i,
    GL.GL_FLOAT_VEC2: lambda location, value: GL.glUniform2f(location, *value),
    GL.GL_FLOAT_VEC3: lambda location, value: GL.glUniform3f(location, *value),
    GL.GL_INT_VEC2: lambda location, value: GL.glUniform2i(location, *value),
    GL.GL_FLOAT_MAT3: lambda location, rows: GL.glUniformMatrix3fv(location, 1, True, rows),
}
# (internal format, pixel format, pixel type)
RGBA8_FORMAT = (GL.GL_RGBA8, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE)
R32F_FORMAT = (GL.GL_R32F, GL.GL_RED, GL.GL_FLOAT)


def _compile_shader(stage: str, file_stems: tuple[str, ...]) -> int:
    *include_stems, main_stem = file_stems
    paths = [SHADER_DIRECTORY / f"{stem}.glsl" for stem in (*include_stems, f"{main_stem}.{stage}")]
    shader = GL.glCreateShader(SHADER_TYPES[stage])
    GL.glShaderSource(shader, ["#version 330 core\n", *(path.read_text() for path in paths)])
    GL.glCompileShader(shader)
    if not GL.glGetShaderiv(shader, GL.GL_COMPILE_STATUS):
        raise RuntimeError(f"{paths[-1].name}: {GL.glGetShaderInfoLog(shader)}")
    return int(shader)


class Program:
    def __init__(self, **stages: tuple[str, ...]) -> None:
        """Map each of `vert`, `geom` and `frag` to file stems: the includes, then the main file."""
        self.name = GL.glCreateProgram()
        for stage, file_stems in stages.items():
            shader = _compile_shader(stage, file_stems)
            GL.glAttachShader(self.name, shader)
            GL.glDeleteShader(shader)
        GL.glLinkProgram(self.name)
        if not GL.glGetProgramiv(self.name, GL.GL_LINK_STATUS):
            raise RuntimeError(f"{stages}: {GL.glGetProgramInfoLog(self.name)}")
        self._uniforms = {}
        for index in range(GL.glGetProgramiv(self.name, GL.GL_ACTIVE_UNIFORMS)):
            name, _, uniform_type = GL.glGetActiveUniform(self.name, index)
            location = GL.glGetUniformLocation(self.name, name)
            self._uniforms[name.decode()] = location, UNIFORM_SETTERS[uniform_type]

    def use(self, uniforms: dict[str, Any]) -> None:
        """Make the program current, and set each of its active uniforms from `uniforms`."""
        GL.glUseProgram(self.name)
        for name, (location, set_uniform) in self._uniforms.items():
            set_uniform(location, uniforms[name])


class Texture:
    def __init__(self, size: tuple[int, int], formats: tuple[int, int, int]) -> None:
        max_side = GL.glGetIntegerv(GL.GL_MAX_TEXTURE_SIZE)
        if max(size) > max_side:
            raise InputError(
                f"this OpenGL driver supports images of at most {max_side} pixels per side, "
                f"got {size[0]}x{size[1]}"
            )
        self.size = size
        internal_format, *self._pixel_format = formats
        self.name = GL.glGenTextures(1)
        self.bind(0)
        with track_allocation(self.delete):
            GL.glTexImage2D(
                GL.GL_TEXTURE_2D, 0, internal_format, *size, 0, *self._pixel_format, None
            )
        for parameter in (GL.GL_TEXTURE_MIN_FILTER, GL.GL_TEXTURE_MAG_FILTER):
            GL.glTexParameteri(GL.GL_TEXTURE_2D, parameter, GL.GL_LINEAR)

    def bind(self, unit: int) -> int:
        """Bind the texture to texture unit `unit`, and return `unit` for a sampler uniform."""
        GL.glActiveTexture(GL.GL_TEXTURE0 + unit)
        GL.glBindTexture(GL.GL_TEXTURE_2D, self.name)
        return unit

    def fill(self, size: tuple[int, int], pixels: Any) -> None:
        """Set the first `size` texels from an array, or an offset into the bound pixel buffer."""
        self.bind(0)
        GL.glTexSubImage2D(GL.GL_TEXTURE_2D, 0, 0, 0, *size, *self._pixel_format, pixels)

    def delete(self) -> None:
        GL.glDeleteTextures([self.name])
        self.name = 0  # OpenGL reuses names, so a second call must not delete the old one


class RenderTarget(Texture):
    """A colour texture with a framebuffer."""

    framebuffer = 0

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__(size, RGBA8_FORMAT)
        self.framebuffer = GL.glGenFramebuffers(1)
        bind_framebuffer(self.framebuffer, size)
        GL.glFramebufferTexture2D(
            GL.GL_FRAMEBUFFER, GL.GL_COLOR_ATTACHMENT0, GL.GL_TEXTURE_2D, self.name, 0
        )

    def delete(self) -> None:
        GL.glDeleteFramebuffers(1, [self.framebuffer])
        self.framebuffer = 0
        super().delete()


def bind_framebuffer(framebuffer: int, size: tuple[int, int]) -> None:
    GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, framebuffer)
    GL.glViewport(0, 0, *size)


def blit_to_window(source: RenderTarget, framebuffer: int, left: int, bottom: int) -> None:
    width, height = source.size
    GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, framebuffer)
    GL.glClear(GL.GL_COLOR_BUFFER_BIT)
    GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, source.framebuffer)
    destination = left, bottom, left + width, bottom + height
    GL.glBlitFramebuffer(0, 0, width, height, *destination, GL.GL_COLOR_BUFFER_BIT, GL.GL_NEAREST)
    GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, framebuffer)


def read_pixels(size: tuple[int, int]) -> Array:
    """Return the bound framebuffer as (H, W, 4) uint8, with row 0 at the top."""
    pixels = np.empty((size[1], size[0], 4), np.uint8)
    GL.glReadPixels(0, 0, *size, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, pixels)
    return pixels[::-1].copy()
