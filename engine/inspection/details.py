"""The complete description of one placed volume: its solid, material, surfaces and position."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.arrays import Array
from ..core.constants import HC
from ..geometry.affine import IDENTITY, Affine
from ..geometry.geometry import Geometry, PlacedVolume
from ..geometry.model import Material, Model, OpticalSurface, Properties
from ..geometry.tree import get_ancestry
from ..readers.loader import GeometryLike, load


@dataclass(frozen=True, eq=False, repr=False)
class SolidDetails:
    """A solid as GDML defines it, in mm and radians.

    Attributes:
        name: The solid's name.
        kind: Its GDML element name.
        parameters: Its scalar attributes.
        rows: Its repeated child elements, such as z planes or vertices.
        sections: The sections of an extruded solid.
        triangles: The number of triangles of a mesh; otherwise 0.
        source: Its definition, as "file:line".
        matrix: (3, 4) transform from an operand's frame to its boolean solid's.
    """

    name: str
    kind: str
    parameters: dict[str, float]
    rows: list[tuple[float, ...]]
    sections: list[tuple[float, ...]]
    triangles: int
    source: str
    matrix: Array
    _model: Model
    _index: int

    def __repr__(self) -> str:
        return f"<SolidDetails {self.name}: {self.kind}, at {self.source}>"

    @cached_property
    def operands(self) -> "list[SolidDetails]":
        """The operands of a boolean, created on demand because a chain may be thousands deep."""
        operands = self._model.description.solids[self._index].operands
        return [_describe_solid(self._model, operand.solid, operand.matrix) for operand in operands]


@dataclass(frozen=True, eq=False, repr=False)
class Details:
    """The result of `describe`. Lengths are in mm.

    Attributes:
        id: The id of the placed volume.
        path: Its path.
        name: The name of its placement.
        copy: Its copy number.
        volume: The name of its logical volume.
        copies: The number of copies of that logical volume in the geometry.
        daughters: The number of its daughters.
        material: Its material.
        spectra: The material's tabulated properties, as (ascending wavelengths in nm, values).
        constants: The material's scalar properties.
        surfaces: Its skin surface, and the border surfaces into and out of it.
        solid: Its solid.
        matrix: (3, 4) transform from its frame to the world's.
        local_matrix: (3, 4) transform from its frame to its mother's.
        low: (3,) lower corner of its bounding box in the world.
        high: (3,) upper corner of that box.
        source: The definition of the placement, as "file:line".
        volume_source: The definition of the logical volume, as "file:line".
    """

    id: int
    path: str
    name: str
    copy: int
    volume: str
    copies: int
    daughters: int
    material: Material
    spectra: dict[str, tuple[Array, Array]]
    constants: dict[str, float]
    surfaces: list[OpticalSurface]
    solid: SolidDetails
    matrix: Array
    local_matrix: Array
    low: Array
    high: Array
    source: str
    volume_source: str

    def __repr__(self) -> str:
        return (
            f"<Details {self.path}: id {self.id}, volume {self.volume}, "
            f"solid {self.solid.kind}, material {self.material.name}>"
        )


@dataclass(frozen=True)
class _PlacementDetails:
    name: str
    physvol: int  # index into the description's physvol_names; -1 for the world
    local_matrix: Array
    source: str


def _describe_solid(model: Model, index: int, matrix: Affine = IDENTITY) -> SolidDetails:
    solid = model.description.solids[index]
    return SolidDetails(
        name=solid.name,
        kind=solid.kind,
        parameters=solid.parameters,
        rows=solid.rows,
        sections=solid.sections,
        triangles=len(model.meshes[solid.mesh].triangles) if solid.mesh >= 0 else 0,
        source=model.description.format_source(solid.source),
        matrix=np.reshape(matrix, (3, 4)),
        _model=model,
        _index=index,
    )


def _describe_placement(geometry: Geometry, placed: PlacedVolume) -> _PlacementDetails:
    description = geometry.model.description
    if placed.id == 0:
        source = description.format_source(geometry.volumes[placed.volume].source)
        return _PlacementDetails(placed.path, -1, placed.matrix, source)
    mother = get_ancestry(geometry, placed.id)[-2].volume
    record = geometry.get_daughters(mother)[geometry.get_daughter_indices(placed.id)[-1]]
    physvol = int(record["physvol"])
    file_index = geometry.volumes[mother].source[0]
    line = description.physvol_lines[physvol] if description.physvol_lines else 0
    return _PlacementDetails(
        name=description.physvol_names[physvol],
        physvol=physvol,
        local_matrix=np.array(record["matrix"]),
        source=description.format_source((file_index, line)),
    )


def _find_surfaces(model: Model, logical: int, physvol: int) -> list[OpticalSurface]:
    description = model.description
    indices = {skin.surface for skin in description.skins if skin.logical == logical}
    indices |= {
        border.surface
        for border in description.borders
        if physvol in (border.leaving, border.entering)
    }
    return [description.surfaces[index] for index in sorted(indices)]


def get_spectra(properties: Properties) -> dict[str, tuple[Array, Array]]:
    """Return the properties tabulated by energy, as (ascending wavelengths in nm, values)."""
    spectra = {}
    for name, rows in properties.items():
        if rows and len(rows[0]) == 2:
            energies, values = np.array(sorted(rows, reverse=True)).T
            spectra[name] = HC / energies[energies > 0], values[energies > 0]
    return spectra


def describe(geometry: GeometryLike, which: int | str) -> Details:
    """Describe one placed volume.

    Args:
        geometry: A Geometry, or anything that `load` accepts.
        which: The id or the path of the placed volume.

    Returns:
        Its names, solid, material, surfaces, transforms and source locations.
    """
    geometry = load(geometry)
    placed = geometry.find(which) if isinstance(which, str) else geometry.placed(int(which))
    placement = _describe_placement(geometry, placed)
    description = geometry.model.description
    volume = geometry.volumes[placed.volume]
    material = description.materials[volume.material]
    # A parameterised logical volume has one entry in `volumes` for each of its sizes.
    variants = [i for i, other in enumerate(geometry.volumes) if other.logical == volume.logical]
    low, high = geometry.get_world_bounds(placed)
    return Details(
        id=placed.id,
        path=placed.path,
        name=placement.name,
        copy=placed.copy,
        volume=volume.name,
        copies=int(geometry.copy_counts[variants].sum()),
        daughters=volume.count,
        material=material,
        spectra=get_spectra(material.properties),
        constants={
            name: rows[0][0] for name, rows in material.properties.items() if np.size(rows) == 1
        },
        surfaces=_find_surfaces(geometry.model, volume.logical, placement.physvol),
        solid=_describe_solid(geometry.model, volume.solid),
        matrix=placed.matrix,
        local_matrix=placement.local_matrix,
        low=low,
        high=high,
        source=placement.source,
        volume_source=description.format_source(volume.source),
    )
