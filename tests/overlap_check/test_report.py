"""The `overlaps` command, its output files, and the Overlaps panel."""

import base64
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor

from rayloupe import engine
from rayloupe.bookmarks import BookmarkFile
from rayloupe.engine.rendering.palette import OVERLAP_COLOUR
from rayloupe.viewer.export.overlap_views import create_overlap_view
from support.gdml import create_gdml, format_box, format_physvol, format_volume
from support.window_driver import open_window_driver


def create_cube_pairs(**depths):
    """Return a world with two cubes for each name, overlapping by its depth, at 50 m."""
    placements = [
        format_physvol("Cube", (3e4 + x, 4e4 + 100 * row, 0), name=f"{name}_{side}")
        for row, (name, depth) in enumerate(depths.items())
        for side, x in (("a", 0), ("b", 10 - depth))
    ]
    return create_gdml([format_box("cube", 10)], [format_volume("Cube", "cube")], placements)


def get_overlap_fraction(pixels):
    """Return the fraction of `pixels` whose hue is close to OVERLAP_COLOUR."""
    rgb = np.asarray(pixels)[..., :3].astype(float)
    colour = ImageColor.getrgb(OVERLAP_COLOUR)
    cosine = rgb @ colour / (np.linalg.norm(rgb, axis=-1) * np.linalg.norm(colour) + 1e-9)
    return (cosine > 0.99).mean()


@pytest.fixture
def gdml_path(write_file):
    return write_file(create_cube_pairs(thin=0.005, thick=2, flush=0))


def test_command_prints_table_and_exits_with_status_1(run_cli, gdml_path):
    status, stdout, _ = run_cli("overlaps", gdml_path)
    assert status == 1
    assert re.search(r"sibling +2 +2  thick_a, thick_b", stdout)
    assert "2 overlaps deeper than 0.001 mm" in stdout


def test_json_lists_overlaps_and_contacts(run_cli, gdml_path):
    _, stdout, _ = run_cli("overlaps", gdml_path, "--json", "--touching")
    report = json.loads(stdout)
    depths = [overlap["depth_mm"] for overlap in report["overlaps"]]
    assert depths == pytest.approx([2, 0.005], rel=1e-3)
    assert report["overlaps"][1]["point"][0] == pytest.approx(30004.9975, abs=0.0025)
    contacts = [(contact["a"], contact["gap_mm"]) for contact in report["touching"]]
    assert contacts == [("World_PV/flush_a", 0)]


def test_command_exits_with_status_0_below_tolerance(run_cli, gdml_path):
    assert run_cli("overlaps", gdml_path, "--tolerance", 3)[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_new_or_deeper_overlaps_fail_against_baseline(encoding, run_cli, write_file):
    baseline_text = run_cli(
        "overlaps", write_file(create_cube_pairs(p0x12ab=1, q=1, r=1)), "--json"
    )[1]
    baseline = write_file(baseline_text.replace("\n", "\r\n").encode(encoding), "baseline.json")
    improved = write_file(create_cube_pairs(p0x99ff=1, q=0.5, r=0))
    status, stdout, _ = run_cli("overlaps", improved, "--baseline", baseline)
    assert status == 0
    assert "0 new or deeper, 2 known, 1 fixed" in stdout

    regressed = write_file(create_cube_pairs(p=1, q=1.1, s=0.2))
    status, stdout, _ = run_cli("overlaps", regressed, "--baseline", baseline, "--json")
    assert status == 1
    statuses = [overlap["status"] for overlap in json.loads(stdout)["overlaps"]]
    assert statuses == ["deeper", "known", "new"]


def test_stored_version_1_report_serves_as_a_baseline(load_gdml):
    baseline = Path(__file__).with_name("report-1.json")
    report = engine.overlaps(load_gdml(create_cube_pairs(thin=0.005)), baseline=baseline)
    assert [overlap.status for overlap in report.overlaps] == ["known"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--tolerance -1", "tolerance must be"),
        ("--tolerance nan", "tolerance must be"),
        ("--touching inf", "touching must be"),
        ("--effort 0", "effort must be"),
        ("--within nowhere", "no volume at"),
        ("--baseline absent.json", "No such file"),
        ("--baseline test.gdml", "not a report"),
        ("--baseline newer.json", "format version 3 is from a newer rayloupe"),
        ("--bookmarks newer.json", "newer.json"),
        ("--html test.gdml", "extension .html"),
    ],
)
def test_invalid_option_exits_with_status_2(arguments, message, run_cli, write_file, monkeypatch):
    newer_report = write_file('{"format": 3}', "newer.json")
    monkeypatch.chdir(newer_report.parent)
    status, stdout, stderr = run_cli(
        "overlaps", write_file(create_cube_pairs(p=1)), *arguments.split()
    )
    assert (status, stdout, newer_report.read_text()) == (2, "", '{"format": 3}')
    assert message in stderr


