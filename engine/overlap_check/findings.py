"""Conversion of search results into findings, with paths and world coordinates."""

from functools import cache
from typing import Any

import numpy as np

from ..core.arrays import Array, to_vector
from ..geometry.geometry import Geometry, PlacedVolume
from .identity import PlacementKeys
from .pairs import CandidatePairs
from .report import Contact, Overlap


class FindingBuilder:
    """Creates the findings of candidate pairs, each located in the first copy of its mother."""

    def __init__(self, geometry: Geometry, pairs: CandidatePairs, first_ids: Array) -> None:
        self._geometry = geometry
        self._pairs = pairs
        self._get_first_copy = cache(lambda volume: geometry.placed(int(first_ids[volume])))
        self._placement_keys = PlacementKeys(geometry)

    def _get_path_and_name(self, mother: PlacedVolume, placement: int) -> tuple[str, str]:
        """Return the path and volume name of a daughter, or of `mother` if `placement` is -1."""
        geometry = self._geometry
        mother_volume = geometry.volumes[mother.volume]
        if placement < 0:
            return mother.path, mother_volume.name
        label = geometry.get_daughter_labels(mother.volume)[placement - mother_volume.first]
        volume = geometry.volumes[geometry.model.placements["volume"][placement]]
        return f"{mother.path}/{label}", volume.name

    def _get_common_fields(
        self, index: int, result: np.void, group_indices: dict[object, int]
    ) -> dict[str, Any]:
        """Return the fields of Finding for pair `index`, and update `group_indices`."""
        pairs = self._pairs
        mother = self._get_first_copy(pairs.mother[index])
        a_path, a_volume = self._get_path_and_name(mother, pairs.daughter[index])
        b_path, b_volume = self._get_path_and_name(mother, pairs.sibling[index])
        kind = "mother" if pairs.sibling[index] < 0 else "sibling"
        a_to_mother = self._geometry.model.placements["matrix"][pairs.daughter[index]]
        point_in_mother = a_to_mother @ (*result["point"], 1)
        group_key = (kind, *sorted([a_volume, b_volume]))
        return {
            "kind": kind,
            "a": a_path,
            "b": b_path,
            "point": to_vector(mother.matrix @ (*point_in_mother, 1)),
            "normal": to_vector(mother.matrix[:, :3] @ a_to_mother[:, :3] @ result["normal"]),
            "copies": int(pairs.copies[index]),
            "a_volume": a_volume,
            "b_volume": b_volume,
            "group": group_indices.setdefault(group_key, len(group_indices)),
        }

    def create_overlaps(self, results: Array) -> list[Overlap]:
        """Return the overlaps, deepest first, given the OverlapResult of each pair."""
        pairs = self._pairs
        depths, widths = results["depth"], results["width"]
        order = np.argsort(-depths, kind="stable")[: np.count_nonzero(depths)]
        group_indices: dict[object, int] = {}
        overlaps = []
        for index in order:
            mother = self._get_first_copy(pairs.mother[index])
            overlap = Overlap(
                **self._get_common_fields(index, results[index], group_indices),
                depth_mm=float(depths[index]),
                width_mm=float(widths[index]),
                a_keys=self._placement_keys.get_path_keys(mother, int(pairs.daughter[index])),
                b_keys=self._placement_keys.get_path_keys(mother, int(pairs.sibling[index])),
            )
            overlaps.append(overlap)
        return overlaps

    def create_contacts(self, results: Array) -> list[Contact]:
        """Return the contacts, narrowest first, given the OverlapResult of each pair."""
        gaps = np.where(results["depth"], np.inf, results["gap"])
        order = np.argsort(gaps, kind="stable")[: np.isfinite(gaps).sum()]
        group_indices: dict[object, int] = {}
        return [
            Contact(
                **self._get_common_fields(index, results[index], group_indices),
                gap_mm=float(gaps[index]),
            )
            for index in order
        ]
