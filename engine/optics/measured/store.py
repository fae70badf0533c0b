"""The measured tables that a run uses, which are sent to its workers and enter its digest."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ...core.arrays import Array
from ...core.errors import InputError
from ...geometry.model import Description, OpticalSurface
from ...storage.files import get_file_signature
from ...transport.input_digests import compute_array_digest
from .data_files import find_dichroic_file, find_real_surface_directory
from .formats import read_davis_table, read_dichroic_table, read_lut_table

# The SurfaceKind enumerator of each surface type that needs a table.
MEASURED_KINDS = {
    "dielectric_LUT": "LUT",
    "dielectric_LUTDAVIS": "DAVIS",
    "dielectric_dichroic": "DICHROIC",
}
_LUT_WRAPPINGS = {
    "lumirrorair": "Lumirror",
    "lumirrorglue": "LumirrorGlue",
    "teflonair": "Teflon",
    "tioair": "TiO",
    "tyvekair": "Tyvek",
    "vm2000air": "VM2000",
    "vm2000glue": "VM2000Glue",
}
# The stem of each finish's file. Geant4 has none for polishedair, etchedair and groundair.
LUT_FILE_STEMS = {
    face + wrapping: face.capitalize() + stem
    for face in ("polished", "etched", "ground")
    for wrapping, stem in _LUT_WRAPPINGS.items()
}
DAVIS_FINISHES = [
    f"{face}{wrapping}_LUT"
    for face in ("Rough", "Polished")
    for wrapping in ("", "Teflon", "ESR", "ESRGrease")
] + ["Detector_LUT"]
MEMORY_CACHE_SIZE = 12


class TableName(NamedTuple):
    kind: str  # a value of MEASURED_KINDS
    finish: str  # empty for the one dichroic table


class MeasuredTable(NamedTuple):
    """The result of a reader in formats.py, or the reason why there is none."""

    array: Array | None
    digest: str = ""
    error: str = ""


def get_table_name(surface: OpticalSurface) -> TableName:
    """Return the table of `surface`, whose type must be in MEASURED_KINDS."""
    kind = MEASURED_KINDS[surface.type]
    return TableName(kind, "" if kind == "DICHROIC" else surface.finish)


@lru_cache(MEMORY_CACHE_SIZE)
def _read_files(read: Callable[..., Array], *files: tuple[Path, object]) -> MeasuredTable:
    """`files` are pairs of a path and its signature, so that an edited file is read again."""
    array = read(*(path for path, _ in files))
    return MeasuredTable(array, compute_array_digest(array))


def _read_table(name: TableName) -> MeasuredTable:
    read: Callable[..., Array]
    if name.kind == "DICHROIC":
        read, paths = read_dichroic_table, [find_dichroic_file()]
    elif name.kind == "LUT" and name.finish in LUT_FILE_STEMS:
        read = read_lut_table
        paths = [find_real_surface_directory() / f"{LUT_FILE_STEMS[name.finish]}.z"]
    elif name.kind == "DAVIS" and name.finish in DAVIS_FINISHES:
        read = read_davis_table
        paths = [find_real_surface_directory() / f"{name.finish}{end}.z" for end in ("", "R")]
    else:
        finishes = ", ".join(LUT_FILE_STEMS if name.kind == "LUT" else DAVIS_FINISHES)
        raise InputError(f"Geant4 has none for finish {name.finish}, but only for {finishes}")
    return _read_files(read, *((path, get_file_signature(path)) for path in paths))


class MeasuredTableStore:
    """Reads each table on first use. A pickled copy keeps them, so a worker needs no files."""

    def __init__(self) -> None:
        self._tables: dict[TableName, MeasuredTable] = {}

    def load_tables(self, description: Description) -> dict[TableName, MeasuredTable]:
        """Return the tables of the surfaces that the skins and borders of `description` use."""
        names = {
            index: get_table_name(surface)
            for index, surface in enumerate(description.surfaces)
            if surface.type in MEASURED_KINDS
        }
        if not names:
            return {}
        used_indices = {link.surface for link in description.skins}
        used_indices |= {link.surface for link in description.borders}
        used_names = sorted({names[index] for index in used_indices & names.keys()})
        for name in used_names:
            if name not in self._tables:
                try:
                    self._tables[name] = _read_table(name)
                except InputError as error:
                    self._tables[name] = MeasuredTable(None, error=str(error))
        return {name: self._tables[name] for name in used_names}

    @property
    def digest(self) -> str:
        """The digests of the tables read so far, for a checkpoint; empty if there are none."""
        return " ".join(table.digest for _, table in sorted(self._tables.items()) if table.digest)
