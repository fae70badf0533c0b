"""Rasterises an event's tracks, gensteps and hits, occluded by the ray-traced depth."""

from typing import Any, Self

import numpy as np

from ...engine import Geometry, View
from ...engine.backends import Backend
from ...engine.core.arrays import Array
from ...engine.events.event import Event
from ...engine.events.tracks import tracks_of
from ...engine.rendering.camera import Camera
from ...engine.rendering.sensor_highlights import SensorHighlights
from ..gl import GL
from ..gl.objects import RGBA8_FORMAT, Program, RenderTarget, Texture, read_pixels
from .compositor import Compositor
from .glyphs import (
    NO_TIME_LIMIT,
    create_genstep_glyphs,
    create_hit_glyphs,
    create_palettes,
    create_selection_glyphs,
)
from .layers import FIRST_UNIT, GlyphBuffer, OverlayLayer, TrackBuffer

PICK_RADIUS = 8  # points from a click within which a photon is picked
_RIBBON_STAGES = {
    "geom": ("camera", "segment"),
    "frag": ("camera", "occlusion", "palette", "segment"),
}
_SPRITE_INCLUDES = ("camera", "occlusion", "sprite")
_DISC_STAGES = {"frag": ("camera", "marker")}
PROGRAMS: dict[str, dict[str, tuple[str, ...]]] = {
    "segment": {"vert": ("camera", "vertex"), **_RIBBON_STAGES},
    "track": {"vert": ("camera", "palette", "tracks", "track"), **_RIBBON_STAGES},
    "marker": {"vert": (*_SPRITE_INCLUDES, "marker"), **_DISC_STAGES},
    "photon": {"vert": (*_SPRITE_INCLUDES, "palette", "tracks", "photon"), **_DISC_STAGES},
}


def _get_camera_uniforms(view: View, pixel_ratio: float, time_origin: float) -> dict[str, Any]:
    camera = Camera.from_view(view)
    eye_high = camera.eye.astype(np.float32)
    time = NO_TIME_LIMIT if view.time is None else view.time - time_origin
    return {
        "eye_high": eye_high,
        "eye_low": camera.eye - eye_high,
        "view_rotation": np.array([camera.right, camera.up, camera.forward], np.float32),
        "pixel_size": camera.pixel,
        "is_orthographic": camera.orthographic,
        "image_size": view.size,
        "near": 0.0 if view.slice else camera.near,
        "min_depth": 0.0 if camera.orthographic else 1e-5 * camera.focus,
        "pixel_ratio": pixel_ratio,
        "time": np.clip(time, -NO_TIME_LIMIT, NO_TIME_LIMIT),
        "scissor_centre": (0, 0),
        "scissor_size": view.size,
        "is_picking": False,
    }


