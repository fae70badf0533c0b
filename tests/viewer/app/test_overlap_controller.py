"""The overlap check of the Overlaps panel."""

import pytest

from support.gdml import create_gdml, format_box, format_physvol, format_volume


def create_cubes_gdml(depth):
    placements = [
        format_physvol("Cube", name="a"),
        format_physvol("Cube", (10 - depth, 0, 0), name="b"),
    ]
    return create_gdml([format_box("cube", 10)], [format_volume("Cube", "cube")], placements)


@pytest.fixture
def controller(driver, write_file):
    driver.open_file(write_file(create_cubes_gdml(depth=2)))
    driver.app.overlaps.start()
    driver.wait_for_tasks()
    return driver.app.overlaps


def test_check_lists_the_overlap(controller):
    assert [overlap.depth_mm for overlap in controller.overlaps] == pytest.approx([2], abs=0.01)
    assert not controller.has_baseline


@pytest.mark.slow
def test_reload_checks_again_against_the_last_report(driver, controller, write_file):
    write_file(create_cubes_gdml(depth=-1))
    driver.wait_for_reload()
    assert controller.has_baseline
    assert (len(controller.overlaps), len(controller.report.fixed)) == (0, 1)


def test_opening_another_geometry_clears_the_results(driver, controller):
    driver.open_file(driver.path)
    assert (controller.report, controller.overlaps) == (None, [])


def test_go_to_overlap_keeps_the_background(driver, controller):
    driver.app.viewport.update_view(background="light")
    (overlap,) = controller.overlaps
    controller.go_to_overlap(overlap)
    driver.finish_flight()
    assert driver.app.viewport.view.look == pytest.approx(overlap.point)
    assert driver.app.viewport.view.background == "light"
