"""Assemblies: groups of placements that are imprinted into a mother and have no volume."""

from dataclasses import dataclass, field
from typing import TypeAlias

from ...core.arrays import Vector
from ...geometry.affine import Affine, compose_affine, create_affine, invert_affine
from ...geometry.builder import Daughter
from ...geometry.model import OmittedVolume

Placeable: TypeAlias = "Assembly | int"  # an assembly, or the index of a logical volume


@dataclass(eq=False)
class Assembly:
    number: int  # counts from 1, and appears in the names of imprinted physvols
    members: list[tuple[Placeable, Affine]] = field(default_factory=list)
    size: int = 0  # the number of placements and nested assemblies in one imprint
    depth: int = 1
    imprint_count: int = 0
    omitted: dict[OmittedVolume, None] = field(default_factory=dict)  # an ordered set

    def add_member(self, member: Placeable, matrix: Affine) -> None:
        self.members.append((member, matrix))
        self.size += 1
        if isinstance(member, Assembly):
            self.size += member.size
            self.depth = max(self.depth, member.depth + 1)
            self.omitted |= member.omitted


def scale_positions(daughters: list[Daughter], frame: Affine, scale: Vector) -> list[Daughter]:
    """Apply the `scale` of an assembly at `frame` to its members' positions only, like Geant4."""
    scaled_frame = compose_affine(frame, create_affine(scale=scale))
    scaling = compose_affine(scaled_frame, invert_affine(frame))
    scaled_daughters = []
    for daughter in daughters:
        matrix = list(daughter.matrix)
        matrix[3::4] = compose_affine(scaling, daughter.matrix)[3::4]
        scaled_daughters.append(daughter._replace(matrix=tuple(matrix)))
    return scaled_daughters