@pytest.mark.slow
def test_html_report_and_bookmarks_show_each_overlap(run_cli, write_file, tmp_path):
    path = write_file(create_cube_pairs(**{"&lt;b&gt;{{7*7}}[1]": 0.005, "plain": 2}))
    html_path = tmp_path / "report.html"
    bookmark_path = tmp_path / "bookmarks.json"
    for _ in range(2):  # the second run must replace the bookmarks, not add to them
        assert run_cli("overlaps", path, "--html", html_path, "--bookmarks", bookmark_path)[0] == 1
    text = html_path.read_text()
    assert "&lt;b&gt;{{7*7}}[1]_a" in text
    assert "<b>" not in text
    sources = re.findall(r'src="([^"]*)"', text)
    assert len(sources) == 4
    for source in sources[1::2]:
        png = base64.b64decode(source.removeprefix("data:image/png;base64,"))
        assert 0.01 < get_overlap_fraction(Image.open(io.BytesIO(png))) < 0.2

    bookmarks = BookmarkFile(bookmark_path).read()
    assert len(bookmarks) == 2
    for bookmark in bookmarks:
        image = engine.render(path, bookmark.view, size=(80, 80))
        assert 0.01 < get_overlap_fraction(image.rgba) < 0.2


@pytest.mark.slow
def test_panel_sorts_shows_compares_and_bookmarks_overlaps(display, backend, write_file):
    path = write_file(create_cube_pairs(thin=0.005, thick=2))
    with open_window_driver(path, backend) as driver:
        driver.show_panel("Overlaps")
        driver.click("Check")
        assert driver.texts.index("2 mm") < driver.texts.index("5 µm")
        driver.click("Depth")
        assert driver.texts.index("2 mm") > driver.texts.index("5 µm")

        driver.click("5 µm")
        assert driver.view.look[0] == pytest.approx(30004.9975, abs=0.0025)
        assert 0.01 < get_overlap_fraction(driver.read_viewport()) < 0.2

        write_file(create_cube_pairs(thin=0.005, thick=0, fresh=1))
        driver.wait_for_reload()
        assert driver.has_text("1 new or deeper, 1 known, 1 fixed")
        assert driver.has_text("2 mm  thick_a into thick_b")
        assert driver.texts[driver.texts.index("new") + 1] == "fresh_a into fresh_b"

        driver.click("Save")
        assert {bookmark.name for bookmark in driver.app.document.bookmarks.read()} == {
            f"overlap: {name}_a into {name}_b" for name in ("thin", "fresh")
        }


@pytest.mark.parametrize("as_slice", [False, True])
def test_overlap_is_visible_in_volume_nearly_filled_by_daughter(load_gdml, backend, as_slice):
    solids = [format_box("coat", 10), format_box("core", 9.998), format_box("wall", 1, 40, 40)]
    volumes = [
        format_volume("Core", "core"),
        format_volume("Coat", "coat", format_physvol("Core")),
        format_volume("Wall", "wall"),
    ]
    geometry = load_gdml(
        create_gdml(solids, volumes, [format_physvol("Wall"), format_physvol("Coat")])
    )
    (overlap,) = engine.overlaps(geometry, backend=backend).overlaps
    view = create_overlap_view(overlap, as_slice=as_slice)
    image = engine.render(geometry, view, size=(81, 81), samples=1, backend=backend)
    assert image.rgba[40, 40, :3].tolist() == list(ImageColor.getrgb(OVERLAP_COLOUR))
