"""The Optics and Scan panels, in the real window."""

import pytest

pytestmark = pytest.mark.slow


def test_property_is_edited_and_scanned(tank_driver, tmp_path):
    app = tank_driver.app
    app.simulation.update_settings(source="Torch", count=500, record=10)
    tank_driver.request_panel("Optics")
    tank_driver.fill("ABSLENGTH", "10 cm")
    assert app.events.event.summary["overrides"] == ["material:Liquid.ABSLENGTH=10 cm"]
    hit_count = len(app.events.event.hit)

    tank_driver.click("ABSLENGTH", button=3)
    app.scans.update_settings(output=str(tmp_path / "scan.csv"))
    tank_driver.click("Start##scan")
    assert app.scans.result["detected"][-1] == hit_count
    tank_driver.click("Save##scan")
    assert (tmp_path / "scan.csv").read_text() == app.scans.result.to_csv()

    tank_driver.click("Undo")
    assert len(app.events.event.hit) > 2 * hit_count
