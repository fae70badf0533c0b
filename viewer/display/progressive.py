"""An image that is traced and overlaid with an event over several frames."""

import time
from collections.abc import Generator
from contextlib import closing

from ...engine import View
from ...engine.core.arrays import Array
from ...engine.events.event import Event
from ...engine.rendering.renderer import Renderer
from ..gl.memory import release_on_error
from ..gl.objects import RenderTarget, blit_to_window
from ..gl.pixels import create_pixel_buffers
from .compositor import Compositor
from .overlay import EventOverlay
from .overlay_pass import OverlayPass
from .refinement import TRACING_SECONDS, Refinement, RenderPass


class Display:
    def __init__(self, renderer: Renderer, size: tuple[int, int], refinement: Refinement) -> None:
        self.refinement = refinement
        with release_on_error():
            self.pixels = create_pixel_buffers(renderer.backend, size)
            self._target = RenderTarget(size)
            self.compositor = Compositor(size)
        self.overlay: EventOverlay | None = None  # of the latest event
        self._overlay_pass = OverlayPass(self.compositor, is_progressive=refinement.is_progressive)
        self._size: tuple[int, int] | None = size  # None after a failed resize
        self._trace_inputs: tuple[Renderer, View, bool] | None = None
        self._highlights: Array | None = None
        self._overlay_inputs: tuple[EventOverlay | None, View, float] | None = None

    @property
    def is_complete(self) -> bool:
        return self.refinement.is_complete and self._overlay_pass.is_complete

    @property
    def texture(self) -> int:
        """The OpenGL name of the image, whose bottom row is first."""
        return int(self._target.name)

    @property
    def drawn_fraction(self) -> float:
        return self._overlay_pass.drawn_fraction

    def set_overlay(self, overlay: EventOverlay | None) -> None:
        """Use `overlay`, which may be shared with another display to avoid a second upload."""
        if overlay is not self.overlay:
            if self.overlay:
                self.overlay.close()
            self.overlay = overlay and overlay.acquire()
            self._overlay_pass.abort()

    def has_event(self, event: Event) -> bool:
        return self.overlay is not None and self.overlay.event is event

    def advance(
        self, renderer: Renderer, view: View, event: Event | None, pixel_ratio: float
    ) -> bool:
        """Do one frame's work towards the image of `view`, and return whether the image changed."""
        if view.size != self._size:
            self._resize(renderer, view.size)
        if event and not self.has_event(event):
            with (
                release_on_error(),
                closing(EventOverlay(event, renderer.backend, self.overlay)) as new_overlay,
            ):
                self.set_overlay(new_overlay)
        overlay = self.overlay if event else None
        trace_inputs = renderer, view.without_event, bool(overlay)
        highlights = overlay.get_highlights(renderer.geometry, view) if overlay else None
        if trace_inputs != self._trace_inputs or highlights is not self._highlights:
            self._trace_inputs = trace_inputs
            self._highlights = highlights
            self.refinement.restart()
        is_overlay_stale = self._overlay_inputs != (overlay, view, pixel_ratio)
        self._overlay_inputs = overlay, view, pixel_ratio
        if self.is_complete and not is_overlay_stale:
            return False
        if not self.refinement.is_complete:
            render_pass = self._trace(renderer, view, with_depth=bool(overlay))
            if render_pass.is_last_band:
                is_overlay_stale |= not render_pass.sample  # the depth buffer has changed
            elif not is_overlay_stale and self._overlay_pass.is_complete:
                return False
        if is_overlay_stale:
            self._overlay_pass.restart(overlay, view)
        if overlay:
            self._overlay_pass.draw(overlay, view, pixel_ratio)
        self.compositor.draw(self._target.framebuffer)
        return True

    def render_offscreen(
        self, renderer: Renderer, view: View, event: Event | None
    ) -> Generator[float, None, Array]:
        """Render `view` in a separate display with this one's sample count.

        Yields the progress after each frame's work, and returns the (H, W, 4) image.
        """
        with closing(Display(renderer, view.size, Refinement(self.refinement.samples))) as display:
            # An overlay caches the highlights and the selected photon of only one view.
            if view.sensors == "off" and view.photon is None:
                display.set_overlay(self.overlay)
            display.advance(renderer, view, event, 1.0)
            while not display.is_complete:
                yield display.refinement.progress
                display.advance(renderer, view, event, 1.0)
            return display.compositor.read_pixels()

    def set_sample_count(self, sample_count: int) -> None:
        self.refinement.samples = sample_count
        self.refinement.restart()

    def abort(self) -> None:
        """Treat the image as complete until its inputs change."""
        self.refinement.sample = self.refinement.samples
        self._overlay_pass.abort()

    def pick_photon(self, pixel: tuple[float, float]) -> int | None:
        """Return the record row of the photon at `pixel`, in the image as it was last drawn."""
        if self._overlay_inputs is None or self._overlay_inputs[0] is not self.overlay:
            return None
        overlay, view, pixel_ratio = self._overlay_inputs
        return overlay.pick_photon(pixel, view, pixel_ratio, self.compositor) if overlay else None

    def blit(self, framebuffer: int, left: int, bottom: int) -> None:
        blit_to_window(self._target, framebuffer, left, bottom)

    def close(self) -> None:
        self.set_overlay(None)
        self.pixels.delete()
        self._target.delete()
        self.compositor.delete()

    def _resize(self, renderer: Renderer, size: tuple[int, int]) -> None:
        self._size = self._trace_inputs = None
        self.pixels.delete()
        with release_on_error():
            self.compositor.resize(size)
            target = RenderTarget(size)
            self.pixels = create_pixel_buffers(renderer.backend, size)
        self._target.delete()
        self._target = target
        self._size = size

    def _trace(self, renderer: Renderer, view: View, *, with_depth: bool) -> RenderPass:
        """Trace for up to half a frame's budget, and return the last pass."""
        deadline = time.perf_counter() + TRACING_SECONDS / 2
        with self.pixels.map(view) as buffers:
            while True:
                render_pass = self.refinement.get_next_pass(view.size)
                start_time = time.perf_counter()
                renderer.draw(
                    view.but(size=render_pass.size),
                    buffers,
                    sample=render_pass.sample,
                    rows=render_pass.rows,
                    highlights=self._highlights,
                )
                renderer.backend.synchronize()
                end_time = time.perf_counter()
                self.refinement.record_pass(render_pass, end_time - start_time)
                if render_pass.is_last_band or end_time > deadline:
                    break
        if not render_pass.is_last_band:
            return render_pass
        is_first_sample = not render_pass.sample
        self.compositor.upload_buffers(
            self.pixels, view, render_pass.size, with_depth=is_first_sample and with_depth
        )
        if is_first_sample:
            self.compositor.set_annotations(renderer.get_annotations(view))
        return render_pass
