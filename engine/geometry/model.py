"""The format-independent description of a geometry, which readers produce and `convert` stores.

Lengths are in mm, angles in radians, energies in MeV and times in ns. Records refer to each other
by index, and only to earlier records: operands precede booleans, and daughters precede mothers.
The field names are serialized.
"""

import re
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from ..core.arrays import Array
from .affine import IDENTITY, Affine

# One copy of a volume in its mother. The copies of a replica share one physvol.
PLACEMENT = np.dtype(
    [("volume", "i4"), ("physvol", "i4"), ("copy", "i4"), ("matrix", "f8", (3, 4))]
)
MAX_PLACEMENT_RECORDS = 4_000_000
ROOM_TEMPERATURE = 293.15  # K
OVERRIDES_LABEL = "(overrides)"  # in Description.files, as the source of overridden values

Properties = dict[str, list[list[float]]]  # rows of (energy, value); a constant is [[value]]
SourceLocation = tuple[int, int]  # index into Description.files, and line; line 0 if there is none


class Operand(Struct, omit_defaults=True, frozen=True):
    """A solid index, with the transform from that solid's frame to the composite's frame."""

    solid: int
    matrix: Affine = IDENTITY


class Solid(Struct, omit_defaults=True):
    """A solid. `kind`, `parameters` and the columns of `rows` follow GDML: see docs/formats.md."""

    name: str
    kind: str
    parameters: dict[str, float] = {}
    rows: list[tuple[float, ...]] = []
    sections: list[tuple[float, ...]] = []
    operands: list[Operand] = []
    mesh: int = -1  # index into Model.meshes, if the kind is "tessellated"
    steps: int = 0  # if non-zero, curved faces are tessellated with this many steps per turn
    source: SourceLocation = (0, 0)
    error: str = ""  # why the solid could not be read, if its kind is "invalid"


def collect_operands(solids: list[Solid], indices: set[int]) -> set[int]:
    """Return `indices` together with the indices of their direct and indirect operands."""
    closure = set(indices)
    for index in reversed(range(len(solids))):
        if index in closure:
            closure.update(operand.solid for operand in solids[index].operands)
    return closure


class Material(Struct, omit_defaults=True):
    """A material, with its optical properties by GDML property name."""

    name: str
    density: float | None = None  # g/cm3, if specified
    state: str = ""  # solid, liquid or gas, if specified
    properties: Properties = {}
    temperature: float = ROOM_TEMPERATURE  # K
    source: SourceLocation = (0, 0)
    property_sources: dict[str, SourceLocation] = {}  # by property name
    # Deferred input errors, as complete messages: a calculation that needs the value raises one.
    definition_error: str = ""  # the material is undefined or unassigned, so nothing is known
    density_error: str = ""  # `density` is None
    property_errors: dict[str, str] = {}  # by name of a property that is missing from `properties`


class Auxiliary(Struct, omit_defaults=True):
    """A GDML <auxiliary> element."""

    type: str
    value: str
    unit: str = ""
    children: "list[Auxiliary]" = []


class Volume(Struct, omit_defaults=True):
    """A logical volume. If a division or parameterisation resizes it, each size has a record."""

    name: str
    logical: int  # the same in all records of one logical volume
    solid: int
    material: int
    first: int = 0  # index of its first daughter in Model.placements
    count: int = 0  # number of daughters
    colour: tuple[float, float, float, float] | None = None  # RGBA from the file; alpha 0 hides it
    auxiliary: list[Auxiliary] = []
    source: SourceLocation = (0, 0)


class OpticalSurface(Struct, omit_defaults=True):
    """A GDML <opticalsurface> element."""

    name: str
    model: str
    finish: str
    type: str
    value: float = 0.0
    properties: Properties = {}
    source: SourceLocation = (0, 0)
    property_sources: dict[str, SourceLocation] = {}  # by property name
    definition_error: str = ""  # deferred, as in Material
    property_errors: dict[str, str] = {}

    @property
    def is_film(self) -> bool:
        return any(re.match(r"FILM\d+_", key) for key in self.properties)


class Skin(Struct, array_like=True):
    """An optical surface that covers every copy of a logical volume."""

    name: str
    surface: int
    logical: int
    source: SourceLocation = (0, 0)


class Border(Struct, array_like=True):
    """An optical surface for photons that pass from one physvol into another."""

    name: str
    surface: int
    leaving: int  # index into Description.physvol_names
    entering: int
    source: SourceLocation = (0, 0)


class OmittedVolume(Struct, frozen=True):
    """A logical volume that `keep_going` removed from the geometry, with all its placements."""

    name: str
    reason: str  # the error message, with file and line


class Description(Struct, omit_defaults=True):
    """The part of a model that is stored as JSON."""

    files: list[str]
    solids: list[Solid]
    materials: list[Material]
    volumes: list[Volume]  # the last is the world
    physvol_names: list[str]
    physvol_lines: list[int] = []  # in the mother's file
    surfaces: list[OpticalSurface] = []
    skins: list[Skin] = []
    borders: list[Border] = []
    auxiliary: list[Auxiliary] = []
    warnings: list[str] = []
    omitted: list[OmittedVolume] = []
    surface_errors: list[str] = []  # deferred errors of skins and borders with an unknown reference
    is_foundry: bool = False  # read from a CSGFoundry, so the optics follow Opticks, not Geant4
    constants: dict[str, str] = {}  # the GDML constants that were replaced, with their new values
    overrides: list[str] = []  # the NAME.PROPERTY=VALUE assignments that were applied, in order
    sensor_globs: list[str] = []  # the volumes that overrides made sensors

    def format_source(self, source: SourceLocation) -> str:
        """Return "file:line", or only the file name if `source` has no line number."""
        file, line = source
        return f"{self.files[file]}:{line}" if line else self.files[file]


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Array  # (V, 3) float64
    triangles: Array  # (T, 3) int32


@dataclass(frozen=True, eq=False)
class Model:
    """A complete geometry description, with its large arrays outside `description`."""

    description: Description
    placements: Array  # (P,) of PLACEMENT
    meshes: list[Mesh]
