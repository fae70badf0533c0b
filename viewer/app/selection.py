"""Changes of view that apply to one placed volume."""

from ...engine import PlacedVolume
from ...engine.inspection import edits
from . import navigation, sections
from .document import GeometryDocument
from .view_controller import ViewController

UNRESOLVED_CAMERA = {"eye": None, "look": None, "near": 0.0, "ortho": None, "cuts": None}


class VolumeActions:
    def __init__(self, document: GeometryDocument, viewport: ViewController) -> None:
        self._document = document
        self._viewport = viewport

    def go_to_volume(self, placed: PlacedVolume) -> None:
        """Frame `placed`, and cut away whatever occludes it."""
        view = self._viewport.view
        if view.slice:
            self.slice_through_volume(placed)
        else:
            changes = sections.NO_SECTIONS | UNRESOLVED_CAMERA
            self._viewport.resolve_and_fly_to(view.but(**changes, target=placed.path))

    def frame_volume(self, placed: PlacedVolume) -> None:
        """Frame `placed` from the current direction."""
        low, high = self._document.geometry.get_world_bounds(placed)
        self._viewport.fly_to(navigation.frame_box(self._viewport.view, low, high))

    def cut_through_volume(self, placed: PlacedVolume) -> None:
        low, high = self._document.geometry.get_world_bounds(placed)
        cut = sections.create_plane(sections.get_facing_axis(self._viewport.view), (low + high) / 2)
        self._viewport.update_view(**sections.NO_SECTIONS | {"cuts": (cut,)})
        self.frame_volume(placed)

    def slice_through_volume(self, placed: PlacedVolume) -> None:
        view = self._viewport.view
        low, high = self._document.geometry.get_world_bounds(placed)
        view = sections.create_slice_view(view, sections.get_facing_axis(view), (low + high) / 2)
        self._viewport.fly_to(navigation.frame_box(view, low, high))

    def hide_volume(self, placed: PlacedVolume) -> None:
        glob = edits.subtree_glob(placed.path)
        self._viewport.set_view(edits.hide_volumes(self._viewport.view, glob))

    def isolate_volume(self, placed: PlacedVolume) -> None:
        glob = edits.subtree_glob(placed.path)
        self._viewport.set_view(edits.isolated(self._viewport.view, glob))

    def show_all_volumes(self) -> None:
        self._viewport.set_view(edits.isolated(self._viewport.view).but(hide=()))