class EventOverlay:
    def __init__(self, event: Event, backend: Backend, previous: Self | None = None) -> None:
        """The compiled shader programs of `previous` move to this overlay."""
        self.event = event
        self.tracks = tracks_of(event, backend)
        self._track_buffer = TrackBuffer(self.tracks) if self.tracks.point_count else None
        time_origin = self.tracks.time_origin  # shaders get float32 times relative to it
        self._gensteps = list(map(GlyphBuffer, create_genstep_glyphs(event, time_origin)))
        self._hits = GlyphBuffer(create_hit_glyphs(event, time_origin))
        self._selection_buffers: list[GlyphBuffer] = []
        self._selected_photon: int | None = None
        self._sensor_highlights: tuple[Geometry, SensorHighlights] | None = None
        colours = create_palettes(self.tracks.flag_names)
        self._palettes = Texture((colours.shape[1], len(colours)), RGBA8_FORMAT)
        self._palettes.fill(self._palettes.size, colours)
        self._reference_count = 1
        self._programs: dict[str, Program] = {}
        if previous:
            self._programs = previous._programs
            previous._programs = {}

    def acquire(self) -> Self:
        """Increment the reference count. Each call must be matched by a call of `close`."""
        self._reference_count += 1
        return self

    def close(self) -> None:
        self._reference_count -= 1
        if not self._reference_count:
            for buffer in (*self._gensteps, self._hits, *self._selection_buffers):
                buffer.delete()
            self._palettes.delete()
            if self._track_buffer:
                self._track_buffer.delete()
            for program in self._programs.values():
                GL.glDeleteProgram(program.name)

    def get_sensor_highlights(self, geometry: Geometry) -> SensorHighlights:
        if self._sensor_highlights is None or self._sensor_highlights[0] is not geometry:
            self._sensor_highlights = (
                geometry,
                SensorHighlights(geometry, self.event, self.tracks.backend),
            )
        return self._sensor_highlights[1]

    def get_highlights(self, geometry: Geometry, view: View) -> Array | None:
        if view.sensors == "off":
            return None
        return self.get_sensor_highlights(geometry).get_highlights(view)

    def _get_selection_buffers(self, photon: int) -> list[GlyphBuffer]:
        if photon != self._selected_photon:
            for buffer in self._selection_buffers:
                buffer.delete()
            self._selection_buffers = [
                GlyphBuffer(glyphs)
                for glyphs in create_selection_glyphs(self.tracks.get_track(photon))
            ]
            self._selected_photon = photon
        return self._selection_buffers

    def get_layers(self, view: View) -> list[OverlayLayer]:
        """Return the layers, topmost first. They are valid until the next call."""
        selection = [] if view.photon is None else self._get_selection_buffers(view.photon)
        hits = [self._hits] if view.sensors == "off" and not view.history else []
        layers = [buffer.layer for buffer in selection + self._gensteps + hits]
        layers += self._track_buffer.get_layers(view) if self._track_buffer else []
        return [layer for layer in layers if layer.count > 0]

    def draw(
        self,
        layer: OverlayLayer,
        batch: range,
        view: View,
        pixel_ratio: float,
        extra_uniforms: dict[str, Any],
    ) -> None:
        """Draw under the framebuffer's contents, with occlusion.glsl's `extra_uniforms`."""
        if layer.program not in self._programs:
            self._programs[layer.program] = Program(**PROGRAMS[layer.program])
        time_origin = self.tracks.time_origin
        colours = {
            "palettes": self._palettes.bind(FIRST_UNIT - 1),
            "time_range": np.subtract(self.tracks.time_range, time_origin),
        }
        uniforms = (
            _get_camera_uniforms(view, pixel_ratio, time_origin)
            | colours
            | layer.prepare()
            | extra_uniforms
        )
        self._programs[layer.program].use(uniforms)
        GL.glEnable(GL.GL_PROGRAM_POINT_SIZE)
        if not uniforms["is_picking"]:
            GL.glEnable(GL.GL_BLEND)
        GL.glBlendFunc(GL.GL_ONE_MINUS_DST_ALPHA, GL.GL_ONE)
        layer.draw(batch)
        GL.glDisable(GL.GL_BLEND)

    def pick_photon(
        self, pixel: tuple[float, float], view: View, pixel_ratio: float, compositor: Compositor
    ) -> int | None:
        """Return the record row of the photon nearest `pixel` (from the centre, y upwards)."""
        target = RenderTarget(view.size)
        radius = PICK_RADIUS * pixel_ratio
        GL.glClear(GL.GL_COLOR_BUFFER_BIT)
        uniforms = {
            "is_picking": True,
            "scissor_centre": pixel,
            "scissor_size": (2 * radius, 2 * radius),
        }
        for layer in reversed(self._track_buffer.get_layers(view) if self._track_buffer else []):
            self.draw(
                layer,
                range(layer.count),
                view,
                pixel_ratio,
                compositor.bind_occlusion_uniforms() | uniforms,
            )
        photon_ids = read_pixels(view.size).view("<u4")[..., 0]
        target.delete()
        rows, columns = np.nonzero(photon_ids)
        x, y = view.size[0] / 2 + pixel[0], view.size[1] / 2 - pixel[1]
        distances = np.hypot(columns + 0.5 - x, rows + 0.5 - y)
        if distances.min(initial=np.inf) > radius:
            return None
        nearest = distances.argmin()
        return int(photon_ids[rows[nearest], columns[nearest]]) - 1
