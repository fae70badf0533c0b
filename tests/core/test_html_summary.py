"""The tables that notebooks display."""

import numpy as np
from lxml import html

from rayloupe import engine
from rayloupe.engine.core.html_summary import MAX_ROWS, format_html_summary
from rayloupe.engine.overlap_check.report import Overlap, OverlapReport
from support.window_scene import create_scene_gdml

MARKUP = "<img src=x onerror=alert(1)>&amp;"


def read_rows(result):
    root = html.fromstring(result._repr_html_())
    assert not root.xpath("//img")
    return [[cell.text for cell in row] for row in root.iter("tr")]


def test_geometry_shows_its_counts(write_file):
    geometry = engine.load(write_file(create_scene_gdml(), f"{MARKUP}.gdml"))
    assert ["placed volumes", "6"] in read_rows(geometry)


def test_report_shows_names_as_text():
    overlap = Overlap(kind="sibling", a=MARKUP, b="b", point=(0, 0, 0), depth_mm=1.5, copies=1200)
    rows = read_rows(OverlapReport(geometry=MARKUP, overlaps=[overlap]))
    assert rows[1:] == [["1.5", "sibling", MARKUP, "b", "1,200"]]


def test_event_shows_its_hits(tmp_path):
    np.save(tmp_path / "hit.npy", np.zeros((3, 4, 4), np.float32))
    assert ["hits", "3"] in read_rows(engine.load_event(tmp_path))


def test_grid_shows_its_range_without_empty_voxels():
    grid = engine.Grid(np.array([[[np.nan, 2.0, 5.0]]]), (0, 0, 0), (1, 1, 3), MARKUP, MARKUP)
    rows = dict(read_rows(grid))
    assert [rows[name] for name in ("voxels", "minimum", "maximum", "unit")] == [
        "1 x 1 x 3",
        "2",
        "5",
        MARKUP,
    ]


def test_long_table_is_cut_with_a_note():
    root = html.fromstring(format_html_summary("title", [("x" * 10_000,)] * (MAX_ROWS + 7)))
    assert len(root.xpath("//tr")) == MAX_ROWS
    assert root.text_content().endswith("and 7 more rows") and len(root.text_content()) < 5000
