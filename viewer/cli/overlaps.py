"""The `overlaps` command."""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec
from click import option

from ... import engine
from ...bookmarks import BookmarkFile
from ...engine import InputError, OverlapReport
from ...engine.backends import Backend
from ...engine.overlap_check.baseline import read_report
from ...engine.overlap_check.check import DEFAULT_TOLERANCE
from ...engine.overlap_check.report import F, group_findings
from ...engine.storage.outputs import check_outputs
from ..export.overlap_views import create_overlap_bookmarks, get_short_names
from .options import (
    GeometryLoader,
    add_geometry_argument,
    backend_options,
    json_option,
    validate_output_files,
)
from .output import escape_control_characters, log_backend, open_progress_bar, print_json
from .parameter_types import PATH

PROGRESS_STEPS = 1000


def _print_groups(title: str, findings: list[F], get_length: Callable[[F], float]) -> None:
    """Print a table with one entry per group, which shows the group's first finding."""
    if not findings:
        return
    print(f"{title:>14}  {'kind':7}  {'pairs':>6}  {'copies':>9}  volumes")
    for group in group_findings(findings):
        finding = group[0]
        copy_count = sum(member.copies for member in group)
        columns = f"{get_length(finding):14.4f}  {finding.kind:7}  {len(group):6,}  {copy_count:9,}"
        print(escape_control_characters(f"{columns}  {', '.join(get_short_names(finding))}"))
        x, y, z = finding.point
        mother_path = finding.a.rpartition("/")[0]
        print(escape_control_characters(f"{'':44}at {x:.4f}, {y:.4f}, {z:.4f} in {mother_path}"))
    print()


def _print_report(report: OverlapReport, *, has_baseline: bool) -> None:
    sections = {"depth mm": report.overlaps}
    if has_baseline:
        sections = {
            f"{status}, mm": [overlap for overlap in report.overlaps if overlap.status == status]
            for status in ("new", "deeper", "known")
        }
        sections["fixed, mm"] = report.fixed
    for title, section in sections.items():
        _print_groups(title, section, lambda overlap: overlap.depth_mm)
    _print_groups("gap mm", report.touching, lambda contact: contact.gap_mm)
    for warning in report.warnings:
        print("warning:", escape_control_characters(warning))
    print(textwrap.fill(str(report.search), 100))
    print(report.verdict)


@click.command()
@option(
    "--tolerance",
    type=float,
    default=DEFAULT_TOLERANCE,
    metavar="MM",
    help=f"Minimum depth of a reported overlap. Default: {DEFAULT_TOLERANCE}.",
)
@option(
    "--effort",
    type=int,
    default=1,
    metavar="N",
    help="Multiplier for the number of start points. Default: 1.",
)
@option("--within", metavar="PATH", help="Check only the contents of this placement.")
@option(
    "--touching",
    type=float,
    is_flag=False,
    flag_value=0.0,
    metavar="[MM]",
    help="Also list pairs that touch, or whose gap is at most MM.",
)
@option(
    "--baseline",
    type=PATH,
    metavar="F.json",
    help="Fail only on overlaps that are new or deeper than in this --json report.",
)
@option("--html", type=PATH, metavar="F.html", help="Write an HTML report with images.")
@option("--bookmarks", type=PATH, metavar="F.json", help="Save a bookmark for each overlap.")
@json_option
@add_geometry_argument(keep_going=True)
@backend_options
def overlaps(
    load_geometry: GeometryLoader,
    baseline: Path | None,
    html: Path | None,
    bookmarks: Path | None,
    as_json: bool,
    backend: Backend,
    **options: Any,
) -> int:
    """Find intersecting siblings and protruding daughters. The exit status is 1 if any exist."""
    validate_output_files(html, bookmarks)
    if html and html.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{html}: the --html file must have the extension .html")
    baseline_report = read_report(baseline) if baseline else None
    if bookmarks:
        BookmarkFile(bookmarks).read()  # rejects a corrupt file before the search starts
    geometry = load_geometry()
    check_outputs(html, bookmarks, inputs=[geometry, baseline])
    with open_progress_bar("searching") as update_bar:

        def report_progress(fraction: float, _: object) -> None:
            if update_bar:
                update_bar(int(fraction * PROGRESS_STEPS), PROGRESS_STEPS)

        report = engine.overlaps(
            geometry, baseline=baseline_report, backend=backend, progress=report_progress, **options
        )
    if bookmarks:
        BookmarkFile(bookmarks).add(*create_overlap_bookmarks(report.overlaps), replace=True)
    if html:
        from ..export.overlap_report import save_html_report

        with open_progress_bar("drawing") as update_bar:
            save_html_report(geometry, report, html, backend=backend, progress=update_bar)
    if as_json:
        omitted = msgspec.to_builtins(geometry.model.description.omitted)
        print_json(report.as_dict() | {"omitted": omitted})
    else:
        log_backend(backend)
        _print_report(report, has_baseline=baseline_report is not None)
    return int(bool(report.failures))
