"""Composites the ray-traced image, the event overlay and the annotations."""

from typing import Any

from ...engine import Picture, View
from ...engine.core.arrays import Array
from ...engine.rendering.annotations.canvas import AnnotationImage
from ...engine.rendering.film import TRANSPARENCY_FORMATS
from ..gl import GL
from ..gl.objects import (
    R32F_FORMAT,
    RGBA8_FORMAT,
    Program,
    RenderTarget,
    Texture,
    bind_framebuffer,
    read_pixels,
)
from ..gl.pixels import PixelBuffers

RGBA32F_FORMAT = (GL.GL_RGBA32F, GL.GL_RGBA, GL.GL_FLOAT)


class Compositor:
    """Holds separate textures for the image and the overlay, which are refined independently."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._program = Program(vert=("screen",), frag=("composite",))
        self._empty_vertex_array = GL.glGenVertexArrays(1)
        self._annotations: list[tuple[AnnotationImage, RenderTarget]] = []
        self._allocate(size)

    def _allocate(self, size: tuple[int, int]) -> None:
        self.size = size
        self.traced_size = size  # the part of `colour` and `depth` in use
        self.colour = Texture(size, RGBA8_FORMAT)
        self.depth = Texture(size, R32F_FORMAT)
        self._overlay = RenderTarget(size)
        self._transparency_textures: dict[str, Texture] = {}
        self._has_overlay = self._has_transparency = False

    def _delete_textures(self) -> None:
        for texture in (
            self.colour,
            self.depth,
            self._overlay,
            *self._transparency_textures.values(),
        ):
            texture.delete()
        self.set_annotations(())

    def resize(self, size: tuple[int, int]) -> None:
        self._delete_textures()
        self._allocate(size)

    def delete(self) -> None:
        self._delete_textures()
        GL.glDeleteVertexArrays(1, [self._empty_vertex_array])
        GL.glDeleteProgram(self._program.name)

    def _select_depth_textures(self, *, with_transparency: bool) -> dict[str, Texture]:
        """Return the textures that occlude the overlay."""
        self._has_transparency = with_transparency
        if with_transparency and not self._transparency_textures:
            self._transparency_textures = {
                name: Texture(self.size, RGBA32F_FORMAT) for name in TRANSPARENCY_FORMATS
            }
        return self._transparency_textures if with_transparency else {"depth": self.depth}

    def upload_buffers(
        self,
        pixels: PixelBuffers,
        view: View,
        traced_size: tuple[int, int],
        *,
        with_depth: bool = True,
    ) -> None:
        """Upload the kernel's colours and, if `with_depth`, the depths that occlude an overlay."""
        self.traced_size = traced_size
        depths = (
            self._select_depth_textures(with_transparency=view.is_translucent) if with_depth else {}
        )
        for name, texture in ({"colour": self.colour} | depths).items():
            pixels.upload(name, texture, traced_size)

    def upload_image(self, image: Picture) -> None:
        """Upload a Picture of this size that was rendered with `annotate=False`."""
        self.traced_size = self.size
        self.colour.fill(self.size, image.rgba)
        textures = self._select_depth_textures(with_transparency=bool(image.transparency_layers))
        for name, texture in textures.items():
            texture.fill(self.size, image.transparency_layers.get(name, image.depth))
        self.set_annotations(image.annotation_images)

    def set_annotations(self, annotations: tuple[AnnotationImage, ...]) -> None:
        for _, target in self._annotations:
            target.delete()
        self._annotations = []
        for annotation in annotations:
            height, width, _ = annotation.rgba.shape
            target = RenderTarget((width, height))
            self._annotations.append((annotation, target))
            target.fill(target.size, annotation.rgba)

    def clear_overlay(self) -> None:
        self._has_overlay = False

    def bind_occlusion_uniforms(self) -> dict[str, Any]:
        """Bind the textures of occlusion.glsl, and return its uniforms."""
        depths = {
            name: self._transparency_textures.get(name, self.depth).bind(unit)
            for unit, name in enumerate(("depth", *TRANSPARENCY_FORMATS))
        }
        return depths | {
            "traced_size": self.traced_size,
            "has_transparency": self._has_transparency,
        }

    def begin_overlay(self) -> dict[str, Any]:
        """Direct drawing to the overlay texture, and return `bind_occlusion_uniforms()`."""
        bind_framebuffer(self._overlay.framebuffer, self.size)
        if not self._has_overlay:
            GL.glClear(GL.GL_COLOR_BUFFER_BIT)
        self._has_overlay = True
        return self.bind_occlusion_uniforms()

    def draw(self, framebuffer: int) -> None:
        bind_framebuffer(framebuffer, self.size)
        textures = {"colour": self.colour.bind(0), "overlay": self._overlay.bind(1)}
        self._program.use(
            textures
            | {
                "has_overlay": self._has_overlay,
                "traced_size": self.traced_size,
                "image_size": self.size,
            }
        )
        GL.glBindVertexArray(self._empty_vertex_array)
        GL.glDrawArrays(GL.GL_TRIANGLES, 0, 3)
        for annotation, target in self._annotations:
            width, height = target.size
            top = self.size[1] - annotation.top
            GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, target.framebuffer)
            destination = annotation.left, top, annotation.left + width, top - height
            GL.glBlitFramebuffer(
                0, 0, width, height, *destination, GL.GL_COLOR_BUFFER_BIT, GL.GL_NEAREST
            )
        GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, framebuffer)

    def read_pixels(self) -> Array:
        """Return the composited (H, W, 4) uint8 image, with row 0 at the top."""
        target = RenderTarget(self.size)
        self.draw(target.framebuffer)
        pixels = read_pixels(self.size)
        target.delete()
        return pixels
