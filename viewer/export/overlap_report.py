"""Writes an overlap report as one HTML file, with embedded images."""

import base64
import io
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from ... import engine
from ...engine import Geometry, Overlap, OverlapReport
from ...engine.backends import Backend
from ...engine.core.progress import ProgressCallback
from ...engine.overlap_check.report import group_findings
from ...engine.storage.files import write_atomically
from ...engine.storage.outputs import check_outputs
from ..units import format_length
from .overlap_views import COLOURS, create_overlap_view, format_caption

MAX_ILLUSTRATED = 300
IMAGE_SIZE = (480, 360)
SAMPLES = 4


def _render_slices(geometry: Geometry, overlap: Overlap, backend: str | Backend) -> list[str]:
    """Return two base64 PNGs: an overview of the smaller volume, and a close-up."""
    volumes = [geometry.find(path).volume for path in (overlap.a, overlap.b)]
    extents = geometry.tables.solid_extents[volumes]
    sides = extents["high"] - extents["low"]
    # A wire or a foil must stay a few pixels thick.
    overview_height = min(2 * np.linalg.norm(sides, axis=1).min(), sides.min() * IMAGE_SIZE[1] / 3)
    encoded_images = []
    for height in (float(overview_height), None):
        view = create_overlap_view(overlap, as_slice=True, height=height)
        image = engine.render(geometry, view, size=IMAGE_SIZE, samples=SAMPLES, backend=backend)
        png = io.BytesIO()
        Image.fromarray(image.rgba).convert("RGB").save(png, "PNG")
        encoded_images.append(base64.b64encode(png.getvalue()).decode())
    return encoded_images


def save_html_report(
    geometry: Geometry,
    report: OverlapReport,
    path: Path,
    *,
    backend: str | Backend = "auto",
    progress: ProgressCallback | None = None,
) -> None:
    """Write `report` to `path`, with images of up to MAX_ILLUSTRATED overlaps.

    Each failing group's deepest overlap has priority, then the other failures. `progress` receives
    the number of overlaps illustrated so far, and their total.
    """
    check_outputs(path, inputs=[geometry])
    deepest = [group[0] for group in group_findings(report.failures)]
    by_priority = dict.fromkeys([*deepest, *report.failures, *report.overlaps])
    illustrated = list(by_priority)[:MAX_ILLUSTRATED]
    images = {}
    for overlap in illustrated:
        images[overlap] = _render_slices(geometry, overlap, backend)
        if progress:
            progress(len(images), len(illustrated))
    source = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    template = jinja2.Template(
        source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    page = template.render(
        report=report,
        groups=group_findings(report.overlaps),
        images=images,
        colours=COLOURS,
        format_caption=format_caption,
        format_length=format_length,
    )
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8", errors="backslashreplace")
