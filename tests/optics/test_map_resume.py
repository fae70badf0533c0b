"""An interrupted light map resumes to the same result."""

import numpy as np
import pytest

from rayloupe import engine
from rayloupe.engine import InputError
from support.wrapped_bar import create_bar_gdml

OPTIONS = {"voxels": 4, "photons": 20, "slice": 100, "wavelength": 420, "sensors": ["Window"]}


def interrupt_map(geometry, **options):
    def raise_halfway(started_count, total_count):
        if started_count > total_count / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as error:
        engine.light_map(geometry, progress=raise_halfway, **OPTIONS, **options)
    assert "--resume finishes them" in error.value.__notes__[0]


@pytest.mark.parametrize(("name", "per_sensor"), [("map", True), ("map.npy", False)])
def test_resumed_map_equals_an_uninterrupted_one(load_gdml, backend, tmp_path, name, per_sensor):
    geometry = load_gdml(create_bar_gdml())
    expected = engine.light_map(geometry, per_sensor=per_sensor, backend=backend, **OPTIONS)
    options = {"output": tmp_path / name, "per_sensor": per_sensor, "backend": backend}
    interrupt_map(geometry, **options)
    actual = engine.light_map(geometry, resume=True, **OPTIONS, **options)
    assert actual.details["resumed_at"] > 0
    assert actual.details["fates"] == expected.details["fates"]
    assert actual.arrays.keys() == expected.arrays.keys()
    assert all(np.array_equal(actual.arrays[key], expected.arrays[key]) for key in actual.arrays)
    assert not list(tmp_path.glob(".*"))
    finished = engine.light_map(geometry, resume=True, progress=pytest.fail, **OPTIONS, **options)
    assert finished.details == actual.details


def test_map_does_not_resume_with_other_overrides(load_gdml, tmp_path):
    geometry = load_gdml(create_bar_gdml())
    options = {"output": tmp_path / "map", "resume": True}
    interrupt_map(geometry, overrides="Glass.ABSLENGTH=50", **options)
    with pytest.raises(InputError, match=r"differs in its .*overrides .*Glass.ABSLENGTH=50"):
        engine.light_map(geometry, overrides="Glass.ABSLENGTH=60", **OPTIONS, **options)
    resumed = engine.light_map(geometry, overrides="Glass.ABSLENGTH=50", **OPTIONS, **options)
    assert resumed.details["overrides"] == ["Glass.ABSLENGTH=50"]
