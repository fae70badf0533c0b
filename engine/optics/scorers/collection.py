"""The collection efficiency of sensors, by the polar angle of a hit in the sensor's frame."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...backends import Backend, KernelArguments
from ...backends.structs import get_dtypes
from ...core.arrays import Array
from ...core.errors import InputError
from ...core.validation import check_argument, to_string_tuple
from ...geometry.globs import Glob
from ...geometry.match_graph import get_match_graph
from ...geometry.selection import VolumeSelection
from ...readers.curves import format_table, parse_rows
from ...readers.quantities import DIMENSIONLESS, has_unit
from ...transport.scorer import Scorer
from ..lookup import LookupTables
from ..sensors import Sensors

MAX_ANGLE = 180  # degrees
MAX_AMBIGUOUS_ANGLE = 3.2  # a table that ends here may be in radians or cosines

CollectionSources: TypeAlias = Mapping[str, Any] | Sequence[str]


class CollectionCurve(NamedTuple):
    glob: str  # of the sensors to which it applies
    rows: tuple[tuple[float, float], ...]  # of ascending angle in degrees, and efficiency


def _read_rows(source: Any) -> Array:
    """Return (N, 2) rows of ascending angle in degrees, and efficiency."""
    text, _ = format_table(source, Path())
    rows = parse_rows(text, "deg", DIMENSIONLESS)
    rows[:, 0] = np.degrees(rows[:, 0]).round(9)
    for angle, efficiency in rows.tolist():
        check_argument(0 <= angle <= MAX_ANGLE, "an angle", "from 0 to 180 degrees", angle)
        check_argument(0 <= efficiency <= 1, "an efficiency", "from 0 to 1", efficiency)
    if 0 < rows[-1, 0] <= MAX_AMBIGUOUS_ANGLE and not has_unit(text):
        raise InputError(f"the angles, which end at {rows[-1, 0]:g}, need a unit: deg or rad")
    return rows


def parse_collection_curves(sources: CollectionSources) -> tuple[CollectionCurve, ...]:
    """Validate `collection_efficiency` of `simulate`. The most specific glob comes first."""
    if not isinstance(sources, Mapping):
        assignments = to_string_tuple(sources)
        for text in assignments:
            check_argument("=" in text, "a collection efficiency", "GLOB=F.csv", f"'{text}'")
        sources = {
            glob.strip(): table for glob, table in (text.split("=", 1) for text in assignments)
        }
    curves = []
    for glob in sorted(sources, key=lambda glob: (-Glob(glob).specificity, glob)):
        try:
            rows = _read_rows(sources[glob])
        except InputError as error:
            raise InputError(f"the collection efficiency of '{glob}': {error}") from error
        curves.append(CollectionCurve(glob, tuple(map(tuple, rows.tolist()))))
    return tuple(curves)


def select_curve_sensors(
    curves: tuple[CollectionCurve, ...], sensors: Sensors
) -> list[VolumeSelection]:
    """Return the sensors that each curve's glob matches. Raise an InputError if there are none."""
    graph = get_match_graph(sensors.geometry, [curve.glob for curve in curves])
    selections = []
    for glob, _ in curves:
        matches = VolumeSelection(graph, graph.get_matches(glob))
        selections.append(matches.restrict(sensors.tables.may_detect))
        if not selections[-1].node_mask.any():
            raise InputError(
                f"the glob '{glob}' of a collection efficiency matches no sensor: "
                "`rayloupe sensors` lists their paths"
            )
    return selections


class CollectionScorer(Scorer):
    """Culls hits before the other scorers count them. It has no output of its own."""

    field_name = "collection"

    def __init__(
        self, backend: Backend, curves: tuple[CollectionCurve, ...], sensors: Sensors
    ) -> None:
        lookup = LookupTables()
        tables = [lookup.add_table([np.array(curve.rows)]) for curve in curves]
        selections = [
            selection.build_arrays() for selection in select_curve_sensors(curves, sensors)
        ]
        entries = [selection.entries for selection in selections]
        self._arguments = KernelArguments(
            "CollectionScorer",
            curves=backend.to_device(np.array(tables, get_dtypes("double")["Table"])),
            selections=KernelArguments(
                "SelectionTable",
                entries=backend.to_device(np.concatenate(entries, dtype=entries[0].dtype)),
                daughter_entries=backend.to_device(selections[0].daughter_entries),
            ),
            entries_per_curve=len(entries[0]),
            curve_count=len(curves),
            **{name: backend.to_device(array) for name, array in lookup.build_arrays().items()},
        )

    def create_arguments(self) -> KernelArguments:
        return self._arguments
