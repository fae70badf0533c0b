"""Queries for the volume or grid value under the cursor."""

from ...engine.inspection.grid_sample import GridSample, read_grid
from ...engine.inspection.pixel_pick import Pick, pick
from ...engine.rendering.grids import get_grid_channel
from .document import GeometryDocument
from .names import get_name_and_material
from .navigation import Pixel
from .tasks import TaskRunner, TaskSlot
from .view_controller import ViewController


class Picker:
    def __init__(
        self, document: GeometryDocument, viewport: ViewController, tasks: TaskRunner
    ) -> None:
        self._document = document
        self._viewport = viewport
        self._warm_up_slot = TaskSlot(tasks, "Preparing to pick")
        self._warmed_up_revision: int | None = None
        self._label_cache: tuple[object, str] = None, ""
        self._sample_cache: tuple[object, GridSample | None] = None, None

    def pick_volume(self, pixel: Pixel) -> Pick | None:
        return pick(self._document.renderer, self._viewport.view, *self._to_image_position(pixel))

    def read_grid_value(self, pixel: Pixel) -> GridSample | None:
        renderer = self._document.renderer
        view = self._viewport.view
        if not view.draws_grid or renderer.get_compile_task(view):
            return None
        key = self._document.revision, view, get_grid_channel(view), pixel
        if self._sample_cache[0] != key:
            self._sample_cache = key, read_grid(renderer, view, *self._to_image_position(pixel))
        return self._sample_cache[1]

    def get_label(self, pixel: Pixel) -> str:
        """Return the name and material of the volume at `pixel`, or "" during the warm-up."""
        self._warm_up()
        if self._warm_up_slot.is_active:
            return ""
        key = self._document.revision, self._viewport.view, pixel
        if self._label_cache[0] != key:
            hit = self.pick_volume(pixel)
            lines = get_name_and_material(self._document.geometry, hit.id) if hit else ()
            self._label_cache = key, "\n".join(lines)
        return self._label_cache[1]

    def _to_image_position(self, pixel: Pixel) -> tuple[float, float]:
        """Return (x, y) from the top left corner of the image."""
        width, height = self._viewport.view.size
        return width / 2 + pixel[0], height / 2 - pixel[1]

    def _warm_up(self) -> None:
        """Run the first pick of a geometry in a task, because it may compile a kernel."""
        if self._warmed_up_revision != self._document.revision:
            self._warmed_up_revision = self._document.revision
            renderer = self._document.create_renderer()
            view = self._viewport.view
            self._warm_up_slot.start(lambda _: pick(renderer, view, 0, 0))
