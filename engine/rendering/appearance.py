"""The visibility, colour and opacity of each volume, as the table that the render kernels read."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..backends import Backend, KernelArguments
from ..backends.structs import get_constants, get_dtypes
from ..core.arrays import Array
from ..core.errors import InputError
from ..core.weak_cache import host_cache
from ..geometry.geometry import Geometry
from ..geometry.globs import strip_pointer_suffixes
from ..geometry.match_graph import find_unmatched_globs
from ..geometry.model import Volume
from ..geometry.selection import VolumeSelection
from .annotations.legend import Legend
from .palette import get_material_colour, pack_colour, unpack_colour
from .view import Style, View

MAX_ALPHA = 255


class Styling(NamedTuple):
    """The fields of a View that determine its AppearanceTable."""

    hide: tuple[str, ...]
    show: tuple[str, ...]
    isolate: tuple[str, ...]
    styles: tuple[Style, ...]

    @classmethod
    def from_view(cls, view: View) -> Self:
        return cls(view.hide, view.show, view.isolate, view.styles)

    @property
    def globs(self) -> list[str]:
        style_globs = (style.glob for style in self.styles)
        return sorted({*self.hide, *self.show, *self.isolate, *style_globs})


@dataclass(frozen=True)
class Appearance:
    """The appearance of one placed volume."""

    drawn: bool
    has_drawn_descendants: bool
    colour: str  # "#rrggbb"
    opacity: float  # from 0 to 1


def _compute_default_colours(geometry: Geometry) -> Array:
    """Return (V,) uint32 packed colours: the file's if it has one, otherwise the material's."""
    materials = geometry.model.description.materials
    material_colours = [get_material_colour(material.name) for material in materials]

    def get_colour(volume: Volume) -> tuple[float, ...]:
        # Files use black, or zero alpha, for volumes that they do not intend to be displayed.
        if volume.colour and volume.colour[3] and any(volume.colour[:3]):
            return volume.colour[:3]
        return material_colours[volume.material]

    rgb = np.array([get_colour(volume) for volume in geometry.volumes])
    channel_weights = 1 << np.arange(0, 24, 8)
    return np.asarray(np.round(255 * rgb).astype(np.uint32) @ channel_weights, np.uint32)


class AppearanceTable:
    """A VolumeSelection of the drawn volumes, with a colour and an opacity for each graph node.

    It does not refer to the Geometry object, so a cache keyed by the geometry may hold it.

    Args:
        geometry: The geometry to style.
        default_visibility: (V,) bool: whether each volume is drawn where no glob matches.
        styling: The globs and styles to apply.
    """

    def __init__(self, geometry: Geometry, default_visibility: Array, styling: Styling) -> None:
        selection = VolumeSelection.from_globs(
            geometry,
            include=styling.show,
            exclude=styling.hide,
            default=default_visibility,
            extra_globs=styling.globs,
        )
        default_colours = host_cache.get(
            geometry, _compute_default_colours, lambda: _compute_default_colours(geometry)
        )
        self._description = geometry.model.description
        self.graph = selection.graph
        # Each array has one element per node of the graph.
        self.drawn = selection.node_mask
        self._examined = np.ones_like(self.drawn)  # see AppearanceFlag in the kernels
        self._has_daughters = geometry.tables.subtree_sizes[self.graph.volumes] > 1
        self._colours = default_colours[self.graph.volumes]
        self._alphas = np.full(len(self.drawn), MAX_ALPHA, np.uint32)

        if styling.isolate:
            self._apply_isolation(styling.isolate)
        for style in styling.styles:
            self._apply_style(style)
        self.drawn &= self._alphas > 0
        self._examined |= self.drawn
        self._has_drawn_descendants = self.graph.count_subtree_matches(self.drawn) > 0

    def _apply_isolation(self, globs: tuple[str, ...]) -> None:
        previously_drawn = self.drawn
        self.drawn = np.zeros_like(previously_drawn)
        self._examined[:] = False
        for glob in globs:
            matches = self.graph.get_matches(glob)
            drawn_matches = matches & previously_drawn
            # A subtree keeps its visibility, or else its envelope would cover its contents.
            keeps_visibility = self.graph.get_glob(glob).is_subtree and drawn_matches.any()
            self.drawn |= drawn_matches if keeps_visibility else matches
            self._examined |= matches

    def _apply_style(self, style: Style) -> None:
        matches = self.graph.get_matches(style.glob)
        if style.visible is not None:
            self.drawn[matches] = style.visible
        if style.colour is not None:
            self._colours[matches] = pack_colour(style.colour)
        if style.opacity is not None:
            self._alphas[matches] = math.ceil(MAX_ALPHA * style.opacity)

    def get_appearance(self, id: int) -> Appearance:
        """Return the appearance of the placed volume with this id."""
        node = self.graph.get_node(id)
        return Appearance(
            drawn=bool(self.drawn[node]),
            has_drawn_descendants=bool(self._has_drawn_descendants[node]),
            colour=unpack_colour(self._colours[node]),
            opacity=int(self._alphas[node]) / MAX_ALPHA,
        )

    def create_legend(self, node_areas: Array) -> Legend:
        """Return the (colour, material name) pairs that have a nonzero area, largest first."""
        total_areas = Counter[tuple[str, str]]()
        for node in np.flatnonzero(node_areas).tolist():
            volume = self._description.volumes[self.graph.volumes[node]]
            material_name = self._description.materials[volume.material].name
            entry = unpack_colour(self._colours[node]), strip_pointer_suffixes(material_name)
            total_areas[entry] += int(node_areas[node])
        return tuple(entry for entry, _ in total_areas.most_common())

    def build_arrays(self) -> tuple[Array, Array]:
        """Return `entries` and `daughter_entries` of `struct AppearanceTable`."""
        selection_arrays = VolumeSelection(self.graph, self.drawn).build_arrays()
        flag_masks = {
            "DRAWN": self.drawn,
            "EXAMINED": self._examined,
            # The daughters of a drawn mother are traversed even if hidden: they are its cavities.
            "CONTAINS_DRAWN": self._has_drawn_descendants | (self.drawn & self._has_daughters),
            "CONTAINS_EXAMINED": self.graph.count_subtree_matches(self._examined) > 0,
        }
        entries = np.zeros(len(selection_arrays.entries), get_dtypes("float")["Appearance"])
        entries["daughter_offset"] = selection_arrays.entries["daughter_offset"]
        # Entry 0 is for the space outside the world.
        entries["flags"][1:] = sum(
            get_constants()[flag] * mask for flag, mask in flag_masks.items()
        )
        entries["colour"][1:] = self._colours | self._alphas << 24
        return entries, selection_arrays.daughter_entries


class DeviceAppearanceTable:
    """An AppearanceTable in a back end's memory. It does not refer to the Geometry object."""

    def __init__(
        self, geometry: Geometry, default_visibility: Array, styling: Styling, backend: Backend
    ) -> None:
        self.styling = styling
        self.table = AppearanceTable(geometry, default_visibility, styling)
        entries, daughter_entries = map(backend.to_device, self.table.build_arrays())
        self.arguments = KernelArguments(
            "AppearanceTable", entries=entries, daughter_entries=daughter_entries
        )
        # The solids' largest local coordinates (mm) determine the rounding error of float32.
        max_coordinates = geometry.tables.volumes["solid"]["max_coordinate"]
        drawn_volumes = self.table.graph.volumes[self.table.drawn]
        self.max_coordinate = float(max_coordinates.max())
        self.max_drawn_coordinate = float(max_coordinates[drawn_volumes].max(initial=0))


def find_missing_references(geometry: Geometry, view: View) -> list[str]:
    """Return the globs and paths in `view` that match nothing, as after a volume is renamed."""
    references = find_unmatched_globs(geometry, Styling.from_view(view).globs)
    for path in filter(None, (view.selected, view.target)):
        try:
            geometry.find(path)
        except InputError:
            references.append(path)
    return list(dict.fromkeys(references))
