"""OpenGL buffers for an event's glyphs and tracks."""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

import numpy as np

from ...engine import InputError, MissingRequirementError, View
from ...engine.backends import RawPointer
from ...engine.backends.structs import get_dtypes
from ...engine.events.tracks import Tracks
from ...engine.rendering.view import ColourBy
from ..gl import GL
from ..gl.buffers import Buffer, TextureBuffer
from .glyphs import VERTEX, Glyphs, get_marker_width

TRACK_WIDTH = 1.2  # points
PHOTON_WIDTH = 4.5  # points
FIRST_UNIT = 4  # lower texture units hold the depths and the palettes


@dataclass(frozen=True)
class OverlayLayer:
    """Primitives that one shader program draws, in batches."""

    program: str
    count: int
    prepare: Callable[[], dict[str, Any]]  # binds its data, and returns its uniforms
    draw: Callable[[range], None]


def _draw_points(batch: range) -> None:
    GL.glDrawArrays(GL.GL_POINTS, batch.start, len(batch))


def _draw_pairs(batch: range) -> None:
    GL.glDrawArrays(GL.GL_LINES, 2 * batch.start, 2 * len(batch))


def _draw_strip(batch: range) -> None:
    GL.glDrawArrays(GL.GL_LINE_STRIP, batch.start, len(batch) + 1)


class GlyphBuffer:
    def __init__(self, glyphs: Glyphs) -> None:
        self._vertex_array = GL.glGenVertexArrays(1)
        self._buffer = Buffer(glyphs.vertices.nbytes)
        self._buffer.fill(glyphs.vertices)
        GL.glBindVertexArray(self._vertex_array)
        attributes = ((GL.GL_FLOAT, 0), (GL.GL_UNSIGNED_BYTE, 16))  # the fields of VERTEX
        for location, (data_type, offset) in enumerate(attributes):
            GL.glEnableVertexAttribArray(location)
            GL.glVertexAttribPointer(
                location, 4, data_type, True, VERTEX.itemsize, ctypes.c_void_p(offset)
            )
        self._width = glyphs.width
        vertex_count, draw = (2, _draw_pairs) if glyphs.kind == "segment" else (1, _draw_points)
        self.layer = OverlayLayer(
            glyphs.kind, len(glyphs.vertices) // vertex_count, self._bind_inputs, draw
        )

    def _bind_inputs(self) -> dict[str, Any]:
        GL.glBindVertexArray(self._vertex_array)
        return {"width": self._width, "trail": 0.0, "colour_by": -1}

    def delete(self) -> None:
        GL.glDeleteVertexArrays(1, [self._vertex_array])
        self._buffer.delete()


class TrackBuffer:
    """An event's track points. On a GPU, the kernel packs them directly into OpenGL's buffer."""

    def __init__(self, tracks: Tracks) -> None:
        max_points = int(GL.glGetIntegerv(GL.GL_MAX_TEXTURE_BUFFER_SIZE)) // 2
        if tracks.point_count > max_points:
            raise InputError(
                f"this OpenGL driver supports at most {max_points:,} recorded points, "
                f"got {tracks.point_count:,}"
            )
        self._tracks = tracks
        backend = tracks.backend
        byte_count = tracks.point_count * get_dtypes("float")["TrackPoint"].itemsize
        self._points = TextureBuffer(byte_count, GL.GL_RGBA32UI)
        track_offsets = None
        self.transfer_mode = "host copy" if backend.on_gpu else "host memory"
        if backend.on_gpu:
            with suppress(MissingRequirementError):
                self._points.register_with_cuda()
                with self._points.map() as address:
                    track_offsets = tracks.pack_points(address)
                    self.transfer_mode = "shared buffers"
        if track_offsets is None:
            packed = backend.empty((byte_count,), np.uint8)
            track_offsets = tracks.pack_points(RawPointer(packed).address)
            self._points.fill(backend.to_host(packed))
        self._track_offsets = TextureBuffer(track_offsets.nbytes, GL.GL_R32UI)
        self._track_count = len(track_offsets) - 1
        self._track_offsets.fill(track_offsets)
        self._filter_mask = TextureBuffer(tracks.photon_count, GL.GL_R8UI)
        self._pattern = ""
        self._filtered_count = tracks.photon_count
        self._empty_vertex_array = GL.glGenVertexArrays(1)

    def _bind_inputs(self, view: View, *, as_points: bool) -> dict[str, Any]:
        if view.history and view.history != self._pattern:
            mask = self._tracks.kept(view.history)
            self._filter_mask.fill(mask)
            self._pattern = view.history
            self._filtered_count = int(mask.sum())
        visible_count = self._filtered_count if view.history else self._tracks.photon_count
        # Many tracks are drawn translucent, so that their density is visible.
        alpha = float(np.clip(20 / np.sqrt(max(visible_count, 1)), 0.1, 1))
        buffers = {
            "points": self._points,
            "track_offsets": self._track_offsets,
            "filter_mask": self._filter_mask,
        }
        GL.glBindVertexArray(self._empty_vertex_array)
        samplers = {name: buffers[name].bind(unit) for unit, name in enumerate(buffers, FIRST_UNIT)}
        return samplers | {
            "has_filter": bool(view.history),
            "colour_by": get_args(ColourBy).index(view.colour_by),
            "trail": view.trail if _is_animated(view) else 0.0,
            "width": get_marker_width(visible_count, PHOTON_WIDTH) if as_points else TRACK_WIDTH,
            "alpha": min(alpha * (2 if _is_animated(view) else 1), 1),
        }

    def get_layers(self, view: View) -> list[OverlayLayer]:
        prepare = partial(self._bind_inputs, view)
        points = OverlayLayer(
            "photon", self._track_count, partial(prepare, as_points=True), _draw_points
        )
        lines = OverlayLayer(
            "track", self._tracks.point_count - 1, partial(prepare, as_points=False), _draw_strip
        )
        if not _is_animated(view):
            return [lines]
        return [points, lines] if view.trail else [points]

    def delete(self) -> None:
        GL.glDeleteVertexArrays(1, [self._empty_vertex_array])
        for buffer in (self._points, self._track_offsets, self._filter_mask):
            buffer.delete()


def _is_animated(view: View) -> bool:
    return view.photons == "points" and view.time is not None
