"""ModelBuilder, which collects a reader's declarations and keeps those that the world uses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ..core.arrays import Array
from ..core.errors import InputError
from .affine import Affine
from .meshes import is_closed
from .model import (
    MAX_PLACEMENT_RECORDS,
    PLACEMENT,
    Description,
    Mesh,
    Model,
    OmittedVolume,
    Operand,
    Solid,
    SourceLocation,
    Volume,
    collect_operands,
)

MAX_WARNINGS = 100
MAX_SOLIDS = 1_000_000
DECLARED_SOLID = -1  # in place of a solid index: the solid of the logical volume

# The solid of a world that has none. It is resized to enclose its daughters when tables are built.
AUTOMATIC_WORLD = Solid("automatic_world", "box", dict.fromkeys("xyz", 1.0))


class Daughter(NamedTuple):
    """One placement of a logical volume in its mother."""

    logical: int  # index into ModelBuilder.logicals
    physvol: int  # index returned by ModelBuilder.add_physvol
    copy: int  # copy number
    matrix: Affine  # from the daughter's frame to the mother's, with the translation in mm
    solid: int = DECLARED_SOLID  # a solid index, if this copy is resized


# Maps the index of the mother's solid, which a division may have resized, to the copies in it.
CopyGenerator = Callable[[int], list[Daughter]]
_VolumeKey = tuple[int, int]  # Daughter.logical and Daughter.solid


@dataclass
class LogicalVolume:
    volume: Volume
    daughters: list[Daughter] = field(default_factory=list)
    copy_generators: list[CopyGenerator] = field(default_factory=list)  # replicas and divisions
    omitted: list[OmittedVolume] = field(default_factory=list)  # unreadable daughters


class ModelBuilder:
    """Collects solids, volumes and placements. Each `add_*` method returns the new item's index."""

    def __init__(self) -> None:
        self.description = Description([], [], [], [], [])
        self.logicals: list[LogicalVolume] = []
        self.meshes: list[Mesh] = []
        self._derived_solids: dict[object, int] = {}
        self._dropped_warning_count = 0

    def warn(self, message: str) -> None:
        """Store `message` once. Warnings after the first MAX_WARNINGS are only counted."""
        warnings = self.description.warnings
        if message in warnings:
            return
        if len(warnings) < MAX_WARNINGS:
            warnings.append(message)
        else:
            self._dropped_warning_count += 1

    def warn_deferred(self, error: str) -> None:
        self.warn(f"{error}. This stops only a calculation that needs it")

    def add_file(self, name: str) -> int:
        self.description.files.append(name)
        return len(self.description.files) - 1

    def add_solid(self, solid: Solid) -> int:
        if len(self.description.solids) >= MAX_SOLIDS:
            location = self.description.format_source(solid.source)
            raise InputError(
                f"{location}: solid '{solid.name}' exceeds the limit of {MAX_SOLIDS:,} solids"
            )
        self.description.solids.append(solid)
        return len(self.description.solids) - 1

    def add_invalid_solid(self, name: str, source: SourceLocation, error: str) -> int:
        """Add a placeholder, so that `error` is reported only if a placed volume uses the solid."""
        return self.add_solid(Solid(name, "invalid", source=source, error=error))

    def add_derived_solid(self, solid: Solid) -> int:
        """Add the solid of one copy of a volume, or return the index of an identical one."""
        key = (solid.name, solid.kind, *solid.parameters.items(), *solid.rows, *solid.operands)
        if key not in self._derived_solids:
            self._derived_solids[key] = self.add_solid(solid)
        return self._derived_solids[key]

    def add_mesh(self, solid: Solid, mesh: Mesh) -> int:
        """Add the tessellated `solid` with its `mesh` (in mm), and return the solid's index."""
        if not is_closed(mesh):
            location = self.description.format_source(solid.source)
            self.warn(
                f"{location}: mesh '{solid.name}' has open edges, so points near it may be located "
                "on the wrong side"
            )
        self.meshes.append(mesh)
        return self.add_solid(replace(solid, mesh=len(self.meshes) - 1))

    def add_logical(self, volume: Volume) -> int:
        """Add a logical volume with no daughters. The value of `volume.logical` is replaced."""
        self.logicals.append(LogicalVolume(replace(volume, logical=len(self.logicals))))
        return len(self.logicals) - 1

    def add_physvol(self, name: str, line: int = 0) -> int:
        self.description.physvol_names.append(name)
        self.description.physvol_lines.append(line)
        return len(self.description.physvol_names) - 1

    def build_model(self, world: int) -> Model:
        """Return the model of the logical volume with index `world` and of all that it contains."""
        volumes, placements = self._collect_volumes(world)
        solids, meshes = self._collect_solids(volumes)
        used_logicals = {volume.logical for volume in volumes}
        used_physvols = set(placements["physvol"])
        self._record_omissions(used_logicals)
        declared = self.description
        if self._dropped_warning_count:
            declared.warnings.append(f"and {self._dropped_warning_count:,} more warnings")
        description = replace(
            declared,
            solids=solids,
            volumes=volumes,
            skins=[skin for skin in declared.skins if skin.logical in used_logicals],
            borders=[border for border in declared.borders if border.entering in used_physvols],
        )
        return Model(description, placements, meshes)

    def _record_omissions(self, used_logicals: set[int]) -> None:
        """List the unreadable daughters of used volumes as omitted, and warn about the others."""
        description = self.description
        for index, logical in enumerate(self.logicals):
            if index in used_logicals:
                description.omitted += logical.omitted
            else:
                for volume in logical.omitted:
                    self.warn(f"{volume.reason}. The world does not contain it")
        description.omitted = list(dict.fromkeys(description.omitted))

    def _collect_volumes(self, world: int) -> tuple[list[Volume], Array]:
        """Return the volume records under `world` in post-order, and their placement records."""
        volumes: list[Volume] = []
        volume_indices: dict[_VolumeKey, int] = {}
        records: list[Daughter] = []
        # By logical volume without generators: its first record, which all of its sizes share.
        shared_offsets: dict[int, int] = {}
        record_count = 0  # includes the daughters of the volumes on the stack

        def expand_volume(key: _VolumeKey) -> tuple[int, list[Daughter], Iterator[Daughter]]:
            nonlocal record_count
            logical_index, solid = key
            logical = self.logicals[logical_index]
            if solid == DECLARED_SOLID:
                solid = logical.volume.solid
            daughters = [] if logical_index in shared_offsets else logical.daughters
            for generate_copies in logical.copy_generators:
                daughters = daughters + generate_copies(solid)
            record_count += len(daughters)
            if record_count > MAX_PLACEMENT_RECORDS:
                location = self.description.format_source(logical.volume.source)
                raise InputError(
                    f'{location}: <volume name="{logical.volume.name}">: the geometry has over '
                    f"{MAX_PLACEMENT_RECORDS:,} placement records"
                )
            return solid, daughters, iter(daughters)

        world_key = (world, DECLARED_SOLID)
        stack = [(world_key, expand_volume(world_key))]
        while stack:
            key, (solid, daughters, remaining) = stack[-1]
            for daughter in remaining:
                daughter_key = (daughter.logical, daughter.solid)
                if daughter_key not in volume_indices:
                    stack.append((daughter_key, expand_volume(daughter_key)))
                    break
            else:
                stack.pop()
                logical = self.logicals[key[0]]
                first = len(records)
                count = len(daughters)
                if not logical.copy_generators:
                    first = shared_offsets.setdefault(key[0], first)
                    count = len(logical.daughters)
                records += daughters
                volume_indices[key] = len(volumes)
                volumes.append(replace(logical.volume, solid=solid, first=first, count=count))
        return volumes, _pack_placements(records, volume_indices)

    def _collect_solids(self, volumes: list[Volume]) -> tuple[list[Solid], list[Mesh]]:
        """Return the solids and meshes that `volumes` use, and renumber each `volume.solid`."""
        declared = self.description.solids
        used_indices = collect_operands(declared, {volume.solid for volume in volumes})
        for index, solid in enumerate(declared):
            if solid.error and index not in used_indices:
                self.warn(f"{solid.error}. No placed volume uses it")
        new_indices = {old: new for new, old in enumerate(sorted(used_indices))}
        solids = []
        meshes = []
        for old_index in new_indices:
            solid = declared[old_index]
            if solid.operands:
                operands = [
                    Operand(new_indices[operand.solid], operand.matrix)
                    for operand in solid.operands
                ]
                solid = replace(solid, operands=operands)
            elif solid.mesh >= 0:
                meshes.append(self.meshes[solid.mesh])
                solid = replace(solid, mesh=len(meshes) - 1)
            solids.append(solid)
        for volume in volumes:
            volume.solid = new_indices[volume.solid]
        return solids, meshes


def _pack_placements(records: list[Daughter], volume_indices: dict[_VolumeKey, int]) -> Array:
    placements = np.zeros(len(records), PLACEMENT)
    placements["volume"] = [volume_indices[record.logical, record.solid] for record in records]
    placements["physvol"] = [record.physvol for record in records]
    placements["copy"] = [record.copy for record in records]
    matrices = np.fromiter((record.matrix for record in records), (np.float64, 12), len(records))
    placements["matrix"] = matrices.reshape(-1, 3, 4)
    return placements
