"""Helpers for programs that load Geant4. Only a subprocess may import this module."""

import resource
from collections.abc import Iterator, Mapping
from typing import Any

import geant4_pybind as g4

from ..core.errors import InputError
from ..geometry.model import Properties


def _create_property_table(properties: Properties) -> Any:
    table = g4.G4MaterialPropertiesTable()
    for name, rows in properties.items():
        if len(rows[0]) == 1:
            table.AddConstProperty(name, rows[0][0], True)
        else:
            energies, values = map(g4.G4doubleVector, zip(*rows, strict=True))
            table.AddProperty(name, energies, values, True)
    return table


class Detector(g4.G4VUserDetectorConstruction):  # type: ignore[misc]
    def __init__(self, gdml_path: str) -> None:
        super().__init__()
        self._parser = g4.G4GDMLParser()
        self._parser.Read(gdml_path, False)  # validation would download the schema

    def Construct(self) -> Any:
        return self._parser.GetWorldVolume()

    def replace_properties(self, properties_by_material: Mapping[str, Properties]) -> None:
        """Give each named material that is in use a new table of optical properties."""
        self._tables = {
            name: _create_property_table(properties)
            for name, properties in properties_by_material.items()
        }
        for volume in self.iterate_volumes() if self._tables else ():
            material = volume.GetMaterial()
            if (table := self._tables.get(str(material.GetName()))) is not None:
                material.SetMaterialPropertiesTable(table)

    def iterate_volumes(self) -> Iterator[Any]:
        """Yield each logical volume once."""
        visited_ids = set()
        stack = [self.Construct().GetLogicalVolume()]
        while stack:
            volume = stack.pop()
            if volume.GetInstanceID() not in visited_ids:
                visited_ids.add(volume.GetInstanceID())
                stack += [daughter.GetLogicalVolume() for daughter in get_daughters(volume)]
                yield volume


def get_daughters(volume: Any) -> list[Any]:
    return [volume.GetDaughter(index) for index in range(volume.GetNoDaughters())]


def apply_commands(*commands: str) -> None:
    for command in commands:
        if g4.G4UImanager.GetUIpointer().ApplyCommand(command):
            raise InputError(f"Geant4 rejected the command '{command}'")


def disable_core_dumps() -> None:
    """Prevent the core dump that would follow when Geant4 aborts on an invalid input file."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
