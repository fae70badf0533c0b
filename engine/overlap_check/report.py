"""The overlap report. Its JSON form is also the baseline format, so field names are serialized."""

from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from ..core.arrays import Vector
from ..core.html_summary import format_html_summary

FORMAT_VERSION = 2
Kind = Literal["sibling", "mother"]
Status = Literal["new", "deeper", "known"]


class PlacementKey(Struct, frozen=True):
    """The values that distinguish a placement from its siblings of the same name.

    Names are compared without Geant4's pointer suffixes. Lengths are in mm, in the mother's frame.

    Attributes:
        level: The index in the path, from 0 for a daughter of the world.
        position: A point near the centre of its solid's bounding box.
        count: The number of placements with this name.
        centroid: The mean of their positions.
        spacing_mm: The distance to the nearest other one.
        copy: The copy number, if no other one has it.
    """

    level: int
    position: Vector
    count: int = 1
    centroid: Vector = (0.0, 0.0, 0.0)
    spacing_mm: float = 0.0
    copy: int | None = None


class Finding(Struct, frozen=True, kw_only=True):
    """A pair of placed volumes, located in the first copy of their mother.

    Attributes:
        kind: "sibling", or "mother" if `b` is the mother of `a`.
        a: The path of the first volume.
        b: The path of the second volume.
        point: (3,) position in the world frame, in mm.
        normal: (3,) unit normal of a face near `point`.
        copies: How often the pair occurs.
        a_volume: The name of the logical volume of `a`.
        b_volume: The name of the logical volume of `b`.
        group: An index that findings between the same logical volumes share.
    """

    kind: Kind
    a: str
    b: str
    point: Vector
    normal: Vector = (0.0, 0.0, 1.0)
    copies: int = 1
    a_volume: str = ""
    b_volume: str = ""
    group: int = 0


class Overlap(Finding, frozen=True, kw_only=True):
    """An overlap. `point` is inside both siblings, or inside the daughter and outside its mother.

    Attributes:
        depth_mm: The penetration depth.
        width_mm: The diameter of a ball around `point` that lies within the overlap.
        status: "new", "deeper" or "known", relative to the baseline.
        a_keys: The keys of the ancestors of `a` that have ambiguous names, and then of `a`.
            Empty in format version 1.
        b_keys: The same for `b`.
    """

    depth_mm: float
    width_mm: float = 0.0
    status: Status = "new"
    a_keys: tuple[PlacementKey, ...] = ()
    b_keys: tuple[PlacementKey, ...] = ()


class Contact(Finding, frozen=True, kw_only=True):
    """Two volumes that touch or nearly touch.

    Attributes:
        gap_mm: The distance between them; 0 if they touch.
    """

    gap_mm: float


class SearchStatistics(Struct, frozen=True):
    """The extent and the resolution of the search.

    Attributes:
        effort: The `effort` argument.
        within: The path of the volume whose contents were checked.
        placements: The number of placements, counting those in each logical volume once.
        pairs: The number of pairs whose bounding boxes overlap.
        arrangements: The number of those pairs with distinct solids or relative transforms.
        settled: The number of arrangements that were proven not to overlap.
        starts: The number of start points of the search in the other arrangements.
        median_spacing_mm: The median, over those arrangements, of the spacing of start points.
        widest_spacing_mm: The maximum of that spacing.
    """

    effort: int = 1
    within: str = ""
    placements: int = 0
    pairs: int = 0
    arrangements: int = 0
    settled: int = 0
    starts: int = 0
    median_spacing_mm: float = 0.0
    widest_spacing_mm: float = 0.0

    def __str__(self) -> str:
        text = (
            f"Checked {self.placements:,} placements at effort {self.effort}. The boxes of "
            f"{self.pairs:,} pairs meet, in {self.arrangements:,} different arrangements, "
            f"of which {self.settled:,} are proven to be clear."
        )
        if not self.starts:
            return text
        return text + (
            f" The rest were searched from {self.starts:,} start points, typically "
            f"{self.median_spacing_mm:.3g} mm and at most {self.widest_spacing_mm:,.4g} mm apart."
        )


class OverlapReport(Struct, frozen=True, kw_only=True):
    """The result of `overlaps`.

    Attributes:
        format: The version of the JSON format.
        geometry: The name of the geometry.
        tolerance_mm: The depth that every listed overlap exceeds.
        overlaps: The overlaps, deepest first.
        fixed: The overlaps of the baseline that no longer exist.
        touching: The contacts, narrowest first, if `touching` was given.
        warnings: Messages about suspect solids and ineffective border surfaces.
        search: The statistics of the search.
    """

    format: int = FORMAT_VERSION
    geometry: str = ""
    tolerance_mm: float = 0.001
    overlaps: list[Overlap]
    fixed: list[Overlap] = []
    touching: list[Contact] = []
    warnings: list[str] = []
    search: SearchStatistics = SearchStatistics()

    def __repr__(self) -> str:
        return f"<OverlapReport of {self.geometry}: {self.verdict}>"

    def _repr_html_(self) -> str:
        return format_html_summary(
            f"{self.geometry}: {self.verdict}",
            [(item.depth_mm, item.kind, item.a, item.b, item.copies) for item in self.overlaps],
            ("depth, mm", "kind", "a", "b", "copies"),
        )

    @property
    def failures(self) -> list[Overlap]:
        """The overlaps that are new or deeper than in the baseline; all, without a baseline."""
        return [overlap for overlap in self.overlaps if overlap.status != "known"]

    @property
    def verdict(self) -> str:
        """A one-sentence summary of the overlap counts."""
        count = len(self.overlaps)
        failure_count = len(self.failures)
        known_count = count - failure_count
        subject = f"{count:,} overlap{'s' * (count > 1)}" if count else "No overlaps"
        text = f"{subject} deeper than {self.tolerance_mm:g} mm"
        if known_count or self.fixed:
            text += (
                f": {failure_count:,} new or deeper, {known_count:,} known, "
                f"{len(self.fixed):,} fixed"
            )
        return f"{text}."

    def as_dict(self) -> dict[str, Any]:
        """Return the report as built-in types, in the format of `rayloupe overlaps --json`."""
        return dict(msgspec.to_builtins(self))


F = TypeVar("F", bound=Finding)


def group_findings(findings: list[F]) -> list[list[F]]:
    """Return `findings` split by their `group` field, in order of first occurrence."""
    groups: dict[int, list[F]] = {}
    for finding in findings:
        groups.setdefault(finding.group, []).append(finding)
    return list(groups.values())
