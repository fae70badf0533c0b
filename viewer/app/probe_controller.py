"""Probes the volumes along a line, and holds the segments that the Probe panel lists."""

import numpy as np

from ...engine.core.arrays import Array, Vector, to_vector
from ...engine.inspection.ray_queries import probe
from ...engine.navigation.ray_probe import ProbeSegment
from ...engine.rendering.camera import Camera, normalize_vector
from .document import GeometryDocument
from .tasks import TaskRunner, TaskSlot
from .view_controller import ViewController


class ProbeController:
    """Probes a line between world points in mm, and probes it again after each reload."""

    def __init__(
        self, document: GeometryDocument, viewport: ViewController, tasks: TaskRunner
    ) -> None:
        self._document = document
        self._viewport = viewport
        self._probe_slot = TaskSlot(tasks, "Probing")
        self.endpoints: tuple[Vector, Vector] | None = None
        self.segments: list[ProbeSegment] = []
        self.selected_segment: ProbeSegment | None = None

    def probe_between(self, start: Vector, end: Vector) -> None:
        geometry = self._document.geometry
        backend = self._document.backend

        def show_segments(segments: list[ProbeSegment]) -> None:
            self.endpoints = start, end
            self.segments = segments
            self.selected_segment = None

        self._probe_slot.start(
            lambda _: probe(geometry, start, end, backend=backend), show_segments
        )

    def probe_line_of_sight(self, point: Array) -> None:
        """Probe from the camera through `point`, to beyond the world volume."""
        camera = Camera.from_view(self._viewport.view)
        geometry = self._document.geometry
        offset = point - camera.eye
        direction = camera.forward if camera.orthographic else normalize_vector(offset)
        start = point - direction * (offset @ direction)
        world_bounds = np.array(geometry.get_world_bounds(geometry.placed(0)))
        length = ((world_bounds - start) * direction).max(axis=0).sum()
        self.probe_between(to_vector(start), to_vector(start + length * direction))

    def select_segment(self, segment: ProbeSegment) -> None:
        """Select the volume of `segment`, or nothing if it lies outside the world."""
        self.selected_segment = segment
        path = self._document.geometry.placed(segment.id).path if segment.id >= 0 else None
        self._viewport.update_view(selected=path)

    def clear(self) -> None:
        self.endpoints = self.selected_segment = None
        self.segments = []

    def on_geometry_changed(self, is_reload: bool) -> None:
        endpoints = self.endpoints
        self.clear()
        if is_reload and endpoints:
            self.probe_between(*endpoints)
