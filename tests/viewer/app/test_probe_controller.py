"""The line probe of the Probe panel."""

import pytest

from support.window_scene import CORE, create_scene_gdml


@pytest.fixture
def probe(driver, scene_path):
    driver.open_file(scene_path)
    driver.app.probe.probe_between((0, 0, -300), (0, 0, 300))
    driver.wait_for_tasks()
    return driver.app.probe


def get_thicknesses(probe):
    return [segment.thickness for segment in probe.segments]


def test_segments_cover_the_line(probe):
    assert get_thicknesses(probe) == pytest.approx([100, 150, 100, 150, 100])


def test_selecting_a_segment_selects_its_volume(driver, probe):
    probe.select_segment(probe.segments[2])
    assert driver.app.viewport.view.selected == CORE


@pytest.mark.slow
def test_reload_probes_the_same_line(driver, probe, scene_path):
    scene_path.write_text(create_scene_gdml(block=300))
    driver.wait_for_reload()
    assert get_thicknesses(probe) == pytest.approx([150, 100, 100, 100, 150])


def test_opening_another_geometry_clears_the_line(driver, probe):
    driver.open_file(driver.path)
    assert (probe.endpoints, probe.segments) == (None, [])
