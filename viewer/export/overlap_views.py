"""Views, captions and bookmarks of overlaps."""

from collections import Counter

import numpy as np

from ...bookmarks import Bookmark
from ...engine import Overlap, View
from ...engine.core.arrays import to_vector
from ...engine.geometry.globs import strip_pointer_suffixes
from ...engine.inspection.edits import get_copy_glob, subtree_glob
from ...engine.overlap_check.report import Finding
from ...engine.rendering.camera import get_perpendicular
from ...engine.rendering.view import Style
from ..units import format_length

COLOURS = ("#5b9bd5", "#8fbf7f")  # of volumes a and b; both distinct from the overlap colour
WIDTHS_IN_VIEW = 16  # the view's height, in multiples of the overlap's width
MIN_HEIGHT = 0.002  # mm


def get_short_names(finding: Finding) -> tuple[str, str]:
    """Return the last path component of both volumes, without Geant4's pointer suffixes."""
    if finding.kind == "mother":
        names = finding.a.removeprefix(f"{finding.b}/"), finding.b_volume
    else:
        names = finding.a.rpartition("/")[2], finding.b.rpartition("/")[2]
    return strip_pointer_suffixes(names[0]), strip_pointer_suffixes(names[1])


def format_caption(overlap: Overlap) -> str:
    a, b = get_short_names(overlap)
    return f"{a} {'out of' if overlap.kind == 'mother' else 'into'} {b}"


def create_overlap_view(
    overlap: Overlap, *, as_slice: bool = False, height: float | None = None
) -> View:
    """Return a view of only the pair, cut through `overlap.point`, with its normal upwards."""
    point = np.array(overlap.point)
    up = np.array(overlap.normal)
    toward_eye = get_perpendicular(up)
    height = height or max(WIDTHS_IN_VIEW * overlap.width_mm, MIN_HEIGHT)
    # Include the daughters: hidden ones would be cavities, in which no overlap is painted.
    get_b_glob = get_copy_glob if overlap.kind == "mother" else subtree_glob
    globs = subtree_glob(overlap.a), get_b_glob(overlap.b)
    view = View(
        eye=to_vector(point + height * toward_eye),
        look=overlap.point,
        up=overlap.normal,
        isolate=globs,
        styles=tuple(
            Style(glob, colour, visible=True) for glob, colour in zip(globs, COLOURS, strict=True)
        ),
    )
    if as_slice:
        return view.but(slice=True, ortho=height, cuts=())
    return view.but(cuts=((*toward_eye, toward_eye @ point),))


def create_overlap_bookmarks(overlaps: list[Overlap]) -> list[Bookmark]:
    """Return bookmarks named after each pair, so that those of a later check replace them."""
    bookmarks = []
    name_counts = Counter[str]()
    for overlap in overlaps:
        name = "overlap: " + "".join(filter(str.isprintable, format_caption(overlap)))[:150].strip()
        name_counts[name] += 1
        note = f"{format_length(overlap.depth_mm)} deep\n{overlap.a}\n{overlap.b}"
        suffix = f" ({name_counts[name]})" if name_counts[name] > 1 else ""
        bookmarks.append(Bookmark(name + suffix, create_overlap_view(overlap), note))
    return bookmarks
